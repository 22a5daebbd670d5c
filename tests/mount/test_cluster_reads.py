"""Reading a cluster of real processes, through mounts that hold no data."""

import errno
import os
import threading

import pytest

from harness import FRUIT, HEADER, SCHEMA, Table, assert_same, parse_csv, refused, run
from mounting import TABLETFS, disk_usage, wait_until

HASHED = SCHEMA + " PARTITION BY HASH (id) PARTITIONS 4"
ACCOUNTS = "CREATE TABLE (id int PRIMARY KEY, cents bigint) PARTITION BY HASH (id) PARTITIONS 4"


def many_rows(count):
    return "".join(f"{n},{f'{n * 7919:012x}' * 16},{n % 1000}.25\n" for n in range(count))


def seen_from(mount, table):
    return Table(mount.root / table.path.name)


def status(mount):
    return run(TABLETFS, "status", mount.root, check=False)


def serving(cluster, table):
    """The server whose replica an unpartitioned table's files are read from."""
    fields = dict(line.split(": ") for line in table.tablet().read("tablet.metadata").splitlines())
    (record,) = (each for each in cluster.listing("servers") if each["server"] == fields["server"])
    return cluster.at(record["address"])


def fill_for_inspection(table):
    """Leaves rows in a rowset, a redo file, the DeltaMem and the MemRowSet."""
    table.append(many_rows(300))
    table.ctl("flush")
    table.write("update.csv", "id,name\n7,flushed\n")
    table.ctl("flush")
    table.write("changes.csv", "_op,id,name\nupdate,8,pending\ndelete,9,\ninsert,1000,fresh\n")


def test_a_cluster_shows_the_tree_of_a_local_mount(cluster, own_mount):
    near = Table.create(own_mount.root / "t", HASHED)
    far = Table.create(cluster.mount().root / "t", HASHED)
    shown = []
    for table in (near, far):
        table.append("2000,early,1.00\n")
        early = table.version()
        with table.open("follow.csv", "r") as follow:
            fill_for_inspection(table)
            followed = parse_csv(follow.read().decode())
        names = ["rows.csv", "rows.jsonl", "count", "schema.sql", f"at/{early}/rows.csv"]
        names += [f"at/{early}/count", f"since/{early}/changes.csv", "limit/5/rows.csv"]
        names += ["where/id.lt.20/select/name/rows.csv", "where/id.gte.250/count"]
        shown.append(
            {name.replace(str(early), "V"): table.read(name) for name in names}
            | {
                "listing": sorted(os.listdir(table.path)),
                "commits": [(c["operation"], c["rows"]) for c in table.records("commits.csv")],
                "followed": [(line["_op"], line["id"]) for line in followed],
                "parts": sorted(
                    path.name for path in table.path.glob("tablets/*/rowsets/*/base/*")
                ),
                "pending": sorted(
                    line["value"]
                    for path in table.path.glob("tablets/*/rowsets/*/deltamem.csv")
                    for line in parse_csv(path.read_text())
                ),
                "memory": "".join(
                    sorted(p.read_text() for p in table.path.glob("tablets/*/memrowset/rows.csv"))
                ),
                "parquet": (table / "rows.parquet").read_bytes()[-4:],
            }
        )
    assert shown[1] == shown[0]
    assert shown[1]["count"] == "301\n"
    assert shown[1]["pending"] == ["", "pending"]

    root = far.path.parent
    assert "rows.csv" in run("grep", "-rl", "fresh", root).stdout
    assert os.statvfs(root).f_blocks > 0
    for rowset in far.path.glob("tablets/*/rowsets/*"):
        part = next(p for p in Table(rowset).records("rowset.metadata") if p["column"] == "name")
        container = root / f".cluster/servers/{part['server']}/data/{part['container']}.data"
        cut = container.read_bytes()[int(part["offset"]) :][: int(part["length"])]
        assert cut == (rowset / "base/name.cfile").read_bytes()


