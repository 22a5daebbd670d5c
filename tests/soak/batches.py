"""A batch as its writer remembers it, and what a table must then hold of it."""

import enum
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path


class BrokenPromise(Exception):
    pass


class Outcome(enum.Enum):
    ACKNOWLEDGED = "acknowledged"
    REFUSED = "refused"
    UNKNOWN = "unknown"


@dataclass
class Batch:
    """Its rows follow from these fields alone, so they need not be kept."""

    seed: int
    writer: int
    number: int  # from 1
    parent: int  # the writer's last acknowledged batch, or 0
    bulk: bool
    spoiled: bool  # its last line must be refused
    outcome: Outcome = Outcome.UNKNOWN
    error: str = ""


def require(condition: bool, complaint: str) -> None:
    if not condition:
        raise BrokenPromise(complaint)


def rows_of(path: Path) -> Iterator[list[str]]:
    with path.open() as file:
        file.readline()
        for line in file:
            yield line.rstrip("\n").split(",")


def verify_presence(batches: Iterable[Batch], present: set[tuple[int, int]]) -> None:
    """`present` has the writer and number of each batch that a table holds."""
    strangers = set(present)
    for batch in batches:
        found = (batch.writer, batch.number) in present
        strangers.discard((batch.writer, batch.number))
        require(found or batch.outcome != Outcome.ACKNOWLEDGED, f"lost: {batch}")
        require(not found or batch.outcome != Outcome.REFUSED, f"refused, yet written: {batch}")
        require(not found or not batch.spoiled, f"written in spite of a bad line: {batch}")
    require(not strangers, f"nobody wrote the batches {sorted(strangers)[:10]}")
