#!/usr/bin/env bash
# tests/stored/make.sh node|cluster NAME
# Has build/tabletfs store a little of everything, kills it, and packs its directories as
# node/NAME.tar.xz or cluster/NAME.tar.xz, with what the mount showed. Run both once for each release
# that changes a format, and keep the old archives. It needs strace, and the right to attach it.
set -euo pipefail
here=$(realpath "$(dirname "$0")")
kind=${1:?node or cluster is needed}
archive=$here/$kind/${2:?a name is needed}.tar.xz
program=$(realpath "${TABLETFS:-$here/../../build/tabletfs}")
home=$(mktemp -d)
cd "$home"
mkdir mnt shown

started=()
# start COMMAND... runs it in the background. It dies with us.
start() {
    setpriv --pdeathsig KILL "$@" &
    started+=($!)
}

kill_started() {
    kill -KILL "${started[@]}" 2>/dev/null || true
    wait 2>/dev/null
    started=()
}
trap 'set +e; kill_started; fusermount3 -uzq "$home/mnt"; rm -r --one-file-system "$home"' EXIT

# await COMMAND... until it succeeds.
await() {
    local limit=$((SECONDS + 60))
    until "$@" &>/dev/null; do
        ((SECONDS < limit)) || { echo "make.sh: waited in vain for $*" >&2 && exit 1; }
        sleep 0.1
    done
}

# dump_has FILE PATTERN
dump_has() {
    grep -q "$2" <("$program" dump "$1")
}

# mount_from SOURCE OPTION...
mount_from() {
    start "$program" mount "$1" mnt -f "${@:2}"
    await mountpoint -q mnt
}

# make_table NAME STATEMENT
make_table() {
    mkdir -m 777 "mnt/$1"
    echo "$2 WITH (history = '36500d')" >"mnt/$1/schema.sql"
}

# send FILE LINE... is one batch.
send() {
    printf '%s\n' "${@:2}" | cat >>"mnt/$1"
}

# put FILE LINE... also remembers the version, to be read again at the end.
past=()
put() {
    send "$@"
    past+=("${1%%/*}/at/$(<"mnt/${1%%/*}/version")")
}

# long_rows FIRST LAST LETTER. 40 of them are a bulk batch, and compress to almost nothing.
long_rows() {
    seq -f "%g,$(printf %060000d 0 | tr 0 "$3")" "$1" "$2"
}

# hold NAMES PID... stops each thread whose name matches, just before it next replaces a manifest.
hold() {
    local pid task
    for pid in "${@:2}"; do
        for task in "/proc/$pid"/task/*; do
            grep -qsxE "$1" "$task/comm" || continue
            grep -qsx 'TracerPid:.0' "$task/status" || continue
            start strace -p "${task##*/}" -e trace=/^rename -e inject=/^rename:delay_enter=600s 2>/dev/null
            await grep -q 'TracerPid:.[1-9]' "$task/status"
        done
    done
}

# store_bulk_batches PID... of the servers. A bulk batch flushes what came before it, and is then
# flushed at once unless that is held up. So each kind that stays in the log has its own table.
store_bulk_batches() {
    local table
    for table in bulk_{flushed,insert,upsert,changes}; do
        make_table "$table" "CREATE TABLE (id int PRIMARY KEY, v text)"
        put "$table/rows.csv" "$(seq -f %g,small 1000)"
        send "$table/ctl" flush
    done
    send bulk_flushed/rows.csv "$(long_rows 1001 1040 a)"
    hold 'flusher|compactor' "$@"
    send bulk_insert/rows.csv "$(long_rows 1001 1040 a)"
    send bulk_upsert/upsert.csv "$(long_rows 999 1038 b)"
    send bulk_changes/changes.csv _op,id,v delete,1, update,2,changed "$(long_rows 1000 1039 c | sed s/^/upsert,/)"
    send bulk_flushed/upsert.csv "$(long_rows 1039 1078 b)"
    send bulk_flushed/ctl flush
}

keep() {
    mkdir -p "shown/$(dirname "$1")"
    cp --no-preserve=mode "mnt/$1" "shown/$1"
}

# Records what each table shows, now and at each version that `put` has made.
keep_tables() {
    local view
    for view in "$@" "${past[@]}"; do
        keep "$view/schema.sql"
        if [[ $view == wide* ]]; then keep "$view/versions/all/cells.csv"; else keep "$view/rows.csv"; fi
        [[ $view == */at/* ]] || keep "$view/commits.csv"
        [[ $view != */at/* ]] || keep "${view/\/at\///since/}/changes.csv"
    done
}

# pack DIRECTORY...
pack() {
    kill_started
    # The reserve is a MiB of noise that holds space, and is made again.
    rm "${@/%//reserve}"
    tar --create --xz --sparse --sort=name --owner=0 --group=0 --numeric-owner --file "$archive" "$@" shown
}

case $kind in
node)
    # shellcheck source=tests/stored/node/store.sh
    source "$here/node/store.sh"
    ;;
cluster)
    # shellcheck source=tests/stored/cluster/store.sh
    source "$here/cluster/store.sh"
    ;;
*) echo "make.sh: $kind is not node or cluster" >&2 && exit 2 ;;
esac
