"""Servers that are cut off from each other, each in a network namespace that the test makes."""

import errno
import os
import shutil
from contextlib import contextmanager

import pytest

from harness import FRUIT, HEADER, Table, refused, run
from mounting import wait_until

CUT = """
table inet cut {
    chain inward { type filter hook input priority 0; iifname != "lo" drop; }
    chain outward { type filter hook output priority 0; oifname != "lo" drop; }
}
"""


class Namespace:
    """It has no name, so it goes with its processes, and nothing of it shows outside."""

    def __init__(self, spawn):
        self.holder = spawn("unshare", "--net", "sh", "-c", "echo ready; exec cat")
        assert self.holder.stdout.readline() == "ready\n"
        self.launcher = ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]
        self.shell("ip link set lo up")

    def shell(self, script):
        run(*self.launcher, "sh", "-ec", script)


class Network:
    """A namespace for each server, joined through one that routes between them."""

    def __init__(self, spawn, cluster, key_file):
        self.cluster = cluster
        self.key = f"key_file={key_file}"
        self.hub = Namespace(spawn)
        self.hub.shell("echo 1 > /proc/sys/net/ipv4/ip_forward")
        self.homes = {}
        for number, server in enumerate(cluster.servers):
            home = self.homes[server] = Namespace(spawn)
            self.hub.shell(
                f"ip link add to{number} type veth peer name uplink netns {home.holder.pid};"
                f"ip address add 10.0.{number}.1/24 dev to{number}; ip link set to{number} up"
            )
            home.shell(
                f"ip address add 10.0.{number}.2/24 dev uplink; ip link set uplink up;"
                f"ip route add default via 10.0.{number}.1"
            )
            server.launcher, server.address = home.launcher, f"10.0.{number}.2:7000"
        cluster.addresses = ",".join(server.address for server in cluster.servers)
        for server in cluster.servers:
            server.masters, server.options = cluster.addresses, self.key
        cluster.start()

    def mount(self, beside=None, options="reads=leader"):
        """On the machine of a server, or else on the hub."""
        home = self.homes[beside] if beside else self.hub
        return self.cluster.mount(f"{self.key},{options}", home.launcher)

    @contextmanager
    def isolating(self, *servers):
        """Packets vanish both ways, and nobody is told."""
        for server in servers:
            self.homes[server].shell(f"echo '{CUT}' | nft -f -")
        yield
        for server in servers:
            self.homes[server].shell("nft delete table inet cut")


@pytest.fixture
def network(new_cluster, spawn, tmp_path):
    probe = "ip link add one type veth peer name two && nft add table inet probe"
    if not all(map(shutil.which, ("unshare", "nsenter", "ip", "nft"))):
        pytest.skip("needs util-linux, iproute2 and nftables")
    if run("unshare", "--net", "sh", "-c", probe, check=False).returncode != 0:
        pytest.skip("needs root, network namespaces, veth and nftables")
    key_file = tmp_path / "cluster.key"
    key_file.write_bytes(os.urandom(32))
    return Network(spawn, new_cluster(), key_file)


def test_a_partitioned_leader_serves_no_stale_read_and_takes_no_write(network, spawn):
    cluster = network.cluster
    table = Table.create(network.mount().root / "t", rows=FRUIT)
    cluster.wait_healthy(3)
    old = cluster.leader("t")
    stranded_mount = network.mount(old, "timeout=2s")
    stranded = Table(stranded_mount.root / "t")
    lagging = Table(network.mount(old, "reads=follower").root / "t")
    assert stranded.read() == HEADER + FRUIT

    with network.isolating(old):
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

    with network.isolating(*(server for server in cluster.servers if server is not leader)):
        with refused(errno.ETIMEDOUT):
            table.write("upsert.csv", "4,fig,2.00\n")
        with refused(errno.ETIMEDOUT):
            table.read()
        assert "majority" in table.errors()[0]

    patient.write("upsert.csv", "4,fig,3.00\n")
    assert patient.read() == HEADER + FRUIT + "4,fig,3.00\n"
