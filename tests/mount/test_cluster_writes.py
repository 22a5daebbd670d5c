"""Writes to a cluster of real processes, while its servers and mounts are killed or stopped."""

import errno
import itertools
import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import pytest

from harness import HEADER, SCHEMA, Table, assert_same, bulk_rows, refused, write_all
from mounting import wait_until

COUNTERS = "CREATE TABLE (id int PRIMARY KEY, n bigint) PARTITION BY HASH (id) PARTITIONS 3"
HASHED = SCHEMA + " PARTITION BY HASH (id) PARTITIONS 3"
ACCOUNTS = 12


class Repeater(threading.Thread):
    """Calls `step` with 0, 1, 2 and so on, until it is told to stop or `step` fails."""

    def __init__(self, step):
        super().__init__(daemon=True)
        self.step = step
        self.done = 0
        self.longest = 0.0
        self.failure = None
        self.stopping = threading.Event()
        self.start()

    def run(self):
        try:
            while not self.stopping.wait(0.01):
                began = time.monotonic()
                self.step(self.done)
                self.longest = max(self.longest, time.monotonic() - began)
                self.done += 1
        except (OSError, AssertionError) as failure:
            self.failure = failure


@contextmanager
def repeating(*steps):
    repeaters = [Repeater(step) for step in steps]
    try:
        yield repeaters
    finally:
        for repeater in repeaters:
            repeater.stopping.set()
        for repeater in repeaters:
            repeater.join()


def await_progress(repeaters, steps=5):
    goals = [repeater.done + steps for repeater in repeaters]
    wait_until(
        lambda: all(r.failure or r.done >= goal for r, goal in zip(repeaters, goals, strict=True)),
        "every writer and reader to get on",
    )
    assert [repeater.failure for repeater in repeaters if repeater.failure] == []


@contextmanager
def out_of_service(servers, how):
    for server in servers:
        getattr(server, how)()
    try:
        yield
    finally:
        for server in servers:
            server.resume() if how == "pause" else server.start()


def create(cluster, mount, name, schema, replicas=3, rows=""):
    table = Table.create(mount.root / name, f"{schema} WITH (replicas = {replicas})", rows)
    cluster.wait_healthy()
    return table


def total(table):
    return sum(int(record["n"]) for record in table.records())


@pytest.mark.parametrize("how", ["kill", "pause"])
def test_writers_carry_on_through_the_loss_of_leaders(new_cluster, how, record_property):
    cluster = new_cluster(masters=5).start()
    mounts = [cluster.mount(), cluster.mount()]
    log = create(cluster, mounts[0], "log", SCHEMA, replicas=5)
    counters = create(cluster, mounts[0], "counters", COUNTERS, replicas=5)
    ones = "".join(f"{n},1\n" for n in range(ACCOUNTS))

    def appender(n):
        return lambda step: Table(mounts[n].root / "log").append(f"{2 * step + n},x,1\n")

    def adder(n):
        return lambda _: Table(mounts[n].root / "counters").write("increment.csv", ones)

    with repeating(appender(0), appender(1), adder(0), adder(1)) as writers:
        for victims in (
            lambda: {cluster.leader("log")},
            lambda: {cluster.master_leader()},
            lambda: {cluster.master_leader(), cluster.leader("log")},
        ):
            await_progress(writers)
            with out_of_service(victims(), how):
                await_progress(writers)
                cluster.master_leader()
            cluster.wait_healthy()
    assert [writer.failure for writer in writers] == [None] * 4
    assert log.ids() == sorted(2 * step + n for n in (0, 1) for step in range(writers[n].done))
    added = writers[2].done + writers[3].done
    assert [int(record["n"]) for record in counters.records()] == [added] * ACCOUNTS
    assert log.errors() == counters.errors() == []
    longest = max(writer.longest for writer in writers)
    record_property("longest_pause_seconds", round(longest, 2))
    print(f"the longest pause was {longest:.2f} s")


