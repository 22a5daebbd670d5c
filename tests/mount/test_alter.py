"""ALTER TABLE, wherever the rows lie, and with readers and writers under way."""

import errno
import os
import random
import re
import threading

import pytest

from harness import FRUIT, HEADER, SCHEMA, Table, assert_same, bulk_rows, end, peer, refused, run
from mounting import TABLETFS, wait_until

STORM_ROUNDS = int(os.environ.get("TABLETFS_ALTER_ROUNDS", "0"))
STORM_SECONDS = 60 + 20 * STORM_ROUNDS

RANGED = (
    "CREATE TABLE (id int PRIMARY KEY, name text) PARTITION BY HASH (id) PARTITIONS 2, "
    "RANGE (id) (PARTITION 10 <= VALUES < 20, PARTITION 20 <= VALUES < 30)"
)


def alter(table, change):
    table.write("schema.sql", f"ALTER TABLE {change}\n")


def expect_refusal(table, change, words):
    """`echo` sees only what write says."""
    with table.unchanged():
        assert table.shell('echo "ALTER TABLE $1" > schema.sql', change, check=False).returncode
    assert words in table.errors()[-1]


def lines(table, name="rows.csv"):
    return sorted(table.read(name).splitlines()[1:])


def churn(table):
    """Has every row's files merged with another's, so that they are written anew."""
    table.ctl("flush")
    table.write("upsert.csv", "id\n0\n9\n")
    table.write("delete.csv", "id\n0\n9\n")
    table.ctl("compact")


def cfiles(table):
    return {path: path.read_bytes() for path in table.path.glob("tablets/*/rowsets/*/base/*")}


@pytest.fixture(params=["in memory", "on disk", "in a DeltaMem", "in a redo file"])
def stock(request, new_table):
    in_deltas = request.param.startswith("in a ")
    table = new_table(rows="1,a,1\n2,b,2\n3,c,3\n" if in_deltas else FRUIT)
    if request.param != "in memory":
        table.ctl("flush")
    if in_deltas:
        table.write("update.csv", HEADER + FRUIT)
    if request.param == "in a redo file":
        table.ctl("flush")
    return table


def test_each_version_keeps_its_schema_and_rows(stock):
    past = {}

    def expect(rows):
        past[stock.version()] = stock.read("schema.sql"), rows
        assert stock.read() == rows

    expect(HEADER + FRUIT)
    alter(stock, "ADD COLUMN n smallint DEFAULT 7")
    alter(stock, "ALTER COLUMN n SET DEFAULT 8")
    stock.append("id,name\n4,fig\n")
    stock.write("increment.csv", "id,n\n1,1\n")
    expect("id,name,price,n\n1,apple,0.50,8\n2,pear,0.75,7\n3,plum,1.20,7\n4,fig,,8\n")
    alter(stock, "t ALTER n TYPE decimal(20,1), ALTER id TYPE bigint, RENAME price TO cost")
    stock.write("increment.csv", "id,n,cost\n1,0.5,1\n2,0.5,\n")
    expect("id,name,cost,n\n1,apple,1.50,8.5\n2,pear,0.75,7.5\n3,plum,1.20,7.0\n4,fig,,8.0\n")
    alter(stock, "DROP name; ALTER TABLE ALTER n TYPE text; ALTER TABLE ALTER cost TYPE double;")
    stock.write("upsert.csv", "id,n\n1,many\n5000000000,few\n")
    alter(stock, "ADD name int")
    expect("id,cost,n,name\n1,1.5,many,\n2,0.75,7.5,\n3,1.2,7.0,\n4,,8.0,\n5000000000,,few,\n")
    for step in (lambda: None, lambda: stock.ctl("flush"), lambda: churn(stock)):
        step()
        for version, (schema, rows) in past.items():
            assert stock.read(f"at/{version}/schema.sql") == schema
            assert stock.read(f"at/{version}/rows.csv") == rows
        first, second, *_ = past
        assert (
            stock.read(f"at/{first}/where/price.lt.1/select/name/rows.csv") == "name\napple\npear\n"
        )
        assert stock.read(f"at/{second}/where/n.eq.8/count") == "2\n"
        assert stock.read("where/n.prefix.7./where/cost.gt.1/rows.csv").endswith("\n3,1.2,7.0,\n")
        assert stock.read("row/3/n") == "7.0\n"
        assert lines(stock, f"since/{first}/changes.csv") == [
            "upsert,1,1.5,many,",
            "upsert,2,0.75,7.5,",
            "upsert,4,,8.0,",
            "upsert,5000000000,,few,",
        ]
    assert [c["operation"] for c in stock.records("commits.csv")].count("alter") == 5


