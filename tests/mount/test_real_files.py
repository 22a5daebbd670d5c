"""Public files load and read back with every value equal, through both CSV readers.

They are not part of the project: TABLETFS_TEST_DATA names their folder (see docs/testing.md).
"""

import json
import os
from pathlib import Path

import pytest

from harness import Table, parse_csv, run
from mounting import PROJECT

DATA = Path(os.environ.get("TABLETFS_TEST_DATA", PROJECT.parent / "shared/data"))

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason=f"{DATA} is absent")

# The schema, the number of rows, and how to read the columns that are not text.
FILES = {
    "regions": (
        """CREATE TABLE (id int PRIMARY KEY, code text, local_code text, name text, continent text,
                         iso_country text, wikipedia_link text, keywords text)""",
        3987,
        {"id": int},
    ),
    "gdp": (
        """CREATE TABLE ("Country Name" text, "Country Code" text, Year smallint, Value double,
                         PRIMARY KEY ("Country Code", Year))""",
        13979,
        {"Year": int, "Value": float},
    ),
}


@pytest.fixture(params=[{}, {"TABLETFS_PORTABLE": "1"}], ids=["vector", "portable"])
def node(request, new_mount):
    return new_mount().start(environment=request.param)


def values(text, types):
    return sorted(
        [types.get(column, str)(value) for column, value in record.items()]
        for record in parse_csv(text)
    )


@pytest.mark.parametrize("name", FILES)
def test_a_real_file_reads_back_equal_also_after_a_remount(node, name):
    schema, count, types = FILES[name]
    source = DATA / "real" / f"{name}.csv"
    expected = values(source.read_bytes().decode(), types)
    assert len(expected) == count
    table = Table.create(node.root / name, schema)
    run("cp", source, table / "rows.csv")
    for step in (node.restart, lambda: table.ctl("flush"), node.restart):
        assert values(table.read(), types) == expected
        step()
    assert values(table.read(), types) == expected


def test_csv_spectrum(node):
    sources = sorted((DATA / "csv-spectrum/csvs").glob("*.csv"))
    assert sources
    for source in sources:
        expected = json.loads((DATA / f"csv-spectrum/json/{source.stem}.json").read_bytes())
        columns = ", ".join(f'"{column}" text' for column in expected[0])
        table = Table.create(node.root / source.stem, f"CREATE TABLE ({columns})")
        table.append(source.read_bytes())
        assert table.records() == expected, source.name