def test_a_commit_is_seen_at_once_on_another_mount(cluster):
    table = Table.create(cluster.mount().root / "t", HASHED)
    other = seen_from(cluster.mount(), table)
    lines = []
    for number in range(0, 90, 3):
        lines += [f"{n},row {n},1.00\n" for n in range(number, number + 3)]
        table.append("".join(lines[-3:]))
        modified_us = other.path.stat().st_mtime_ns // 1000
        assert other.count() == len(lines)
        assert other.version() == table.version() == modified_us
        with other.open("rows.csv", "r") as file:
            assert os.fstat(file.fileno()).st_size == len(HEADER + "".join(lines))
            assert sorted(file.read().decode().splitlines(True)[1:]) == sorted(lines)
        assert other.read(f"where/id.eq.{number}/rows.csv") == HEADER + lines[number]


def test_every_read_of_transfers_has_the_same_total(cluster):
    table = Table.create(
        cluster.mount().root / "t", ACCOUNTS, "".join(f"{n},100\n" for n in range(8))
    )
    readers = [seen_from(cluster.mount(f"reads={kind}"), table) for kind in ("leader", "follower")]
    wait_until(lambda: readers[1].count() == 8, "the followers")

    def transfer():
        for n in range(150):
            table.write("increment.csv", f"id,cents\n{n % 8},-{n}\n{(n * 3 + 1) % 8},{n}\n")

    writer = threading.Thread(target=transfer)
    writer.start()
    while writer.is_alive():
        for reader in readers:
            assert sum(int(row["cents"]) for row in reader.records()) == 800
    assert len(table.records("commits.csv")) == 151
    wait_until(lambda: readers[1].read() == table.read(), "the followers")


@pytest.mark.parametrize("fate", ["kill", "pause"])
def test_an_open_text_file_outlives_its_server(cluster, fate):
    rows = many_rows(60_000)
    table = Table.create(cluster.mount("memory=32M").root / "t", rows=rows)
    cluster.wait_healthy(3)
    server = serving(cluster, table)
    with table.open("rows.csv", "r") as text:
        start = text.read(4096)
        table.write("delete.csv", "id\n59999\n")
        getattr(server, fate)()
        assert_same((start + text.read()).decode(), HEADER + rows)
    assert table.count() == 59_999


def test_a_damaged_block_is_read_from_another_replica(cluster):
    rows = many_rows(2000)
    table = Table.create(cluster.mount().root / "t", rows=rows)
    cluster.wait_healthy(3)
    table.ctl("flush")
    (part,) = (p for p in table.rowsets()[0].records("rowset.metadata") if p["column"] == "name")
    (container,) = serving(cluster, table).data.rglob(f"{part['container']}.data")
    with container.open("r+b") as file:
        file.seek(int(part["offset"]) + 200)
        file.write(b"damage")
    assert_same(table.read(), HEADER + rows)


def test_followers_are_read_with_no_leader(cluster):
    table = Table.create(cluster.mount().root / "t", HASHED, FRUIT)
    cluster.wait_healthy(3)
    hasty = seen_from(cluster.mount("timeout=2s"), table)
    follower = seen_from(cluster.mount("reads=follower"), table)
    table.append("4,fig,2.00\n")
    wait_until(lambda: follower.read() == table.read(), "a commit to one tablet to be seen")
    table.write("upsert.csv", many_rows(100))
    table.ctl("flush")  # which every replica does only once it has that batch
    rows = table.read()

    for server in cluster.servers[:2]:
        server.kill()
    with refused(errno.ETIMEDOUT):
        hasty.read()
    assert follower.read() == rows
    assert follower.count() == 100
    assert "rows.csv" in run("ls", "-l", table.path).stdout


def test_ctl_reaches_every_replica(cluster):
    mount = cluster.mount()
    table = Table.create(mount.root / "t", rows=FRUIT)
    cluster.wait_healthy(3)
    table.ctl("flush")
    servers = list((mount.root / ".cluster/servers").iterdir())
    assert len(servers) == 3
    for server in servers:
        blocks = [b for path in server.glob("data/*.metadata") for b in parse_csv(path.read_text())]
        assert "bloom" in {b["part"] for b in blocks if b["tablet"] == table.tablet().path.name}


