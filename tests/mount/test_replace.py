"""Replacing a table's rows with the tools that people save files with."""

import errno
import os

import pytest

from harness import FRUIT, HEADER, Table, assert_same, bulk_rows, peer, python, refused, run

# Each makes rows.csv, in the current directory, equal to the file $1/rows.csv.
SAVES = {
    "redirection": 'cat "$1/rows.csv" > rows.csv',
    "cp": 'cp "$1/rows.csv" rows.csv',
    "mv": 'mv "$1/rows.csv" rows.csv',
    "rsync": 'rsync "$1/rows.csv" rows.csv',
    "rsync -a": 'rsync -a "$1/rows.csv" .',
    "tar": 'tar -C "$1" -c rows.csv | tar -x',
    "sed -i": 'sed -i -n "1r $1/rows.csv" rows.csv',
    "vim": 'vim -N -u NONE -i NONE -es -c "%d | r $1/rows.csv" -c w -c q! rows.csv',
    "rename": 'cp "$1/rows.csv" new.tmp && mv new.tmp rows.csv',
    "duckdb": """"$2" -c "COPY (FROM read_csv('$1/rows.csv', all_varchar=true)) TO 'rows.csv'" """,
    "polars": """"$2" -c "import polars
polars.read_csv('$1/rows.csv', infer_schema=False).write_csv('rows.csv')" """,
}
PEER_OF = {"duckdb": "duckdb", "polars": "python"}
NEW = HEADER + "2,nashi,3.10\n7,fig,2.00\n"


def save(table, tool, text, directory):
    (directory / "rows.csv").write_text(text)
    program = [peer(PEER_OF[tool])] if tool in PEER_OF else []
    return table.shell(SAVES[tool], directory, *program, check=False)


