"""Gives servers and mounts network namespaces of their own, so that they can be cut off."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from mounting import Mount
from serving import Cluster, Server

NEEDS = "root, network namespaces, veth, util-linux, iproute2 and nftables"
CUT = """
table inet {name} {{
    chain inward {{ type filter hook input priority 0; iifname != "lo" ip saddr {peers} drop; }}
    chain outward {{ type filter hook output priority 0; oifname != "lo" ip daddr {peers} drop; }}
}}
"""


def can_make_networks() -> bool:
    if not all(map(shutil.which, ("unshare", "nsenter", "ip", "nft"))):
        return False
    probe = "ip link add one type veth peer name two && nft add table inet probe"
    command = ["unshare", "--net", "sh", "-c", probe]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


class Namespace:
    """It has no name, so it goes with its processes, and nothing of it shows outside."""

    def __init__(self, host: str = "") -> None:
        self.host = host
        self.holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo ready; exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if not self.holder.stdout or self.holder.stdout.readline() != b"ready\n":
            raise RuntimeError(f"a network needs {NEEDS}")
        self.launcher = ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]
        self._cuts = 0
        self.shell("ip link set lo up")

    def shell(self, script: str) -> None:
        subprocess.run([*self.launcher, "sh", "-ec", script], check=True)

    @contextmanager
    def cut_off(self, peer: "Namespace | None" = None) -> Iterator[None]:
        """From one peer, or from all. Packets vanish both ways, and nobody is told."""
        self._cuts += 1
        name = f"cut{self._cuts}"
        rules = CUT.format(name=name, peers=peer.host if peer else "10.0.0.0/8")
        self.shell(f"echo '{rules}' | nft -f -")
        yield
        self.shell(f"nft delete table inet {name}")

    def close(self) -> None:
        self.holder.kill()
        self.holder.communicate()


class Network:
    """A namespace for each server of a cluster that is yet to start, and a hub that joins them."""

    def __init__(self, cluster: Cluster) -> None:
        key_file = cluster.home / "cluster.key"
        key_file.write_bytes(os.urandom(32))
        self.cluster = cluster
        self.key = f"key_file={key_file}"
        self.hub = Namespace()
        self.hub.shell("echo 1 > /proc/sys/net/ipv4/ip_forward")
        self.machines: list[Namespace] = []
        self.homes: dict[Server, Namespace] = {}
        for server in cluster.servers:
            home = self.homes[server] = self.add()
            server.launcher, server.address = home.launcher, f"{home.host}:7000"
        cluster.addresses = ",".join(server.address for server in cluster.masters)
        for server in cluster.servers:
            server.masters = cluster.addresses
            server.options = ",".join(filter(None, (self.key, server.options)))

    def add(self) -> Namespace:
        """One more machine."""
        number = len(self.machines)
        machine = Namespace(f"10.0.{number}.2")
        self.machines.append(machine)
        self.hub.shell(
            f"ip link add to{number} type veth peer name uplink netns {machine.holder.pid};"
            f"ip address add 10.0.{number}.1/24 dev to{number}; ip link set to{number} up"
        )
        machine.shell(
            f"ip address add {machine.host}/24 dev uplink; ip link set uplink up;"
            f"ip route add default via 10.0.{number}.1"
        )
        return machine

    def mount(self, beside: Server | None = None, options: str = "reads=leader") -> Mount:
        """On the machine of a server, or else on the hub."""
        home = self.homes[beside] if beside else self.hub
        return self.cluster.mount(f"{self.key},{options}", home.launcher)

    def close(self) -> None:
        for namespace in (self.hub, *self.machines):
            namespace.close()