def test_a_key_that_came_back_with_a_new_column_is_a_change(stock):
    before = stock.version()
    stock.write("delete.csv", "2\n")
    alter(stock, "ADD n int DEFAULT 7")
    stock.append("2,pear,0.75,8\n")
    churn(stock)
    assert lines(stock, f"since/{before}/changes.csv") == ["upsert,2,pear,0.75,8"]


@pytest.mark.parametrize(
    ("first", "value", "steps"),
    [
        ("tinyint", "-128", {"float": "-128", "double": "-128", "text": "-128"}),
        ("bigint", "-9223372036854775808", {"decimal(21,2)": "-9223372036854775808.00"}),
        ("decimal(4,2)", "19.90", {"decimal(30,3)": "19.900", "text": "19.900"}),
        ("decimal(15,7)", "-12345678.0000001", {"double": "-12345678.0000001"}),
        ("date", "1969-03-01", {"timestamp": "1969-03-01 00:00:00", "text": "1969-03-01 00:00:00"}),
        ("varchar(2)", "é!", {"varchar(3)": "é!", "text": "é!"}),
        ("binary", "a\\x00", {"text": "a\\x00"}),
        ("boolean", "true", {"text": "true"}),
    ],
)
def test_a_wider_type_loses_nothing_in_either_direction(new_table, first, value, steps):
    table = new_table(f"CREATE TABLE (id int PRIMARY KEY, v {first})", f"1,{value}\n2,\n")
    table.ctl("flush")
    shown = {table.version(): value}
    for wider, text in steps.items():
        alter(table, f"ALTER COLUMN v TYPE {wider}")
        shown[table.version()] = text
        assert table.read() == f"id,v\n1,{text}\n2,\n"
    churn(table)
    for version, text in shown.items():
        assert table.read(f"at/{version}/rows.csv") == f"id,v\n1,{text}\n2,\n"


def test_changing_columns_rewrites_nothing_and_parquet_follows(fruit, tmp_path):
    fruit.ctl("flush")
    stored, first = cfiles(fruit), fruit.version()
    alter(fruit, "ADD n int DEFAULT 7, DROP name, ALTER price TYPE decimal(20,3), RENAME id TO k")
    fruit.ctl("flush")
    assert set(cfiles(fruit).values()) < set(stored.values())
    now = "k,price,n\n1,0.500,7\n2,0.750,7\n3,1.200,7\n"
    (tmp_path / "schema.sql").write_text("ALTER TABLE DROP n\n")
    (tmp_path / "ctl").write_text("compact\n")
    script = (
        f"from 'rows.parquet'; from 'at/{first}/rows.parquet';\n"
        f".shell cp {tmp_path}/schema.sql {tmp_path}/ctl .\n"
        f"from 'rows.parquet'; from 'at/{first}/rows.parquet';\n"
    )
    shown = fruit.shell('printf %s "$2" | "$1" -csv', peer("duckdb"), script).stdout
    assert shown == now + HEADER + FRUIT + re.sub(",.\n", "\n", now) + HEADER + FRUIT


def test_compaction_frees_a_dropped_column_after_history_and_rewrites_old_types(own_mount):
    table = Table.create(own_mount.root / "t", rows=FRUIT)
    table.ctl("flush")
    stored = cfiles(table)
    alter(table, "DROP name, ALTER price TYPE text")
    table.ctl("compact")
    assert cfiles(table).keys().isdisjoint(stored)
    assert table.rowsets()[0].read("rowset.metadata").count("base,") == 3
    alter(table, "SET (history = '0s')")

    def is_freed():
        table.ctl("compact")
        return table.rowsets()[0].read("rowset.metadata").count("base,") == 2

    wait_until(is_freed, "the dropped column to go")
    assert table.read() == "id,price\n1,0.50\n2,0.75\n3,1.20\n"


