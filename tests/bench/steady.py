"""Scans of a table that random upserts keep changing."""

import itertools
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from figure import Figure
from sides import Bench, Tabletfs, seconds_of

BATCHES_PER_SECOND = 5
BATCH_SHARE = 3000  # of the rows: at the default size 1,000, and each row once in ten minutes
IDLE_SCANS = 7
SECONDS_PER_SCAN = 3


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
    """Their time rises and falls with each round of compaction, so growth is judged by halves."""
    seconds = bench.steady_seconds
    batches = max(round(seconds * BATCHES_PER_SECOND), 1)
    batch_rows = max(bench.rows // BATCH_SHARE, 1)
    source = bench.input("--shuffle", "--seed", "2", first=min(batches * batch_rows, bench.rows))
    per_half = max(round(seconds / SECONDS_PER_SCAN / 2), 3)
    with bench.loaded() as (ours, theirs):
        ours.wait_for_maintenance(bench.scaled())
        os.sync()
        idle = median(scan(ours) for _ in range(IDLE_SCANS))
        with ThreadPoolExecutor(1) as pool:
            writer = pool.submit(upsert, ours, source, batches, batch_rows)
            times = [scan(ours) for _ in paced(2 * per_half, seconds)]
            rate = writer.result()
        theirs.upsert(source)
        bench.check_agree(ours, theirs)
    first, second = median(times[:per_half]), median(times[per_half:])
    return [
        Figure(f"steady upserts for {seconds:g} s", "rows/s", rate),
        Figure("scan in their first half", "s", first, idle, "idle", slowdown=2),
        Figure("scan in their second half", "s", second, idle, "idle", slowdown=2),
        Figure("growth of those scans", "s", second, first, "first half", slowdown=1.1),
        Figure("the slowest of those scans", "s", max(times), idle, "idle"),
    ]
