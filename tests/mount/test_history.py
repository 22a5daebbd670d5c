"""Reading the past: at/, since/, commits.csv and follow.csv."""

import errno
import time
from datetime import UTC, datetime, timedelta

import pytest

from harness import FRUIT, HEADER, SCHEMA, Table, assert_same, bulk_rows, refused
from mounting import wait_until

# Each write, and the rows after it.
STORY = [
    ("insert.csv", FRUIT, FRUIT),
    ("update.csv", "id,price\n1,9\n", "1,apple,9.00\n2,pear,0.75\n3,plum,1.20\n"),
    ("delete.csv", "2\n", "1,apple,9.00\n3,plum,1.20\n"),
    ("upsert.csv", "2,nashi,\n3,plum,2\n", "1,apple,9.00\n2,nashi,\n3,plum,2.00\n"),
    ("rows.csv", HEADER + "3,sloe,1\n4,fig,2\n", "3,sloe,1.00\n4,fig,2.00\n"),
    ("increment.csv", "id,price\n4,1\n", "3,sloe,1.00\n4,fig,3.00\n"),
]


def tell_story(table, after_each=None):
    """Gives the text of the table at each version."""
    past = {}
    for name, batch, rows in STORY:
        table.write(name, batch)
        past[table.version()] = HEADER + rows
        if after_each:
            table.ctl(after_each)
    return past


def moment(version):
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=version)


def now():
    return time.time_ns() // 1000


def test_a_version_is_the_time_of_its_commit(table):
    before = now()
    table.append(FRUIT)
    assert before <= table.version() <= now()


@pytest.mark.parametrize("after_each", [None, "flush", "compact"])
def test_every_version_reads_as_it_was_also_after_a_remount(own_mount, after_each):
    table = Table.create(own_mount.root / "t")
    past = tell_story(table, after_each)
    for _ in range(2):
        assert {version: table.read(f"at/{version}/rows.csv") for version in past} == past
        for version, text in past.items():
            assert int(table.read(f"at/{version}/count")) == text.count("\n") - 1
        own_mount.restart()


def test_a_time_reads_the_last_commit_before_it(table):
    earlier = None
    for version, text in tell_story(table).items():
        assert table.read(f"at/{moment(version).isoformat()}/rows.csv") == text
        for form in ("%FT%T.%fZ", "%FT%T,%f999+00:00", "%Y%m%dT%H%M%S.%fZ", "%d.%m.%Y %T.%f"):
            assert table.read(f"at/{moment(version):{form}}/rows.csv") == text
            if earlier:
                assert table.read(f"at/{moment(version - 1):{form}}/rows.csv") == earlier
        earlier = text


def test_an_age_counts_back_from_now(fruit):
    loaded = fruit.version()
    wait_until(lambda: now() > loaded + 1_000_000, "the rows to be a second old")
    fruit.write("delete.csv", "1\n")
    deleted = fruit.version()
    wait_until(lambda: fruit.read("at/-1s/count") != "3\n", "the delete to be a second old")
    assert now() >= deleted + 1_000_000
    assert fruit.read("at/-1s/count") == "2\n"


@pytest.mark.parametrize("when", ["-8d", "2001-01-01", "yesterday"])
def test_a_time_outside_history_fails_and_never_reads_as_empty(fruit, when):
    with refused(errno.ENOENT, errno.EINVAL, errno.ESTALE):
        fruit.read(f"at/{when}/rows.csv")


def test_the_future_is_outside_history(fruit):
    later = now() + 3600 * 10**6
    for name in (
        f"at/{moment(later):%FT%T}/rows.csv",
        f"at/{later}/schema.sql",
        f"at/{later}/row/1.csv",
        f"since/{later}/changes.csv",
    ):
        with fruit.refusing(errno.ENOENT, "yet to come"):
            fruit.read(name)
    assert fruit.read(f"at/{now()}/rows.csv") == HEADER + FRUIT


def test_history_expires_the_past_and_never_live_rows(own_mount):
    table = Table.create(own_mount.root / "t", SCHEMA + " WITH (history = '0s')", FRUIT)
    version = table.version()
    table.write("delete.csv", "1\n")
    table.ctl("compact")
    for name in (f"at/{version}/rows.csv", f"since/{version}/changes.csv"):
        with refused(errno.ENOENT, errno.EINVAL, errno.ESTALE):
            table.read(name)
    assert table.ids() == [2, 3]


