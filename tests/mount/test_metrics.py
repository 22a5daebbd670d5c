""".cluster/metrics, and the same over HTTP."""

import errno
import re
from contextlib import closing
from http.client import HTTPConnection

import pytest

from damage import damage_block, filled
from harness import FRUIT, SCHEMA, Table, bulk_rows, peer, refused, run
from mounting import PROJECT, TABLETFS, wait_until
from serving import reserve_port


class Figures:
    def __init__(self, text):
        self.text = text
        self.samples = [
            (name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^tabletfs_(\w+)\{(.*)\} (\S+)$", text, re.M)
        ]

    def each(self, name, **wanted):
        return [v for n, has, v in self.samples if n == name and wanted.items() <= has.items()]

    def __call__(self, name, **wanted):
        """The sum of the samples with these labels, of which there must be some."""
        values = self.each(name, **wanted)
        assert values, name
        return sum(values)


def measure(mount):
    return Figures((mount.root / ".cluster/metrics").read_text())


def fetch(port, path, method="GET"):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def assert_promtool_accepts(text, tmp_path):
    (tmp_path / "metrics").write_text(text)
    with (tmp_path / "metrics").open() as file:
        run(peer("promtool"), "check", "metrics", stdin=file)


@pytest.fixture
def port():
    with reserve_port() as reservation:
        yield reservation.getsockname()[1]


def test_a_batch_counts_once_however_many_tablets_it_has_and_a_refused_one_never(own_mount):
    table = Table.create(own_mount.root / "t", SCHEMA + " PARTITION BY HASH (id) PARTITIONS 4")
    before = measure(own_mount)
    table.append(FRUIT)
    table.append("".join(f"{n},fig,1.00\n" for n in range(10, 50)))
    with refused(errno.EEXIST):
        table.append(FRUIT)
    after = measure(own_mount)
    assert after("commit_seconds_count") - before("commit_seconds_count") == 2
    assert after("commit_seconds_sum") > before("commit_seconds_sum")
    assert after("written_rows_total") == 43
    assert after("written_bytes_total") > before("written_bytes_total") + 43
    assert after("replicas") == after("leaders") == after("elections_total") == 4
    buckets = after.each("commit_seconds_bucket")
    assert buckets == sorted(buckets)
    assert buckets[-1] == after("commit_seconds_count")
    wait_until(lambda: measure(own_mount)("rows") == 43, "every tablet to log the outcome")


def test_a_bulk_batch_counts_its_rows_and_bytes(own_mount):
    rows = bulk_rows()
    Table.create(own_mount.root / "t", rows=rows)
    figures = measure(own_mount)
    assert figures("written_rows_total") == figures("rows") == rows.count("\n")
    assert figures("written_bytes_total") > rows.count("\n")
    assert figures("stored_bytes") > rows.count("\n")


def test_a_flush_clears_the_backlog_and_reads_then_go_through_the_cache(own_mount):
    table = Table.create(own_mount.root / "t", rows=FRUIT)
    waiting = measure(own_mount)
    assert waiting("flush_backlog_bytes") > 0
    assert waiting("flush_backlog_entries") > 0
    assert 0 < waiting("memory_bytes", share="stores") < waiting("resident_memory_bytes")
    assert waiting("memory_limit_bytes", share="cache") == 512 * 2**20 / 8
    table.ctl("flush")
    flushed = measure(own_mount)
    assert flushed("flush_backlog_bytes") == flushed("flush_backlog_entries") == 0
    assert flushed("rowset_overlap") == 1

    assert table.read("row/2/name") == "pear\n"
    cold = measure(own_mount)
    assert cold("cache_misses_total") > flushed("cache_misses_total")
    assert table.read("row/3/name") == "plum\n"
    warm = measure(own_mount)
    assert warm("cache_hits_total") > cold("cache_hits_total")
    assert warm("scan_seconds_count") > cold("scan_seconds_count")
    assert warm("scanned_rows_total") > cold("scanned_rows_total")
    assert warm("memory_bytes", share="cache") > 0
    (part,) = table.path.glob("tablets/*/rowsets/*/base/name.cfile")
    size = len(part.read_bytes())
    assert measure(own_mount)("served_bytes_total") >= warm("served_bytes_total") + size


def test_a_compaction_that_cannot_be_done_stays_in_the_backlog(own_mount):
    table = filled(own_mount.root / "t")
    assert measure(own_mount)("damaged_blocks") == 0
    damage_block(own_mount)
    with refused(errno.EIO):
        table.ctl("scrub")
    figures = measure(own_mount)
    assert figures("damaged_blocks") == figures("damaged_replicas") == 1

    table.append("".join(f"{n},fig,1.00\n" for n in [*range(-150, 0), *range(300, 450)]))
    table.ctl("flush")
    wait_until(lambda: measure(own_mount)("maintenance_failures_total") > 0, "a compaction")
    assert measure(own_mount)("compaction_backlog_replicas") == 1
    run("rm", "-r", table.path)
    figures = measure(own_mount)
    assert figures("damaged_blocks") == figures("compaction_backlog_replicas") == 0


def test_a_cluster_shows_each_server_its_elections_and_its_lag(cluster, tmp_path):
    mount = cluster.mount()
    table = Table.create(mount.root / "t", rows=FRUIT)
    cluster.wait_healthy(3)
    wait_until(lambda: measure(mount).each("up") == [1, 1, 1], "every server to answer")
    addresses = {labels["address"] for _, labels, _ in measure(mount).samples}
    assert addresses == {server.address for server in cluster.servers}

    lost = cluster.leader("t")
    lost.kill()
    table.append("4,fig,2.00\n")

    def noticed():
        figures = measure(mount)
        return (
            figures.each("up").count(1) == 2
            and figures("leaders") == figures("master_leader") == 1
            and figures("elections_total") > 0
            and figures("replica_lag_entries") > 0
        )

    wait_until(noticed, "a new leader, with a follower that lags")
    degraded = measure(mount)
    assert degraded("up", address=lost.address) == 0
    assert degraded.each("rows", address=lost.address) == []

    def caught_up():
        figures = measure(mount)
        return figures("up") == 3 and figures("leaders") and not figures("replica_lag_entries")

    lost.start()
    wait_until(caught_up, "the lag to end")
    assert_promtool_accepts(degraded.text, tmp_path)


def test_a_server_answers_over_http(new_cluster, port, tmp_path):
    cluster = new_cluster(1, options=f"metrics=127.0.0.1:{port}").start()
    table = filled(cluster.mount().root / "t")
    wait_until(lambda: fetch(port, "/health") == (200, "OK\n"), "good health")
    status, text = fetch(port, "/metrics")
    assert status == 200
    assert Figures(text)("rows", address=cluster.addresses) == 300
    assert fetch(port, "/")[0] == 404
    assert fetch(port, "/metrics", "DELETE")[0] == 405

    damage_block(cluster.servers[0])
    with refused(errno.EIO):
        table.ctl("scrub")
    status, complaint = fetch(port, "/health")
    assert status == 503
    assert "a replica is damaged" in complaint
    assert_promtool_accepts(text, tmp_path)


def test_a_server_without_its_masters_is_not_healthy(new_cluster, port):
    cluster = new_cluster(1, others=1)
    master, other = cluster.servers
    other.options = f"metrics=127.0.0.1:{port}"
    other.launch().wait_for("waiting for a cluster")
    status, complaint = fetch(port, "/health")
    assert status == 503
    assert "still starting" in complaint
    master.start()
    wait_until(lambda: fetch(port, "/health")[0] == 200, "good health")
    master.kill()
    wait_until(lambda: "cannot report to the masters" in fetch(port, "/health")[1], "a complaint")


def test_an_address_that_will_not_do_is_refused_by_name(new_cluster, new_mount):
    (server,) = new_cluster(1).servers
    with reserve_port() as taken:
        taken.listen()
        for address, words in [
            (f"127.0.0.1:{taken.getsockname()[1]}", "already in use; give a free port"),
            ("9100", "use HOST:PORT"),
            ("127.0.0.1:0", "a port other than 0"),
        ]:
            server.options = f"metrics={address}"
            result = run(*server.command(), check=False)
            assert result.returncode == 1
            assert "option metrics" in result.stderr
            assert words in result.stderr
    mount = new_mount()
    result = run(TABLETFS, "mount", mount.data, mount.root, "-o", server.options, check=False)
    assert ".cluster/metrics" in result.stderr


def test_the_page_lists_every_metric_and_no_other(mount):
    page = (PROJECT / "docs/monitoring.md").read_text()
    table = page.split("\n## Metrics\n")[1].split("\n## ")[0]
    listed = re.findall(r"^\| `(\w+)` \| (\w+) \|", table, re.M)
    assert listed == re.findall(r"^# TYPE tabletfs_(\w+) (\w+)$", measure(mount).text, re.M)
