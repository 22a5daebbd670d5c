# shellcheck shell=bash
# shellcheck disable=SC2154 # make.sh sets them
# A part of make.sh: one node, inside its mount.
mount_from data -o flush_size=128K

# typed_rows FIRST LAST
typed_rows() {
    for ((n = $1; n <= $2; n++)); do
        printf '%s\n' "$n,name$((n % 7)),true,-$((n % 99)),$n,$((n * 9007199254741)),$n.5,${n}e-9,$n.25,\
${n}0000000000000000000.5,2026-03-01,2026-03-01 12:00:07.$n,2026-03-01 12:00:07+05,\"é,$n\",a\\x00$n"
    done
}

make_table typed "CREATE TABLE (id int, name text, flag boolean, tiny tinyint, small smallint,
    big bigint, single float, twice double ENCODING plain, price decimal(10,2) DEFAULT 1,
    huge decimal(38,9), day date, at timestamp, atz timestamptz, note varchar(9) COMPRESSION zstd,
    raw binary COMPRESSION none, PRIMARY KEY (id, name))
    PARTITION BY HASH (name) PARTITIONS 2, RANGE (id) (PARTITION VALUES < 1000)"
put typed/rows.csv "$(typed_rows 1 60)"
put typed/update.csv id,name,price 1,name1,9.99 2,name2,
put typed/ctl flush
put typed/rows.csv "$(typed_rows 61 90)"
put typed/delete.csv id,name 3,name3 4,name4
put typed/update.csv id,name,twice 8,name1,nan
put typed/ctl compact
put typed/schema.sql "ALTER TABLE ADD COLUMN more int NOT NULL DEFAULT 5;
    ALTER TABLE DROP COLUMN flag; ALTER TABLE ALTER COLUMN tiny TYPE text;
    ALTER TABLE RENAME COLUMN small TO little; ALTER TABLE ADD RANGE PARTITION 1000 <= VALUES"
put typed/upsert.csv id,name,more 3,name3,6 5,name5,7 1000,far,8
put typed/ctl flush

make_table divided "CREATE TABLE (id int PRIMARY KEY, v text)"
put divided/rows.csv "$(seq -f '%g,a' 200)"
put divided/ctl split
put divided/update.csv 1,b 200,c

make_table keyless "CREATE TABLE (a int, b text)"
put keyless/rows.csv 1,replaced
put keyless/ctl flush
printf 'a,b\n2,x\n2,x\n' >mnt/keyless/rows.csv

make_table wide "CREATE TABLE (FAMILY info VERSIONS 2, FAMILY hits TTL '1d' MIN_VERSIONS 1
    COMPRESSION zstd, FAMILY gone)"
put wide/cells.csv ann,info:name,{1,2,3},Ann 'bob,info:\x00,-1,\xFF' bob,hits:home,{1,2},7 cy,gone:x,1,y
put wide/ctl flush
put wide/delete.csv ann,info:name,3
put wide/schema.sql "ALTER TABLE DROP FAMILY gone"
put wide/ctl flush
chmod 766 mnt/wide/families/hits
mkdir -m 777 mnt/bare

# What the old limits pushed out stays gone, though it is still stored.
make_table wide_eras "CREATE TABLE (FAMILY f VERSIONS 1, FAMILY g TTL '1d')"
put wide_eras/cells.csv ann,f:x,1,out ann,g:x,1,expired
put wide_eras/cells.csv ann,f:x,2,kept
put wide_eras/schema.sql "ALTER TABLE ALTER FAMILY f VERSIONS 3; ALTER TABLE ALTER FAMILY g TTL '36500d'"
put wide_eras/cells.csv ann,f:x,3,new
put wide_eras/ctl flush

mkdir -m 777 mnt/inferred
put inferred/rows.csv id,day,price,note 1,2026-03-01,1.50,a 2,2026-03-02,,b
put inferred/schema.sql "ALTER TABLE SET (history = '36500d')"

make_table keyed "CREATE TABLE (id int, v text)"
send keyed/rows.csv 2,b 1,a
put keyed/schema.sql "ALTER TABLE ADD PRIMARY KEY (id)"
put keyed/upsert.csv 2,c

make_table ranged "CREATE TABLE (id int PRIMARY KEY, v text)
    PARTITION BY RANGE (id) (PARTITION VALUES < 10, PARTITION 10 <= VALUES < 20)"
send ranged/rows.csv 1,dropped 11,kept
put ranged/schema.sql "ALTER TABLE DROP RANGE PARTITION VALUES < 10"
put ranged/rows.csv 12,later

# A flush for size leaves the quiet family's rows in the manifest.
make_table wide_quiet "CREATE TABLE (FAMILY busy, FAMILY quiet VERSIONS 2)"
put wide_quiet/cells.csv ann,quiet:name,{1,2},Ann bob,quiet:name,1,Bob cy,quiet:name,1,Cy
put wide_quiet/cells.csv ann,quiet:name,2,Anne
put wide_quiet/delete.csv bob,quiet
put wide_quiet/cells.csv "ann,busy:text,1,$(printf %0140000d 0)"
manifest=data/tablets/$(ls mnt/wide_quiet/tablets).manifest
await dump_has "$manifest" 'carried rows'

store_bulk_batches "${started[@]}"

# These stay in the log.
put typed/changes.csv _op,id,name,more insert,7,late,1 update,6,name6,2 delete,7,name0,
put typed/increment.csv id,name,price 1,name1,0.01
put keyless/rows.csv 3,y
put wide/cells.csv dee,info:name,4,Dee

put wide_eras/schema.sql "ALTER TABLE ALTER FAMILY f VERSIONS 4"

keep_tables typed divided keyless wide wide_quiet wide_eras inferred keyed ranged bulk_{flushed,insert,upsert,changes}
keep keyless/with/rowid/rows.csv
pack data
