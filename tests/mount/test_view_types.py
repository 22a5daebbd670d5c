"""Every operator on every type, as a plain column and as a partitioned key."""

from urllib.parse import quote

import pytest

from harness import ORDERS

# In ascending order, and as rows.csv spells them.
VALUES = {
    "boolean": ["false", "true"],
    "tinyint": ["-128", "0", "127"],
    "smallint": ["-32768", "-1", "32767"],
    "bigint": [str(-(2**63)), "255", str(2**63 - 1)],
    "float": ["-inf", "0.1", "0.3", "nan"],
    "double": ["-2.5", "0", "0.1", "inf", "nan"],
    "decimal(4,2)": ["-99.99", "0.01", "99.99"],
    "decimal(18,0)": ["-" + "9" * 18, "0", "9" * 18],
    "decimal(38,1)": ["-" + "9" * 37 + ".9", "-0.1", "9" * 37 + ".9"],
    "date": ["0001-01-01", "1969-12-31", "9999-12-31"],
    "timestamp": ["1969-12-31 23:59:59.999999", "2026-03-01 12:00:07.25"],
    "timestamptz": ["1969-12-31 23:59:59.999999+00", "2026-03-01 12:00:07+00"],
    "varchar(3)": [" ", "*?[", "A", "a", "a b", "é"],
    "binary": ["\\x00", "\\x00\\x00", "a", "\\xFF", "\\xFF\\xFF"],
}


@pytest.mark.parametrize("kind", VALUES)
def test_every_operator_follows_the_order_of_the_type(new_table, kind):
    values = VALUES[kind]
    places = range(len(values))
    table = new_table(
        f"CREATE TABLE (k {kind} PRIMARY KEY, v {kind}, id int) PARTITION BY HASH (k) PARTITIONS 2",
        "k,v,id\n" + "".join(f'"{value}","{value}",{n}\n' for n, value in enumerate(values)),
    )
    spelled = [quote(value, safe="") for value in values]

    def found(condition):
        return sorted(table.ids(f"where/{condition}/select/id/rows.csv"))

    for flushed in (False, True):
        if flushed:
            table.ctl("flush")
        for column in "kv":
            for place, text in enumerate(spelled):
                for word, test in ORDERS.items():
                    expected = [n for n in places if test(n, place)]
                    assert found(f"{column}.{word}.{text}") == expected, (column, word, text)
            assert found(f"{column}.in.{spelled[-1]},{spelled[0]}") == [0, places[-1]]
            assert (found(f"{column}.is.null"), found(f"{column}.is.notnull")) == ([], [*places])
        assert [table.read(f"row/{text}/v") for text in spelled] == [f"{v}\n" for v in values]


@pytest.mark.parametrize("kind", ["int", "decimal(10,2)", "decimal(30,2)"])
def test_a_bound_may_be_finer_than_its_column(new_table, kind):
    values = range(-2, 3)
    table = new_table(f"CREATE TABLE (id {kind} PRIMARY KEY)", "".join(f"{n}\n" for n in values))
    for word in ("lt", "lte", "gt", "gte"):
        for bound in ("-1.001", "-0.999", "-1e-9", "1.000", "0.9999999999999999", "1.001"):
            expected = sum(ORDERS[word](n, float(bound)) for n in values)
            assert table.read(f"where/id.{word}.{bound}/count") == f"{expected}\n", (word, bound)
