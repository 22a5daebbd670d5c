"""A full disk refuses writes, keeps reads and `rm -r` working, and recovers by itself."""

import errno
import os
import random
import subprocess
from contextlib import ExitStack, suppress

import pytest

from harness import BULK_BYTES, FRUIT, HEADER, Table, assert_same, refused, run
from mounting import disk_usage, wait_until

DISK_BYTES = 24 << 20


@pytest.fixture
def new_disk(tmp_path):
    """Mounts small filesystems. Ask for it before what runs on them, so that it ends after that."""
    with ExitStack() as stack:

        def make(name):
            path = tmp_path / name
            path.mkdir()
            command = ["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", path]
            if os.geteuid() != 0 or subprocess.run(command, check=False).returncode != 0:
                pytest.skip("only root can mount a small filesystem")
            stack.callback(run, "umount", "--lazy", path)
            return path

        yield make


def fill(disk):
    """As another program would, to the last byte."""
    wait_until(lambda: size_of(disk / "data/reserve") == 1 << 20, "the reserve")
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while file.write(bytes(1 << 20)):
            pass
    assert os.statvfs(disk).f_bavail < 64


def size_of(path):
    return path.stat().st_size if path.exists() else 0


def noise(first, size):
    draw = random.Random(first)
    return "".join(f"{first + n},{draw.randbytes(2000).hex()},1.00\n" for n in range(size // 4000))


def succeeds(write):
    try:
        write()
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        return False
    return True


def status(mount):
    return (mount.root / ".cluster/status").read_text()


@pytest.fixture
def small(new_disk, new_mount):
    mount = new_mount()
    mount.data = new_disk("disk") / "data"
    return mount.start()


def test_writes_stop_short_of_the_end_and_rm_r_makes_room(small):
    kept = Table.create(small.root / "kept", rows=FRUIT)
    table = Table.create(small.root / "t")
    with table.refusing(errno.ENOSPC, "full"):
        table.append(noise(0, DISK_BYTES))
    wait_until(lambda: disk_usage(small.data) < DISK_BYTES // 4, "the refused batch's space")
    rows = ""
    for first in range(0, 100_000, 1000):
        batch = noise(first, BULK_BYTES // 8)
        if not succeeds(lambda batch=batch: table.append(batch)):
            break
        rows += batch
    assert DISK_BYTES // 4 < len(rows) < DISK_BYTES
    table.ctl("flush")
    table.write("delete.csv", "0\n")
    assert_same(table.read(), HEADER + rows.split("\n", 1)[1])
    run("rm", "-r", table.path)
    kept.append(noise(1000, BULK_BYTES // 8))


def test_a_disk_that_another_program_fills(small):
    disk = small.data.parent
    table = Table.create(small.root / "t", rows=FRUIT)
    doomed = Table.create(small.root / "doomed", rows=FRUIT)
    doomed.ctl("flush")
    fill(disk)
    with table.refusing(errno.ENOSPC, "too full"), table.open("rows.csv", "a") as file:
        with refused(errno.ENOSPC):
            file.write(b"4,fig,2.00\n")
        file.write(b"5,kiwi,2.00\n")
    assert "1 of 1 servers full" in status(small)
    small.restart()
    assert table.read() == HEADER + FRUIT
    assert (table / "rows.parquet").read_bytes().startswith(b"PAR1")
    run("rm", "-r", doomed.path)
    assert not doomed.path.exists()
    (disk / "filler").unlink()
    table.append("4,fig,2.00\n")
    assert "PROBLEM" not in status(small)
    wait_until((small.data / "reserve").exists, "the reserve to be made again")
    small.restart()
    assert table.ids() == [1, 2, 3, 4]


def test_one_full_server_of_three_does_not_stop_a_table_and_two_refuse(new_disk, new_cluster):
    cluster = new_cluster()
    for number, server in enumerate(cluster.servers):
        server.data = new_disk(f"disk{number}") / "data"
    mount = cluster.start().mount()
    table = Table.create(mount.root / "t", rows=FRUIT)
    doomed = Table.create(mount.root / "doomed", rows=FRUIT)
    cluster.wait_healthy(3)
    first = cluster.leader("t")
    fill(first.data.parent)
    rows = FRUIT + noise(100, 1 << 20) + noise(1000, 3 << 20)
    table.append(noise(100, 1 << 20))
    table.append(noise(1000, 3 << 20))
    Table.create(mount.root / "new", rows=FRUIT)

    second = next(s for s in cluster.servers if s not in (first, cluster.leader("t")))
    fill(second.data.parent)
    wait_until(lambda: "2 of 3 servers full" in status(mount), "the masters to hear")
    wait_until(lambda: not succeeds(lambda: table.write("upsert.csv", FRUIT)), "the leader to")
    assert_same(table.read(), HEADER + rows)
    run("rm", "-r", doomed.path)

    for server in (first, second):
        (server.data.parent / "filler").unlink()
    wait_until(lambda: succeeds(lambda: table.append("9999,fig,2.00\n")), "writes to be taken")
    cluster.wait_healthy(3)
    next(s for s in cluster.servers if s not in (first, second)).wipe()
    assert_same(table.read(), HEADER + rows + "9999,fig,2.00\n")
