"""Runs tabletfs mounts for the mount tests and the benchmark, and never leaves one behind."""

import fcntl
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
TABLETFS = Path(os.environ.get("TABLETFS", PROJECT / "build/tabletfs")).resolve()
PEERS = Path(
    os.environ.get("TABLETFS_PEERS")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tabletfs/peers"
)

IOCTL_PROCESS = ord("t") << 8 | 0xF0  # as in fs/mount.h

# No signal frees a caller that waits for a hung mount; only the death of the mount does. So each
# mount has a guard process, which ends it when no line arrives in time, or when we are gone.
GUARD = 'while read -r -t "$1"; do :; done; kill -KILL "$2"; fusermount3 -uzq "$3"'


def wait_until(condition: Callable[[], object], what: str, seconds: float = 40) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.01)


def disk_usage(directory: Path, *, apparent: bool = False) -> int:
    """Bytes under a directory whose files may come and go meanwhile."""
    total = 0
    for path in directory.rglob("*"):
        try:
            status = path.stat()
        except FileNotFoundError:
            continue
        total += status.st_size if apparent else status.st_blocks * 512
    return total


class Mount:
    """The data directory HOME/data, mounted on HOME/mnt, with its messages in HOME/stderr."""

    def __init__(self, home: Path, limit_seconds: float) -> None:
        self.data = home / "data"
        self.masters = ""  # to mount in place of the directory
        self.launcher: Sequence[str] = ()  # a command that runs it in its own place, as nsenter
        self.root = home / "mnt"
        self.stderr = home / "stderr"
        self.limit_seconds = limit_seconds
        self.pid = 0
        self._pidfd = -1
        self._child: subprocess.Popen[bytes] | None = None
        self._guard: subprocess.Popen[bytes] | None = None
        self.root.mkdir(parents=True)
        self.stderr.touch()

    def start(self, options: str = "", environment: Mapping[str, str] | None = None) -> "Mount":
        """Mounts with -f, so that we see the process's messages and its exit status."""
        command = [str(TABLETFS), "mount", self.masters or str(self.data), str(self.root), "-f"]
        with self.stderr.open("ab") as stderr:
            self._child = subprocess.Popen(
                [*self.launcher, *command, *(["-o", options] if options else [])],
                env={**os.environ, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=stderr,
                stderr=stderr,
            )
        self._watch(self._child.pid)
        wait_until(lambda: os.path.ismount(self.root) or not self.is_running(), "the mount")
        if not self.is_running():
            raise RuntimeError(f"the mount did not start: {self.stderr.read_text()}")
        return self

    def adopt(self) -> None:
        """Takes charge of the background process that the caller has started on our directory."""
        root = os.open(self.root, os.O_RDONLY)
        try:
            self._watch(fcntl.ioctl(root, IOCTL_PROCESS))
        finally:
            os.close(root)

    def is_running(self) -> bool:
        return self.pid != 0 and not select.select([self._pidfd], [], [], 0)[0]

    def is_attached(self) -> bool:
        """Whether the kernel lists the mount, which it does for a dead one too."""
        return f" {self.root} " in Path("/proc/self/mounts").read_text()

    def renew(self) -> None:
        """Starts the time limit again."""
        if self._guard and self._guard.stdin and self._guard.poll() is None:
            self._guard.stdin.write(b"\n")

    def stop(self) -> None:
        """Unmounts as a user would, and insists that the process ends well."""
        try:
            subprocess.run([TABLETFS, "unmount", self.root], check=True)
            self.wait()
        finally:
            self.kill()

    def wait(self) -> None:
        wait_until(lambda: not self.is_running(), "the mount process to end")
        if self._child and self._child.wait() != 0:
            status = self._child.returncode
            raise RuntimeError(f"the mount ended with status {status}: {self.stderr.read_text()}")

    def restart(self, options: str = "") -> None:
        self.stop()
        self.start(options)

    def kill(self, *, detach: bool = True) -> None:
        """Sends SIGKILL, if there is still a process to send it to."""
        if self._guard:
            self._guard.kill()
            self._guard.communicate()
        if self.is_running():
            signal.pidfd_send_signal(self._pidfd, signal.SIGKILL)
            select.select([self._pidfd], [], [])
        if self._child:
            self._child.wait()
        if self.pid:
            os.close(self._pidfd)
        self.pid, self._child, self._guard = 0, None, None
        if detach and self.is_attached():
            subprocess.run(["fusermount3", "-uzq", self.root], check=False)

    def peak_memory(self) -> int:
        """The most bytes that the process has had resident."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    def _watch(self, pid: int) -> None:
        self.pid, self._pidfd = pid, os.pidfd_open(pid)
        self._guard = subprocess.Popen(
            ["bash", "-c", GUARD, "guard", str(self.limit_seconds), str(pid), self.root],
            stdin=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