def test_transfers_sum_to_the_same_total_through_kills_of_mounts_and_servers(cluster):
    doomed, survivor = cluster.mount(), cluster.mount()
    opening = "".join(f"{n},100\n" for n in range(ACCOUNTS))
    bank = create(cluster, survivor, "bank", COUNTERS, rows=opening)
    seeds = itertools.count()

    def teller(mount):
        draw = random.Random(next(seeds))

        def transfer(_):
            payer, first, second = draw.sample(range(ACCOUNTS), 3)
            lines = f"{payer},-7\n{first},3\n{second},4\n"
            Table(mount.root / "bank").write("increment.csv", lines)

        return transfer

    def audit(_):
        assert total(bank) == 100 * ACCOUNTS

    with repeating(teller(survivor), teller(survivor), audit) as steady:
        with repeating(*(teller(doomed) for _ in range(4))) as others:
            await_progress(others + steady)
            os.kill(doomed.pid, signal.SIGSTOP)
            try:
                await_progress(steady)
            finally:
                os.kill(doomed.pid, signal.SIGCONT)
            await_progress(others)

        # The last tablet decides every batch that it is in, and the first decides none.
        for partition in (None, 2, 0):
            victims = [] if partition is None else [cluster.leader("bank", partition)]
            with repeating(*(teller(doomed) for _ in range(4))) as others:
                await_progress(others + steady)
                with out_of_service(victims, "kill"):
                    doomed.kill()
                    await_progress(steady)
            doomed.start()
            cluster.wait_healthy()
    assert [each.failure for each in steady] == [None] * 3
    assert bank.errors() == []
    assert total(Table(doomed.root / "bank")) == 100 * ACCOUNTS


def logged(table, kind):
    """The index of the first tablet's last entry of that kind, or 0."""
    tablet = min((table / "tablets").iterdir(), key=lambda path: int(path.name))
    records = Table(tablet).records("wal.csv")
    return max((int(each["index"]) for each in records if each["kind"] == kind), default=0)


def test_bulk_loads_survive_a_leaders_death_in_mid_load_and_in_mid_commit(cluster):
    table = create(cluster, cluster.mount("memory=64M"), "t", HASHED)
    early, late = bulk_rows(100_000) + bulk_rows(200_000), bulk_rows(300_000)
    with table.open("rows.csv", "a") as file:
        write_all(file, early)
        wait_until(lambda: logged(table, "stage"), "pieces in the log")
        with out_of_service([cluster.leader("t")], "kill"):
            write_all(file, late)
    assert_same("".join(sorted(table.read().splitlines(True)[1:])), early + late)
    cluster.wait_healthy()

    # The last pieces leave at close, and a rival's reservation then keeps the commit waiting.
    leader, before = cluster.leader("t"), logged(table, "stage")
    ids = [line[:6] for line in (early + late).splitlines()]
    with ThreadPoolExecutor() as pool, table.open("update.csv", "w") as rival:
        write_all(rival, "id,name\n100000,rival\n")
        amounts = "id,price\n" + "".join(f"{n},1\n" for n in ids)
        load = pool.submit(table.write, "increment.csv", amounts)
        wait_until(lambda: load.done() or logged(table, "stage") > before, "the last pieces")
        leader.kill()
    load.result()
    prices = {record["id"]: record["price"] for record in table.records()}
    assert prices == {n: f"{int(n) % 1000 + 1}.25" for n in ids}
    assert table.errors() == []


def test_a_write_with_no_majority_times_out_and_errors_says_how_it_ended(cluster):
    patient = create(cluster, cluster.mount(), "t", SCHEMA)
    table = Table(cluster.mount("timeout=1s").root / "t")
    leader = cluster.leader("t")
    with table.open("rows.csv", "a") as file:
        write_all(file, "1,doubtful,1\n")
        with out_of_service([each for each in cluster.servers if each is not leader], "pause"):
            with refused(errno.ETIMEDOUT):
                file.close()
            with refused(errno.ETIMEDOUT):
                table.append("2,refused,1\n")
    wait_until(lambda: len(table.errors()) == 3, "the outcome")
    doubt, refusal, outcome = table.errors()
    assert "may or may not be written, and errors will say which" in doubt
    assert refusal.endswith("nothing was written")
    assert doubt.split("batch ")[-1].split()[0] in outcome
    cluster.wait_healthy()
    patient.append("3,later,1\n")
    assert patient.ids() == ([1, 3] if "was committed" in outcome else [3])


