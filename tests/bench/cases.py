"""What is measured. A case does one repeat from nothing, checks its answer, and gives figures.

To add one, write a function and list it in CASES.
"""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from mounting import disk_usage
from sides import Bench

MB = 1e6
# Shares of the rows: 300,000 and 10,000 at the default size.
UPSERT_SHARE = 10
SMALL_BATCH_SHARE = 300
SMALL_BATCH_ROWS = 10
IDLE_SECONDS = 5


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    ours: float
    theirs: float | None = None
    speedup: float | None = None  # the targets: at least this many times as fast,
    at_most: float | None = None  # or a bound on our own figure
    at_least: float | None = None


def timed(step: Callable[[], float]) -> float:
    """Neither side pays for writing back what ran before it."""
    os.sync()
    return step()


def load(bench: Bench, order: str) -> list[Figure]:
    source = bench.input("--shuffle") if order == "shuffled" else bench.input()
    with bench.tabletfs() as ours, bench.duckdb() as theirs:
        times = timed(lambda: ours.load(source)), timed(lambda: theirs.load(source))
        ours.ctl("flush")
        allocated = disk_usage(ours.mount.data) / MB
        apparent = disk_usage(ours.mount.data, apparent=True) / MB
        size = theirs.path.stat().st_size / MB
        bench.check_agree(ours, theirs)
    return [
        Figure(f"load, {order}", "s", *times, speedup=2),
        Figure(f"size allocated, {order}", "MB", allocated, size, at_most=100),
        Figure(f"size apparent, {order}", "MB", apparent, size, at_most=100),
    ]


def export(bench: Bench) -> list[Figure]:
    """The first read after the load, so that nothing of it is in the kernel's cache."""
    with bench.tabletfs() as ours, bench.duckdb() as theirs, bench.scratch() as home:
        ours.load(bench.input())
        theirs.load(bench.input())
        times = (
            timed(lambda: ours.export(home / "ours.csv")),
            timed(lambda: theirs.run(f"COPY lineitem TO '{home}/theirs.csv' (HEADER)")),
        )
        bench.check_same(home / "ours.csv", home / "theirs.csv")
    return [Figure("export as CSV", "s", *times, speedup=1.5)]


def upsert(bench: Bench) -> list[Figure]:
    count = bench.rows // UPSERT_SHARE
    source = bench.input("--shuffle", "--seed", "2", first=count)
    with bench.tabletfs() as ours, bench.duckdb() as theirs:
        ours.load(bench.input())
        theirs.load(bench.input())
        times = (
            timed(lambda: ours.write("upsert.csv", source)),
            timed(lambda: theirs.run(f"INSERT OR REPLACE INTO lineitem FROM read_csv('{source}')")),
        )
        bench.check_agree(ours, theirs)
    return [Figure(f"upsert {count:,} rows", "s", *times, speedup=2)]


def small_batches(bench: Bench) -> list[Figure]:
    """Random keys and a small flush_size make many rowsets that all overlap."""
    batches = max(bench.rows // SMALL_BATCH_SHARE, 1)
    source = bench.input("--shuffle", first=batches * SMALL_BATCH_ROWS)
    lines = source.read_bytes().splitlines(keepends=True)[1:]
    with bench.tabletfs("flush_size=1M") as ours, bench.duckdb() as theirs:
        for first in range(0, len(lines), SMALL_BATCH_ROWS):
            with (ours.table / "rows.csv").open("ab") as file:
                file.writelines(lines[first : first + SMALL_BATCH_ROWS])
        rowsets = None
        while rowsets != (rowsets := ours.rowsets()):
            time.sleep(IDLE_SECONDS)
        theirs.load(source)
        bench.check_agree(ours, theirs)
    return [Figure(f"rowsets after {batches:,} small batches", "", len(rowsets), at_most=5)]


def delete_half(bench: Bench) -> list[Figure]:
    """A random half, so that every page has rows to lose."""
    source = bench.input("--shuffle", first=bench.rows // 2)
    with bench.tabletfs(settings=" WITH (history = '0s')") as ours, bench.duckdb() as theirs:
        ours.load(bench.input())
        ours.ctl("flush")
        before = disk_usage(ours.mount.data)
        ours.write("delete.csv", source)
        ours.ctl("compact")
        freed = 1 - disk_usage(ours.mount.data) / before
        theirs.load(bench.input())
        theirs.run(f"""DELETE FROM lineitem AS kept USING read_csv('{source}') AS gone
            WHERE kept.l_orderkey = gone.l_orderkey AND kept.l_linenumber = gone.l_linenumber""")
        bench.check_agree(ours, theirs)
    return [Figure("disk freed by deleting half", "%", 100 * freed, at_least=45)]


CASES: dict[str, Callable[[Bench], list[Figure]]] = {
    "load-sorted": partial(load, order="sorted"),
    "load-shuffled": partial(load, order="shuffled"),
    "export": export,
    "upsert": upsert,
    "small-batches": small_batches,
    "delete-half": delete_half,
}
