"""Tablets split, by themselves and on request, under readers and writers."""

import os
import random
import signal
import threading
from contextlib import ExitStack, contextmanager

import pytest

from harness import (
    FRUIT,
    HEADER,
    SCHEMA,
    Table,
    assert_same,
    bulk_rows,
    parse_csv,
    peer,
    run,
    write_all,
)
from mounting import wait_until
from moving import column, joined, order
from resources import LONG

COUNTERS = "CREATE TABLE (id int PRIMARY KEY, n bigint, note text)"
ACCOUNTS = 20


def tablets(table):
    return [Table(path) for path in (table / "tablets").iterdir()]


def lines(ids, tag="row"):
    return "".join(f"{n},{tag}{n},{n % 100}.50\n" for n in ids)


def noise(n):
    """Text that does not compress."""
    return random.Random(n).randbytes(60).hex()


class Traffic:
    """A writer adds rows and moves amounts between accounts, and a reader checks each snapshot.

    Account i has the id 1000 * i, so the accounts soon lie in different tablets. Every batch adds 1
    to the total, which therefore shows a batch that was lost or seen in part. A repeat would
    be refused.
    """

    def __init__(self, table, rows_each):
        self.table, self.rows_each = table, rows_each
        self.fresh = [n for n in range(1000 * ACCOUNTS) if n % 1000]
        random.Random(1).shuffle(self.fresh)
        self.batches = self.readings = 0
        self.balances = [0] * ACCOUNTS
        self.failures = []
        self.stopping = False
        table.append("".join(f"{1000 * i},0,\n" for i in range(ACCOUNTS)))

    def added(self, batches):
        return self.fresh[: batches * self.rows_each]

    def write(self):
        pick = random.Random(self.batches)
        rows = self.added(self.batches + 1)[self.batches * self.rows_each :]
        text = "_op,id,n,note\n"
        for account, amount in zip(pick.sample(range(ACCOUNTS), 2), (-6, 7), strict=True):
            self.balances[account] += amount
            text += f"update,{1000 * account},{self.balances[account]},\n"
        self.table.write("changes.csv", text + "".join(f"insert,{n},0,{noise(n)}\n" for n in rows))
        self.batches += 1

    def read(self):
        before = self.batches
        records = self.table.records()
        batches = sum(int(record["n"]) for record in records)
        assert before <= batches <= self.batches + 1
        expected = [*self.added(batches), *range(0, 1000 * ACCOUNTS, 1000)]
        assert sorted(int(record["id"]) for record in records) == sorted(expected)
        self.readings += 1
        return batches

    def repeat(self, step):
        try:
            while not self.stopping:
                step()
        except (AssertionError, OSError) as failure:
            self.failures.append((failure, self.table.errors()))

    def wait_for(self, condition, what, seconds=40):
        wait_until(lambda: self.failures or condition(), what, seconds)
        assert not self.failures

    def go_on(self):
        batches, readings = self.batches, self.readings
        self.wait_for(lambda: self.batches > batches + 1 and self.readings > readings, "traffic")


@contextmanager
def traffic(table, rows_each=20):
    flow = Traffic(table, rows_each)
    threads = [threading.Thread(target=flow.repeat, args=[s]) for s in (flow.write, flow.read)]
    for thread in threads:
        thread.start()
    try:
        yield flow
    finally:
        flow.stopping = True
        for thread in threads:
            thread.join()
    assert not flow.failures
    assert flow.read() == flow.batches
    assert table.count() == ACCOUNTS + len(flow.added(flow.batches))
    assert len(table.records("commits.csv")) == flow.batches + 1


@pytest.mark.parametrize(
    ("clause", "partitions"),
    [
        ("", 1),
        ("PARTITION BY HASH (id) PARTITIONS 2", 2),
        ("PARTITION BY RANGE (id) (PARTITION VALUES < 100, PARTITION 100 <= VALUES)", 2),
    ],
)
def test_a_split_changes_no_row_and_no_history(new_table, clause, partitions):
    table = new_table(f"{SCHEMA} {clause}", lines(range(400)))
    first, old = table.version(), table.read()
    table.write("upsert.csv", lines(range(0, 400, 7), "new"))
    table.write("delete.csv", "id\n3\n398\n")
    names = ["rows.csv", "count", "version", "commits.csv", f"since/{first}/changes.csv"]
    names += [f"at/{first}/count", f"at/{first}/row/398.csv", "row/399.csv", "limit/300/rows.csv"]
    before = [table.read(name) for name in names]
    for command in ("split", "split", "compact"):
        table.ctl(command)
        assert [table.read(name) for name in names] == before
        assert_same(table.read(f"at/{first}/rows.csv"), old)
        shares = [tablet.ids() for tablet in tablets(table)]
        assert sorted(n for share in shares for n in share) == sorted(table.ids())
    assert len(shares) == 4 * partitions
    assert min(map(len, shares)) >= 20
    table.write("rows.csv", HEADER + FRUIT)
    assert sorted(table.read().splitlines()) == sorted((HEADER + FRUIT).splitlines())


