"""The cluster of a soak, and what is done to it. A fault lasts as long as its `with` block."""

import os
import random
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from batches import require
from mounting import Mount
from networking import Namespace, Network
from serving import Cluster, Server

PATIENCE_SECONDS = 300  # for anything that must happen once the faults have ended
MOUNT_OPTIONS = ("timeout=3s", "timeout=30s", "timeout=3s,reads=follower")


class Site:
    """Three masters, one more server and three mounts. With a network, each has its machine."""

    def __init__(self, home: Path, options: str) -> None:
        self.cluster = Cluster(home, 4 * PATIENCE_SECONDS, 3, 1, options)
        self.network: Network | None = None
        self.options: dict[Mount, str] = {}
        self.machines: dict[Mount | Server, Namespace] = {}

    def start(self, *, networked: bool) -> None:
        if networked:
            self.network = Network(self.cluster)
            self.machines.update(self.network.homes.items())
        self.cluster.start()
        for number, options in enumerate(MOUNT_OPTIONS):
            mount = Mount(self.cluster.home / f"mount{number}", self.cluster.limit_seconds)
            mount.masters, self.options[mount] = self.cluster.addresses, options
            self.cluster.mounts.append(mount)
            if self.network:
                self.machines[mount] = self.network.add()
                mount.launcher = self.machines[mount].launcher
                self.options[mount] += f",{self.network.key}"
            mount.start(self.options[mount])

    def require_running(self) -> None:
        for server in self.cluster.servers:
            require(server.is_running(), f"{server.data.parent.name} has ended by itself")
        for mount in self.cluster.mounts:
            require(mount.is_running(), f"{mount.root.parent.name} has ended by itself")
            mount.renew()

    def close(self) -> None:
        for mount in self.cluster.mounts:
            mount.kill()
        for server in self.cluster.servers:
            server.kill()
        if self.network:
            self.network.close()


@contextmanager
def kill_servers(servers: list[Server]) -> Iterator[None]:
    for server in servers:
        server.kill()
    yield
    for server in [server.launch() for server in servers]:
        server.wait_for()


@contextmanager
def kill_mount(site: Site, draw: random.Random) -> Iterator[None]:
    mount = draw.choice(site.cluster.mounts)
    mount.kill()
    yield
    mount.start(site.options[mount])


@contextmanager
def pause(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    yield
    os.kill(pid, signal.SIGCONT)


def part_two_servers(site: Site, draw: random.Random) -> AbstractContextManager[None]:
    one, other = draw.sample(site.cluster.servers, 2)
    return site.machines[one].cut_off(site.machines[other])


Fault = Callable[[Site, random.Random], AbstractContextManager[None]]

KILLS: dict[str, Fault] = {
    "server killed": lambda site, draw: kill_servers([draw.choice(site.cluster.servers)]),
    "all servers killed": lambda site, _: kill_servers(site.cluster.servers),
    "mount killed": kill_mount,
}
PAUSES: dict[str, Fault] = {
    "server paused": lambda site, draw: pause(draw.choice(site.cluster.servers).pid),
    "mount paused": lambda site, draw: pause(draw.choice(site.cluster.mounts).pid),
}
PARTITIONS: dict[str, Fault] = {
    "server cut off": lambda site, draw: site.machines[draw.choice(site.cluster.servers)].cut_off(),
    "mount cut off": lambda site, draw: site.machines[draw.choice(site.cluster.mounts)].cut_off(),
    "two servers parted": part_two_servers,
}
