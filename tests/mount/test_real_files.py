"""Public files load and read back with every value equal, through both CSV readers.

They are not part of the project: TABLETFS_TEST_DATA names their folder (see docs/testing.md).
"""

import csv
import json
import os
import re
from datetime import datetime
from decimal import Decimal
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


def same_value(ours, theirs, is_text):
    """`ours` is from rows.jsonl, and `theirs` is a field as Python's csv module reads it."""
    if ours is None:
        return theirs == "" or (theirs == "NA" and not is_text)
    if isinstance(ours, Decimal):
        return ours == Decimal(theirs.replace(",", "."))
    return ours == theirs or datetime.fromisoformat(ours) == datetime.fromisoformat(theirs)


def objects(text):
    return [json.loads(line, parse_float=Decimal, parse_int=Decimal) for line in text.splitlines()]


# Some columns of each, with their types.
COPIED = {
    "country-codes.csv": ['"ISO4217-currency_numeric_code" text', '"Geoname ID" bigint'],
    "db-stations.csv": ["Longitude decimal", "DS100 text"],
    "gdp.csv": ["Year bigint", "Value decimal"],
    "penguins_raw.csv": ['"Date Egg" date', '"Body Mass (g)" bigint', "Sex text"],
    "planes.csv": ["year bigint", "speed bigint"],
    "pollster-ratings.csv": ["Pollster text", '"# of Polls" bigint'],
    "regions.csv": ["id bigint", "local_code text"],
    "seattle-weather-hourly-normals.csv": ["date timestamp", "wind decimal"],
    "zips-mini.jsonl": ["_id text", "loc text", "pop bigint"],
}


@pytest.mark.parametrize("name", COPIED)
def test_a_plain_cp_makes_a_table_with_every_value_equal(mount, name):
    source = DATA / "real" / name
    run("cp", source, mount.root)
    table = Table(mount.root / source.stem)
    for column in COPIED[name]:
        assert f" {column}" in table.read("schema.sql")
    rows = objects(table.read("rows.jsonl"))
    if source.suffix == ".jsonl":
        assert [row | {"loc": objects(row["loc"])[0]} for row in rows] == objects(
            source.read_text()
        )
        return
    with source.open(encoding="utf-8-sig", newline="") as file:
        expected = list(csv.DictReader(file, delimiter=";" if "stations" in name else ","))
    assert list(rows[0]) == list(expected[0])
    texts = re.findall(r'^ +"?(.+?)"? text,?$', table.read("schema.sql"), re.M)
    for row, record in zip(rows, expected, strict=True):
        assert all(same_value(row[key], record[key], key in texts) for key in record), record
