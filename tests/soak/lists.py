"""Linked lists whose keys are scattered over the tablets. A batch goes on from its parent's end."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from batches import Batch, require, rows_of, verify_presence

NAME = "lists"
FILE = "insert.csv"
SCHEMA = """CREATE TABLE (id bigint PRIMARY KEY, previous bigint, writer int, batch int,
    place int, payload text) WITH (replicas = 3)"""
REFUSAL = "EEXIST"


def length(batch: Batch) -> int:
    return 1500 if batch.bulk else 1 + batch.number % 12


def key(batch: Batch, number: int, place: int) -> int:
    """Places count down to 0, which is the end of a batch."""
    name = f"{batch.seed} {batch.writer} {number} {place}".encode()
    return int.from_bytes(hashlib.blake2b(name, digest_size=8).digest(), signed=True)


def row(batch: Batch, place: int) -> list[str]:
    own = key(batch, batch.number, place)
    if place + 1 < length(batch):
        previous = key(batch, batch.number, place + 1)
    else:
        previous = key(batch, batch.parent, 0) if batch.parent else 0
    payload = f"{own % 2**64:016x}" * (100 if batch.bulk else 1)
    return [*map(str, (own, previous, batch.writer, batch.number, place)), payload]


def text(batch: Batch) -> str:
    lines = "".join(",".join(row(batch, place)) + "\n" for place in range(length(batch)))
    taken = f"{key(batch, batch.parent, 0)},0,0,0,0,taken\n"
    return "id,previous,writer,batch,place,payload\n" + lines + taken * batch.spoiled


def audit(table: Path, acknowledged: Mapping[int, int]) -> None:
    """`acknowledged` has a batch of each writer that was acknowledged before this call."""
    keys, links, missing = {"0"}, set(), set(acknowledged.items())
    for own, previous, writer, number in rows_of(
        table / "select/id,previous,writer,batch/rows.csv"
    ):
        require(own not in keys, f"the key {own} is there twice")
        keys.add(own)
        links.add(previous)
        missing.discard((int(writer), int(number)))
    require(links <= keys, f"{len(links - keys)} links of a snapshot lead nowhere")
    require(not missing, f"a snapshot lacks the acknowledged batches {missing}")


def verify(table: Path, batches: Sequence[Batch]) -> str:
    known = {(batch.writer, batch.number): batch for batch in batches}
    found: Counter[tuple[int, int]] = Counter()
    last = -(2**64)
    for fields in rows_of(table / "rows.csv"):
        name = int(fields[2]), int(fields[3])
        require(name in known, f"nobody wrote the row {fields[:5]}")
        require(fields == row(known[name], int(fields[4])), f"the row {fields[:5]} has changed")
        require(int(fields[0]) > last, f"the key {fields[0]} is repeated or out of order")
        last = int(fields[0])
        found[name] += 1
    for name, count in found.items():
        require(count == length(known[name]), f"{count} rows are there of {known[name]}")
    verify_presence(batches, set(found))
    audit(table, {})
    return f"{found.total()} links in {len(found)} batches"
