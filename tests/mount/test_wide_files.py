"""A cell's file holds what a tool wrote to it, and the largest cells write back."""

import errno
import os
import subprocess

import pytest

from harness import refused, run
from resources import LONG
from wide import FAMILIES, PEOPLE, Wide

CELL = "row/bob/info:name"


@pytest.fixture
def table(new_path):
    return Wide.create(new_path(), FAMILIES, PEOPLE)


def versions(table):
    return table.values("versions/all/where/row.eq.bob/")


@pytest.mark.parametrize(
    "script",
    [
        'cp /dev/null "$1"',
        'truncate -s 0 "$1"',
        'sed -i d "$1"',
        'tee "$1" < /dev/null',
        '/usr/bin/python3 -c "import sys; open(sys.argv[1], \'w\').close()" "$1"',
    ],
)
def test_a_tool_that_empties_a_cell_puts_an_empty_value(table, script):
    table.shell(script, CELL)
    assert versions(table) == ["", "Bob"]
    assert table.read(CELL) == ""


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_a_redirection_puts_no_empty_version(table, shell):
    table.shell('cat missing > "$1"; /bin/echo -n Rob > "$1"', CELL, shell=shell)
    assert versions(table) == ["Rob", "Bob"]


def test_a_child_that_is_given_the_file_puts_no_empty_version(table):
    with table.open(CELL, "w") as file:
        subprocess.run(["printf", "Rob"], stdout=file, check=True, timeout=60)
    assert versions(table) == ["Rob", "Bob"]


def test_touch_makes_a_cell_and_leaves_one_alone(table):
    table.shell('touch "$1" row/bob/hits:seen', CELL)
    assert table.read("row/bob.json") == '{"row":"bob","hits:seen":"","info:name":"Bob"}\n'


@pytest.mark.parametrize(
    "copy",
    ['cp -r "$1"/. row', 'rsync -r "$1"/ row', 'tar cf - -C "$1" new | tar xf - -C row'],
)
def test_a_directory_of_files_becomes_a_row(table, tmp_path, copy):
    files = {"info:binary": bytes(range(256)) * 9, "hits:empty": b"", "info:line": b"a\r\n"}
    (tmp_path / "new").mkdir()
    for name, data in files.items():
        (tmp_path / "new" / name).write_bytes(data)
    for _ in range(2):
        table.shell(copy, tmp_path)
        assert {path.name: path.read_bytes() for path in (table / "row/new").iterdir()} == files
        with refused(errno.ENOTEMPTY):
            (table / "row/new").rmdir()
        run("rm", "-r", table / "row/new")
        assert not (table / "row/new.json").exists()


def test_a_cell_that_is_written_in_several_batches_has_them_all(table):
    table.shell('{ printf a; /bin/echo -n b; /bin/echo -n c; printf d; } > "$1"', CELL)
    assert table.read(CELL) == "abcd"
    with table.open(CELL, "w") as file:
        for part in (b"one", b"two"):
            file.write(part)
            os.fsync(file.fileno())
        assert table.read(CELL) == "onetwo"
        file.seek(0)
        file.truncate()
        file.write(b"anew")
    assert table.read(CELL) == "anew"


@pytest.mark.parametrize(
    "script", ['printf x >> "$1"', 'printf x | dd of="$1" bs=1 seek=1 conv=notrunc']
)
def test_a_part_of_a_cell_never_takes_the_place_of_the_whole(table, script):
    with table.unchanged():
        assert table.shell(script, CELL, check=False).returncode != 0
    assert "written whole" in table.errors()[-1]


def test_the_longest_line_of_a_backup_is_restored(new_path):
    name = "cells.jsonl" if LONG else "cells.csv"
    table, copy = Wide.create(new_path(), FAMILIES), Wide.create(new_path(), FAMILIES)
    value = b"\xff" * (16 << 20)
    table.write(CELL, value)
    run("cp", table / f"versions/all/{name}", copy / name)
    assert (copy / CELL).read_bytes() == value


def test_only_escapes_take_a_line_past_64_mib(table):
    with table.refusing(errno.EFBIG, "64 MiB"):
        table.write("insert.csv", b"row,info:a,info:b,info:c,info:d\nr" + (b"," + b"x" * 2**24) * 4)


def test_a_row_too_long_for_a_line_of_csv_is_refused(table):
    for name in "abcd":
        table.write(f"row/bob/info:{name}", b"x" * (16 << 20))
    with refused(errno.EFBIG):
        table.read("rows.csv")
    assert "select/" in table.errors()[-1]
    assert table.read("select/info:name/rows.csv") == "row,info:name\nann,Annie\nbob,Bob\n"


def test_a_typed_tables_header_is_refused_with_the_shapes_that_fit(table):
    with table.refusing(errno.EINVAL, "family:qualifier"):
        table.write("rows.csv", "id,name,age\n1,Ann,30\n")


def test_layout_and_metrics_show_each_familys_store(own_mount):
    table = Wide.create(own_mount.root / "t", FAMILIES, PEOPLE)
    table.ctl("flush")
    _, hits, info = table.tablet().read("layout").split("\nfamily ")
    assert hits.startswith("hits\n")
    assert "(ann, hits:home, 5) to (cy, hits:home, 2)" in hits
    assert "(ann, info:age, 1) to (bob, info:name, 1)" in info
    assert "info:" not in hits
    lines = (own_mount.root / ".cluster/metrics").read_text().splitlines()
    figures = {line.split("{")[0]: line.split()[-1] for line in lines}
    assert figures["tabletfs_rows"] == figures["tabletfs_written_rows_total"] == "7"
    assert figures["tabletfs_rowset_overlap"] == "1"
