"""Writes to a real cluster while it is killed, paused and partitioned, and verifies every batch."""

import argparse
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import bank
import lists
from batches import BrokenPromise, Outcome, require
from faults import KILLS, PARTITIONS, PATIENCE_SECONDS, PAUSES, Site
from mounting import TABLETFS, wait_until
from networking import NEEDS, can_make_networks
from workers import Reader, Worker, Workload, Writer

WORKLOADS: tuple[Workload, ...] = (bank, lists)
WRITERS = 3  # of each workload
LONG_FAULT_SECONDS = 25  # outlasts a reader's pins


class Soak:
    def __init__(self, home: Path, minutes: float, seed: int, networked: bool) -> None:
        self.home, self.seconds, self.seed, self.networked = home, 60 * minutes, seed, networked
        self.draw = random.Random(seed)
        # A run of any length ends with some tens of tablets.
        self.site = Site(home, f"flush_size=64K,split_size={int(128 * max(minutes, 1))}K")
        self.faults = KILLS | PAUSES | (PARTITIONS if networked else {})
        self.counts: Counter[str] = Counter()
        self.writers: list[Writer] = []
        self.workers: list[Worker] = []
        self.began = time.monotonic()

    def say(self, words: str) -> None:
        print(f"{time.monotonic() - self.began:7.1f} s  {words}", flush=True)

    def start(self) -> None:
        self.site.start(networked=self.networked)
        hasty, patient, follower = (mount.root for mount in self.site.cluster.mounts)
        for workload in WORKLOADS:
            (patient / workload.NAME).mkdir()
            (patient / workload.NAME / "schema.sql").write_text(workload.SCHEMA)
            roots = [hasty, patient, follower]
            writers = [Writer(n, workload, roots, self.seed, self.home) for n in range(WRITERS)]
            self.writers += writers
            self.workers += writers
            self.workers.append(Reader("reader", workload, [hasty, patient], writers))
            self.workers.append(Reader("follower reader", workload, [follower], []))
        for worker in self.workers:
            worker.process.start()

    def require_running(self) -> None:
        self.site.require_running()
        for worker in self.workers:
            status = worker.process.exitcode
            require(
                status is None or (status == 0 and worker.stopping.value), f"{worker.name} failed"
            )

    def wait(self, condition: Callable[[], bool], what: str) -> None:
        def look() -> bool:
            self.require_running()
            time.sleep(0.05)
            return condition()

        wait_until(look, what, PATIENCE_SECONDS)

    def await_progress(self) -> None:
        marks = [(worker, worker.progress.value) for worker in self.workers]
        for worker, mark in marks:

            def advanced(worker: Worker = worker, mark: int = mark) -> bool:
                return bool(worker.progress.value > mark)

            self.wait(advanced, f"{worker.name} to make progress")

    def inflict(self, name: str) -> None:
        """Sometimes a second fault comes within it, which can cost the majority."""
        names = [name]
        if self.draw.random() < 0.3:
            others = ["mount paused" if "server" in name and name in KILLS else "server paused"]
            names.append(self.draw.choice(others + ["server cut off"] * self.networked))
        longest = min(LONG_FAULT_SECONDS, self.seconds / 12) if self.draw.random() < 0.1 else 0
        seconds = max(self.draw.uniform(0.1, min(5, self.seconds / 8)), longest)
        self.say(f"{' and '.join(names)} for {seconds:.1f} s")
        with ExitStack() as stack:
            for each in names:
                stack.enter_context(self.faults[each](self.site, self.draw))
                self.counts[each] += 1
            time.sleep(seconds)
        time.sleep(self.draw.uniform(0, min(3, self.seconds / 20)))
        self.require_running()

    def storm(self) -> None:
        """In rounds of every kind of fault, after each of which every worker must get on."""
        end = time.monotonic() + self.seconds
        self.await_progress()
        while time.monotonic() < end or not self.counts:
            for name in self.draw.sample(list(self.faults), len(self.faults)):
                if time.monotonic() < end or not self.counts[name]:
                    self.inflict(name)
            self.await_progress()
            self.say("every writer and reader has made progress")
        for worker in self.workers:
            worker.stopping.value = True
        self.wait(lambda: not any(w.process.is_alive() for w in self.workers), "the workers to end")
        self.require_running()
        for name in self.faults:
            self.say(f"{name}: {self.counts[name]}")
            require(self.counts[name] > 0, f"no fault of the kind: {name}")

    def verify(self, workload: Workload) -> None:
        batches = [b for w in self.writers if w.workload is workload for b in w.batches()]
        found = workload.verify(self.site.cluster.mounts[1].root / workload.NAME, batches)
        tablets = sum(t["table"] == workload.NAME for t in self.site.cluster.listing("tablets"))
        self.say(f"{workload.NAME}: verified {found}, on {tablets} tablets")
        for outcome in Outcome:
            these = [batch for batch in batches if batch.outcome == outcome]
            errors = Counter(batch.error for batch in these if batch.error)
            causes = "".join(f", {count} {name}" for name, count in errors.most_common())
            self.say(f"  {len(these)} {outcome.value}: {sum(b.bulk for b in these)} bulk{causes}")
        readers = [w for w in self.workers if isinstance(w, Reader) and w.workload is workload]
        self.say(f"  {sum(reader.progress.value for reader in readers)} snapshots checked")

    def finish(self) -> None:
        cluster = self.site.cluster
        self.wait(
            lambda: all(tablet["state"] == "ok" for tablet in cluster.listing("tablets")),
            "every tablet to be ok",
        )
        for workload in WORKLOADS:
            self.verify(workload)
        for mount in cluster.mounts:
            mount.stop()
        for server in cluster.servers:
            server.stop()
        for server in cluster.servers:
            command = [str(TABLETFS), "check", str(server.data)]
            check = subprocess.run(command, capture_output=True, text=True, timeout=600)
            require(check.returncode == 0, f"{command}: {check.stdout}{check.stderr}")
        self.say("tabletfs check passes on every server")

    def close(self) -> None:
        self.site.close()
        for worker in self.workers:
            if worker.process.pid:
                worker.process.kill()
                worker.process.join()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="of faults; 30 unless given")
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    parser.add_argument(
        "--partitions-optional",
        action="store_true",
        help=f"go without partitions on a machine that lacks {NEEDS}",
    )
    options = parser.parse_args()
    networked = can_make_networks()
    if not networked and not options.partitions_optional:
        parser.error(f"partitions need {NEEDS}; see --partitions-optional")
    home = Path(tempfile.mkdtemp(prefix="tabletfs-soak-"))
    soak = Soak(home, options.minutes, options.seed, networked)
    soak.say(f"seed {options.seed}, in {home}{'' if networked else ', WITHOUT PARTITIONS'}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        soak.start()
        soak.storm()
        soak.finish()
    except (BrokenPromise, OSError, RuntimeError) as error:
        sys.exit(f"FAILED with seed {options.seed}: {error}\nThe data and logs are kept in {home}")
    except KeyboardInterrupt:
        sys.exit(f"interrupted; the data and logs are kept in {home}")
    finally:
        soak.close()
    shutil.rmtree(home)
    soak.say("passed")


if __name__ == "__main__":
    main()
