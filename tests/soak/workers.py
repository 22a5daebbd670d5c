"""Writers and readers. Each is a process, because a paused mount holds whoever has a file open."""

import ctypes
import errno
import itertools
import multiprocessing
import os
import pickle
import random
import signal
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from batches import Batch, Outcome, require

# The call has timed out, or has lost its mount. No fault of the soak excuses any other error.
EXCUSED = ("ETIMEDOUT", "ENOTCONN", "ECONNABORTED")


class Workload(Protocol):
    NAME: str
    FILE: str
    SCHEMA: str
    REFUSAL: str  # of a spoiled batch

    def text(self, batch: Batch) -> str: ...
    def audit(self, table: Path, acknowledged: Mapping[int, int]) -> None: ...
    def verify(self, table: Path, batches: Sequence[Batch]) -> str: ...


class Worker:
    def __init__(self, name: str, workload: Workload, roots: Sequence[Path], seed: int) -> None:
        self.name = name
        self.workload = workload
        self.tables = [root / workload.NAME for root in roots]
        self.draw = random.Random(f"{seed} {name}")
        self.progress = multiprocessing.RawValue(ctypes.c_int64)  # it grows with each success
        self.stopping = multiprocessing.RawValue(ctypes.c_bool)
        self.process = multiprocessing.get_context("fork").Process(target=self._run, name=name)

    def step(self, number: int) -> None:
        raise NotImplementedError

    def _run(self) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        # The mounts' guards and the namespaces end when the soak's pipes close, so hold none.
        os.closerange(3, 4096)
        parent = os.getppid()
        for number in itertools.count(1):
            if self.stopping.value or os.getppid() != parent:
                return
            self.step(number)
            time.sleep(self.draw.uniform(0, 0.05))


def name_of(error: OSError) -> str:
    return errno.errorcode[error.errno or 0]


@contextmanager
def within_mount(table: Path) -> Iterator[Path]:
    """A mount that is down leaves an ordinary directory, where ENOENT would prove nothing. The path
    that this gives stays in the mount that runs now."""
    root = os.open(table.parent, os.O_PATH)
    try:
        if os.fstat(root).st_dev == table.parent.parent.stat().st_dev:
            raise OSError(errno.ENOTCONN, "nothing is mounted")
        yield Path(f"/proc/self/fd/{root}") / table.name
    finally:
        os.close(root)


def commit(table: Path, name: str, text: str) -> tuple[Outcome, str]:
    file = -1
    try:
        with within_mount(table) as path:
            file = os.open(path / name, os.O_WRONLY | os.O_APPEND)
        rest = memoryview(text.encode())
        while rest:
            rest = rest[os.write(file, rest) :]
    except OSError as error:
        with suppress(OSError):
            os.close(file)
        return Outcome.REFUSED, name_of(error)
    try:
        os.close(file)
    except OSError as error:
        return Outcome.UNKNOWN if name_of(error) in EXCUSED else Outcome.REFUSED, name_of(error)
    return Outcome.ACKNOWLEDGED, ""


class Writer(Worker):
    """Its progress is its last acknowledged batch. The first is bulk."""

    def __init__(
        self, index: int, workload: Workload, roots: Sequence[Path], seed: int, home: Path
    ) -> None:
        super().__init__(f"writer {index} of {workload.NAME}", workload, roots, seed)
        self.index = index
        self.seed = seed
        self.journal = home / f"{workload.NAME}{index}.journal"
        self.journal.touch()

    def step(self, number: int) -> None:
        parent = self.progress.value
        bulk = parent == 0 or self.draw.random() < 0.02
        spoiled = parent != 0 and (number % 20 == 2 or self.draw.random() < 0.2 * bulk)
        batch = Batch(self.seed, self.index, number, parent, bulk, spoiled)
        table = self.draw.choice(self.tables)
        batch.outcome, batch.error = commit(table, self.workload.FILE, self.workload.text(batch))
        earned = batch.error == (self.workload.REFUSAL if spoiled else "")
        aborted = bulk and batch.error == "ECANCELED"  # its mount fell silent in mid-commit
        require(earned or aborted or batch.error in EXCUSED, f"wrong, from {table}: {batch}")
        with self.journal.open("ab") as journal:
            pickle.dump(batch, journal)
        if batch.outcome == Outcome.ACKNOWLEDGED:
            self.progress.value = number

    def batches(self) -> list[Batch]:
        batches: list[Batch] = []
        with self.journal.open("rb") as journal:
            while journal.peek(1):
                batches.append(pickle.load(journal))
        return batches


class Reader(Worker):
    """Its progress counts the snapshots that it has checked. It must see what `writers` have had
    acknowledged, and ends with a failure at the first broken promise."""

    def __init__(
        self, name: str, workload: Workload, roots: Sequence[Path], writers: Sequence[Writer]
    ) -> None:
        super().__init__(f"{name} of {workload.NAME}", workload, roots, 0)
        self.writers = writers

    def step(self, number: int) -> None:
        began = time.process_time()
        acknowledged = {w.index: w.progress.value for w in self.writers if w.progress.value}
        table = self.draw.choice(self.tables)
        try:
            with within_mount(table) as path:
                self.workload.audit(path, acknowledged)
            self.progress.value += 1
        except OSError as error:
            require(name_of(error) in EXCUSED, f"a wrong error from {table}: {error}")
        # However large the table grows, most of the processor is left to the cluster.
        time.sleep(min(10 * (time.process_time() - began), 10))
