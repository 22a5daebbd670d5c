"""Crowds, many tables and many columns stay within the default memory, and leave nothing behind.
TABLETFS_LONG gives each its full size."""

import errno
import os
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from harness import HEADER, SCHEMA, Table, assert_same, bulk_rows, peer, run, write_all
from mounting import TABLETFS, disk_usage, wait_until
from resources import LONG, MIB, assert_within, cpu_seconds, descriptors, status

CROWD = 200
LEAST_MEMORY = 192 * MIB
SPARE_DESCRIPTORS = 24  # for the log's segments and the containers that stay open
SPARE_THREADS = 48  # FUSE keeps 16 idle ones, and so does the client
SPARE_DISK = 96 * MIB  # for the catalog and the log's last segments


def in_use(mount, share="work"):
    """The bytes that the mount has charged to a share: unless told, writers' and readers'."""
    lines = (mount.root / ".cluster/metrics").read_text().splitlines()
    (line,) = (line for line in lines if "_memory_bytes{" in line and f'"{share}"' in line)
    return int(line.split()[-1])


@contextmanager
def leaving_nothing(mount):
    """Drops the tables after the block, and expects the mount to be as it was before."""
    files, threads, charged = descriptors(mount.pid), status(mount.pid, "Threads"), in_use(mount)
    yield
    assert_within(mount.pid)
    for name in os.listdir(mount.root):
        if name.startswith("t"):
            os.unlink(mount.root / name / "rows.csv")
            os.rmdir(mount.root / name)
    wait_until(lambda: descriptors(mount.pid) <= files + SPARE_DESCRIPTORS, "the descriptors")
    # libfuse ends a spare thread only when that has handled a request.
    wait_until(
        lambda: os.statvfs(mount.root) and status(mount.pid, "Threads") <= threads + SPARE_THREADS,
        "the threads",
    )
    wait_until(lambda: in_use(mount) <= charged, "the memory")
    wait_until(lambda: disk_usage(mount.data) <= SPARE_DISK, "the disk")
    print(
        f"left: {descriptors(mount.pid) - files} descriptors, {disk_usage(mount.data) // MIB} MiB"
        f" of disk, {status(mount.pid, 'VmRSS') >> 10} MiB resident"
    )
    assert_within(mount.pid)


def together(jobs):
    """Runs each on a thread of its own, all let go at once."""
    barrier = threading.Barrier(len(jobs))
    with ThreadPoolExecutor(len(jobs)) as pool:
        for future in [pool.submit(lambda job=job: (barrier.wait(), job())) for job in jobs]:
            future.result()


