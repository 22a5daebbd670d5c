"""Every write file, in small and bulk batches and in each order of keys, against a dictionary."""

import errno
import random

import pytest

from harness import BULK_BYTES, assert_same

SCHEMA = "CREATE TABLE (code text PRIMARY KEY, name text DEFAULT 'none', amount bigint)"
DEFAULTS = {"name": "none", "amount": ""}
# Long keys make a batch bulk with few rows, even one of nothing but keys.
KEY_BYTES = 400
ROWS = {"small": 200, "bulk": BULK_BYTES // KEY_BYTES}
SHAPES = [
    ("small", "shuffled"),
    ("bulk", "sorted"),
    ("bulk", "shuffled"),
    ("bulk", "nearly sorted"),
]


def key(number):
    return f"{number:08}".ljust(KEY_BYTES, "k")


class Model:
    """A table, and the rows that it should hold."""

    def __init__(self, table, seed):
        self.table = table
        self.random = random.Random(seed)
        self.rows = {}

    def text(self):
        rows = sorted(self.rows.items())
        lines = (f"{key(n)},{row['name']},{row['amount']}\n" for n, row in rows)
        return "code,name,amount\n" + "".join(lines)

    def check(self):
        assert_same(self.table.read(), self.text())
        assert self.table.count() == len(self.rows)

    def arrange(self, numbers, order):
        numbers = sorted(numbers)
        if order == "shuffled":
            self.random.shuffle(numbers)
        elif order == "nearly sorted":
            numbers.append(numbers.pop(len(numbers) // 10))
        return numbers

    def apply(self, operation, number, values):
        if operation == "delete":
            self.rows.pop(number, None)
            return
        row = self.rows.setdefault(number, dict(DEFAULTS))
        if operation == "increment":
            row["amount"] = (row["amount"] or 0) + values["amount"]
        else:
            row.update(values)

    def write(self, name, numbers, columns=("name", "amount")):
        """Writes a line of random values for each number to NAME.csv; "rows" is a replace."""
        lines = [",".join(["_op"] * (name == "changes") + ["code", *columns])]
        if name == "rows":
            self.rows.clear()
        for number in numbers:
            operation, prefix = name, ""
            if name == "changes":
                needed = "update" if number in self.rows else "insert"
                operation = self.random.choice([needed, "upsert", "delete"])
                prefix = operation + ","
            draw = self.random.randrange(-1000, 1000)
            every = {"name": f"n{draw}" if draw % 7 else "", "amount": draw}
            values = {column: every[column] for column in columns}
            self.apply(operation, number, values)
            lines.append(prefix + ",".join([key(number), *map(str, values.values())]))
        self.table.write(f"{name}.csv", "\n".join(lines) + "\n")


def loaded_model(new_table, size, seed):
    """The even numbers are rows: most on disk, some of those changed, and the rest in memory."""
    model = Model(new_table(SCHEMA), seed)
    numbers = range(0, 2 * ROWS[size], 2)
    model.write("insert", [n for n in numbers if n % 100])
    model.table.ctl("flush")
    model.write("insert", [n for n in numbers if n % 100 == 0])
    model.write("update", numbers[1::97])
    return model


# For each file: the columns written, and its keys, given that the even ones below 2n exist.
BATCHES = {
    "insert": (["amount"], lambda n: range(1, 2 * n, 2)),
    "upsert": (["amount"], lambda n: range(0, 3 * n, 3)),
    "update": (["name"], lambda n: range(0, 2 * n, 2)),
    "increment": (["amount"], lambda n: range(0, 3 * n, 3)),
    "delete": ([], lambda n: range(0, 3 * n, 3)),
    "changes": (["name"], lambda n: [*range(0, 3 * n, 3), *range(0, 3 * n, 30)]),
    "rows": (["name", "amount"], lambda n: range(0, 3 * n, 3)),
}


@pytest.mark.parametrize(("size", "order"), SHAPES)
@pytest.mark.parametrize("name", BATCHES)
def test_a_batch_does_what_the_model_does(new_table, name, size, order):
    model = loaded_model(new_table, size, f"{name} {order}")
    past, version = model.text(), model.table.version()
    columns, keys = BATCHES[name]
    model.write(name, model.arrange(keys(ROWS[size]), order), columns)
    model.check()
    model.table.ctl("compact")
    model.check()
    assert_same(model.table.read(f"at/{version}/rows.csv"), past)


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
@pytest.mark.parametrize("name", ["upsert", "update", "increment", "delete", "changes"])
def test_lines_for_one_key_apply_in_order_however_far_apart(new_table, name, order):
    model = loaded_model(new_table, "bulk", name)
    columns, keys = BATCHES[name]
    numbers = model.arrange(keys(ROWS["bulk"]), order)
    model.write(name, numbers + numbers[:20], columns)
    model.check()


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
@pytest.mark.parametrize(
    ("name", "culprit", "code"),
    [
        pytest.param("insert", 1, errno.EEXIST, id="insert repeats a key"),
        pytest.param("insert", 2, errno.EEXIST, id="insert meets a row on disk"),
        pytest.param("insert", 100, errno.EEXIST, id="insert meets a row in memory"),
        pytest.param("update", 7, errno.ENOKEY, id="update misses a row"),
        pytest.param("rows", 3, errno.EEXIST, id="replace repeats a key"),
    ],
)
def test_one_bad_key_refuses_a_bulk_batch(new_table, name, culprit, code, order):
    model = loaded_model(new_table, "bulk", name)
    columns, keys = BATCHES[name]
    numbers = model.arrange(keys(ROWS["bulk"]), order)
    with model.table.refusing(code, f"{culprit:08}"):
        model.write(name, [*numbers, culprit], columns)
