"""After kill -9 every acknowledged batch is there, and no part of any other.

A step is timed before it is interrupted, so the seeded moments fall inside it on a machine of any
speed. A kill that comes too late is checked too, but does not count.
"""

import errno
import random
import threading
import time

import pytest

from harness import BULK_BYTES, Table, assert_same

SCHEMA = "CREATE TABLE (id int PRIMARY KEY, batch int, filler text, hits int)"
FILLER_BYTES = 500
BULK_ROWS = BULK_BYTES // FILLER_BYTES
KILLS = 2
# The kernel gives EIO for a request that it was copying to the process when that was killed.
LOST_MOUNT = (errno.ENOTCONN, errno.ECONNABORTED, errno.EIO)


class Workload:
    """Steps that write to a table. `rows` is what was acknowledged, and `pending` what may be."""

    def __init__(self, table, seed):
        self.table = table
        self.random = random.Random(seed)
        self.rows = {}
        self.pending = {}
        self.batch = 0
        self.next_id = 0

    def text(self, rows):
        lines = (f"{n},{batch},{n:0{FILLER_BYTES}},{hits}\n" for n, (batch, hits) in rows)
        return "id,batch,filler,hits\n" + "".join(lines)

    def plan_upsert(self, ids):
        self.batch += 1
        changes = dict.fromkeys(ids, (self.batch, 0))
        return "upsert.csv", self.text(changes.items()), changes

    def plan_load(self, count, shuffled):
        ids = list(range(self.next_id, self.next_id + count))
        self.next_id += count
        if shuffled:
            self.random.shuffle(ids)
        return "insert.csv", *self.plan_upsert(ids)[1:]

    def plan_increment(self):
        ids = self.random.sample(list(self.rows), 50)
        changes = {n: (self.rows[n][0], self.rows[n][1] + 1) for n in ids}
        return "increment.csv", "id,hits\n" + "".join(f"{n},1\n" for n in ids), changes

    def write(self, name, text, changes):
        self.pending = changes
        self.table.write(name, text)
        self.rows.update(changes)
        self.pending = {}

    def scatter(self):
        """Leaves rows and changes in memory, for a flush to move."""
        self.write(*self.plan_load(500, shuffled=True))
        self.write(*self.plan_upsert(self.random.sample(list(self.rows), 300)))
        self.write(*self.plan_increment())

    def check(self):
        found = self.table.read()
        with_pending = {**self.rows, **self.pending}
        if found == self.text(sorted(with_pending.items())):
            self.rows = with_pending
        assert_same(found, self.text(sorted(self.rows.items())))
        assert self.table.count() == len(self.rows)
        self.pending = {}


# Each prepares a step, and gives the function that performs it.
def small_batches(work):
    return lambda: [work.scatter() for _ in range(3)]


def bulk_load(work, shuffled=False):
    plan = work.plan_load(BULK_ROWS, shuffled)
    return lambda: work.write(*plan)


def shuffled_load(work):
    return bulk_load(work, shuffled=True)


def bulk_upsert(work):
    plan = work.plan_upsert(work.random.sample(range(work.next_id), BULK_ROWS))
    return lambda: work.write(*plan)


def flush(work):
    work.scatter()
    return lambda: work.table.ctl("flush")


def compaction(work):
    flush(work)()
    flush(work)()
    return lambda: work.table.ctl("compact")


def kill_during(mount, step, seconds):
    """Gives the step's error, if the kill cut it short."""
    killer = threading.Timer(seconds, mount.kill, kwargs={"detach": False})
    killer.start()
    try:
        step()
    except OSError as error:
        return error
    finally:
        killer.join()
        mount.kill()
    return None


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "prepare", [small_batches, bulk_load, shuffled_load, bulk_upsert, flush, compaction]
)
def test_a_kill_loses_no_acknowledged_batch_and_leaves_no_part_of_another(own_mount, prepare, seed):
    work = Workload(Table.create(own_mount.root / "t", SCHEMA), f"{prepare.__name__} {seed}")
    bulk_load(work)()
    step = prepare(work)
    began = time.monotonic()
    step()
    seconds = time.monotonic() - began

    interrupted = 0
    while interrupted < KILLS:
        error = kill_during(own_mount, prepare(work), work.random.uniform(0, seconds))
        if error:
            assert error.errno in LOST_MOUNT
            interrupted += 1
        else:
            seconds *= 0.7
        own_mount.start()
        work.check()
    work.table.ctl("compact")
    work.check()
