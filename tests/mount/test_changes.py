"""Upsert, update, increment, delete and changes.csv, by example."""

import errno
from collections import Counter

import pytest

from harness import FRUIT, HEADER, Table, assert_same


@pytest.fixture(params=["in memory", "flushed"])
def stock(request, new_table):
    schema = "CREATE TABLE (id int PRIMARY KEY, name text DEFAULT 'new', price decimal(10,2))"
    table = new_table(schema, FRUIT)
    if request.param == "flushed":
        table.ctl("flush")
    return table


def test_upsert_changes_the_named_columns_and_the_last_line_wins(stock):
    stock.write("upsert.csv", "id,price\n1,9\n4,1\n2,\n1,8\n")
    assert stock.read() == HEADER + "1,apple,8.00\n2,pear,\n3,plum,1.20\n4,new,1.00\n"


def test_update_needs_every_key_to_exist(stock):
    with stock.refusing(errno.ENOKEY, "line 3", "4711"):
        stock.write("update.csv", "id,name\n1,quince\n4711,fig\n")
    stock.write("update.csv", "id,name\n1,quince\n", "a")
    assert stock.read() == HEADER + FRUIT.replace("apple", "quince")


def test_increment_adds_and_starts_from_zero(stock):
    stock.write("increment.csv", "id,price\n1,0.25\n4,-3\n1,1\n")
    assert stock.read() == HEADER + FRUIT.replace("0.50", "1.75") + "4,new,-3.00\n"


@pytest.mark.parametrize("batch", ["id,name\n1,x\n", "id,price\n2,1\n1,99999999.99\n"])
def test_increment_refuses_text_and_overflow(stock, batch):
    with stock.refusing(errno.EINVAL):
        stock.write("increment.csv", batch)


@pytest.mark.parametrize("batch", ["1\n3\n9\n", "id\n3\n1\n1\n", HEADER + "1,x,y\n3,,\n"])
def test_delete_needs_only_the_key_and_passes_over_absent_ones(stock, batch):
    stock.write("delete.csv", batch)
    assert stock.read() == HEADER + "2,pear,0.75\n"
    assert stock.count() == 1


def test_a_reinserted_key_keeps_nothing_of_the_old_row(stock):
    stock.write("delete.csv", "1\n")
    stock.append("id\n1\n")
    for command in ("flush", "compact"):
        stock.ctl(command)
        assert stock.read() == HEADER + FRUIT.replace("apple,0.50", "new,")


def test_changes_apply_in_order(stock):
    lines = ["delete,1,", "insert,1,fig", "upsert,4,lime", "update,4,kiwi", "insert,5,x"]
    stock.write("changes.csv", "\n".join(["_op,id,name", *lines, "delete,5,", "update,2,nashi"]))
    assert stock.read() == HEADER + "1,fig,\n2,nashi,0.75\n3,plum,1.20\n4,kiwi,\n"


@pytest.mark.parametrize(
    ("line", "code"),
    [("update,1,x", errno.ENOKEY), ("insert,2,x", errno.EEXIST), ("merge,2,x", errno.EINVAL)],
)
def test_one_bad_change_refuses_them_all(stock, line, code):
    with stock.refusing(code, "line 3"):
        stock.write("changes.csv", f"_op,id,name\ndelete,1,\n{line}\n")


@pytest.mark.parametrize("name", ["upsert.csv", "update.csv", "increment.csv", "delete.csv"])
def test_a_header_without_the_key_is_refused(fruit, name):
    with fruit.refusing(errno.EINVAL, "id"):
        fruit.write(name, "price\n1\n")


# Such batches are resolved in several ranges of keys at once.
MANY = 100_000


@pytest.fixture(params=["512M", "64M"], ids=["at once", "with memory for one range"])
def evens(request, new_mount):
    lines = "".join(f"{key},1\n" for key in range(0, MANY, 2))
    path = new_mount().start(f"memory={request.param}").root / "evens"
    table = Table.create(path, "CREATE TABLE (id bigint PRIMARY KEY, n bigint)", lines)
    table.ctl("flush")
    return table


def test_a_large_batch_applies_each_line_once_however_many_share_a_key(evens):
    keys = [*range(MANY), *[MANY // 2] * MANY, *range(0, MANY, 3)]
    evens.write("increment.csv", "".join(f"{key},10\n" for key in keys))
    totals = {key: 1 - key % 2 + 10 * lines for key, lines in Counter(keys).items()}
    expected = "id,n\n" + "".join(f"{key},{total}\n" for key, total in totals.items())
    assert_same(evens.read(), expected)
    assert evens.count() == MANY
    evens.ctl("compact")
    assert_same(evens.read(), expected)


def test_a_large_batch_is_refused_for_its_lowest_bad_key(evens):
    keys = [*range(0, MANY, 2)] * 4 + [MANY // 2 + 9001, MANY // 2 - 9001]
    with evens.refusing(errno.ENOKEY, f"key {MANY // 2 - 9001} "):
        evens.write("update.csv", "".join(f"{key},7\n" for key in keys))