@pytest.mark.parametrize("size", ["small", "bulk"])
@pytest.mark.parametrize("tool", SAVES)
def test_a_save_replaces_the_rows_in_one_commit(fruit, tmp_path, tool, size):
    text = NEW + (bulk_rows() if size == "bulk" else "")
    names, commits = os.listdir(fruit.path), fruit.records("commits.csv")
    result = save(fruit, tool, text, tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert_same(fruit.read(), text)
    assert len(fruit.records("commits.csv")) == len(commits) + 1
    assert os.listdir(fruit.path) == names


@pytest.mark.parametrize("tool", SAVES)
def test_a_save_with_a_bad_line_fails_and_the_old_rows_stay(fruit, tmp_path, tool):
    assert save(fruit, tool, NEW + "8,lime,cheap\n", tmp_path).returncode != 0
    assert fruit.read() == HEADER + FRUIT
    assert "line 4, column price" in fruit.read("errors")
    assert (tmp_path / "rows.csv").exists()


@pytest.mark.parametrize("backupcopy", ["yes", "no"])
def test_vim_saves_twice_whether_it_copies_or_renames(fruit, backupcopy):
    edits = "-c %s/apple/quince/ -c w -c %s/pear/nashi/ -c wq"
    fruit.shell(f"vim -N -u NONE -i NONE -es -c 'set backupcopy={backupcopy}' {edits} rows.csv")
    assert fruit.read() == HEADER + FRUIT.replace("apple", "quince").replace("pear", "nashi")


def test_truncating_and_writing_nothing_changes_nothing_and_says_so(fruit):
    with fruit.unchanged():
        fruit.shell(": > rows.csv")
    assert len(fruit.errors()) == 1


def test_a_header_alone_empties_the_table(fruit):
    fruit.shell("echo id,name,price > rows.csv")
    assert fruit.read() == HEADER


def test_a_replace_needs_a_header(fruit):
    with fruit.refusing(errno.EINVAL, "header"):
        fruit.write("rows.csv", "7,fig,2.00\n")


def test_a_pipeline_may_read_the_table_that_it_replaces(fruit):
    fruit.shell("grep -v pear rows.csv > rows.csv")
    assert fruit.ids() == [1, 3]


def test_ftruncate_marks_a_replace_that_acts_at_commit(fruit):
    with fruit.open("rows.csv", "r+") as file, fruit.unchanged():
        file.truncate(0)
        file.write(NEW.encode())
    assert fruit.read() == NEW


def test_creating_a_removed_name_is_a_replace(fruit):
    code = "import os, sys; os.unlink('rows.csv'); print(sys.argv[1], file=open('rows.csv', 'x'))"
    run(*python(code, NEW), cwd=fruit.path)
    assert fruit.read() == NEW


def test_a_temporary_file_renamed_over_a_write_file_does_what_that_file_does(fruit):
    fruit.shell("echo 2 > .keys && mv .keys delete.csv")
    assert fruit.ids() == [1, 3]


def test_a_file_renamed_away_and_straight_back_commits_nothing(fruit):
    with fruit.unchanged():
        fruit.shell("mv rows.csv old~ && mv old~ rows.csv")


@pytest.mark.parametrize(
    ("name", "rows", "change"),
    [
        ("rows.csv", FRUIT, "echo id,name,price > rows.csv"),
        ("rows.csv", FRUIT, "echo 4,fig,2.00 >> rows.csv"),
        ("schema.sql", "", "echo 'CREATE TABLE (a text)' > schema.sql"),
    ],
)
def test_a_file_renamed_away_and_back_undoes_what_came_between(new_table, name, rows, change):
    table = new_table(rows=rows)
    table.shell(f"mv {name} old~ && {change} && mv old~ {name}")
    assert table.read() == HEADER + rows


def test_temporary_files_are_listed_readable_and_gone_at_unmount(own_mount):
    table = Table.create(own_mount.root / "t", rows=FRUIT)
    names = {".x.swp", "rows.csv~", "a.tmp", "a.part", "tmp_rows.csv", "sedAb12Cd", "tmpx8k2_q1z"}
    with table.unchanged():
        for name in names:
            table.write(name, f"not rows: {name}")
    assert {name: table.read(name) for name in names} == {n: f"not rows: {n}" for n in names}
    assert names <= set(os.listdir(table.path))
    own_mount.restart()
    assert not names & set(os.listdir(table.path))


# Reads a file, waits for a line, and saves what it read without the pear.
EDITOR = """
import os, sys
source, target = sys.argv[1:]
text = open(source).read()
print('read', flush=True)
input()
try:
    with open(target, 'w') as file:
        file.write(text.replace('2,pear,0.75\\n', ''))
    if target != 'rows.csv':
        os.rename(target, 'rows.csv')
except OSError as error:
    sys.exit(error.errno)
"""


def edit_during_an_append(table, spawn, source, target):
    editor = spawn(*python(EDITOR, source, target), cwd=table.path)
    assert editor.stdout.readline() == "read\n"
    table.append("4,fig,2.00\n")
    editor.communicate("\n")
    return editor.returncode


@pytest.mark.parametrize("target", ["rows.csv", "rows.tmp"])
def test_a_save_cannot_erase_a_commit_that_it_has_not_seen(fruit, spawn, target):
    assert edit_during_an_append(fruit, spawn, "rows.csv", target) == errno.ECANCELED
    assert fruit.ids() == [1, 2, 3, 4]
    assert len(fruit.errors()) == 1


def test_a_read_of_the_past_does_not_arm_the_guard(fruit, spawn):
    assert edit_during_an_append(fruit, spawn, f"at/{fruit.version()}/rows.csv", "rows.csv") == 0
    assert fruit.ids() == [1, 3]


def test_the_guard_is_passed_by_reading_again_and_by_ones_own_commits(fruit):
    fruit.read()
    fruit.shell("echo 4,fig,2.00 >> rows.csv")
    fruit.read()
    fruit.append("5,lime,1.00\n")
    fruit.write("rows.csv", NEW)
    assert fruit.read() == NEW


@pytest.mark.parametrize("text", [HEADER, NEW], ids=["header alone", "rows"])
def test_the_guard_refuses_inside_write_where_echo_sees_it(fruit, text):
    fruit.read()
    fruit.shell("echo 4,fig,2.00 >> rows.csv")
    file = fruit.open("rows.csv", "w")
    with refused(errno.ECANCELED):
        file.write(text.encode())
    with refused(errno.ECANCELED):
        file.close()
    assert fruit.ids() == [1, 2, 3, 4]
