"""Wide tables through crashes, on a cluster, and at size."""

import os
import threading
from contextlib import suppress

from harness import assert_same
from mounting import wait_until
from resources import LONG
from wide import CELLS, FAMILIES, PEOPLE, Wide

# A short history is saved every minute, by a flush of every family.
BUSY_AND_QUIET = "CREATE TABLE (FAMILY busy, FAMILY quiet VERSIONS 2) WITH (history = '1d')"


def test_a_change_to_a_row_across_families_is_whole_after_a_kill(new_mount):
    mount = new_mount().start("flush_size=4K")
    table = Wide.create(mount.root / "t", "CREATE TABLE (FAMILY a, FAMILY b, FAMILY c)")
    acknowledged = [0]

    def write():
        with suppress(OSError):
            while True:
                n = acknowledged[-1] + 1
                padded = f"{n}{' ' * 900}"
                table.write("rows.csv", f"row,timestamp,a:n,b:n,c:n\nr,{n},{n},{padded},{n}\n", "a")
                acknowledged.append(n)

    for more in (3, 11, 23):
        goal = acknowledged[-1] + more
        writer = threading.Thread(target=write)
        writer.start()
        try:
            wait_until(lambda goal=goal: acknowledged[-1] >= goal, "some writes")
        finally:
            mount.kill()
            writer.join()
        mount.start("flush_size=4K")
        a, b, c = map(int, table.values())
        assert a == b == c
        assert a - acknowledged[-1] in (0, 1)


def test_a_quiet_family_stays_in_memory_while_a_busy_one_is_flushed(new_mount):
    mount = new_mount().start("flush_size=64K")
    table = Wide.create(mount.root / "t", BUSY_AND_QUIET)
    quiet = ["ann,quiet:name,2,Anne", "ann,quiet:name,1,Ann", "cy,quiet:name,1,Cy"]
    table.append("\n".join(quiet) + "\nbob,quiet:name,1,Bob\n")
    table.write("delete.csv", "bob,quiet\n")

    for n in range(3):
        table.write("increment.csv", "dee,quiet:visits,5\n")
        before = {rowset.path.name for rowset in table.rowsets_of("busy")}
        table.append(f"r{n},busy:text,1,{'x' * 70_000}\n")
        wait_until(
            lambda: table.tablet().read("families/busy/memrowset/cells.csv") == CELLS, "a flush"
        )
        assert {rowset.path.name for rowset in table.rowsets_of("busy")} - before
        assert table.rowsets_of("quiet") == []
        assert "ann,quiet:name,2,Anne\n" in table.tablet().read(
            "families/quiet/memrowset/cells.csv"
        )

    # A restart replays only the log after the manifest.
    (manifest,) = mount.data.rglob("*.manifest")
    wait_until(lambda: b"visits" in manifest.read_bytes(), "a manifest with the quiet cells")
    cells = table.read("versions/all/cells.csv")
    mount.kill()
    mount.start("flush_size=64K")
    assert_same(table.read("versions/all/cells.csv"), cells)
    assert table.values("families/quiet/") == ["Anne", "Cy", "15"]

    table.ctl("flush")
    assert len(table.rowsets_of("quiet")) == 1
    assert table.tablet().read("families/quiet/memrowset/cells.csv") == CELLS
    assert_same(table.read("versions/all/cells.csv"), cells)


def test_a_replica_that_is_copied_gets_the_quiet_family(new_cluster):
    cluster = new_cluster(options="flush_size=64K").start()
    table = Wide.create(cluster.mount().root / "t", BUSY_AND_QUIET)
    cluster.wait_healthy(replicas=3)
    leader = cluster.leader("t")
    absent, third = (server for server in cluster.servers if server is not leader)
    absent.kill()
    table.append("ann,quiet:name,1,Ann\n")
    for n in range(40):
        table.append(f"r{n},busy:text,1,{os.urandom(50_000).hex()}\n")
    absent.start().wait_for("was copied from server")
    absent.kill()
    absent.start()

    reader = Wide(cluster.mount("reads=follower").root / "t")
    reader.count()
    # With one gone, the copy must store each write, and the second tells it of the first.
    third.kill()
    table.append("bob,quiet:name,1,Bob\n")
    table.append("bob,quiet:name,1,Bob\n")
    leader.kill()
    wait_until(lambda: reader.values("families/quiet/") == ["Ann", "Bob"], "the copy's cells")


def test_a_cluster_keeps_cells_and_modes_through_a_split_and_a_lost_leader(cluster):
    first, second = cluster.mount(), cluster.mount()
    table = Wide.create(first.root / "t", FAMILIES + " WITH (replicas = 3)", PEOPLE)
    other = Wide(second.root / "t")
    bulk = [f"m{n:05},info:q{n % 7},1,{n:0100}" for n in range(25_000)]
    table.append("\n".join(bulk) + "\n")
    (table / "families/hits").chmod(0o750)
    table.ctl("split")
    wait_until(lambda: len(os.listdir(other / "tablets")) == 2, "the split")
    expected = sorted(PEOPLE.splitlines() + bulk)
    assert sorted(other.lines("versions/all/")) == expected

    cluster.wait_healthy(3)
    cluster.leader("t").kill()
    other.write("increment.csv", "ann,hits:home,3\n")
    other.write("delete.csv", "bob,\nm24999,info\n")
    other.write("where/value.eq.Annie/update.csv", "ann,info:name,Nan\n")
    assert table.read("row/ann.json") == (
        '{"row":"ann","hits:home":"10","info:age":"30","info:name":"Nan"}\n'
    )
    assert table.lines("where/row.gt.cy/") == bulk[:-1]
    assert not (table / "row/bob.json").exists()
    assert (other / "families/hits").stat().st_mode & 0o777 == 0o750
    assert_same(other.read("versions/all/cells.csv"), table.read("versions/all/cells.csv"))


def bytes_read(mount):
    with open(f"/proc/{mount.pid}/io") as counters:
        return int(counters.readline().split()[1])


def test_one_cell_of_a_very_wide_row_is_read_without_the_row(own_mount):
    count = 1_000_000 if LONG else 100_000
    table = Wide.create(own_mount.root / "t", FAMILIES)
    values = os.urandom(50 * count).hex()
    lines = (f"r,info:q{n:07},1,{values[100 * n : 100 * n + 100]}\n" for n in range(count))
    table.write("cells.csv", CELLS + "".join(lines))
    table.ctl("flush")
    table.ctl("compact")

    def cost_of(path, text):
        own_mount.restart()
        before = bytes_read(own_mount)
        assert table.read(path) == text
        return bytes_read(own_mount) - before

    # Work in the background can only add to a cost.
    costs = (cost_of("row/r/info:q0077777", values[7_777_700:7_777_800]) for _ in range(5))
    assert any(cost < len(values) // 8 for cost in costs)
    assert cost_of("where/value.contains.x/count", "0\n") > len(values) // 4
    assert table.count() == count
