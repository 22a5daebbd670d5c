"""DuckDB, polars, pyarrow and pandas read rows.parquet, and get the rows that were written."""

import errno
import pickle
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from harness import FRUIT, bulk_rows, peer, run

NOON = datetime(2026, 3, 1, 12)

# Our type, DuckDB's, and a value made from a number.
COLUMNS = [
    ("boolean", "BOOLEAN", lambda n: n % 3 == 0),
    ("tinyint", "TINYINT", lambda n: n % 256 - 128),
    ("smallint", "SMALLINT", lambda n: n % 65536 - 32768),
    ("int", "INTEGER", lambda n: n % 2**32 - 2**31),
    ("bigint", "BIGINT", lambda n: n - 2**63),
    ("float", "FLOAT", lambda n: n % 4096 / 8 - 100),
    ("double", "DOUBLE", lambda n: n / 7e9),
    ("decimal(9,2)", "DECIMAL(9,2)", lambda n: Decimal(f"{n % 10**9 - 10**8}e-2")),
    ("decimal(18,4)", "DECIMAL(18,4)", lambda n: Decimal(f"{n % 10**18 - 10**17}e-4")),
    ("decimal(38,6)", "DECIMAL(38,6)", lambda n: Decimal(f"{n * n % 10**38 - 10**37}e-6")),
    ("date", "DATE", lambda n: date(1900, 1, 1) + timedelta(n % 70000)),
    ("timestamp", "TIMESTAMP", lambda n: NOON - timedelta(microseconds=n % 10**16)),
    (
        "timestamptz",
        "TIMESTAMP WITH TIME ZONE",
        lambda n: NOON.replace(tzinfo=UTC) + timedelta(microseconds=n % 10**15),
    ),
    ("text", "VARCHAR", lambda n: f'ü, "{n}"\n' * (n % 3)),
    ("varchar(5)", "VARCHAR", lambda n: str(n % 7)),
    ("binary", "BLOB", lambda n: n.to_bytes(8, "little")[: n % 9]),
]
NAMES = ["id", *(f"c{n}" for n in range(len(COLUMNS)))]
STATES = ["empty", "in memory", "lz4", "zstd", "none", "changed", "compacted"]


def make_row(key, draw):
    """The first few thousand keys repeat their values, so that dictionaries are used too."""
    numbers = (draw.getrandbits(64 if key > 4500 else 3) for _ in COLUMNS)
    pairs = zip(COLUMNS, numbers, strict=True)
    return (key, *(None if draw.random() < 0.1 else make(n) for (_, _, make), n in pairs))


def field(value):
    if isinstance(value, bytes):
        value = "".join(f"\\x{byte:02x}" for byte in value)
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"'
    return "" if value is None else f"{value:f}" if isinstance(value, Decimal) else str(value)


def as_csv(rows):
    return "".join(",".join(row) + "\n" for row in [NAMES, *(map(field, row) for row in rows)])


def build(new_table, state):
    """Gives a table in that state, and its rows in key order."""
    draw = random.Random(state)
    codec = state if state in ("zstd", "none") else "lz4"
    columns = ", ".join(f"c{n} {column[0]}" for n, column in enumerate(COLUMNS))
    table = new_table(f"CREATE TABLE (id int PRIMARY KEY, {columns}) WITH (compression='{codec}')")
    count = {"empty": 0, "in memory": 300}.get(state, 9000)
    rows = {key: make_row(key, draw) for key in range(count)}
    for keys in (range(min(count, 4500)), range(4500, count)):
        table.append(as_csv(rows[key] for key in keys))
        if state != "in memory":
            table.ctl("flush")
    if state in ("changed", "compacted"):
        for command in ("flush", "compact" if state == "compacted" else None):
            changes = {key: make_row(key, draw) for key in draw.sample(range(10000), 200)}
            rows.update(changes)
            table.write("upsert.csv", as_csv(changes.values()))
            deleted = [rows.pop(key) for key in draw.sample(list(rows), 100)]
            table.write("delete.csv", as_csv(deleted))
            if command:
                table.ctl(command)
    return table, [rows[key] for key in sorted(rows)]


def duckdb(sql):
    return run(peer("duckdb"), "-list", "-noheader", "-c", sql).stdout


