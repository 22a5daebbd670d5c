"""CREATE TABLE: keys, defaults, options, and what is refused."""

import errno

import pytest

from harness import FRUIT, SCHEMA, Table, refused

FULL = """
-- Every clause at once.
create table ignored (
    "the host" TEXT,
    `value` Double NOT NULL DEFAULT 0 ENCODING auto COMPRESSION zstd,
    note varchar(8) DEFAULT 'it''s',
    at timestamptz,
    PRIMARY KEY (at, "the host")
) WITH (replicas = 1, history = '2d', compression = 'none') STORED AS KUDU;
"""


def test_reading_the_schema_gives_one_that_makes_the_same_table(new_table):
    first = new_table(FULL)
    second = new_table(first.read("schema.sql"))
    assert first.path.name in first.read("schema.sql")
    assert second.read("schema.sql").replace(second.path.name, first.path.name) == first.read(
        "schema.sql"
    )
    second.append("the host,at\nb,2026-01-01 00:00:00\na,2026-01-02 00:00:00\n")
    assert second.read() == (
        "the host,value,note,at\nb,0,it's,2026-01-01 00:00:00+00\na,0,it's,2026-01-02 00:00:00+00\n"
    )
    for clause in ("zstd", "2d", "none", "NOT NULL"):
        assert clause in second.read("schema.sql")


def test_a_left_out_column_takes_its_default_and_an_empty_field_is_null(new_table):
    table = new_table("CREATE TABLE (id int PRIMARY KEY, n int DEFAULT 7, s text)")
    table.append("id\n1\n")
    table.append("id,n\n2,\n")
    assert table.read() == "id,n,s\n1,7,\n2,,\n"


@pytest.mark.parametrize(
    ("name", "batch"),
    [("insert.csv", "2,\n"), ("insert.csv", "id\n2\n"), ("update.csv", "id,label\n1,\n")],
)
def test_not_null_is_enforced(new_table, name, batch):
    table = new_table("CREATE TABLE (id int PRIMARY KEY, label text NOT NULL)", "1,a\n")
    with table.refusing(errno.EINVAL, "label"):
        table.write(name, batch)


def test_a_composite_key_orders_rows_by_each_column_in_turn(new_table):
    table = new_table("CREATE TABLE (v text, n bigint, s text, PRIMARY KEY (s, n))")
    rows = ['a,5,""', "b,-10,a", "c,-2,a", "d,9,a", "e,10,a", "f,-99,a b", "g,0,ab", "h,0,é"]
    table.append("\n".join(rows[1::2]))
    table.ctl("flush")
    table.append("\n".join(reversed(rows[::2])))
    assert table.read().splitlines() == ["v,n,s", *rows]
    with table.refusing(errno.EEXIST):
        table.append("z,9,a\n")


def test_a_table_with_no_key_keeps_every_row_in_the_order_written(new_table):
    table = new_table("CREATE TABLE (word text, n int)", "b,2\na,1\nb,2\n")
    table.ctl("flush")
    table.append("a,1\n")
    assert table.read() == "word,n\nb,2\na,1\nb,2\na,1\n"


@pytest.mark.parametrize("name", ["upsert.csv", "update.csv", "delete.csv"])
def test_a_table_with_no_key_refuses_changes_by_key(new_table, name):
    table = new_table("CREATE TABLE (word text, n int)", "a,1\n")
    with table.refusing(errno.EINVAL, "ADD PRIMARY KEY"):
        table.write(name, "word,n\na,2\n")


@pytest.mark.parametrize(
    ("statement", "word"),
    [
        ("CREATE TABLE (id integr PRIMARY KEY)", "integr"),
        ("CREATE TABLE (twice int, twice text)", "twice"),
        ("CREATE TABLE (id int, PRIMARY KEY (absent))", "absent"),
        ("CREATE TABLE (a int PRIMARY KEY, b int PRIMARY KEY)", "key"),
        ("CREATE TABLE (n decimal(39,0))", "38"),
        ("CREATE TABLE (n int DEFAULT 'many')", "many"),
        ("CREATE TABLE (n int) WITH (compression = 'rar')", "rar"),
        ("CREATE TABLE (n int) WITH (histroy = '1d')", "histroy"),
        ("CREATE TABLE (n int", "line 1"),
        ("SELECT 1", "select"),
    ],
)
def test_a_bad_schema_is_refused_and_changes_nothing(new_path, statement, word):
    table = Table(new_path())
    table.path.mkdir()
    with refused(errno.EINVAL):
        table.write("schema.sql", statement)
    (message,) = table.errors()
    assert word in message.lower()
    table.write("schema.sql", SCHEMA)
    table.append(FRUIT)
    assert table.count() == 3


def test_echo_sees_a_bad_schema(table):
    before = table.read("schema.sql")
    assert table.shell("echo 'CREATE TABLE (n integr);' > schema.sql", check=False).returncode == 1
    assert table.read("schema.sql") == before


def test_create_on_a_table_with_rows_must_change_nothing(fruit):
    with fruit.refusing(errno.EINVAL, "ALTER"):
        fruit.write("schema.sql", "CREATE TABLE (id bigint PRIMARY KEY)")
    with fruit.unchanged():
        fruit.write("schema.sql", SCHEMA)
        fruit.write("schema.sql", fruit.read("schema.sql"))


def test_create_on_an_empty_table_replaces_its_schema(table):
    table.write("schema.sql", "CREATE TABLE (day date PRIMARY KEY)")
    table.append("2026-03-01\n")
    assert table.read() == "day\n2026-03-01\n"


def wide_schema(columns):
    return f"CREATE TABLE ({', '.join(f'c{n} int' for n in range(columns))}, PRIMARY KEY (c0))"


def test_two_thousand_columns_flush_change_and_compact(new_table):
    rows = [[str(key + n) for n in range(2000)] for key in (1, 3, 2)]
    table = new_table(wide_schema(2000))
    for row in rows:
        table.append(",".join(row))
        table.ctl("flush")
    table.write("update.csv", "c0,c1999\n1,-1\n")
    rows[0][-1] = "-1"
    table.ctl("compact")
    assert [list(record.values()) for record in table.records()] == sorted(rows)


@pytest.mark.parametrize(
    "statement",
    [wide_schema(2001), f"CREATE TABLE ({'c' * 257} int)", SCHEMA + " " * (1 << 20)],
    ids=["columns", "column name", "statement"],
)
def test_a_schema_past_a_limit_is_refused(table, statement):
    with table.unchanged(), refused(errno.EINVAL, errno.EFBIG):
        table.write("schema.sql", statement)
    assert len(table.errors()) == 1
