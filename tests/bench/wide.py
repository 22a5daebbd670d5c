"""Cases of a wide table, beside RocksDB."""

import fcntl
import os
import subprocess
import time
from pathlib import Path

from figure import Figure, timed
from mounting import IOCTL_PROCESS, TABLETFS
from sides import Bench, Shape, Tabletfs, check_equal

DRIVERS = TABLETFS.parent / "tests/bench"
RECORD_SHARE = 3  # of the rows: 1,000,000 records at the default size
FIELDS = 10
OPERATION_SHARE = 1000  # of the records, for each workload: 1,000 at the default size
FEWEST_OPERATIONS = 40
ROUND_TRIPS = 1000
SETTLING_SECONDS = 2  # so that our background work takes nothing from the other side
US = 1e6
WORKLOADS = {"A": "50% updates", "B": "5% updates", "C": "reads", "E": "short scans"}


def cells(bench: Bench) -> Shape:
    """Always whole records."""
    return Shape("cells", "row, column", share=bench.rows // RECORD_SHARE * FIELDS / bench.rows)


def load(bench: Bench, order: str, ours: Tabletfs, theirs: Path) -> Figure:
    """Both sides must then hold the sorted input. RocksDB's driver checks its own."""
    in_order = bench.input(shape=cells(bench))
    source = bench.input("--shuffle", shape=cells(bench)) if order == "shuffled" else in_order
    bench.warm_memory(source)
    our_seconds = timed(lambda: ours.write("cells.csv", source))
    ours.wait_for_maintenance(bench.scaled(SETTLING_SECONDS))
    driver = [DRIVERS / "rocks_load", theirs, source, in_order]
    stored = ours.table / "select/row,column,value/cells.csv"
    os.sync()
    with subprocess.Popen(driver, stdout=subprocess.PIPE) as process:
        assert process.stdout
        their_seconds = float(process.stdout.readline())
        subprocess.run(["cmp", stored, in_order], check=True)
    check_equal(process.returncode, 0)
    return Figure(f"load cells, {order}", "s", our_seconds, their_seconds, "RocksDB", speedup=1)


def round_trip(root: Path) -> float:
    """Seconds for one request, which the mount answers with a constant."""
    descriptor = os.open(root, os.O_RDONLY)
    try:
        began = time.perf_counter()
        for _ in range(ROUND_TRIPS):
            fcntl.ioctl(descriptor, IOCTL_PROCESS)
        return (time.perf_counter() - began) / ROUND_TRIPS
    finally:
        os.close(descriptor)


def ycsb(bench: Bench, ours: Tabletfs, theirs: Path) -> list[Figure]:
    records = bench.rows // RECORD_SHARE
    operations = max(records // OPERATION_SHARE, min(records // 2, FEWEST_OPERATIONS))
    arguments = [ours.table, theirs, records, operations, "".join(WORKLOADS)]
    os.sync()
    output = subprocess.check_output([DRIVERS / "ycsb", *map(str, arguments)], text=True)
    lines = [line.split() for line in output.splitlines()]
    check_equal([letter for letter, _, _ in lines], list(WORKLOADS))
    figures = [
        Figure(f"YCSB {letter}, {WORKLOADS[letter]}", "us", US * float(a), US * float(b), "RocksDB")
        for letter, a, b in lines
    ]
    return [*figures, Figure("a bare FUSE round trip", "us", US * round_trip(ours.mount.root))]


def load_shuffled(bench: Bench) -> list[Figure]:
    with bench.tabletfs(shape=cells(bench)) as ours, bench.scratch() as theirs:
        return [load(bench, "shuffled", ours, theirs)]


def load_sorted_and_serve(bench: Bench) -> list[Figure]:
    with bench.tabletfs(shape=cells(bench)) as ours, bench.scratch() as theirs:
        return [load(bench, "sorted", ours, theirs), *ycsb(bench, ours, theirs)]