def test_four_readers_get_every_value_of_every_type(new_table, tmp_path):
    tables = {state: build(new_table, state) for state in STATES}
    files = [table / "rows.parquet" for table, _ in tables.values()]
    with (tmp_path / "found").open("wb") as output:
        run(
            peer("python"),
            Path(__file__).with_name("read_parquet.py"),
            "polars,pyarrow,pandas",
            *files,
            stdout=output,
        )
    results = pickle.loads((tmp_path / "found").read_bytes())
    assert len(results) == 3
    for reader, contents in results.items():
        for (state, (_, rows)), found in zip(tables.items(), contents, strict=True):
            assert len(found) == len(rows), (reader, state)
            for row, expected in zip(sorted(found), rows, strict=True):
                assert row == expected, (reader, state)
    for table, _ in tables.values():
        assert_duckdb_agrees_with_csv(table)


def assert_duckdb_agrees_with_csv(table):
    parquet = table / "rows.parquet"
    types = dict(zip(NAMES, ["INTEGER", *(column[1] for column in COLUMNS)], strict=True))
    described = duckdb(f"SELECT column_name, column_type FROM (DESCRIBE FROM '{parquet}')")
    assert dict(line.split("|") for line in described.splitlines()) == types
    ours = f"FROM '{parquet}'"
    theirs = f"""FROM read_csv('{table / "rows.csv"}', columns={types}, header=true,
                               auto_detect=false, escape='"', allow_quoted_nulls=false)"""
    differences = f"({ours} EXCEPT ALL {theirs}) UNION ALL ({theirs} EXCEPT ALL {ours})"
    assert duckdb(f"SELECT count(*) FROM ({differences})") == "0\n"


@pytest.mark.parametrize(("codec", "name"), [("lz4", "LZ4_RAW"), ("zstd", "ZSTD")])
def test_the_chosen_codec_is_the_one_stored(new_table, codec, name):
    schema = f"CREATE TABLE (id int PRIMARY KEY, name text COMPRESSION {codec}, price double)"
    table = new_table(schema, bulk_rows())
    chunks = f"parquet_metadata('{table / 'rows.parquet'}') WHERE path_in_schema = 'name'"
    assert duckdb(f"SELECT DISTINCT compression FROM {chunks}") == name + "\n"


def test_statistics_do_not_hide_a_changed_row_from_a_filter(fruit):
    fruit.ctl("flush")
    fruit.write("update.csv", "id,price\n2,500\n")
    assert duckdb(f"SELECT id FROM '{fruit / 'rows.parquet'}' WHERE price > 100") == "2\n"


def test_duckdb_reads_the_text_the_past_and_a_tablets_share(fruit):
    version = fruit.version()
    fruit.write("delete.csv", "2\n")
    past = f"at/{version}/rows.parquet"
    for name, total in (("rows.csv", 4), (past, 6), ("tablets/*/rows.parquet", 4)):
        assert duckdb(f"SELECT sum(id) FROM '{fruit / name}'") == f"{total}\n"


def test_a_table_with_no_key_does_not_show_its_row_ids(new_table):
    table = new_table("CREATE TABLE (id int, name text, price decimal(10,2))", FRUIT)
    table.ctl("flush")
    assert duckdb(f"FROM '{table / 'rows.parquet'}' ORDER BY id") == FRUIT.replace(",", "|")


def test_views_show_the_same_rows_as_in_csv(new_table):
    schema = "CREATE TABLE (id int PRIMARY KEY, name text, price decimal(10,2))"
    rows = "".join(f"{n},n{n % 7},{n % 100}.50\n" for n in range(3000))
    table = new_table(schema + " PARTITION BY HASH (id) PARTITIONS 3", rows)
    table.ctl("flush")
    past = table.version()
    views = ["select/price,id", "where/price.gt.90", "where/price.lt.5/select/name", "limit/1500"]
    views += ["limit/0", "where/id.eq.7", "where/id.lt.0", f"at/{past}/where/name.eq.n3/limit/9"]
    for changes in ("id,price\n7,99\n95,1\n", "id,name\n7,x\n4000,y\n", "id,price\n4000,92\n"):
        table.write("upsert.csv", changes)
        query = "".join(f"FROM '{table / view / 'rows.parquet'}'; SELECT '-';" for view in views)
        for view, found in zip(views, duckdb(query).split("-\n"), strict=False):
            lines = found.replace("NULL", "").replace("|", ",").splitlines()
            assert sorted(lines) == sorted(table.read(f"{view}/rows.csv").splitlines()[1:]), view


def test_rowid_adds_a_column_and_other_options_are_refused(new_table):
    table = new_table("CREATE TABLE (id int, name text, price decimal(10,2))", FRUIT)
    assert (
        duckdb(f"SELECT count(DISTINCT _row) FROM '{table / 'with/rowid/rows.parquet'}'") == "3\n"
    )
    with table.refusing(errno.EINVAL, "header.no", "Parquet"):
        table.read("with/header.no/rows.parquet")
