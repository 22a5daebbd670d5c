"""Runs clusters of real `tabletfs serve` processes on loopback, and never leaves one behind."""

import csv
import os
import shutil
import signal
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

from mounting import TABLETFS, Mount, wait_until


def reserve_port() -> socket.socket:
    """A socket that is bound and does not listen keeps a port ours while its server is down."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation


class Server:
    """The data directory HOME/data, served at `address`, with its messages in HOME/stderr."""

    def __init__(self, home: Path) -> None:
        self.data = home / "data"
        self.stderr = home / "stderr"
        self.masters = ""
        self.options = ""
        self.launcher: Sequence[str] = ()  # a command that runs it in its own place, as nsenter
        self._child: subprocess.Popen[bytes] | None = None
        self._log_start = 0
        self._reservation = reserve_port()
        self.port: int = self._reservation.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        home.mkdir(parents=True)
        self.stderr.touch()

    @property
    def pid(self) -> int:
        assert self._child
        return self._child.pid

    def command(self) -> list[str]:
        words = [str(TABLETFS), "serve", str(self.data), "--listen", self.address]
        return [*words, "--masters", self.masters, *(["-o", self.options] if self.options else [])]

    def launch(self, *, paused: bool = False) -> "Server":
        """Starts it without waiting. It dies with us, even if we are killed."""
        gate = ["sh", "-c", 'kill -STOP $$; exec "$@"', "sh"] if paused else []
        assert not self.is_running()
        self._log_start = self.stderr.stat().st_size
        with self.stderr.open("ab") as stderr:
            self._child = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *gate, *self.launcher, *self.command()],
                stdin=subprocess.DEVNULL,
                stdout=stderr,
                stderr=stderr,
            )
        if paused:
            self._wait_stopped()
        return self

    def messages(self) -> str:
        """Since it was last launched."""
        return self.stderr.read_bytes()[self._log_start :].decode(errors="replace")

    def wait_for(self, words: str = "info: serving ") -> "Server":
        wait_until(lambda: words in self.messages() or not self.is_running(), repr(words))
        if words not in self.messages():
            raise RuntimeError(f"{self.address} ended: {self.messages()}")
        return self

    def start(self) -> "Server":
        return self.launch().wait_for()

    def is_running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def pause(self) -> None:
        os.kill(self.pid, signal.SIGSTOP)
        self._wait_stopped()

    def _wait_stopped(self) -> None:
        """Threads run on for some time after the signal."""
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def resume(self) -> None:
        os.kill(self.pid, signal.SIGCONT)

    def stop(self) -> None:
        """Sends SIGTERM, and insists that the process ends well, and had not ended before."""
        if self._child is None:
            return
        try:
            # In this order: a SIGCONT that arrives as it exits hangs LeakSanitizer, by cancelling
            # the stop that its tracer waits for.
            self._child.send_signal(signal.SIGCONT)
            self._child.terminate()
            status = self._child.wait(30)
        finally:
            self.kill()
        if status != 0:
            raise RuntimeError(f"{self.address} ended with status {status}: {self.messages()}")

    def kill(self) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()
        self._child = None

    def wipe(self) -> None:
        """Kills it, and loses its disk."""
        self.kill()
        shutil.rmtree(self.data, ignore_errors=True)

    def close(self) -> None:
        try:
            self.stop()
        finally:
            self.wipe()
            self._reservation.close()


class Cluster:
    """`servers` begins with the `masters`. None is started yet."""

    def __init__(
        self, home: Path, limit_seconds: float, masters: int, others: int, options: str
    ) -> None:
        self.home = home
        self.limit_seconds = limit_seconds
        self.options = options
        self.servers: list[Server] = []
        self.mounts: list[Mount] = []
        self.masters = [Server(home / f"server{n}") for n in range(masters)]
        self.addresses = ",".join(master.address for master in self.masters)
        for master in self.masters:
            master.masters, master.options = self.addresses, options
            self.servers.append(master)
        for _ in range(others):
            self.add()

    def add(self) -> Server:
        """One more tablet server, not yet started."""
        server = Server(self.home / f"server{len(self.servers)}")
        server.masters, server.options = self.addresses, self.options
        self.servers.append(server)
        return server

    def start(self) -> "Cluster":
        """Starts every server that is not running."""
        for server in [server.launch() for server in self.servers if not server.is_running()]:
            server.wait_for()
        return self

    def mount(self, options: str = "", launcher: Sequence[str] = ()) -> Mount:
        """Another mount, started."""
        mount = Mount(self.home / f"mount{len(self.mounts)}", self.limit_seconds)
        mount.masters, mount.launcher = self.addresses, launcher
        self.mounts.append(mount)
        return mount.start(options)

    def at(self, address: str) -> Server:
        return next(server for server in self.servers if server.address == address)

    def listing(self, name: str) -> list[dict[str, str]]:
        """The records of .cluster/NAME.csv, through the last mount that is running."""
        mount = next(mount for mount in reversed(self.mounts) if mount.is_running())
        with (mount.root / ".cluster" / f"{name}.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def master_leader(self) -> Server:
        return self._find("servers", "address", master="leader", state="up")

    def leader(self, table: str, partition: int = 0) -> Server:
        """The server that leads one of a table's tablets."""
        return self._find("tablets", "leader", partition, table=table)

    def wait_healthy(self, replicas: int = 0) -> None:
        """Until every tablet is ok, and has that many replicas if it is not 0."""
        wait_until(
            lambda: all(
                tablet["state"] == "ok" and replicas in (0, len(tablet["replicas"].split()))
                for tablet in self.listing("tablets")
            ),
            "every tablet to be ok",
        )

    def _find(self, name: str, column: str, position: int = 0, **wanted: str) -> Server:
        found: list[Server] = []

        def look() -> bool:
            records = [each for each in self.listing(name) if wanted.items() <= each.items()]
            address = records[position][column] if position < len(records) else ""
            found.extend(s for s in self.servers if s.address == address and s.is_running())
            return bool(found)

        wait_until(look, f"a leader in {name}.csv")
        return found[0]
