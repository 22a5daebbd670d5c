"""Money moves between accounts. Each batch adds a receipt, which counts how often it applied."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from batches import Batch, require, rows_of, verify_presence

NAME = "bank"
FILE = "increment.csv"
SCHEMA = """CREATE TABLE (id bigint PRIMARY KEY, balance bigint, applied bigint)
    PARTITION BY HASH (id) PARTITIONS 3 WITH (replicas = 3)"""
REFUSAL = "EINVAL"
ACCOUNTS = 2000  # all begin with nothing, so the total is always 0
HOT_ACCOUNTS = 8
RECEIPTS_OF_WRITER = 10**9


def repeats(batch: Batch) -> int:
    return 120 if batch.bulk else 1


def moves(batch: Batch) -> Iterator[tuple[int, int]]:
    draw = random.Random(f"{batch.seed} {batch.writer} {batch.number}")
    for _ in range(500 if batch.bulk else draw.randint(1, 4)):
        amount = draw.randint(1, 1000)
        for change in (-amount, amount):
            yield draw.randrange(draw.choice((HOT_ACCOUNTS, ACCOUNTS))), change


def text(batch: Batch) -> str:
    lines = "".join(f"{account},{change},0\n" for account, change in moves(batch))
    receipt = f"{(batch.writer + 1) * RECEIPTS_OF_WRITER + batch.number},0,1\n"
    return "id,balance,applied\n" + lines * repeats(batch) + receipt + "0,much,0\n" * batch.spoiled


def read(table: Path) -> tuple[Counter[int], set[tuple[int, int]]]:
    """The balances and receipts of one snapshot."""
    balances: Counter[int] = Counter()
    receipts: set[tuple[int, int]] = set()
    seen: set[str] = set()
    for key, balance, applied in rows_of(table / "rows.csv"):
        require(key not in seen, f"the key {key} is there twice")
        seen.add(key)
        owner, number = divmod(int(key), RECEIPTS_OF_WRITER)
        if owner == 0:
            balances[number] = int(balance)
        else:
            require(applied == "1", f"the batch with receipt {key} applied {applied} times")
            receipts.add((owner - 1, number))
    require(balances.total() == 0, f"the total of a snapshot is {balances.total()}, and not 0")
    return balances, receipts


def audit(table: Path, acknowledged: Mapping[int, int]) -> None:
    """`acknowledged` has a batch of each writer that was acknowledged before this call."""
    missing = acknowledged.items() - read(table)[1]
    require(not missing, f"a snapshot lacks the acknowledged batches {missing}")


def verify(table: Path, batches: Sequence[Batch]) -> str:
    balances, receipts = read(table)
    verify_presence(batches, receipts)
    for batch in batches:
        if (batch.writer, batch.number) in receipts:
            for account, change in moves(batch):
                balances[account] -= change * repeats(batch)
    wrong = [(account, excess) for account, excess in balances.items() if excess != 0]
    require(not wrong, f"accounts differ from the sum of their batches by {wrong[:10]}")
    return f"{len(balances)} balances and {len(receipts)} receipts"
