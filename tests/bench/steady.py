"""Scans of a table that random upserts keep changing."""

import itertools
import math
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
    """Yields so many times, evenly over the seconds. Where it has fallen behind it yields at once,
    and it ends when they are over."""
    began = time.monotonic()
    for step in range(count):
        time.sleep(max(began + seconds * step / count - time.monotonic(), 0))
        yield
        if time.monotonic() >= began + seconds:
            return


def rows_for_ever(source: Path) -> Iterator[bytes]:
    while True:
        with source.open("rb") as file:
            yield from itertools.islice(file, 1, None)


def upsert(ours: Tabletfs, source: Path, batch_rows: int, seconds: float) -> int:
    """Returns how many rows it wrote."""
    rows = rows_for_ever(source)
    written = 0
    for _ in paced(math.ceil(seconds * BATCHES_PER_SECOND), seconds):
        with (ours.table / "upsert.csv").open("ab") as file:
            file.write(b"".join(itertools.islice(rows, batch_rows)))
        written += batch_rows
    return written


def scan_for(ours: Tabletfs, seconds: float) -> list[float]:
    return [scan(ours) for _ in paced(max(round(seconds / SECONDS_PER_SCAN), 3), seconds)]


def scans(bench: Bench) -> list[Figure]:
    """Their time rises and falls with each round of compaction, so growth is judged by halves."""
    seconds = bench.steady_seconds
    batch_rows = max(bench.rows // BATCH_SHARE, 1)
    options = "--shuffle", "--seed", "2"
    source = bench.input(*options)
    with bench.loaded() as (ours, theirs):
        ours.wait_for_maintenance(bench.scaled())
        os.sync()
        idle = median(scan(ours) for _ in range(IDLE_SCANS))
        with ThreadPoolExecutor(1) as pool:
            writer = pool.submit(upsert, ours, source, batch_rows, seconds)
            early, late = (scan_for(ours, seconds / 2) for _ in range(2))
            written = writer.result()
        theirs.overlay(bench.input(*options, first=written) if written < bench.rows else source)
        bench.check_agree(ours, theirs)
    first, second = median(early), median(late)
    return [
        Figure(f"steady upserts for {seconds:g} s", "rows/s", written / seconds),
        Figure("scan in their first half", "s", first, idle, "idle", slowdown=2),
        Figure("scan in their second half", "s", second, idle, "idle", slowdown=2),
        Figure("growth of those scans", "s", second, first, "first half", slowdown=1.1),
        Figure("the slowest of those scans", "s", max(early + late), idle, "idle"),
    ]