def test_the_past_is_read_only(fruit):
    version = fruit.version()
    for name in (f"at/{version}/rows.csv", f"since/{version}/changes.csv"):
        with fruit.unchanged(), refused(errno.EACCES, errno.EROFS):
            fruit.write(name, HEADER)


def test_cp_undoes_and_the_undo_can_be_undone(table):
    past = tell_story(table)
    for version in (min(past), max(past)):
        table.shell(f"cp at/{version}/rows.csv rows.csv")
        assert table.read() == past[version]


def test_since_gives_each_rows_net_change(fruit):
    version = fruit.version()
    fruit.write("upsert.csv", "id,price\n1,8\n5,1\n4,2\n")
    fruit.ctl("flush")
    fruit.write("update.csv", "id,price\n1,9\n")
    fruit.write("delete.csv", "2\n")
    lines = fruit.read(f"since/{version}/changes.csv").splitlines()
    assert lines.pop(2).startswith("delete,2,")
    assert lines == ["_op,id,name,price", "upsert,1,apple,9.00", "upsert,4,,2.00", "upsert,5,,1.00"]
    assert fruit.read(f"since/{fruit.version()}/changes.csv") == "_op," + HEADER


@pytest.mark.parametrize("after_each", [None, "flush", "compact"])
def test_a_backup_and_its_increment_restore_the_table(table, new_path, after_each):
    for version in tell_story(table, after_each):
        copy = Table(new_path())
        copy.path.mkdir()
        table.shell(f'cp at/{version}/schema.sql at/{version}/rows.csv "$1"', copy.path)
        table.shell(f'cp since/{version}/changes.csv "$1"', copy.path)
        assert copy.read() == HEADER + STORY[-1][2]


def test_since_covers_bulk_batches(new_table):
    table, copy = new_table(rows=bulk_rows()), new_table(rows=bulk_rows())
    version = table.version()
    table.write("upsert.csv", bulk_rows(20_000, "changed"))
    copy.write("changes.csv", table.read(f"since/{version}/changes.csv"))
    kept = bulk_rows().splitlines(keepends=True)[: 20_000 - 100]
    assert_same(copy.read(), HEADER + "".join(kept) + bulk_rows(20_000, "changed"))


def test_since_names_the_rows_of_a_table_with_no_key(new_table):
    table = new_table("CREATE TABLE (word text)", "a\n")
    version = table.version()
    table.append("b\n")
    (change,) = table.records(f"since/{version}/changes.csv")
    assert (change["_op"], change["word"]) == ("upsert", "b")
    table.write("update.csv", f"_row,word\n{change['_row']},c\n")
    assert table.read() == "word\na\nc\n"


def test_commits_lists_each_batch_also_after_a_remount(own_mount):
    table = Table.create(own_mount.root / "t")
    versions = list(tell_story(table, "flush"))
    own_mount.restart()
    assert table.read("commits.csv").startswith("version,time,operation,rows\n")
    commits = table.records("commits.csv")
    assert [int(commit["version"]) for commit in commits] == versions
    assert [datetime.fromisoformat(commit["time"]) for commit in commits] == [
        *map(moment, versions)
    ]
    assert [f"{commit['operation']} {commit['rows']}" for commit in commits] == [
        *("insert 3", "update 1", "delete 1", "upsert 2", "replace 2", "increment 1")
    ]


def test_follow_without_f_ends_after_its_header(fruit):
    assert fruit.shell("cat follow.csv").stdout == "_op,_version," + HEADER


def test_tail_f_prints_each_commit(fruit, spawn):
    tail = spawn("tail", "-f", "-s", "0.02", fruit / "follow.csv")
    assert tail.stdout.readline() == "_op,_version," + HEADER
    fruit.append("4,fig,2.00\n")
    assert tail.stdout.readline() == f"upsert,{fruit.version()},4,fig,2.00\n"
    fruit.ctl("compact")
    fruit.write("update.csv", "id,price\n1,9\n")
    assert tail.stdout.readline() == f"upsert,{fruit.version()},1,apple,9.00\n"
    fruit.write("delete.csv", "2\n")
    assert tail.stdout.readline().startswith(f"delete,{fruit.version()},2,")


def test_a_slow_follower_misses_no_commit(fruit):
    with fruit.open("follow.csv", "r") as file:
        expected = "_op,_version," + HEADER
        for price in range(5):
            fruit.write("update.csv", f"id,price\n1,{price}\n")
            expected += f"upsert,{fruit.version()},1,apple,{price}.00\n"
        assert file.read().decode() == expected
