# shellcheck shell=bash
# shellcheck disable=SC2154 # make.sh sets them
# A part of make.sh: three servers. Only the first is left a master, so that they start quickly.

# A restarted server tries the stored addresses first. So they are where no test listens: on a
# loopback address of their own, and above the ports that the kernel gives out.
addresses=(127.84.70.1:6170{0,1,2})
servers=()

# serve NUMBER
serve() {
    mkdir "server$1"
    start "$program" serve "server$1/data" --listen "${addresses[$1]}" --masters "${addresses[0]}" 2>"log$1"
    servers+=("${started[-1]}")
    await grep -q 'info: serving' "log$1"
}

is_replicated() {
    "$program" status mnt && ! awk -F, 'NR > 1 && split($4, each, " ") != 3' mnt/.cluster/tablets.csv | grep .
}

# logs_have PATTERN
logs_have() {
    local log
    for log in server?/data/wal/*.wal; do dump_has "$log" "$1" || return; done
}

# The other two servers copy this table as learners, and are then promoted.
serve 0
mount_from "${addresses[0]}" -o memory=192M
make_table copied "CREATE TABLE (id int PRIMARY KEY, v text)"
put copied/rows.csv 1,a 2,b 3,c
put copied/ctl flush
put copied/update.csv 2,changed
put copied/ctl flush
serve 1
serve 2
await grep -q "${addresses[1]},,up" mnt/.cluster/servers.csv
await grep -q "${addresses[2]},,up" mnt/.cluster/servers.csv
await is_replicated

# So is the catalog, for a while.
echo "add-master ${addresses[1]}" >mnt/.cluster/ctl
await test -e server1/data/catalog/data.mdb
await is_replicated
echo "remove-master ${addresses[1]}" >mnt/.cluster/ctl
await is_replicated

make_table spread "CREATE TABLE (id int PRIMARY KEY, v text) PARTITION BY HASH (id) PARTITIONS 3"
put spread/rows.csv "$(seq -f %g,a 30)"
put spread/ctl flush
make_table divided "CREATE TABLE (id int PRIMARY KEY, v text)"
put divided/rows.csv "$(seq -f %g,a 200)"
put divided/ctl split
make_table wide "CREATE TABLE (FAMILY info VERSIONS 2)"
put wide/cells.csv ann,info:name,{1,2,3},Ann
make_table unfinished "CREATE TABLE (id int PRIMARY KEY, v text)"
put unfinished/rows.csv 0,committed
until grep -q "^pieces,[0-9]*,${addresses[2]}," mnt/.cluster/tablets.csv; do
    ((SECONDS < 200))
    [[ ! -d mnt/pieces ]] || rm -r mnt/pieces
    make_table pieces "CREATE TABLE (id int PRIMARY KEY, v text)"
    await is_replicated
done
await is_replicated

# This writer never closes, and the flush puts its first rowsets in each manifest.
mkfifo lines
start dd if=lines of=mnt/unfinished/rows.csv bs=1M status=none oflag=append conv=notrunc
exec {lines}>lines
long_rows 1 1500 a >&"$lines"
await logs_have ': stage:'
send unfinished/ctl flush

store_bulk_batches "${servers[@]}"

# These stay in the log. The first is a bulk batch that is staged, refused and aborted.
if send copied/rows.csv "$(long_rows 101 140 a)" 1,again 2>/dev/null; then exit 1; fi
await logs_have ': abort:'
put copied/delete.csv id 3
put spread/upsert.csv "$(seq -f %g,b 21 40)"
put divided/update.csv 1,b 200,c

# The last server leads this table, and flushes its pieces. The others have them only in their logs.
hold '.*' "${servers[@]:0:2}"
send pieces/rows.csv "$(long_rows 1 40 d)"
await logs_have "group $(ls mnt/pieces/tablets) .*: commit:"

keep_tables pieces copied spread divided wide unfinished bulk_{flushed,insert,upsert,changes}
pack server{0,1,2}/data
