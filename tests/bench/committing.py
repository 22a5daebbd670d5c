"""Cases that commit and read one row at a time."""

import csv
import glob
import math
import os
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from figure import Figure, timed
from mounting import TABLETFS
from sides import FULL_ROWS, LINEITEM, Bench, Tabletfs, check_equal

DRIVER = TABLETFS.parent / "tests/bench/small_operations"
US = 1e6
COMMIT_SHARE = 600  # of the rows, for each figure: 5,000 commits at the default size
ROUNDS = 5  # in which the sides take turns, since a disk's speed drifts
ENDLESS = 1_000_000
TARGETS = {1: 0.5, 16: 1}

Span = tuple[float, float]  # when an operation began and ended


def command(way: str, target: Path, lines: Path, processes: int, count: int) -> list[str | Path]:
    return [DRIVER, way, target, lines, str(processes), str(count)]


def spans_of(output: str) -> list[Span]:
    pairs = (line.split() for line in output.splitlines() if line != "ready")
    return [(float(began), float(ended)) for began, ended in pairs]


def drive(way: str, target: Path, lines: Path, processes: int, count: int) -> list[Span]:
    spans = spans_of(
        subprocess.check_output(command(way, target, lines, processes, count), text=True)
    )
    check_equal(len(spans), count)
    return spans


def seconds_to_drive(way: str, target: Path, lines: Path, processes: int, count: int) -> float:
    def run() -> float:
        spans = drive(way, target, lines, processes, count)
        return max(ended for _, ended in spans) - min(began for began, _ in spans)

    return timed(run)


def records_of(path: Path) -> Iterator[list[str]]:
    with path.open(newline="") as file:
        file.readline()
        yield from csv.reader(file)


@contextmanager
def loaded_sqlite(bench: Bench) -> Iterator[Path]:
    """A copy of a database that is made once. It is clustered by key, as our table is."""
    original = bench.directory / "loaded.sqlite"
    if not original.exists():
        with closing(sqlite3.connect(original)) as database, database:
            database.execute(LINEITEM.schema.rstrip(";\n") + " WITHOUT ROWID")
            marks = ",".join("?" * 16)
            database.executemany(
                f"INSERT INTO lineitem VALUES ({marks})", records_of(bench.input())
            )
    with bench.scratch() as home:
        yield shutil.copyfile(original, home / "bench.sqlite")


def check_sqlite_has(path: Path, lines: Path, rows: int) -> None:
    by_key = "SELECT * FROM lineitem WHERE l_orderkey = ? AND l_linenumber = ?"
    with closing(sqlite3.connect(path)) as database:
        check_equal(database.execute("PRAGMA journal_mode").fetchone(), ("wal",))
        check_equal(database.execute("SELECT count(*) FROM lineitem").fetchone(), (rows,))
        for fields in records_of(lines):
            found = database.execute(by_key, fields[:2]).fetchone()
            pairs = zip(found, fields, strict=True)
            check_equal(list(found), [f if isinstance(v, str) else float(f) for v, f in pairs])


def check_table_has(ours: Tabletfs, lines: Path, count: int, rows: int) -> None:
    """The driver fails unless each row reads as its line."""
    drive("read", ours.table, lines, 2, count)
    check_equal(int((ours.table / "count").read_text()), rows)


def commits(bench: Bench) -> list[Figure]:
    """Upserts of random keys. No key comes twice, so a lost commit would show."""
    count = max(bench.rows // COMMIT_SHARE // ROUNDS, 1)
    turns = [(w, way) for _ in range(ROUNDS) for w in TARGETS for way in ("fsync", "close")]
    source = bench.input("--shuffle", "--seed", "2", first=count * len(turns))
    header, *lines = source.read_text().splitlines(keepends=True)
    our_us, their_us = dict.fromkeys(turns, 0.0), dict.fromkeys(turns, 0.0)
    with bench.tabletfs() as ours, loaded_sqlite(bench) as theirs:
        ours.load(bench.input())
        some = theirs.with_name("lines.csv")
        for number, (writers, way) in enumerate(turns):
            some.write_text("".join([header, *lines[number :: len(turns)]]))
            sides = (our_us, way, ours.table / "upsert.csv"), (their_us, "sqlite", theirs)
            for totals, how, target in sides:
                seconds = seconds_to_drive(how, target, some, writers, count)
                totals[writers, way] += US * seconds / count / ROUNDS
        check_table_has(ours, source, len(lines), bench.rows)
        check_sqlite_has(theirs, source, bench.rows)
    return [
        Figure(
            f"one-row commit by {way}, {writers} writer{'s' * (writers > 1)}",
            "us",
            our_us[writers, way],
            their_us[writers, way],
            "SQLite",
            speedup=TARGETS[writers],
            judged=way == "fsync",
        )
        for writers, way in our_us
    ]


def undo_files(ours: Tabletfs) -> set[str]:
    """Folding makes them. Unlike pathlib's, this glob passes over a rowset that goes meanwhile."""
    return set(glob.glob("tablets/*/rowsets/*/undo/*", root_dir=ours.table))


def during_compaction(ours: Tabletfs, driver: list[str | Path]) -> tuple[list[Span], int]:
    """The operations that overlap a compaction, and how many were done in all. None overlaps if
    maintenance has folded everything before the driver is ready."""
    with subprocess.Popen(driver, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        try:
            process.stdout.readline()
            before = undo_files(ours)
            first = time.monotonic()
            ours.ctl("compact")
            last = time.monotonic()
        finally:
            process.terminate()
        spans = spans_of(process.stdout.read())
    after = undo_files(ours)
    if process.returncode != 0 or not after:
        raise SystemExit("the driver failed, or the compaction folded nothing")
    overlapping = [(began, ended) for began, ended in spans if began < last and ended > first]
    return overlapping if after != before else [], len(spans)


def percentiles(name: str, spans: list[Span]) -> list[Figure]:
    times = sorted(US * (ended - began) for began, ended in spans) or [math.nan]
    return [Figure(f"{name}, p{p}", "us", times[len(times) * p // 100]) for p in (50, 99)]


def latencies(bench: Bench, way: str) -> list[Figure]:
    """The compaction folds an upsert of a tenth of the rows, so it rewrites nearly every column."""
    reads = way == "read"
    count = max(bench.rows // COMMIT_SHARE, 1)
    others = "--shuffle", "--seed", "3"
    lines = bench.upserts() if reads else bench.input(*others, first=bench.rows // 10)
    with bench.tabletfs() as ours:
        target = ours.table if reads else ours.table / "upsert.csv"
        ours.load(bench.input())
        ours.write("upsert.csv", bench.upserts())
        busy, done = during_compaction(ours, command(way, target, lines, 1, ENDLESS))
        check_table_has(ours, lines, min(done, count), bench.rows)
        ours.ctl("compact")
        os.sync()
        idle = drive(way, target, lines, 1, count)
    name = "row read" if reads else "commit"
    if not busy and bench.rows >= FULL_ROWS:
        raise SystemExit("no operation overlapped the compaction")
    return [
        *percentiles(f"{name}, idle", idle),
        *percentiles(f"{name}, during a compaction", busy),
        Figure(f"{name}s during that compaction", "", len(busy)),
    ]
