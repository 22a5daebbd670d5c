"""Cases that load and change a table."""

from functools import partial

from figure import Figure, timed
from mounting import disk_usage
from sides import Bench, Shape, seconds_of, time_both

MB = 1e6
SMALL_BATCH_SHARE = 300  # of the rows: 10,000 at the default size
SMALL_BATCH_ROWS = 10


def load(bench: Bench, order: str) -> list[Figure]:
    source = bench.input("--shuffle") if order == "shuffled" else bench.input()
    with bench.tabletfs() as ours, bench.duckdb() as theirs:
        times = time_both(source, ours.load, theirs.load)
        ours.ctl("flush")
        used = max(disk_usage(ours.mount.data), disk_usage(ours.mount.data, apparent=True)) / MB
        size = theirs.path.stat().st_size / MB
        bench.check_agree(ours, theirs)
    return [
        Figure(f"load, {order}", "s", *times, speedup=4),
        Figure(f"size, {order}", "MB", used, size, at_most=100),
    ]


def load_shape(bench: Bench, shape: Shape) -> list[Figure]:
    source = bench.input(shape=shape)
    with bench.tabletfs(shape=shape) as ours, bench.duckdb(shape) as theirs:
        times = time_both(source, ours.load, theirs.load)
        bench.check_agree(ours, theirs)
    return [Figure(f"load {shape.name}", "s", *times, speedup=2)]


def load_inferred(bench: Bench) -> list[Figure]:
    """`cp` into the root, so that the table has neither types nor a key to begin with."""
    source = bench.input()
    with bench.tabletfs() as ours:
        typed = timed(lambda: ours.load(source))
        inferred = timed(lambda: seconds_of("cp", source, ours.mount.root / "inferred.csv"))
        bench.check_same(ours.table / "rows.csv", ours.mount.root / "inferred/rows.csv")
    return [Figure("load, types inferred", "s", inferred, typed, "with a schema", slowdown=2)]


def upsert(bench: Bench) -> list[Figure]:
    source = bench.upserts()
    with bench.loaded() as (ours, theirs):
        times = time_both(source, partial(ours.write, "upsert.csv"), theirs.upsert)
        bench.check_agree(ours, theirs)
    return [Figure("upsert 10% of the rows", "s", *times, speedup=4)]


def small_batches(bench: Bench) -> list[Figure]:
    """Random keys and a small flush_size make many rowsets that all overlap."""
    batches = max(bench.rows // SMALL_BATCH_SHARE, 1)
    source = bench.input("--shuffle", first=batches * SMALL_BATCH_ROWS)
    lines = source.read_bytes().splitlines(keepends=True)[1:]
    with bench.tabletfs("flush_size=1M") as ours, bench.duckdb() as theirs:
        for first in range(0, len(lines), SMALL_BATCH_ROWS):
            with (ours.table / "rows.csv").open("ab") as file:
                file.writelines(lines[first : first + SMALL_BATCH_ROWS])
        ours.wait_for_maintenance(bench.scaled())
        rowsets = ours.rowsets()
        theirs.load(source)
        bench.check_agree(ours, theirs)
    return [Figure(f"rowsets after {batches:,} small batches", "", len(rowsets), at_most=5)]


def delete_half(bench: Bench) -> list[Figure]:
    """A random half, so that every page has rows to lose."""
    source = bench.input("--shuffle", first=bench.rows // 2)
    with bench.tabletfs(settings=" WITH (history = '0s')") as ours, bench.loaded_duckdb() as theirs:
        ours.load(bench.input())
        ours.ctl("flush")
        before = disk_usage(ours.mount.data)
        ours.write("delete.csv", source)
        ours.ctl("compact")
        freed = 1 - disk_usage(ours.mount.data) / before
        theirs.run(f"""DELETE FROM lineitem AS kept USING read_csv('{source}') AS gone
            WHERE kept.l_orderkey = gone.l_orderkey AND kept.l_linenumber = gone.l_linenumber""")
        bench.check_agree(ours, theirs)
    return [Figure("disk freed by deleting half", "%", 100 * freed, at_least=45)]
