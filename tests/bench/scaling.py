"""Loads of ten times the rows, in the same memory."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from figure import Figure, timed
from sides import Bench, Tabletfs, seconds_of

TIMES = 10
MIB = 1 << 20
MEMORY_MIB = 512
ORDERS = {"sorted": (), "shuffled": ("--shuffle",)}


def load_from_memory(ours: Tabletfs, source: Path) -> float:
    seconds_of("cat", source)
    return timed(lambda: ours.load(source))


def loads(bench: Bench) -> list[Figure]:
    large = replace(bench, directory=bench.directory / "large", rows=TIMES * bench.rows)
    large.directory.mkdir(exist_ok=True)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda options: large.input(*options), ORDERS.values()))
    figures = []
    for order, options in ORDERS.items():
        with bench.tabletfs(f"memory={MEMORY_MIB}M") as ours:
            small = load_from_memory(ours, bench.input(*options))
        with bench.tabletfs(f"memory={MEMORY_MIB}M") as ours:
            seconds = load_from_memory(ours, large.input(*options))
            # The generator prints values as we do.
            subprocess.run(["cmp", ours.table / "rows.csv", large.input()], check=True)
            peak = ours.mount.peak_memory() / MIB
        name = f"load {TIMES}x the rows, {order}"
        figures += [
            Figure(name, "s", seconds, small, "our load", slowdown=12),
            Figure(f"{name}: memory", "MiB", peak, at_most=MEMORY_MIB),
        ]
    return figures
