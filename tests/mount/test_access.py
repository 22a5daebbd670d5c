"""What a second user may do under allow_other."""

import os

import pytest

from harness import FRUIT, HEADER, SCHEMA, Table, run

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")

OTHER = 65534
WRITES = [
    "echo 4,fig,2.00 >> rows.csv",
    "echo id,name,price > rows.csv",
    "echo 1 > delete.csv",
    "echo flush > ctl",
    "sed -i /pear/d rows.csv",
    "rm rows.csv",
]
READS = ["rows.csv", "rows.parquet", "count", "errors", "at/-0s/rows.csv", "tablets/*/rows.csv"]


@pytest.fixture
def table_of_mode(new_mount):
    def make(mode):
        table = Table(new_mount().start("allow_other").root / "t")
        run("sh", "-c", f'umask {0o777 & ~mode:03o}; mkdir "$0"', table.path)
        table.write("schema.sql", SCHEMA)
        table.append(FRUIT)
        return table

    return make


def as_other(table, script):
    identity = {"user": OTHER, "group": OTHER, "extra_groups": []}
    return run("sh", "-c", script, cwd=table.path, check=False, **identity)


def test_a_user_who_may_only_read_is_told_that_writing_is_refused(table_of_mode):
    table = table_of_mode(0o755)
    assert as_other(table, "cat rows.csv").stdout == HEADER + FRUIT
    for script in WRITES:
        known = len(table.errors())
        with table.unchanged():
            assert "Permission denied" in as_other(table, script).stderr, script
        assert f"does not let user {OTHER} write" in table.errors()[known]


def test_a_private_table_shows_another_user_nothing(table_of_mode):
    table = table_of_mode(0o700)
    for name in READS:
        result = as_other(table, f"cat {name}")
        assert (result.stdout, result.returncode) == ("", 1), name


def test_a_user_who_may_write_cannot_drop_the_table(table_of_mode):
    table = table_of_mode(0o777)
    assert as_other(table, "echo 4,fig,2.00 >> rows.csv").returncode == 0
    assert "Permission denied" in as_other(table, "rm -r ../t").stderr
    assert table.ids() == [1, 2, 3, 4]


def test_the_roots_names_give_another_user_no_way_round_a_tables_mode(table_of_mode):
    table = table_of_mode(0o755)
    draft = table.path.with_name("draft.tmp")
    draft.write_text("mine")
    for script in [
        "echo id > ../t.csv",
        "echo id > ../own.tmp; mv -f ../own.tmp ../t.csv",
        "rm -f ../draft.tmp",
        "echo id > ../own.tmp; mv -f ../own.tmp ../draft.tmp",
    ]:
        with table.unchanged():
            assert "Permission denied" in as_other(table, script).stderr, script
    assert draft.read_text() == "mine"
    assert as_other(table, "echo id > ../theirs.csv").returncode == 0
    assert table.path.with_name("theirs").stat().st_uid == OTHER