def test_refusals_reach_echo_and_change_nothing(fruit):
    fruit.append("4,,\n")
    schema = fruit.read("schema.sql")
    for change, words in {
        "ADD COLUMN Name int": "name",
        "ADD COLUMN n int NOT NULL": "needs a DEFAULT",
        "ADD n int PRIMARY KEY": "cannot be in the key",
        "ADD n int, DROP COLUMN id": "in the key",
        "DROP COLUMN nope": "no such column",
        "RENAME COLUMN name TO _op": "_op",
        "RENAME TO other": "mv",
        "ALTER COLUMN price TYPE int": "can only become a wider",
        "ALTER COLUMN price TYPE decimal(10,3)": "can only become a wider",
        "ALTER COLUMN id TYPE text": "in the key",
        "ALTER COLUMN name SET NOT NULL": "empty in 1 row",
        "ALTER COLUMN price SET DEFAULT 'x'": "decimal",
        "ADD RANGE PARTITION VALUE = 1": "no PARTITION BY RANGE",
        "ADD PRIMARY KEY (name)": "has a key",
        "SET (replicas = 5)": "needs as many servers",
    }.items():
        expect_refusal(fruit, change, words)
    assert fruit.read("schema.sql") == schema


def test_constraints_and_settings_take_effect(fruit):
    alter(fruit, "ALTER name SET NOT NULL, ALTER price SET DEFAULT 1, SET (compression = 'zstd')")
    with fruit.refusing(errno.EINVAL, "NOT NULL"):
        fruit.append("4,,\n")
    fruit.append("id,name\n4," + "fig" * 9999 + "\n")
    fruit.ctl("compact")
    assert "zstd" in "".join(rowset.read("rowset.metadata") for rowset in fruit.rowsets())
    before = fruit.version()
    alter(fruit, "ALTER name DROP NOT NULL, ALTER price DROP DEFAULT, SET (history = '0s')")
    fruit.write("rows.csv", "id\n5\n")
    assert fruit.read() == HEADER + "5,,\n"
    if not os.environ.get("TABLETFS_CLUSTER"):
        wait_until(lambda: fruit.shell(f"cat at/{before}/count", check=False).returncode, "expiry")


def test_a_suggested_alter_admits_the_line_as_typed(new_table):
    table = new_table(
        "CREATE TABLE (id int PRIMARY KEY, n bigint, x double, day date) "
        "PARTITION BY RANGE (id) (PARTITION 0 <= VALUES < 10)",
        "1,1,1,2026-03-01\n",
    )
    for batch in (
        "id,n\n2,1.25\n",
        "id,n,x\n3,b12,a\n",
        "id,day\n4,2026-03-01 12:00\n",
        "id,day\n5,2026-03-01 12:00+02\n",
        "id,Unit price\n6,3\n",
        "id\n5000000000\n",
    ):
        while table.shell('printf %s "$1" >> rows.csv', batch, check=False).returncode:
            table.write("schema.sql", re.search("(ALTER TABLE .*) would", table.errors()[-1])[1])
    assert table.count() == 7


@pytest.mark.parametrize("bulk", [False, True])
def test_a_batch_begun_before_is_converted(fruit, bulk):
    more = bulk_rows() if bulk else ""
    with fruit.open("upsert.csv", "w") as file:
        file.write((HEADER + "1,quince,2\n4,fig,3\n" + more).encode())
        alter(fruit, "DROP name, ADD n int DEFAULT 7, ALTER price TYPE text")
        alter(fruit, "ALTER n SET DEFAULT 8")
    rest = re.sub(r",\w+,(.*)", r",\1,8", more)
    assert_same(fruit.read(), "id,price,n\n1,2.00,7\n2,0.75,7\n3,1.20,7\n4,3.00,8\n" + rest)