def test_an_open_file_keeps_a_dropped_table_until_it_is_closed(cluster):
    rows = many_rows(30_000)
    table = Table.create(cluster.mount("memory=32M").root / "t", rows=rows)
    table.ctl("flush")

    def stored():
        paths = [path for server in cluster.servers for path in server.data.rglob("*.data")]
        return sum(disk_usage(directory) for directory in {path.parent for path in paths})

    before = stored()
    with table.open("rows.csv", "r") as file:
        run("rm", "-r", table.path)
        assert_same(file.read().decode(), HEADER + rows)
    wait_until(lambda: stored() < before / 4, "the space", seconds=15)


def test_listings_follow_servers_down_and_up(cluster):
    mount = cluster.mount()
    table = Table.create(mount.root / "a,b", HASHED, FRUIT)
    cluster.wait_healthy(3)
    addresses = sorted(server.address for server in cluster.servers)
    table.append("4,fig,2.00\n")
    table.ctl("flush")  # so that every replica has the row
    (listed,) = cluster.listing("tables")
    assert (listed["table"], listed["tablets"], listed["replicas"]) == ("a,b", "4", "3")
    assert listed["rows"] == "4"
    servers, tablets = cluster.listing("servers"), cluster.listing("tablets")
    assert sorted(server["master"] for server in servers) == ["follower", "follower", "leader"]
    assert [server["tablets"] for server in servers] == ["4"] * 3
    for tablet in tablets:
        assert sorted(tablet["replicas"].split()) == addresses
        metadata = table.read(f"tablets/{tablet['tablet']}/tablet.metadata")
        assert f"replicas: {tablet['replicas']}\n" in metadata
    assert status(mount).returncode == 0

    def states():
        return {server["address"]: server["state"] for server in cluster.listing("servers")}

    def tablet_states():
        return {tablet["state"] for tablet in cluster.listing("tablets")}

    first = cluster.leader("a,b")
    first.kill()
    wait_until(lambda: states()[first.address] == "down", "the server to be down")
    wait_until(lambda: tablet_states() == {"degraded"}, "new leaders")
    assert cluster.leader("a,b") is not first
    report = status(mount)
    assert report.returncode == 1
    assert "1 of 3 servers down" in report.stdout
    run("find", mount.root)

    second = next(server for server in cluster.servers if server.is_running())
    second.kill()
    wait_until(lambda: "masters" in status(mount).stdout, "the masters to be missed")
    assert [address for address, state in states().items() if state == "up"] == [
        server.address for server in cluster.servers if server.is_running()
    ]
    assert tablet_states() == {"unavailable"}
    assert cluster.listing("tables")[0]["rows"] == "4"

    cluster.start()
    wait_until(lambda: status(mount).returncode == 0, "health")


def test_a_local_mount_is_a_cluster_of_one(own_mount, tmp_path):
    Table.create(own_mount.root / "t", HASHED, FRUIT)
    (own_mount.root / "line\nbreak").mkdir()
    files = Table(own_mount.root / ".cluster")
    assert [
        files.read(f"{name}.csv").split("\n")[0] for name in ("tables", "servers", "tablets")
    ] == [
        "table,id,kind,tablets,replicas,rows,bytes",
        "server,address,master,state,tablets,leaders,bytes",
        "table,tablet,leader,replicas,rows,bytes,state",
    ]
    tables = [(t["table"], t["kind"], t["tablets"], t["rows"]) for t in files.records("tables.csv")]
    assert tables == [("line\nbreak", "", "0", "0"), ("t", "typed", "4", "3")]
    (server,) = files.records("servers.csv")
    assert list(server.values())[1:6] == ["local", "leader", "up", "4", "4"]
    assert [tablet["state"] for tablet in files.records("tablets.csv")] == ["ok"] * 4

    report = status(own_mount)
    assert (report.returncode, report.stdout) == (0, files.read("status"))
    assert report.stdout.startswith("OK: 1 server, 2 tables, 4 tablets\n")
    assert "line\\x0abreak" in report.stdout
    elsewhere = run(TABLETFS, "status", tmp_path, check=False)
    assert (elsewhere.returncode, elsewhere.stdout) == (1, "")
    assert "not a tabletfs mount" in elsewhere.stderr