def test_parquet_has_each_row_once_while_the_halves_share_rowsets(new_table):
    table = new_table(rows=lines(range(1000)))
    table.ctl("flush")
    (table.tablet() / "rows.parquet").read_bytes()
    table.ctl("split")
    for files in ("rows.parquet", "tablets/*/rows.parquet"):
        query = f"SELECT count(*), sum(id) FROM '{table / files}'"
        assert run(peer("duckdb"), "-csv", "-noheader", "-c", query).stdout == "1000,499500\n"


def test_both_halves_follow_an_alter(new_table):
    table = new_table(rows=lines(range(10)))
    table.write("schema.sql", "ALTER TABLE DROP COLUMN name\n")
    table.ctl("split")
    table.write("schema.sql", "ALTER TABLE ADD COLUMN n int DEFAULT 7\n")
    table.ctl("split")
    table.ctl("compact")
    assert table.read() == "id,price,n\n" + "".join(f"{n},{n}.50,7\n" for n in range(10))


@pytest.mark.parametrize("change", ["ALTER COLUMN id TYPE bigint", "ALTER COLUMN price TYPE text"])
def test_a_batch_is_divided_again_in_an_altered_table(new_table, change):
    table = new_table(rows=lines(range(10)))
    table.write("schema.sql", f"ALTER TABLE {change}\n")
    with table.open("upsert.csv", "w") as batch:
        write_all(batch, lines(range(5), "new"))
        table.ctl("split")
        write_all(batch, lines(range(5, 10), "new"))
    assert len(tablets(table)) == 2
    assert table.read() == HEADER + lines(range(10), "new")


def test_a_keyless_table_keeps_its_order_and_a_single_row_does_not_split(new_table):
    table = new_table("CREATE TABLE (word text)", "z\n")
    table.ctl("split")
    assert len(tablets(table)) == 1
    table.append("y\nx\nw\n")
    table.ctl("split")
    table.append("v\n")
    assert len(tablets(table)) == 2
    assert table.read() == "word\nz\ny\nx\nw\nv\n"


def test_follow_lists_each_change_once_across_a_split(new_table):
    table = new_table(rows=lines(range(100)))
    with table.open("follow.csv", "r") as follow:
        for ids in ("0\n99\n", "1\n98\n"):
            table.write("delete.csv", "id\n" + ids)
            table.ctl("split")
        table.write("delete.csv", "id\n97\n")
        changes = parse_csv(follow.readall().decode())
    assert [change["id"] for change in changes] == ["0", "99", "1", "98", "97"]


def test_open_files_carry_on_through_a_split(new_table):
    rows = bulk_rows()
    table = new_table(f"{SCHEMA} WITH (history = '0s')", rows)
    parquet = (table / "rows.parquet").read_bytes()
    with (
        table.open("rows.csv", "r") as text,
        table.open("rows.parquet", "r") as stored,
        table.open("upsert.csv", "w") as bulk,
    ):
        write_all(bulk, bulk_rows(tag="new")[:1000])
        table.ctl("split")
        table.write("delete.csv", "id\n100\n40000\n")
        write_all(bulk, bulk_rows(tag="new")[1000:])
        bulk.close()
        table.ctl("compact")
        assert_same(text.readall().decode(), HEADER + rows)
        assert stored.readall() == parquet
    assert len(tablets(table)) == 2
    assert_same(table.read(), HEADER + bulk_rows(tag="new"))


def test_one_large_load_ends_in_tablets_of_about_the_split_size(new_mount):
    mount = new_mount().start("split_size=300K")
    rows = "".join(f"{n},0,{noise(n)}\n" for n in range(25000))
    table = Table.create(mount.root / "t", COUNTERS, rows)
    fitting = 300 * 1024 // 120
    wait_until(lambda: max(len(t.ids()) for t in tablets(table)) < fitting, "the splits")
    assert min(len(tablet.ids()) for tablet in tablets(table)) > fitting // 3
    mount.kill()
    mount.start()
    assert_same(table.read(), "id,n,note\n" + rows)


def wide_rows(ids):
    """Enough bytes in few rows that groups are staged long before the close."""
    return "".join(f"{n},0,{noise(n) * 8}\n" for n in ids)