@pytest.mark.parametrize(
    ("name", "batch", "change"),
    [
        ("update.csv", "id,name\n1,\n", "ALTER name SET NOT NULL"),
        ("increment.csv", "id,price\n1,1\n", "ALTER price TYPE text"),
        ("insert.csv", "id\n4\n", "ADD n int NOT NULL DEFAULT 1, ALTER n DROP DEFAULT"),
    ],
)
def test_a_batch_begun_before_is_checked_again(fruit, name, batch, change):
    with fruit.open(name, "w") as file:
        file.write(batch[:-1].encode())
        alter(fruit, change)
        with fruit.refusing(errno.EINVAL):
            file.close()


def test_a_replace_under_where_outlives_an_alter_of_another_column(fruit):
    with fruit.open("where/price.lt.1/rows.csv", "w") as file:
        file.write(b"id,name,price\n4,fig,0.10\n")
        alter(fruit, "DROP name")
    assert fruit.read() == "id,price\n3,1.20\n4,0.10\n"


def test_open_files_keep_their_snapshot_and_a_follower_gets_a_new_header(new_table):
    rows = bulk_rows()
    table = new_table(rows=rows)
    with table.open("rows.csv", "r") as reader, table.open("follow.csv", "r") as follower:
        table.append("1,a,1\n")
        alter(table, "DROP name, ALTER price TYPE text")
        table.write("update.csv", "id,price\n1,one\n30000,free\n")
        table.ctl("compact")
        assert_same(reader.read().decode(), HEADER + rows)
        assert re.sub(r",\d{16},", ",V,", follower.read().decode()) == (
            "_op,_version,id,name,price\nupsert,V,1,a,1.00\n"
            "_op,_version,id,price\nupsert,V,1,one\nupsert,V,30000,free\n"
        )


def test_names_are_found_and_listed_while_the_table_is_altered(fruit, spawn):
    fruit.ctl("flush")
    script = "for n in {1..99}; do echo ALTER TABLE ALTER price SET DEFAULT $n > schema.sql; done"
    alters = spawn("bash", "-ec", script, cwd=fruit.path)
    while alters.poll() is None:
        assert fruit.read("row/1.csv") == HEADER + "1,apple,0.50\n"
        assert fruit.read("row/2/name") == "pear\n"
        assert len(fruit.rowsets()) == 1
    assert alters.returncode == 0


@pytest.mark.parametrize("command", ["flush", "compact", "split", "scrub"])
def test_upkeep_goes_on_while_ranges_are_dropped(new_table, spawn, command):
    ranges = ", ".join(f"PARTITION VALUE = {n}" for n in range(12))
    rows = "".join(f"{n},a,1.00\n" for n in range(12))
    table = new_table(f"{SCHEMA} PARTITION BY RANGE (id) ({ranges})", rows)
    drop = "echo ALTER TABLE DROP RANGE PARTITION VALUE = $n > schema.sql"
    drops = spawn("bash", "-ec", f"for n in {{11..1}}; do {drop}; done", cwd=table.path)
    while drops.poll() is None:
        table.ctl(command)
    assert table.ids() == [0]


def test_ranges_come_and_go(new_table):
    table = new_table(RANGED, "11,a\n12,b\n21,c\n22,d\n")
    first, schema = table.version(), table.read("schema.sql")
    with table.open("rows.csv", "w") as replace:
        replace.write(b"id\n11")
        alter(table, "ADD n int, ADD RANGE PARTITION VALUES < 10, ADD RANGE PARTITION 40 <= VALUES")
        with refused(errno.ECANCELED):
            replace.close()
    table.append("1,e,1\n45,f,2\n25,g,3\n")
    for change in ("ADD RANGE PARTITION 25 <= VALUES < 35", "DROP RANGE PARTITION VALUE = 10"):
        with table.refusing(errno.EINVAL, "range"):
            alter(table, change)
    assert lines(table, f"at/{first}/rows.csv") == ["11,a", "12,b", "21,c", "22,d"]
    assert table.read(f"at/{first}/schema.sql") == schema
    assert len(lines(table, f"since/{first}/changes.csv")) == 3

    second, rows = table.version(), table.read()
    with table.open("rows.csv", "r") as reader:
        alter(table, "DROP RANGE PARTITION 20 <= VALUES < 30")
        assert reader.read().decode() == rows
    assert (
        lines(table)
        == lines(table, f"at/{second}/rows.csv")
        == ["1,e,1", "11,a,", "12,b,", "45,f,2"]
    )
    assert len(os.listdir(table / "tablets")) == 6
    with refused(errno.ENOENT):
        table.read(f"since/{first}/changes.csv")
    alter(table, "ADD RANGE PARTITION 20 <= VALUES < 30")
    table.append("21,h,4\n")
    assert table.count() == 5


