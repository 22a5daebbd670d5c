"""Measures tabletfs beside DuckDB, both durable, and prints the medians with their targets.

A case fails if the two disagree on an answer, and then so does the run, once the other cases are
done. A missed target is printed, and is not a failure.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import chart
import committing
import limits
import querying
import replicating
import scaling
import steady
import wide
import writing
from figure import Figure
from mounting import TABLETFS
from sides import FULL_ROWS, LOGS, SERIES, Bench, duckdb

MIB = 1 << 20
MEMORY_BUDGET_MIB = 512

STEADY_SECONDS = 600
COLUMN_WIDTHS = 44, 15, 25, 14, 21, 6

# A case does one repeat from nothing, checks its answer, and gives figures.
Case = Callable[[Bench], list[Figure]]


def portably(case: Case) -> Case:
    """The same case without the vector code that is chosen at run time."""

    def run(bench: Bench) -> list[Figure]:
        with patch.dict(os.environ, TABLETFS_PORTABLE="1"):
            figures = case(bench)
        return [replace(f, name=f"{f.name}, portable", judged=False) for f in figures if f.speedup]

    return run


CASES: dict[str, Case] = {
    "limits": limits.measure,
    "load-sorted": partial(writing.load, order="sorted"),
    "load-shuffled": partial(writing.load, order="shuffled"),
    "load-inferred": writing.load_inferred,
    "load-series": partial(writing.load_shape, shape=SERIES),
    "load-logs": partial(writing.load_shape, shape=LOGS),
    "upsert": writing.upsert,
    "commits": committing.commits,
    "commit-latency": partial(committing.latencies, way="fsync"),
    "read-latency": partial(committing.latencies, way="read"),
    "small-batches": writing.small_batches,
    "delete-half": writing.delete_half,
    "export": querying.export,
    "export-series": partial(querying.export, shape=SERIES),
    "export-logs": partial(querying.export, shape=LOGS),
    "export-cold": querying.export_cold,
    "size": querying.size,
    "parquet": querying.parquet,
    "views": querying.views,
    "row-files": querying.row_files,
    "cells-and-ycsb": wide.load_sorted_and_serve,
    "cells-shuffled": wide.load_shuffled,
    "load-replicated": replicating.load,
    "failover": replicating.failover,
    "many-tablets": replicating.many_tablets,
    "load-large": scaling.loads,
}
CASES |= {f"{name}-portable": portably(CASES[name]) for name in ("load-sorted", "upsert", "export")}
CASES["steady-upserts"] = steady.scans
# These give counts and sizes and no ratio of times, or take their medians within one long run.
UNREPEATED = "small-batches", "delete-half", "many-tablets", "steady-upserts"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--rows", type=int, default=FULL_ROWS, help="default %(default)s")
    parser.add_argument("--repeats", type=int, default=3, help="default %(default)s")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--without", nargs="+", choices=CASES, default=[], metavar="CASE")
    parser.add_argument(
        "--steady-seconds",
        type=float,
        help=f"of steady-upserts; default {STEADY_SECONDS}, and in proportion for fewer rows",
    )
    parser.add_argument(
        "--chart",
        type=Path,
        default=TABLETFS.with_name("performance.svg"),
        help="default %(default)s",
    )
    parser.add_argument(
        "--directory", type=Path, default=TABLETFS.parent, help="on the disk to measure"
    )
    arguments = parser.parse_args()
    if arguments.rows < 100 or arguments.repeats < 1:
        parser.error("at least 100 rows and one repeat are needed")
    if arguments.steady_seconds is not None and arguments.steady_seconds <= 0:
        parser.error("--steady-seconds must be above 0")
    if arguments.steady_seconds is None:
        arguments.steady_seconds = STEADY_SECONDS * min(arguments.rows / FULL_ROWS, 1)
    return arguments


def measure(bench: Bench, case: str, repeats: int) -> list[Figure]:
    bench.answer = None
    runs = [CASES[case](bench) for _ in range(1 if case in UNREPEATED else repeats)]
    return [median_figure(figures) for figures in zip(*runs, strict=True)]


def report(bench: Bench, case: str, repeats: int) -> list[Figure] | None:
    """Prints the case's figures, or that it failed, which does not cost a long run its others."""
    try:
        figures = measure(bench, case, repeats)
    except (Exception, SystemExit):
        traceback.print_exc()
        print_row(case, "", "", "", "", "FAILED")
        return None
    for figure in figures:
        print_figure(figure, bench.rows == FULL_ROWS)
    return figures


def median_figure(figures: tuple[Figure, ...]) -> Figure:
    theirs = [figure.theirs for figure in figures if figure.theirs is not None]
    ours = median(figure.ours for figure in figures)
    return replace(figures[0], ours=ours, theirs=median(theirs) if theirs else None)


def print_row(*cells: str) -> None:
    print("|", " | ".join(map(str.ljust, cells, COLUMN_WIDTHS)), "|", flush=True)


def print_figure(figure: Figure, with_target: bool) -> None:
    verdict = figure.verdict() if with_target else ("", "")
    print_row(figure.name, figure.show(figure.ours), *figure.comparison(), *verdict)


def hardware(directory: Path) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / (1 << 30)
    disk = subprocess.check_output(["findmnt", "-nfo", "FSTYPE", "-T", directory], text=True)
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}, "
        f"{memory:.0f} GiB, {disk.strip()}, Linux {os.uname().release}"
    )


def main() -> None:
    arguments = parse_arguments()
    began = time.monotonic()
    with_targets = arguments.rows == FULL_ROWS
    machine = f"DuckDB {duckdb('--version').split()[0]}; {hardware(arguments.directory)}"
    print(f"{arguments.rows:,} lineitem rows; medians of {arguments.repeats}.\n{machine}.\n")
    print_row("", "tabletfs", "beside", "ratio", "target", "")
    print_row(*("-" * width for width in COLUMN_WIDTHS))

    figures, failed = [], []
    with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.directory) as directory:
        bench = Bench(Path(directory).resolve(), arguments.rows, arguments.steady_seconds)
        for case in (case for case in arguments.cases if case not in arguments.without):
            measured = report(bench, case, arguments.repeats)
            if measured is None:
                failed.append(case)
            figures += measured or []
            arguments.chart.write_text(chart.draw(figures, machine))
    peak = Figure(
        "peak memory, of all runs", "MiB", bench.peak_memory / MIB, at_most=MEMORY_BUDGET_MIB
    )
    print_figure(peak, with_targets)
    if failed:
        raise SystemExit(f"\nThese cases failed: {', '.join(failed)}.")
    print(f"\nThe answers agree. It took {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
