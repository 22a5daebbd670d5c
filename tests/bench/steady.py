"""Scans of a table that random upserts keep changing."""

import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from figure import Figure
from sides import Bench, Tabletfs, seconds_of

BATCHES_PER_SECOND = 5
BATCH_SHARE = 3000  # of the rows: at the default size 1,000, and each row once in ten minutes
IDLE_SCANS = 5
SCANS = 150
THIRDS = "first", "second", "last"


def scan(ours: Tabletfs) -> float:
    ours.mount.renew()
    return seconds_of("cat", ours.table / "rows.csv")


def paced(count: int, seconds: float) -> Iterator[None]:
    """Yields so many times, evenly over the seconds, or at once where it has fallen behind."""
    began = time.monotonic()
    for step in range(count):
        time.sleep(max(began + seconds * step / count - time.monotonic(), 0))
        yield


def rows_for_ever(source: Path) -> Iterator[bytes]:
    while True:
        with source.open("rb") as file:
            yield from itertools.islice(file, 1, None)


def upsert(ours: Tabletfs, source: Path, batches: int, batch_rows: int) -> float:
    """Returns the rows that it wrote in a second."""
    rows = rows_for_ever(source)
    began = time.monotonic()
    for _ in paced(batches, batches / BATCHES_PER_SECOND):
        with (ours.table / "upsert.csv").open("ab") as file:
            file.write(b"".join(itertools.islice(rows, batch_rows)))
    return batches * batch_rows / max(time.monotonic() - began, batches / BATCHES_PER_SECOND)


def scans(bench: Bench) -> list[Figure]:
    """The table starts with no changes, so growth is judged between the two later thirds."""
    seconds = bench.steady_seconds
    batches = max(round(seconds * BATCHES_PER_SECOND), 1)
    batch_rows = max(bench.rows // BATCH_SHARE, 1)
    source = bench.input("--shuffle", "--seed", "2", first=min(batches * batch_rows, bench.rows))
    per_third = max(min(SCANS, round(seconds / 2)) // len(THIRDS), 3)
    with bench.loaded() as (ours, theirs):
        idle = median(scan(ours) for _ in range(IDLE_SCANS))
        with ThreadPoolExecutor(1) as pool:
            writer = pool.submit(upsert, ours, source, batches, batch_rows)
            times = [scan(ours) for _ in paced(per_third * len(THIRDS), seconds)]
            rate = writer.result()
        theirs.upsert(source)
        bench.check_agree(ours, theirs)
    thirds = [median(times[at : at + per_third]) for at in range(0, len(times), per_third)]
    return [
        Figure(f"steady upserts for {seconds:g} s", "rows/s", rate),
        *(
            Figure(f"scan in their {name} third", "s", third, idle, "idle", slowdown=2)
            for name, third in zip(THIRDS, thirds, strict=True)
        ),
        Figure("growth of those scans", "s", thirds[2], thirds[1], "second third", slowdown=1.1),
        Figure("the slowest of those scans", "s", max(times), idle, "idle"),
    ]