def test_a_load_goes_on_while_other_ranges_change_and_tablets_split(new_table):
    ranges = " PARTITION BY RANGE (id) (PARTITION VALUES < 100, PARTITION 100 <= VALUES < 99000)"
    table, rows = new_table(SCHEMA + ranges, FRUIT + "98000,a,1\n98001,b,2\n"), bulk_rows()
    with table.open("insert.csv", "w") as load:
        load.write(rows.encode())
        alter(table, "DROP RANGE PARTITION VALUES < 100, ALTER price TYPE text")
        table.ctl("split")
        alter(table, "ADD RANGE PARTITION VALUE = 1, RENAME name TO label")
    assert len(os.listdir(table / "tablets")) == 3
    assert_same(table.read(), "id,label,price\n" + rows + "98000,a,1.00\n98001,b,2.00\n")


def test_a_stream_goes_on_into_a_new_range(new_table):
    table = new_table(RANGED)
    with table.open("with/every.1h/insert.csv", "w") as stream:
        stream.write(b"id,name\n11,a\n")
        os.fsync(stream.fileno())
        alter(table, "RENAME name TO label, ADD n int DEFAULT 1, ADD RANGE PARTITION 30 <= VALUES")
        alter(table, "DROP RANGE PARTITION 10 <= VALUES < 20")
        stream.write(b"21,b\n31,c\n")
    assert table.read() == "id,label,n\n21,b,1\n31,c,1\n"


def test_add_primary_key_rewrites_the_table(mount, new_table):
    table = new_table("CREATE TABLE (n int, name text)", "2,b\n1,\n2,c\n")
    alter(table, "ADD id int DEFAULT 5, ALTER n TYPE text")
    before = table.version()
    expect_refusal(table, "ADD PRIMARY KEY (n)", "duplicate key")
    expect_refusal(table, "ADD PRIMARY KEY (name)", "line 3")
    os.unlink(table / "where/name.eq.c/rows.csv")
    with table.open("rows.csv", "r") as reader:
        alter(table, "ADD PRIMARY KEY (id, n)")
        assert reader.read() == b"n,name,id\n2,b,5\n1,,5\n"
    table.write("upsert.csv", "n,id,name\n1,5,a\n")
    alter(table, "DROP name, ADD more int")
    assert table.read() == "n,id,more\n1,5,\n2,5,\n"
    with refused(errno.ENOENT):
        table.read(f"at/{before}/rows.csv")
    assert not [name for name in os.listdir(mount.root) if re.fullmatch(r"\.\d+", name)]


def test_alters_survive_a_kill_and_a_dropped_range_frees_its_space(own_mount):
    def stored_bytes():
        return sum(path.stat().st_blocks * 512 for path in own_mount.data.glob("data/*.data"))

    ranges = " PARTITION BY RANGE (id) (PARTITION VALUES < 100, PARTITION 100 <= VALUES)"
    table = Table.create(own_mount.root / "t", SCHEMA + ranges, FRUIT + bulk_rows())
    full = stored_bytes()
    alter(table, "DROP RANGE PARTITION 100 <= VALUES")
    assert stored_bytes() < full / 4
    first = table.version()
    alter(table, "DROP name, ALTER price TYPE text, ADD RANGE PARTITION VALUE = 100")
    table.append("100,dear\n")
    for _ in range(2):
        own_mount.kill()
        own_mount.start()
        assert table.read() == "id,price\n1,0.50\n2,0.75\n3,1.20\n100,dear\n"
        assert table.read(f"at/{first}/rows.csv") == HEADER + FRUIT
        table.ctl("compact")
    table.ctl("scrub")
    own_mount.stop()
    run(TABLETFS, "check", own_mount.data)


