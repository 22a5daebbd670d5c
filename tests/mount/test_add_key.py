"""ADD PRIMARY KEY while the table is read and written."""

import errno
import itertools
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Table, assert_same, refused, write_all
from mounting import wait_until
from resources import LONG

KEYLESS = "CREATE TABLE (id int, name text)"
ADD_KEY = "ALTER TABLE ADD PRIMARY KEY (id)\n"


def rows(ids):
    return "".join(f"{n},row{n}\n" for n in ids)


def test_an_open_batch_is_carried_over_and_checked_against_the_key(new_table):
    table = new_table(KEYLESS, "2,b\n1,a\n")
    files = [table.open("insert.csv", "w") for _ in range(4)]
    with files[0] as good, files[1] as duplicate, files[2] as empty, files[3] as late:
        write_all(good, "4,d\n")
        write_all(duplicate, "5,e\n1,again\n")
        write_all(empty, "6,f\n,nobody\n")
        write_all(late, rows([100]))
        table.write("schema.sql", "ALTER TABLE ADD more int DEFAULT 9\n")
        table.write("schema.sql", ADD_KEY)
        write_all(late, rows(range(101, 90000)))
        write_all(good, "3,c\n")
        with refused(errno.EEXIST):
            duplicate.close()
        assert "line 2" in table.errors()[-1]
        with refused(errno.EINVAL):
            empty.close()
        assert "line 2, column id" in table.errors()[-1]
    expected = "1,a\n2,b\n3,c\n4,d\n" + rows(range(100, 90000))
    assert_same(table.read(), "id,name,more\n" + expected.replace("\n", ",9\n"))


def test_a_stream_goes_on_under_the_key(new_table):
    table = new_table(KEYLESS)
    with table.open("with/every.1h/insert.csv", "w") as stream:
        stream.write(b"3,c\n")
        os.fsync(stream.fileno())
        stream.write(b"2,b\n")
        table.write("schema.sql", ADD_KEY)
        os.fsync(stream.fileno())
        stream.write(b"1,a\n")
    assert table.read() == "id,name\n1,a\n2,b\n3,c\n"
    assert len(table.records("commits.csv")) == 2


@pytest.mark.parametrize("cause", ["too large", "_row", "type"])
def test_a_batch_that_cannot_follow_is_refused_whole_and_says_why(new_table, cause):
    table = new_table(KEYLESS, "1,a\n")
    name, text = {
        "too large": ("insert.csv", rows(range(2, 400000))),
        "_row": ("delete.csv", table.read("select/_row/rows.csv")),
        "type": ("insert.csv", "2,b\n"),
    }[cause]
    with table.open(name, "w") as batch:
        write_all(batch, text)
        if cause == "type":
            table.write("schema.sql", "ALTER TABLE ALTER id TYPE bigint\n")
        table.write("schema.sql", ADD_KEY)
        with refused(errno.ECANCELED):
            batch.close()
    assert "ADD PRIMARY KEY" in table.errors()[-1]
    assert cause in table.errors()[-1]
    assert table.read() == "id,name\n1,a\n"


@pytest.mark.parametrize("where", ["local", "cluster", "followers"])
def test_no_reader_or_writer_fails_and_every_row_arrives(new_table, new_cluster, where):
    first = 30000
    if where == "local":
        table = other = new_table(KEYLESS, rows(range(first)))
    else:
        cluster = new_cluster().start()
        table = Table.create(cluster.mount().root / "t", KEYLESS, rows(range(first)))
        other = Table(cluster.mount("reads=follower" if where == "followers" else "").root / "t")
    table.ctl("split")
    wait_until(lambda: other.count() == first, "the rows to be seen")
    done, written, readings, failures = threading.Event(), [], [], []
    fresh = itertools.count(first)

    def write():
        number = next(fresh)
        other.append(rows([number]))
        written.append(number)

    def read():
        least = first + (len(written) if where != "followers" else 0)
        ids = [line.partition(",")[0] for line in other.read().splitlines()[1:]]
        assert len(ids) == len(set(ids)) >= least
        readings.append(other.count())

    def repeat(step):
        try:
            while not done.is_set():
                step()
        except (OSError, AssertionError) as failure:
            failures.append((step, failure))

    def go_on():
        marks = len(written), len(readings)
        wait_until(
            lambda: failures or (len(written) > marks[0] + 2 and len(readings) > marks[1]),
            "traffic",
        )

    threads = [threading.Thread(target=repeat, args=[step]) for step in (write, write, read)]
    for thread in threads:
        thread.start()
    try:
        go_on()
        table.write("schema.sql", ADD_KEY)
        go_on()
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert not failures, other.errors()
    assert_same(table.read(), "id,name\n" + rows(range(first + len(written))))


