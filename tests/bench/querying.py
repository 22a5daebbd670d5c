"""Cases that read a loaded table: exports, its size, Parquet, views and row files."""

import os
import random
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from figure import Figure, timed
from mounting import disk_usage
from sides import LINEITEM, Bench, DuckDB, Shape, Tabletfs, check_equal, query, seconds_of

MB = 1e6
SIZES = (
    ("size once compacted", "", 0.55),
    ("size once compacted, zstd", " WITH (compression = 'zstd')", 0.45),
)
QUERY_RUNS = 5
READS_A_TURN = 100
ROWS_PER_READ = 600  # 5,000 reads at the default size
UPDATE_BATCH_ROWS = 5000

# The queries of TPC-H with these numbers, over whatever is put for {}.
QUERIES = {
    "Q1": """SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
            sum(l_extendedprice * (1 - l_discount)),
            sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
            avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
        FROM {} WHERE l_shipdate <= DATE '1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2""",
    "Q6": """SELECT sum(l_extendedprice * l_discount) FROM {}
        WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
            AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
}
FILTER_COLUMNS = "l_orderkey,l_linenumber,l_shipdate,l_extendedprice"
FILTER_DAYS = "1995-03-01", "1995-04-18"


class Export(NamedTuple):
    seconds: float
    system_seconds: float  # that the command itself spent in the kernel


def time_exports(bench: Bench, shape: Shape, prepare: Callable[[], None]) -> tuple[Export, Export]:
    """The first read after the load, so that nothing of it is in the kernel's cache."""
    with bench.loaded(shape) as (ours, theirs), bench.scratch() as home:
        target = home / "export.csv"

        def checked(step: Callable[[], float]) -> Export:
            os.sync()
            prepare()
            before = os.times().children_system
            result = Export(step(), os.times().children_system - before)
            bench.check_same(target, bench.input(shape=shape))
            target.unlink()
            return result

        return (
            checked(lambda: ours.export(target)),
            checked(lambda: theirs.run(f"COPY {shape.name} TO '{target}' (HEADER)")),
        )


def export(bench: Bench, shape: Shape = LINEITEM) -> list[Figure]:
    ours, theirs = time_exports(bench, shape, lambda: bench.warm_memory(bench.input(shape=shape)))
    if shape == LINEITEM:
        return [Figure("export as CSV", "s", ours.seconds, theirs.seconds, speedup=3)]
    return [Figure(f"export as CSV, {shape.name}", "s", ours.seconds, theirs.seconds, speedup=2)]


def export_cold(bench: Bench) -> list[Figure]:
    """After a pause, and with no memory warmed."""
    ours, theirs = time_exports(bench, LINEITEM, partial(time.sleep, bench.scaled()))
    name = "export as CSV, into idle memory"
    return [
        Figure(name, "s", ours.seconds, theirs.seconds, speedup=3, judged=False),
        Figure("limit: cat's own time in the kernel, in that", "s", ours.system_seconds),
    ]


def size(bench: Bench) -> list[Figure]:
    """The whole data directory, with its log, indexes and catalog."""
    figures = []
    with bench.loaded_duckdb() as theirs:
        other = theirs.path.stat().st_size / MB
    for name, settings, share in SIZES:
        with bench.tabletfs(settings=settings) as ours:
            ours.load(bench.input())
            ours.ctl("compact")
            used = max(disk_usage(ours.mount.data, apparent=each) for each in (False, True))
            bench.check_same(ours.table / "rows.csv", bench.input())
        figures.append(Figure(name, "MB", used / MB, other, slowdown=share))
    return figures


def compare_queries(ours: Path, theirs: Path, when: str, slowdown: float) -> list[Figure]:
    """Each run is a new process. The sides take turns, so that drift falls on both."""
    figures = []
    for name, sql in QUERIES.items():
        runs = [
            [query(sql.format(f"'{file}'")) for file in (ours, theirs)] for _ in range(QUERY_RUNS)
        ]
        check_equal(*(answer for run in runs for answer, _ in run))
        times = [1000 * median(seconds for _, seconds in side) for side in zip(*runs, strict=True)]
        label = f"{name} on rows.parquet{when}"
        figures.append(Figure(label, "ms", times[0], times[1], "its Parquet", slowdown=slowdown))
    return figures


def parquet(bench: Bench) -> list[Figure]:
    with bench.loaded() as (ours, theirs), bench.scratch() as home:
        live, copy = ours.table / "rows.parquet", home / "theirs.parquet"
        export_sql = f"COPY (FROM lineitem) TO '{copy}'"
        theirs.run(export_sql)
        figures = compare_queries(live, copy, "", 1.2)

        theirs.upsert(bench.upserts())
        ours.write("upsert.csv", bench.upserts())
        opening = timed(lambda: seconds_of("head", "-c", "4", live))
        ours.wait_for_maintenance(bench.scaled())
        exporting = timed(lambda: theirs.run(export_sql))
        label = "first open after a 10% upsert"
        figures.append(Figure(label, "s", opening, exporting, "Parquet export", slowdown=1))
        return figures + compare_queries(live, copy, ", after it", 1.5)


def time_filter(ours: Tabletfs, theirs: DuckDB, home: Path) -> tuple[float, float]:
    first, end = FILTER_DAYS
    view = f"where/l_shipdate.gte.{first}/where/l_shipdate.lt.{end}/select/{FILTER_COLUMNS}"
    sql = f"""SELECT {FILTER_COLUMNS} FROM lineitem
        WHERE l_shipdate >= '{first}' AND l_shipdate < '{end}'"""
    times = (
        timed(lambda: seconds_of("cat", ours.table / view / "rows.csv", into=home / "ours.csv")),
        timed(lambda: theirs.print_csv(sql, home / "theirs.csv")),
    )
    check_equal(*((home / name).read_bytes() for name in ("ours.csv", "theirs.csv")))
    return times


def views(bench: Bench) -> list[Figure]:
    """Whole commands on both sides. Each of ours is the first read after a new mount."""
    with bench.loaded() as (ours, theirs), bench.scratch() as home:
        ours.ctl("compact")
        ours.mount.restart()
        times = [1000 * seconds for seconds in time_filter(ours, theirs, home)]
        figures = [Figure("48-day filter, 4 columns", "ms", times[0], times[1], speedup=2)]
        for command in "head", "tail", "wc -c":
            ours.mount.restart()
            rows, output = ours.table / "rows.csv", home / "output"
            seconds = seconds_of(*command.split(), rows, into=output)
            expected = subprocess.check_output([*command.split(), bench.input()], text=True)
            check_equal(output.read_text(), expected.replace(str(bench.input()), str(rows)))
            figures.append(Figure(f"{command} rows.csv", "ms", 1000 * seconds, at_most=50))
    return figures


def read_each(paths: Sequence[str]) -> tuple[float, list[bytes]]:
    """The seconds that they took, and what they hold."""
    contents = []
    began = time.perf_counter()
    for path in paths:
        handle = os.open(path, os.O_RDONLY)
        contents.append(os.read(handle, 1 << 16))
        os.close(handle)
    return time.perf_counter() - began, contents


def key_of(line: bytes) -> bytes:
    return b",".join(line.split(b",", 2)[:2])


def compare_row_reads(ours: Tabletfs, keys: Sequence[bytes], label: str) -> Figure:
    """The sides take turns, since the cost of a round trip changes as threads move among cores."""
    constant, each, contents = 0.0, 0.0, []
    for first in range(0, len(keys), READS_A_TURN):
        turn = keys[first : first + READS_A_TURN]
        constant += read_each([f"{ours.mount.root}/README"] * len(turn))[0]
        seconds, texts = read_each([f"{ours.table}/row/{key.decode()}.csv" for key in turn])
        each += seconds
        contents += texts
    wanted = set(keys)
    with (ours.table / "rows.csv").open("rb") as file:
        lines = {key: line for line in file if (key := key_of(line)) in wanted}
    check_equal([text.splitlines(keepends=True)[-1] for text in contents], [lines[k] for k in keys])
    scale = 1e6 / len(keys)
    return Figure(label, "us", scale * each, scale * constant, "a constant file", slowdown=2)


def row_files(bench: Bench) -> list[Figure]:
    """The skewed keys follow Zipf's law, and are the ones that the updates go to."""
    draw = random.Random(1)
    reads = max(bench.rows // ROWS_PER_READ, 100)
    with bench.tabletfs() as ours:
        ours.load(bench.input())
        with bench.input("--shuffle", first=bench.rows // 3).open("rb") as file:
            keys = [key_of(line) for line in file][1:]
        uniform = compare_row_reads(ours, draw.choices(keys, k=reads), "read a random row")

        weights = [1 / rank for rank in range(1, len(keys) + 1)]
        skewed = draw.choices(keys, weights, k=len(keys) + reads)
        for first in range(0, len(keys), UPDATE_BATCH_ROWS):
            batch = skewed[first : min(first + UPDATE_BATCH_ROWS, len(keys))]
            lines = b"".join(b"%s,%d\n" % (key, first) for key in batch)
            header = b"l_orderkey,l_linenumber,l_suppkey\n"
            subprocess.run(
                ["dd", "status=none", "bs=1M", f"of={ours.table}/update.csv"],
                input=header + lines,
                check=True,
            )
        label = f"read a skewed row, after {len(keys):,} updates"
        return [uniform, compare_row_reads(ours, skewed[len(keys) :], label)]