def test_a_cluster_is_altered_under_load_while_a_server_is_away(cluster):
    table = Table.create(cluster.mount().root / "t", RANGED + " WITH (replicas = 3)")
    other = Table(cluster.mount("reads=follower").root / "t")
    inside = os.open(other.path, os.O_RDONLY)
    try:
        alter(table, "ADD n int")
        os.stat("select/n/rows.csv", dir_fd=inside)
    finally:
        os.close(inside)
    done, added, failures = threading.Event(), [], []

    def work():
        try:
            while not done.is_set():
                other.write("increment.csv", "id,n\n11,1\n22,1\n")
                added.append(1)
                assert len({float(record["n"]) for record in other.records()}) <= 1
        except (OSError, AssertionError) as failure:
            failures.append(failure)

    worker = threading.Thread(target=work)
    worker.start()
    absent = cluster.leader("t")
    try:
        for step, change in enumerate(
            ("ALTER n TYPE bigint", "ADD RANGE PARTITION 30 <= VALUES", "DROP name", "ADD m int")
        ):
            if step == 1:
                absent.kill()
            alter(table, change)
            added_before = len(added)
            wait_until(lambda n=added_before: len(added) > n or failures, "another increment")
    finally:
        done.set()
        worker.join()
    assert not failures, other.errors()
    table.append("31,1,2\n")
    absent.start()
    cluster.wait_healthy(replicas=3)
    next(server for server in cluster.servers if server is not absent).kill()
    table.append("32,3,4\n")
    expected = [f"11,{len(added)},", f"22,{len(added)},", "31,1,2", "32,3,4"]
    wait_until(lambda: lines(other) == expected, "the other mount to see every row")
    cluster.start()
    alter(table, "SET (replicas = 1)")
    cluster.wait_healthy(replicas=1)
    assert lines(table) == expected
    first = cluster.leader("t")
    alter(table, "SET (replicas = 3)")
    cluster.wait_healthy(replicas=3)
    first.kill()
    assert lines(table) == expected


@pytest.mark.skipif(not STORM_ROUNDS, reason="TABLETFS_ALTER_ROUNDS is not set")
@pytest.mark.timeout(STORM_SECONDS)
def test_alters_are_whole_while_their_mount_and_the_servers_are_killed(new_cluster, spawn):
    cluster = new_cluster(options="split_size=64K,flush_size=64K").start()
    cluster.limit_seconds = STORM_SECONDS
    table = Table.create(cluster.mount().root / "t", RANGED + " WITH (replicas = 3)")
    alter(table, "ADD n int, ADD RANGE PARTITION 1000 <= VALUES")
    chance, written = random.Random(STORM_ROUNDS), 0
    script = (
        "for ((i = $1; ; i++)); do echo ALTER TABLE ADD c$i int DEFAULT $i,"
        " ADD RANGE PARTITION VALUE = -$i > schema.sql;"
        " echo ALTER TABLE DROP c$i, DROP RANGE PARTITION VALUE = -$i > schema.sql; done"
    )
    for number in range(1, STORM_ROUNDS + 1):
        doomed = cluster.mount()
        shell = spawn("bash", "-c", script, "bash", number * 10000, cwd=doomed.root / "t")
        for step in range(chance.randrange(2, 12)):
            if step == 3:
                chance.choice(cluster.servers).kill()
            lines_now = "".join(f"{1000 + written * 200 + n},1\n" for n in range(200))
            table.write("increment.csv", "id,n\n11,1\n22,1\n" + lines_now)
            written += 1
            assert sum(int(record["n"]) for record in table.records()) == written * 202
        doomed.kill()
        end(shell)
        cluster.start()
        schema = table.read("schema.sql")
        assert set(re.findall(r"c(\d+) int", schema)) == set(re.findall(r"= -(\d+)", schema))
    assert table.read("commits.csv").count(",alter,") > STORM_ROUNDS
    alter(table, "ALTER n TYPE text")
    assert table.read("row/22/n") == f"{written}\n"
    assert table.count() == 2 + written * 200
    cluster.wait_healthy(replicas=3)
