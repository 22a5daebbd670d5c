"""Servers that are cut off from each other, each in a network namespace that the test makes."""

import errno
import os
from contextlib import closing

import pytest

from harness import FRUIT, HEADER, Table, refused
from mounting import wait_until
from networking import NEEDS, Network, can_make_networks


@pytest.fixture
def network(new_cluster):
    if not can_make_networks():
        pytest.skip(f"needs {NEEDS}")
    with closing(Network(new_cluster())) as network:
        network.cluster.start()
        yield network


def test_a_partitioned_leader_serves_no_stale_read_and_takes_no_write(network, spawn):
    cluster = network.cluster
    table = Table.create(network.mount().root / "t", rows=FRUIT)
    cluster.wait_healthy(3)
    old = cluster.leader("t")
    stranded_mount = network.mount(old, "timeout=2s")
    stranded = Table(stranded_mount.root / "t")
    lagging = Table(network.mount(old, "reads=follower").root / "t")
    assert stranded.read() == HEADER + FRUIT

    with network.homes[old].cut_off():
        # It sleeps through the election, so it wakes up believing that it leads.
        old.pause()
        table.write("update.csv", "id,name\n1,quince\n")
        wait_until(lambda: "last seen" in stranded_mount.stderr.read_text(), "the mount to notice")
        readers = [spawn("cat", stranded / name) for name in ("rows.csv", "count", "row/1.csv")]
        old.resume()
        for reader in readers:
            stdout, stderr = reader.communicate()
            assert stdout == ""
            assert os.strerror(errno.ETIMEDOUT) in stderr
        with refused(errno.ETIMEDOUT):
            stranded.append("4,fig,2.00\n")
        assert lagging.read() == HEADER + FRUIT
        assert table.ids() == [1, 2, 3]

    wait_until(lambda: "quince" in lagging.read(), "the old leader to catch up")
    cluster.wait_healthy(3)
    assert "quince" in stranded.read()


def test_with_no_majority_a_write_times_out_and_service_returns(network):
    cluster = network.cluster
    patient = Table.create(network.mount().root / "t", rows=FRUIT)
    cluster.wait_healthy(3)
    table = Table(network.mount(options="timeout=2s").root / "t")
    leader = cluster.leader("t")

    one, other = (network.homes[server] for server in cluster.servers if server is not leader)
    with one.cut_off(), other.cut_off():
        with refused(errno.ETIMEDOUT):
            table.write("upsert.csv", "4,fig,2.00\n")
        with refused(errno.ETIMEDOUT):
            table.read()
        assert "majority" in table.errors()[0]

    patient.write("upsert.csv", "4,fig,3.00\n")
    assert patient.read() == HEADER + FRUIT + "4,fig,3.00\n"
