"""A key that is deleted and comes back reads the same in the past, however its rowsets merge."""

import random

import pytest

from harness import HEADER

LIVES = 5
# Rowsets of one row merge with each other before they merge with one of this size.
LARGE_ROWS, ROW_BYTES = 6000, 1000


def keys_rows(table, version):
    lines = table.read(f"at/{version}/rows.csv").splitlines()
    return [line for line in lines if line.startswith("0,")]


@pytest.mark.parametrize("large", [(1,), (2,), (1, 3), (0, 2, 4), (1, 2)], ids=str)
def test_lives_that_merge_out_of_order_keep_their_history(table, large):
    draw = random.Random(1)
    past = {}
    for life in range(LIVES):
        others = range(life + 1, LIVES * LARGE_ROWS, LIVES) if life in large else ()
        filler = "".join(f"{n},{draw.randbytes(ROW_BYTES // 2).hex()},\n" for n in others)
        table.append(f"0,life {life},1.00\n{filler}")
        past[table.version()] = [f"0,life {life},1.00"]
        table.write("update.csv", f"id,price\n0,{life + 2}\n")
        past[table.version()] = [f"0,life {life},{life + 2}.00"]
        table.ctl("flush")
        if life + 1 < LIVES:
            table.write("delete.csv", HEADER + "0,,\n")
            past[table.version()] = []
    table.ctl("compact")
    assert len(table.rowsets()) == 1
    assert {version: keys_rows(table, version) for version in past} == past
