"""An open file is one snapshot, exactly sized and readable at any offset."""

import os
import random
import re
import tarfile

import pytest

from harness import FRUIT, HEADER, SCHEMA, assert_same, bulk_rows, python, run

MMAP = """
import mmap, sys
with open(sys.argv[1], 'rb') as file:
    sys.stdout.buffer.write(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)[:])
"""


@pytest.fixture(params=["clean", "changed"])
def big(request, new_table):
    """A table of several megabytes that nothing has read yet, and its text."""
    lines = bulk_rows().splitlines(keepends=True)
    table = new_table(rows="".join(lines))
    if request.param == "changed":
        table.write("upsert.csv", '5100,"a,b",\n1,first,1.00\n')
        table.write("delete.csv", "30100\n")
        lines[5000], lines[30000] = '5100,"a,b",\n', ""
        lines.insert(0, "1,first,1.00\n")
    return table, HEADER + "".join(lines)


def test_an_open_file_has_its_exact_size_and_any_offset_can_be_read(big):
    table, text = big
    expected, draw = text.encode(), random.Random(1)
    with table.open("rows.csv", "r") as file:
        assert os.fstat(file.fileno()).st_size == len(expected)
        for offset in [len(expected) - 1, len(expected), *draw.sample(range(len(expected)), 40)]:
            size = draw.choice([1, 100, 5000, 300_000])
            assert os.pread(file.fileno(), size, offset) == expected[offset : offset + size]


def test_tools_that_trust_the_size_get_every_byte(big, tmp_path):
    table, text = big
    assert table.shell("wc -c < rows.csv").stdout == f"{len(text)}\n"
    assert table.shell("tail -n 2 rows.csv").stdout.splitlines() == text.splitlines()[-2:]
    assert_same(run(*python(MMAP, table / "rows.csv")).stdout, text)
    table.shell('cp rows.csv "$1/cp"', tmp_path)
    assert_same((tmp_path / "cp").read_text(), text)


@pytest.mark.parametrize("copy", ['tar -c rows.csv | tar -C "$1" -x', 'rsync rows.csv "$1"'])
def test_tools_that_stat_before_they_open_get_every_byte(big, tmp_path, copy):
    table, text = big
    assert table.shell(copy, tmp_path).stderr == ""
    assert_same((tmp_path / "rows.csv").read_text(), text)


def test_no_file_with_content_claims_to_be_empty(fruit):
    for name in ("rows.csv", "rows.parquet", "schema.sql", "count", "version", "commits.csv"):
        assert (fruit / name).stat().st_size > 0, name


@pytest.mark.parametrize(
    ("schema", "rows", "unlisted"),
    [
        (
            SCHEMA + " PARTITION BY HASH (id) PARTITIONS 2",
            f"1,{'long' * 500},1\n2,,\n",
            "row/1.json row/1/name where/id.eq.1/rows.jsonl limit/1/rows.parquet at/-0s/count",
        ),
        (
            "CREATE TABLE (FAMILY f)",
            f"row,f:a\nann,{'long' * 500}\n",
            "rows.csv row/ann.csv row/ann/f:a versions/all/cells.tsv",
        ),
    ],
    ids=["typed", "wide"],
)
def test_no_file_of_a_small_table_is_longer_than_stat_says(new_table, schema, rows, unlisted):
    table = new_table(schema)
    unlisted += f" since/{table.version()}/changes.csv"
    table.append(rows)
    table.ctl("flush")
    names = [*unlisted.split(), *table.shell("find * -type f").stdout.split()]
    sizes = {name: (table / name).stat().st_size for name in names}
    for name, told in sizes.items():
        size = len((table / name).read_bytes())
        is_exact = name.startswith("row/") or not re.search("rows\\.|cells\\.|since|count", name)
        assert told == size if is_exact else told >= size, name


def test_the_size_of_a_large_file_is_never_too_small(big, tmp_path):
    table, text = big
    past = f"at/{table.version()}/rows.csv"
    clean = text == HEADER + bulk_rows()
    assert ((table / "rows.csv").stat().st_size == len(text)) == clean
    with tarfile.open(tmp_path / "t.tar", "w") as archive, pytest.raises(OSError, match="end of"):
        archive.add(table / "rows.tsv")

    def check(*names):
        for name in names:
            told = (table / name).stat().st_size
            with table.open(name, "r") as file:
                size = os.fstat(file.fileno()).st_size
            assert size <= told < 2 * size, name
        return size

    assert check("rows.parquet", "rows.jsonl") == (table / "rows.jsonl").stat().st_size
    table.write("schema.sql", f"ALTER TABLE ADD COLUMN note text DEFAULT '{'n' * 50}'")
    check("with/rowid/rows.csv", f"tablets/{table.tablet().path.name}/rows.csv")
    table.append(f"2,{'m' * 5000},,\n")
    waiting = table.tablet() / "memrowset/rows.csv"
    assert waiting.stat().st_size >= len(waiting.read_bytes()) > 5000
    table.shell("echo id > rows.csv")
    check(past)


def test_a_file_keeps_its_inode_number_and_asks_for_large_reads(fruit):
    before = (fruit / "rows.csv").stat()
    fruit.append("4,fig,2.00\n")
    with fruit.open("rows.csv", "r") as file:
        assert os.fstat(file.fileno()).st_ino == before.st_ino
    assert before.st_blksize == 1 << 20


def test_every_open_sees_the_last_commit_even_at_the_same_size(fruit):
    for price in range(10, 40):
        fruit.write("update.csv", f"id,price\n3,1.{price}\n")
        assert fruit.read() == HEADER + FRUIT.replace("1.20", f"1.{price}")


def test_files_open_at_different_versions_keep_their_own_sizes(fruit):
    with fruit.open("rows.csv", "r") as old:
        fruit.append("4,fig,2.00\n")
        assert fruit.read() == HEADER + FRUIT + "4,fig,2.00\n"
        assert os.fstat(old.fileno()).st_size == len(HEADER + FRUIT)
        assert old.read().decode() == HEADER + FRUIT


@pytest.mark.parametrize("history", ["7d", "0s"])
def test_a_reader_keeps_its_snapshot_through_writes_a_flush_and_a_compaction(new_table, history):
    rows = bulk_rows() + bulk_rows(100_000) + bulk_rows(200_000)
    table = new_table(f"{SCHEMA} WITH (history = '{history}')", rows)
    table.append("999999,in memory,1.00\n")
    steps = [
        lambda: table.write("upsert.csv", bulk_rows(200_000, "changed")),
        lambda: table.write("delete.csv", "999999\n100005\n"),
        lambda: table.ctl("flush"),
        lambda: table.ctl("compact"),
        lambda: table.shell("echo id > rows.csv"),
        lambda: table.ctl("compact"),
    ]
    with table.open("rows.csv", "r") as file:
        seen = b""
        for step in steps:
            seen += file.read(4096)
            step()
        seen += file.read()
    assert_same(seen.decode(), HEADER + rows + "999999,in memory,1.00\n")
    assert table.count() == 0


def test_a_reader_outlives_a_rename_of_its_table(fruit, new_path):
    with fruit.open("rows.csv", "r") as file:
        fruit.path.rename(new_path())
        assert file.read().decode() == HEADER + FRUIT