@pytest.mark.parametrize("where", ["local", "cluster"])
def test_tablets_split_while_loads_overlap(new_mount, new_cluster, where):
    """Each load is closed only once the next has staged rows, and the first is closed last."""
    if where == "local":
        mount = new_mount().start("split_size=400K,memory=32M")
    else:
        mount = new_cluster(options="split_size=400K").start().mount("memory=32M")
    table = Table.create(mount.root / "t", COUNTERS)
    loads, each = 4, 9000
    texts = [wide_rows(range(first, loads * each, loads)) for first in range(loads)]
    with ExitStack() as stack:
        files = [stack.enter_context(table.open("insert.csv", "w")) for _ in texts]
        for number, text in enumerate(texts):
            write_all(files[number], text)
            if number > 1:
                files[number - 1].close()
        wait_until(lambda: len(tablets(table)) >= 4, "splits under two open loads")
        before = len(tablets(table))
        table.ctl("split")
        assert len(tablets(table)) >= 2 * before
    assert_same(table.read(), "id,n,note\n" + wide_rows(range(loads * each)))


def test_tablets_split_by_themselves_under_traffic(new_mount):
    table = Table.create(new_mount().start("split_size=16K,flush_size=16K").root / "t", COUNTERS)
    with traffic(table) as flow:
        flow.wait_for(lambda: len(tablets(table)) >= 6, "six tablets")
        flow.go_on()


@pytest.mark.parametrize("splits", [1, 2])
def test_a_cluster_splits_while_a_server_is_down_and_it_catches_up(cluster, splits):
    table = Table.create(cluster.mount().root / "t", COUNTERS)
    with traffic(table, rows_each=2) as flow:
        flow.go_on()
        version = table.version()
        past = table.read(f"at/{version}/rows.csv")
        absent = cluster.leader("t")
        absent.kill()
        for _ in range(splits):
            table.ctl("split")
        absent.start()
        cluster.wait_healthy(replicas=3)
        next(server for server in cluster.servers if server is not absent).kill()
        flow.go_on()
    assert len(tablets(table)) == 2 * splits
    assert_same(table.read(f"at/{version}/rows.csv"), past)
    assert splits > 1 or "was copied" not in absent.messages()


def test_a_reader_outlives_a_split_and_then_its_server(cluster):
    rows = bulk_rows()
    table = Table.create(cluster.mount().root / "t", SCHEMA, rows)
    leader = cluster.leader("t")
    with table.open("rows.csv", "r") as text:
        table.ctl("split")
        table.ctl("split")
        table.write("delete.csv", "id\n100\n40000\n")
        leader.kill()
        assert_same(text.readall().decode(), HEADER + rows)


def test_a_mount_that_missed_a_split_needs_no_master(new_cluster):
    cluster = new_cluster(masters=1, others=2)
    table = Table.create(joined(cluster).root / "t", SCHEMA, lines(range(100)))
    sleeper = cluster.mount()
    stale = Table(sleeper.root / "t")
    assert stale.count() == 100
    os.kill(sleeper.pid, signal.SIGSTOP)
    try:
        table.ctl("split")
        cluster.masters[0].kill()
    finally:
        os.kill(sleeper.pid, signal.SIGCONT)
    stale.write("delete.csv", "id\n0\n99\n")
    assert stale.ids() == table.ids() == list(range(1, 99))


@pytest.mark.skipif(not LONG, reason="set TABLETFS_LONG to run it")
@pytest.mark.timeout(400)
def test_one_tablet_becomes_fifty_over_five_servers_while_they_are_killed(new_cluster):
    cluster = new_cluster(masters=3, others=2, options="split_size=32K,flush_size=32K")
    cluster.limit_seconds = 400
    mount = joined(cluster)
    table = Table.create(mount.root / "t", COUNTERS)
    pick = random.Random(2)
    past = {}
    with traffic(table) as flow:
        while len(tablets(table)) < 50:
            version = table.version()
            past[version] = table.read(f"at/{version}/rows.csv")
            victim = pick.choice(cluster.servers)
            victim.kill()
            count = len(tablets(table))
            flow.wait_for(lambda n=count: len(tablets(table)) > n + 2, "splits", 90)
            victim.start()
            flow.go_on()
        flow.fresh = flow.added(flow.batches + 2)

        def is_even():
            order(mount, "balance")
            shares = [int(share) for share in column(cluster, "tablets").values()]
            return max(shares) - min(shares) <= 1 and sum(shares) == 3 * len(tablets(table))

        flow.wait_for(is_even, "the tablets to spread", 120)
        cluster.wait_healthy(replicas=3)
    for version, rows in past.items():
        assert_same(table.read(f"at/{version}/rows.csv"), rows)
