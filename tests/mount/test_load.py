"""`tabletfs load`."""

import json
import os
import pty
import re
import signal
from contextlib import suppress

import pytest

from harness import FRUIT, HEADER, Table, bulk_rows, run
from mounting import TABLETFS, wait_until


@pytest.fixture
def load(tmp_path):
    """Writes the files that it is given as NAME=bytes, and loads them."""

    def call(files, *arguments, **options):
        for name, data in files.items():
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return run(TABLETFS, "load", *files, *arguments, cwd=tmp_path, check=False, **options)

    return call


def test_files_as_people_save_them_make_one_batch(table, load):
    files = {
        "a.csv": "\ufeffid,name,price\r\n1,apple,0.50",
        "empty.csv": "",
        "b.CSV": "\ufeffprice;id;name\n0,75;2;pear",
        "c.tsv": "name\tid\nplum\t3\n",
        "d.jsonl": '{"id":4,"price":2}',
        "headless.txt": "5,fig,1\n",
    }
    result = load(files, table.path)
    assert (result.returncode, result.stderr) == (0, "")
    assert re.fullmatch(r"\S+: inserted 5 rows from 6 files in [\d.]+ s .*\n", result.stdout)
    assert table.read() == HEADER + "1,apple,0.50\n2,pear,0.75\n3,plum,\n4,,2.00\n5,fig,1.00\n"
    assert [commit["rows"] for commit in table.records("commits.csv")][-1] == "5"


def test_upsert_and_replace(fruit, load):
    files = {"a.csv": "id,price\n2,9\n", "b.csv": "name,id\nfig,2\nkiwi,4\n"}
    with fruit.unchanged():
        assert "a.csv: line 2" in load(files, fruit.path).stderr
        assert load(files, fruit.path, "--upsert", "--replace").returncode == 2
    assert "upserted 3 rows" in load(files, fruit.path, "--upsert").stdout
    assert fruit.read() == HEADER + "1,apple,0.50\n2,fig,9.00\n3,plum,1.20\n4,kiwi,\n"
    assert load({"a.csv": "id\n7\n", "b.csv": "id\n8\n"}, "--replace", fruit.path).returncode == 0
    assert fruit.ids() == [7, 8]


@pytest.mark.parametrize("text", ["id,name\n9,fig", json.dumps({"id": 9, "name": "fig"})])
def test_standard_input(table, spawn, text):
    process = spawn(TABLETFS, "load", "-", table.path)
    assert "1 row from 1 file" in process.communicate(text)[0]
    assert table.read() == HEADER + "9,fig,\n"


@pytest.mark.parametrize("first", [FRUIT, bulk_rows()], ids=["small", "bulk"])
@pytest.mark.parametrize(
    ("second", "words"),
    [
        ("id,price\n7,1\n8,1x\n", 'b.csv: line 3, column price: "1x" is not a decimal(10,2)'),
        ('id,name\n7,"open\n', "b.csv: line 2"),
        ("id,prize\n7,1\n", "b.csv: line 1"),
        (b"\x1f\x8b\x08\x00\x00", "b.csv"),
    ],
)
def test_a_refusal_names_the_file_and_its_own_line(table, load, first, second, words):
    with table.unchanged():
        result = load({"a.csv": HEADER + first, "b.csv": second, "c.csv": "9,x,1\n"}, table.path)
    assert (result.returncode, result.stdout) == (1, "")
    assert words in result.stderr
    assert words in table.errors()[-1]


def test_a_missing_table_is_made_from_all_the_files(new_path, load):
    table = Table(new_path())
    files = {"a.csv": "id,day\n1,03/04/2026", "b.csv": "day,id\n05/04/2026,2.5\n"}
    assert load(files, table / "with/dates.dmy").returncode == 0
    assert table.read() == "id,day\n1.0,2026-04-03\n2.5,2026-04-05\n"


def test_a_table_with_no_key_keeps_the_order_of_the_files(new_table, load):
    table = new_table("CREATE TABLE (id int)")
    files = {f"{n}.csv": f"id\n{n}\n{n}" for n in range(300, 0, -1)}
    assert load(files, table.path).returncode == 0
    assert table.ids() == [n for n in range(300, 0, -1) for _ in range(2)]


def test_a_failure_leaves_no_new_table_and_no_rows(new_path, fruit, load, tmp_path):
    path = new_path()
    good = {"a.csv": HEADER + "9,fig,1\n"}
    assert load(good | {"b.csv": b"a\n\x00\n"}, path).returncode == 1
    assert not path.exists()
    # Reading this process's memory at offset 0 fails only once the first file has been sent.
    for unreadable in ("missing.csv", ".", "/proc/self/mem"):
        with fruit.unchanged():
            result = load(good, unreadable, fruit.path)
        assert result.returncode == 1
        assert unreadable + ": " in result.stderr
    assert "not a table in a tabletfs mount" in load(good, tmp_path / "elsewhere").stderr
    assert not (tmp_path / "elsewhere").exists()
    assert "empty" in load({"nothing.csv": ""}, fruit.path, "--replace").stderr


def test_skipped_lines_are_counted_and_listed_by_file(fruit, load):
    files = {"a.csv": "id\n1\n7\n", "b.csv": "id\n8\nx\n"}
    summary = load(files, fruit / "with/skip-bad,ignore").stdout
    assert "inserted 2 rows" in summary
    assert "skipped 2 lines" in summary
    assert any("b.csv: line 3" in line for line in fruit.errors())
    with fruit.unchanged():
        assert "with/every" in load(files, fruit / "with/every.1s").stderr


def test_a_title_in_a_later_file_is_refused_with_its_own_count(new_path, load):
    files = {"a.csv": "id,name\n1,a\n", "b.csv": "Report\n\nid,name\n2,b\n3,c\n"}
    message = load(files, new_path()).stderr
    assert "b.csv: line 1" in message
    assert "with/skip.2 " in message


def read_terminal(terminal, seen):
    with suppress(BlockingIOError):
        seen += os.read(terminal, 1 << 16)
    return seen


def test_a_terminal_shows_progress_and_ctrl_c_commits_nothing(fruit, spawn, tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + bulk_rows())
    terminal, its_side = pty.openpty()
    os.set_blocking(terminal, False)
    seen = bytearray()
    with fruit.unchanged():
        process = spawn(TABLETFS, "load", tmp_path / "a.csv", "-", fruit.path, stderr=its_side)
        wait_until(lambda: b"rows/s" in read_terminal(terminal, seen), "progress")
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert b"interrupted; nothing was written" in read_terminal(terminal, seen)

    result = run(TABLETFS, "load", tmp_path / "a.csv", fruit.path, stderr=its_side)
    assert re.search(rb"\[#* *\] +\d+%  [\d,]+ rows .* left", read_terminal(terminal, seen))
    assert f"inserted {fruit.count() - 3:,} rows" in result.stdout
    os.close(terminal)
    os.close(its_side)