@pytest.mark.parametrize("where", ["local", "cluster"])
def test_of_two_rivals_one_adds_its_key_and_the_other_is_told_why(new_mount, new_cluster, where):
    if where == "local":
        mounts = [new_mount().start()] * 2
    else:
        cluster = new_cluster(masters=1).start()
        mounts = [cluster.mount(), cluster.mount()]
    together = threading.Barrier(2)

    def add_key(table, column):
        with table.open("schema.sql", "w") as file:
            together.wait()
            file.write(f"ALTER TABLE ADD PRIMARY KEY ({column})\n".encode())

    for name in "abcd":
        table = Table.create(mounts[0].root / name, KEYLESS, rows(range(10)))
        tables = {"id": table, "name": Table(mounts[1].root / name)}
        with ThreadPoolExecutor(2) as pool:
            tries = {column: pool.submit(add_key, each, column) for column, each in tables.items()}
        (winner,) = (column for column in tries if not tries[column].exception())
        (loser,) = tries.keys() - {winner}
        cause = {errno.EBUSY: "a later ADD PRIMARY KEY", errno.EINVAL: "has a key already"}
        assert cause[tries[loser].exception().errno] in tables[loser].errors()[-1]
        assert f"PRIMARY KEY ({winner})" in table.read("schema.sql")
        assert table.read() == "id,name\n" + rows(range(10))


def test_a_file_that_is_open_on_a_cluster_keeps_its_rows(cluster):
    text = rows(range(200000, 0, -1))
    table = Table.create(cluster.mount().root / "t", KEYLESS, text)
    with table.open("rows.csv", "r") as reader:
        table.write("schema.sql", ADD_KEY)
        assert_same(reader.readall().decode(), "id,name\n" + text)


@pytest.mark.skipif(not LONG, reason="set TABLETFS_LONG to run it")
@pytest.mark.timeout(180)
@pytest.mark.parametrize("where", ["local", "cluster"])
def test_a_killed_mount_leaves_no_copy_behind(new_mount, new_cluster, spawn, where):
    """A duplicate has the ALTER tried for ever, so the kill comes in the middle of one."""
    if where == "local":
        mount = new_mount().start()
        directories = [mount.data]
    else:
        cluster = new_cluster().start()
        cluster.limit_seconds = 180
        mount = cluster.mount()
        directories = [server.data for server in cluster.servers]

    def manifests():
        return {path for data in directories for path in data.glob("tablets/*.manifest")}

    text = rows(range(300000))
    table = Table.create(mount.root / "t", KEYLESS, text + "0,again\n")
    wait_until(lambda: len(manifests()) == len(directories), "every replica")
    before = manifests()
    script = 'while :; do echo "$1" > schema.sql; done 2> /dev/null'
    shell = spawn("bash", "-c", script, "bash", ADD_KEY, cwd=table.path)
    while True:
        wait_until(lambda: manifests() > before, "a copy")
        os.kill(mount.pid, signal.SIGSTOP)
        if manifests() > before:
            break
        os.kill(mount.pid, signal.SIGCONT)
    shell.kill()
    mount.kill()
    mount.start()
    wait_until(lambda: manifests() == before, "the copy to go", 90)
    assert_same(table.read(), "id,name\n" + text + "0,again\n")