def test_a_first_batch_that_loses_the_masters_leaves_its_schema_only_with_its_rows(new_cluster):
    cluster = new_cluster(masters=1, others=2).start()
    master, other, _ = cluster.servers
    patient = Table.create(cluster.mount().root / "t", "PRIMARY KEY (id)")
    table = Table(cluster.mount("timeout=3s").root / "t")
    rows = bulk_rows()
    with ThreadPoolExecutor() as pool:
        load = pool.submit(table.append, HEADER + rows)
        while not load.done() and not any(other.data.glob("tablets/*.manifest")):
            os.sched_yield()
        with out_of_service([master], "pause"):
            failure = load.exception()
    assert failure is None or failure.errno == errno.ETIMEDOUT

    def verdicts():
        words = ("nothing was written", "was committed")
        return [word for line in table.errors() for word in words if word in line]

    wait_until(lambda: failure is None or verdicts(), "the outcome")
    cluster.wait_healthy()
    if failure is None or verdicts() == ["was committed"]:
        assert patient.count() == rows.count("\n")
    else:
        assert patient.read("schema.sql") == "PRIMARY KEY (id);\n"


def test_a_batch_that_passed_its_write_comes_before_a_rival_after_an_election(cluster):
    ours = create(cluster, cluster.mount(), "t", SCHEMA)
    theirs = Table(cluster.mount().root / "t")
    leader = cluster.leader("t")
    files = [ours.open("rows.csv", "a") for _ in range(6)]
    rivals = [theirs.open("rows.csv", "a") for _ in files]
    for number, file in enumerate(files):
        write_all(file, f"{number},first,1\n")
    with ThreadPoolExecutor(12) as pool, out_of_service([leader], "pause"):
        writes = [pool.submit(write_all, f, f"{n},second,2\n") for n, f in enumerate(rivals)]
        closes = [pool.submit(file.close) for file in files]
        assert [close.exception() for close in closes] == [None] * len(files)
        assert [write.exception().errno for write in writes] == [errno.EEXIST] * len(files)
    for rival in rivals:
        with refused(errno.EEXIST):
            rival.close()


@pytest.mark.parametrize("schema", [SCHEMA, "PRIMARY KEY (id)"], ids=["typed", "inferred"])
def test_a_stream_waits_for_a_majority_past_the_timeout(cluster, schema):
    patient = cluster.mount()
    create(cluster, patient, "probe", SCHEMA)
    Table.create(patient.root / "t", schema)
    root = cluster.mount("timeout=1s").root
    table, probe = Table(root / "t"), Table(root / "probe")
    with ThreadPoolExecutor() as pool, table.open("with/every.20ms/insert.csv", "w") as file:
        with out_of_service(cluster.servers[1:], "pause"):
            first = pool.submit(write_all, file, HEADER + "1,early,1.00\n")
            for _ in range(2):
                with refused(errno.ETIMEDOUT):
                    probe.append("1,lost,1\n")
        first.result()
        write_all(file, "2,late,2.00\n")
    assert table.errors() == []
    assert Table(patient.root / "t").read() == HEADER + "1,early,1.00\n2,late,2.00\n"


def test_a_first_batch_is_never_hidden_from_a_mount_that_has_lost_the_masters(cluster):
    table = Table(cluster.mount().root / "t")
    table.path.mkdir()
    hasty, patient = cluster.mount("timeout=1s"), cluster.mount()
    for mount in (hasty, patient):
        assert Table(mount.root / "t").read() == ""
        os.kill(mount.pid, signal.SIGSTOP)
    try:
        table.append(HEADER + "1,early,1.5\n")
        for server in cluster.servers:
            server.kill()
    finally:
        for mount in (hasty, patient):
            os.kill(mount.pid, signal.SIGCONT)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(Table(patient.root / "t").read)
        for name in ("rows.csv", "count", "rows.parquet", "where/id.eq.1/rows.csv"):
            with refused(errno.ETIMEDOUT):
                Table(hasty.root / "t").read(name)
        assert "only the masters know" in Table(hasty.root / "t").errors()[-1]
        assert not waiting.done()
        cluster.start()
        assert waiting.result() == HEADER + "1,early,1.5\n"


def test_rmdir_waits_for_a_writer_on_another_mount_and_then_finds_its_rows(cluster):
    table = create(cluster, cluster.mount(), "t", HASHED)
    elsewhere = Table(cluster.mount().root / "t")
    with ThreadPoolExecutor() as pool, elsewhere.open("rows.csv", "a") as file:
        write_all(file, "1,a,1\n2,b,1\n3,c,1\n")
        drop = pool.submit(table.path.rmdir)
        assert not wait([drop], timeout=0.2).done
        file.close()
    assert drop.exception().errno == errno.ENOTEMPTY
    assert table.count() == 3
    elsewhere.write("rows.csv", HEADER)
    table.path.rmdir()
    with refused(errno.ENOENT):
        elsewhere.append("4,d,1\n")