def test_200_writers_and_200_readers_of_small_batches(own_mount):
    rounds = 25 if LONG else 2
    with leaving_nothing(own_mount):
        table = Table.create(
            own_mount.root / "t",
            "CREATE TABLE (id int PRIMARY KEY, balance int) PARTITION BY HASH (id) PARTITIONS 4",
        )

        def write(number):
            for _ in range(rounds):
                table.write("increment.csv", f"{number},1\n{CROWD + number % 8},-1\n")

        def read():
            for _ in range(rounds):
                assert sum(int(record["balance"]) for record in table.records()) == 0

        together([lambda n=n: write(n) for n in range(CROWD)] + [read] * CROWD)
        balances = {int(record["id"]): int(record["balance"]) for record in table.records()}
        assert balances == {n: rounds * (1 if n < CROWD else -CROWD // 8) for n in range(CROWD + 8)}


def test_a_crowd_of_bulk_writers_and_readers(own_mount):
    crowd = CROWD if LONG else 6
    rows = bulk_rows()
    tail = "".join(f"{{0}}{n:05},{'x' * 200},1.00\n" for n in range(20_000)).encode()
    with leaving_nothing(own_mount):
        source = Table.create(own_mount.root / "t1", rows=rows)
        target = Table.create(own_mount.root / "t2")
        expected = (HEADER + rows).encode()

        def write(number):
            target.append(tail.replace(b"{0}", b"%d" % (number + 1)))

        def read():
            with source.open("rows.csv", "r") as file:
                while piece := file.read(MIB):
                    assert piece == expected[file.tell() - len(piece) : file.tell()]
                assert file.tell() == len(expected)

        together([lambda n=n: write(n) for n in range(crowd)] + [read] * crowd)
        assert target.count() == crowd * 20_000


@pytest.mark.parametrize("stalled", ["readers", "writers"])
def test_those_who_stall_hold_up_nobody(own_mount, stalled):
    crowd = CROWD if LONG else 12
    rows = bulk_rows()
    names = ["rows.csv", "rows.jsonl", "rows.parquet", "where/id.gte.0/rows.csv"]
    with leaving_nothing(own_mount), ExitStack() as stack:
        table = Table.create(own_mount.root / "t", rows=rows)
        files = []
        for number in range(crowd):
            if stalled == "readers":
                table.write("upsert.csv", f"1,{number},\n")
                files.append(stack.enter_context(table.open(names[number % 4], "r")))
                assert files[-1].read(MIB)
            else:
                files.append(stack.enter_context(table.open("upsert.csv", "a")))
                write_all(files[-1], rows[: (100, MIB, 3 * MIB, 7 * MIB)[number % 4]])
        other = bulk_rows(tag="new")
        table.write("rows.csv", HEADER + other)
        table.ctl("flush")
        table.ctl("compact")
        assert_same(table.read(), HEADER + other)
        if stalled == "readers":
            files[0].seek(0)
            assert_same(files[0].readall().decode(), HEADER + "1,0,\n" + rows)
        else:
            for file in files:
                file.truncate(0)


def test_large_batches_behave_alike_when_stalled_ones_have_all_the_memory(new_mount, tmp_path):
    mount = new_mount().start("memory=64M")
    rows = "".join(f"{n},name{n},1.00\n" for n in range(20_000))
    table = Table.create(mount.root / "t")
    with ExitStack() as stack:
        stalled = [stack.enter_context(table.open("upsert.csv", "a")) for _ in range(4)]
        for file in stalled:
            write_all(file, rows)
        with table.refusing(errno.EINVAL, "line 20001, column id"):
            table.append(rows + "bad,,\n")
        (mount.root / "inferred.csv").write_text(HEADER + rows)
        assert_same((mount.root / "inferred/rows.csv").read_text(), HEADER + rows)

        (tmp_path / "a.csv").write_text(HEADER + rows)
        (tmp_path / "b.csv").write_text("name,id\nlast,20000\n")
        run(TABLETFS, "load", tmp_path / "a.csv", tmp_path / "b.csv", table.path)
        assert_same(table.read(), HEADER + rows + "20000,last,\n")

        keyless = Table.create(mount.root / "keyless", SCHEMA.replace("PRIMARY KEY", ""))
        with keyless.open("rows.csv", "a") as first:
            write_all(first, rows)
            keyless.append("0,later,\n")
        assert_same(keyless.read(), HEADER + rows + "0,later,\n")


@contextmanager
def reporting(mount, what):
    """Prints how long the block took, and the CPU time of the mount that runs at its end."""
    pid, before, began = mount.pid, cpu_seconds(mount.pid), time.monotonic()
    yield
    used = cpu_seconds(mount.pid) - (before if mount.pid == pid else 0)
    print(f"{what}: {time.monotonic() - began:.1f} s, {used:.2f} s of CPU")


def test_readers_with_no_room_for_their_text_read_it_from_scratch_files(new_mount):
    mount = new_mount().start("memory=32M")
    rows = bulk_rows()[: 3 * MIB].rpartition("\n")[0] + "\n"
    with leaving_nothing(mount), ExitStack() as stack:
        table = Table.create(mount.root / "t", rows=rows)
        files = []
        for number in range(12):
            table.write("upsert.csv", f"1,{number},\n")
            files.append(stack.enter_context(table.open("rows.csv", "r")))
        before = descriptors(mount.pid)
        starts = [file.read(MIB) for file in files]
        assert descriptors(mount.pid) > before
        assert in_use(mount) <= 14 * MIB
        for number, (file, start) in enumerate(zip(files, starts, strict=True)):
            assert_same((start + file.readall()).decode(), f"{HEADER}1,{number},\n{rows}")


def test_a_budget_that_would_not_be_kept_is_refused(new_mount, monkeypatch):
    monkeypatch.delenv("TABLETFS_SMALL_MEMORY")
    mount = new_mount()
    result = run(TABLETFS, "mount", mount.data, mount.root, "-o", "memory=191M", check=False)
    assert result.returncode > 0
    assert "option memory: 191M is too small; the least is 192M" in result.stderr
    mount.start("memory=192M")


@pytest.mark.skipif(not LONG, reason="needs TABLETFS_LONG")
@pytest.mark.parametrize("width", [56, 4096])
def test_the_least_budget_is_kept(new_mount, width):
    mount = new_mount().start(f"memory={LEAST_MEMORY}")
    table = Table.create(mount.root / "t")
    count, names = 256 * MIB // (width + 16), random.Random(0).randbytes(MIB).hex()

    def line(key, price):
        start = (key + price) * 4099 % MIB
        return f"{key},{names[start : start + width]},{price}.00\n"

    with open(table / "rows.csv", "a", buffering=MIB) as file:
        file.writelines(line(key, 1) for key in range(0, 2 * count, 2))
    with open(table / "upsert.csv", "a", buffering=MIB) as file:
        file.writelines(line(n * 7919 % count, 2) for n in range(count))
    with open(table / "rows.csv", buffering=MIB) as file:
        assert file.readline() == HEADER
        for key in range(count):
            assert file.readline() == line(key, 2)
        assert sum(1 for _ in file) == count // 2
    assert len((table / "rows.parquet").read_bytes()) > 0
    table.ctl("compact")
    assert_within(mount.pid, LEAST_MEMORY)


def test_many_tables(own_mount):
    count = 10_000 if LONG else 100
    tables = [Table(own_mount.root / f"t{n}") for n in range(count)]
    with ThreadPoolExecutor(4) as pool:
        for part in (
            tables[: count // 10],
            tables[count // 10 : -count // 10],
            tables[-count // 10 :],
        ):
            with reporting(own_mount, f"making {len(part)} tables"):
                list(pool.map(lambda t: Table.create(t.path, SCHEMA, f"1,{t.path.name},\n"), part))
    for table in tables[::50]:
        table.ctl("flush")
    if LONG:
        with reporting(own_mount, "until every table has been flushed for being idle"):
            while in_use(own_mount, "stores") > 0:
                time.sleep(10)
        with reporting(own_mount, "idling"):
            time.sleep(30)
    with reporting(own_mount, "ls -l"):
        assert run("ls", "-l", own_mount.root).stdout.count("\nd") == count
    assert descriptors(own_mount.pid) < 100
    assert_within(own_mount.pid)
    with reporting(own_mount, "restarting"):
        own_mount.restart()
    with reporting(own_mount, "reading and dropping"), leaving_nothing(own_mount):
        assert len((own_mount.root / ".cluster/tables.csv").read_text().splitlines()) == count + 1
        with reporting(own_mount, "reading"):
            for table in tables:
                assert table.read() == f"{HEADER}1,{table.path.name},\n"


def test_many_tables_on_a_cluster(cluster):
    count = 10_000 if LONG else 30
    mount, first = cluster.mount(), cluster.servers[0]
    tables = [Table(mount.root / f"t{n}") for n in range(count)]
    with ThreadPoolExecutor(4) as pool:
        for start in range(0, count, 1000):
            with reporting(first, f"making tables from {start}"):
                part = tables[start : start + 1000]
                list(pool.map(lambda t: Table.create(t.path, SCHEMA, f"1,{t.path.name},\n"), part))
        if LONG:
            with reporting(first, "idling"):
                time.sleep(30)
        assert_within(first.pid)
        with reporting(first, "killing a server, and reading"):
            first.kill()
            first.start()
            assert list(pool.map(Table.read, tables)) == [
                f"{HEADER}1,{table.path.name},\n" for table in tables
            ]
    for process in (mount, *cluster.servers):
        assert descriptors(process.pid) < 100
        assert_within(process.pid)


def test_a_table_of_2000_columns(own_mount):
    count = 40_000 if LONG else 400
    duckdb = peer("duckdb")
    draw = random.Random(1)
    kinds = {
        "bigint": lambda: draw.randrange(10**6),
        "text": lambda: f"x{draw.randrange(10**6)}",
        "double": lambda: draw.randrange(1000) + 0.5,
        "boolean": lambda: draw.choice(["true", "false", ""]),
    }
    columns = [(f"c{n}", list(kinds)[n % 4]) for n in range(1999)]
    tails = [",".join(str(kinds[kind]()) for _, kind in columns) for _ in range(101)]
    model = {}

    def write(name, keys, shift):
        with open(table / name, "a", buffering=MIB) as file:
            for key in keys:
                model[key] = tails[(key + shift) % len(tails)]
                file.write(f"{key},{model[key]}\n")

    def check():
        with open(table / "rows.csv", buffering=MIB) as file:
            file.readline()
            for line, key in zip(file, sorted(model), strict=True):
                assert line == f"{key},{model[key]}\n"
        assert_within(own_mount.pid)

    with leaving_nothing(own_mount):
        declared = ", ".join(" ".join(column) for column in columns)
        table = Table.create(own_mount.root / "t", f"CREATE TABLE (id int PRIMARY KEY, {declared})")
        write("insert.csv", range(0, 2 * count, 2), 0)
        check()
        write("upsert.csv", draw.sample(range(2 * count), count // 2), 1)
        for _ in range(count // 200):
            write("upsert.csv", draw.sample(range(2 * count), 20), 2)
        check()
        table.ctl("flush")
        table.ctl("compact")
        check()
        query = f"select count(*), sum(c1996) from '{table / 'rows.parquet'}'"
        total = sum(int(tail.rsplit(",", 3)[1]) for tail in model.values())
        result = run(duckdb, "-csv", "-noheader", "-c", query, stdin=subprocess.DEVNULL)
        assert result.stdout == f"{len(model)},{total}\n"
