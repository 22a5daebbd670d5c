"""Measures tabletfs beside DuckDB, both durable, and prints the medians with their targets.

It fails if the two disagree on an answer. A missed target is printed, and is not a failure.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import querying
import replicating
import writing
from figure import Figure
from mounting import TABLETFS
from sides import Bench, duckdb

FULL_ROWS = 3_000_000
MIB = 1 << 20
MEMORY_BUDGET_MIB = 512

# A case does one repeat from nothing, checks its answer, and gives figures.
CASES: dict[str, Callable[[Bench], list[Figure]]] = {
    "load-sorted": partial(writing.load, order="sorted"),
    "load-shuffled": partial(writing.load, order="shuffled"),
    "load-inferred": writing.load_inferred,
    "upsert": writing.upsert,
    "small-batches": writing.small_batches,
    "delete-half": writing.delete_half,
    "export": querying.export,
    "parquet": querying.parquet,
    "views": querying.views,
    "row-files": querying.row_files,
    "load-replicated": replicating.load,
    "failover": replicating.failover,
    "many-tablets": replicating.many_tablets,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--rows", type=int, default=FULL_ROWS, help="default %(default)s")
    parser.add_argument("--repeats", type=int, default=3, help="default %(default)s")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument(
        "--directory", type=Path, default=TABLETFS.parent, help="on the disk to measure"
    )
    arguments = parser.parse_args()
    if arguments.rows < 100 or arguments.repeats < 1:
        parser.error("at least 100 rows and one repeat are needed")
    return arguments


def measure(bench: Bench, case: str, repeats: int) -> list[Figure]:
    runs = []
    for repeat in range(repeats):
        print(f"{case}: {repeat + 1} of {repeats}", file=sys.stderr)
        runs.append(CASES[case](bench))
    return [median_figure(figures) for figures in zip(*runs, strict=True)]


def median_figure(figures: tuple[Figure, ...]) -> Figure:
    theirs = [figure.theirs for figure in figures if figure.theirs is not None]
    ours = median(figure.ours for figure in figures)
    return replace(figures[0], ours=ours, theirs=median(theirs) if theirs else None)


def cells(figure: Figure, with_target: bool) -> list[str]:
    verdict = figure.verdict() if with_target else ("", "")
    return [figure.name, figure.show(figure.ours), *figure.comparison(), *verdict]


def print_table(figures: list[Figure], with_targets: bool) -> None:
    header = ["", "tabletfs", "beside", "ratio", "target", ""]
    rows = [header, *(cells(figure, with_targets) for figure in figures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")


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
    with tempfile.TemporaryDirectory(prefix="bench-", dir=arguments.directory) as directory:
        bench = Bench(Path(directory).resolve(), arguments.rows)
        figures = [f for case in arguments.cases for f in measure(bench, case, arguments.repeats)]
    peak = bench.peak_memory / MIB
    figures.append(Figure("peak memory, of all runs", "MiB", peak, at_most=MEMORY_BUDGET_MIB))

    print(f"\n{arguments.rows:,} lineitem rows; medians of {arguments.repeats}; the answers agree")
    print(f"DuckDB {duckdb('--version').split()[0]}; {hardware(arguments.directory)}\n")
    print_table(figures, with_targets=arguments.rows == FULL_ROWS)


if __name__ == "__main__":
    main()
