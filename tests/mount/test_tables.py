"""Tables as directories: making, listing, renaming and dropping them."""

import errno
import os
import sys

import pytest

from harness import FRUIT, HEADER, Table, python, refused, run

TABLE_ENTRIES = {
    *("rows.tsv", "rows.jsonl"),
    *("schema.sql", "rows.csv", "rows.parquet", "count", "version", "commits.csv", "follow.csv"),
    *("insert.csv", "upsert.csv", "update.csv", "delete.csv", "increment.csv", "changes.csv"),
    *("errors", "ctl", "tablets"),
}


def test_a_new_mount_lists_only_its_own_files(own_mount):
    assert sorted(os.listdir(own_mount.root)) == [".cluster", ".errors", "README"]
    assert "rows.csv" in (own_mount.root / "README").read_text()


def test_a_table_lists_its_files_but_not_its_views(fruit):
    names = set(os.listdir(fruit.path))
    assert names >= TABLE_ENTRIES
    assert not names & {"at", "since"}
    assert len(run("ls", "-l", fruit.path).stdout.splitlines()) == 1 + len(names)


def test_an_empty_table_reads_as_its_header(table):
    assert table.read() == HEADER
    assert table.read("count") == "0\n"
    assert table.errors() == []


@pytest.mark.parametrize("name", ["insert.csv", "upsert.csv", "update.csv"])
def test_a_write_file_reads_as_its_header(fruit, name):
    assert fruit.read(name) == HEADER


def test_modification_time_is_the_last_commit(fruit):
    fruit.append("4,fig,2.00\n")
    assert fruit.path.stat().st_mtime_ns // 1000 == fruit.version()


def test_df_shows_the_disk_under_the_data(own_mount):
    def total(path):
        return int(run("df", "--output=size", "-B1M", path).stdout.split()[1])

    assert total(own_mount.root) == total(own_mount.data)


def test_unknown_names_do_not_exist(mount, fruit):
    for path in (mount.root / ".git", fruit / ".git", fruit / "rows", fruit.tablet() / "x"):
        with refused(errno.ENOENT):
            path.stat()
    assert "not a git repository" in fruit.shell("git status", check=False).stderr


@pytest.mark.parametrize("name", ["with space", "Zürich-東京", "n" * 255])
def test_a_table_may_have_any_ordinary_name(mount, name):
    assert Table.create(mount.root / name, rows=FRUIT).count() == 3
    assert name in os.listdir(mount.root)


@pytest.mark.parametrize("name", [b".hidden", b"not-utf8-\xff", b"n" * 256])
def test_a_bad_table_name_is_refused(mount, name):
    with refused(errno.EINVAL, errno.ENAMETOOLONG):
        os.mkdir(bytes(mount.root) + b"/" + name)
    assert name not in os.listdir(bytes(mount.root))


def test_mv_renames_a_table(fruit, new_path):
    renamed = Table(new_path())
    run("mv", fruit.path, renamed.path)
    assert not fruit.path.exists()
    renamed.append("4,fig,2.00\n")
    assert renamed.ids() == [1, 2, 3, 4]


def test_rename_does_not_overwrite_a_table_with_rows(fruit, table):
    with fruit.unchanged(), refused(errno.ENOTEMPTY, errno.EEXIST):
        table.path.rename(fruit.path)


def test_rm_r_drops_a_table_and_frees_its_name(fruit):
    fruit.ctl("flush")
    run("rm", "-r", fruit.path)
    assert fruit.path.name not in os.listdir(fruit.path.parent)
    assert Table.create(fruit.path, "CREATE TABLE (other text)").read() == "other\n"


@pytest.mark.parametrize("remover", ["rm -r", "find -delete", "rmtree"])
def test_a_table_is_dropped_while_its_rowsets_come_and_go(table, spawn, remover):
    for n in range(40):
        table.append(f"{n},x,1\n")
        table.ctl("flush")
    churn = "for n in $(seq 2000); do echo 0,y,$n >> upsert.csv; echo compact >> ctl || exit; done"
    spawn("sh", "-c", f"cd '{table.path}' && {{ {churn}; }} 2> /dev/null")
    commands = {
        "rm -r": ["rm", "-r", table.path],
        "find -delete": ["find", table.path, "-delete"],
        "rmtree": [
            sys.executable,
            "-c",
            "import shutil, sys; shutil.rmtree(sys.argv[1])",
            table.path,
        ],
    }
    run(*commands[remover])
    assert not table.path.exists()


def test_rmdir_drops_only_an_empty_table(fruit, table, new_path):
    bare = new_path()
    bare.mkdir()
    for path in (bare, table.path):
        path.rmdir()
        assert not path.exists()
    with fruit.unchanged(), refused(errno.ENOTEMPTY):
        fruit.path.rmdir()


def test_unlinking_changes_nothing_that_is_stored(fruit):
    fruit.ctl("flush")
    with fruit.unchanged():
        fruit.shell("rm rows.csv schema.sql && rm -r tablets")
        assert run("rmdir", fruit.path, check=False).returncode != 0
    assert len(fruit.rowsets()) == 1


@pytest.mark.parametrize("removal", ["os.unlink('rows.csv')", "os.rename('rows.csv', 'rows.csv~')"])
def test_a_removed_name_is_hidden_from_that_process(fruit, removal):
    code = f"import os; {removal}; print(os.path.exists('rows.csv'), 'rows.csv' in os.listdir())"
    with fruit.unchanged():
        assert run(*python(code), cwd=fruit.path).stdout == "False False\n"


def test_moving_a_file_into_a_table_loses_nothing(fruit, tmp_path):
    source = tmp_path / "more.csv"
    source.write_text(HEADER + "4,fig,2.00\n")
    with fruit.unchanged():
        assert run("mv", source, fruit.path, check=False).returncode != 0
    assert source.exists()
    assert "insert.csv" in fruit.errors()[-1]


def test_tables_their_names_and_their_absence_survive_a_remount(own_mount):
    root = own_mount.root
    for name in ("kept", "old", "dropped"):
        Table.create(root / name, rows=FRUIT)
    (root / "bare").mkdir()
    run("mv", root / "old", root / "new")
    run("rm", "-r", root / "dropped")
    version = Table(root / "kept").version()
    own_mount.restart()
    assert run("ls", root).stdout.split() == ["README", "bare", "kept", "new"]
    assert Table(root / "new").read() == HEADER + FRUIT
    assert Table(root / "kept").version() == version
