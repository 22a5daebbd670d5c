"""What this machine takes for the bare steps within a load, an export or a small read."""

import os
import time

from figure import Figure, timed
from sides import Bench, seconds_of

ROUND_TRIPS = 5000


def round_trip(bench: Bench) -> float:
    """Microseconds. The mount answers a reader's fsync at once, with no work."""
    with bench.tabletfs() as ours, (ours.mount.root / "README").open("rb") as file:
        began = time.perf_counter()
        for _ in range(ROUND_TRIPS):
            os.fsync(file)
        return 1e6 * (time.perf_counter() - began) / ROUND_TRIPS


def measure(bench: Bench) -> list[Figure]:
    source = bench.input()
    reading = timed(lambda: seconds_of("cat", source))
    with bench.scratch() as home:
        copy = ["dd", "status=none", "bs=1M", f"if={source}", f"of={home}/copy"]
        bench.warm_memory(source)
        writing = timed(lambda: seconds_of(*copy))
        (home / "copy").unlink()
        bench.warm_memory(source)
        syncing = timed(lambda: seconds_of(*copy, "conv=fdatasync"))
    return [
        Figure("limit: read the input", "s", reading),
        Figure("limit: write the same bytes", "s", writing),
        Figure("limit: write them with fdatasync", "s", syncing),
        Figure("limit: a bare FUSE round trip", "us", round_trip(bench)),
    ]
