"""Disk space comes back, and maintenance keeps up with writers."""

import random

import pytest

from harness import BULK_BYTES, HEADER, SCHEMA, Table, assert_same, run, write_all
from mounting import disk_usage, wait_until

ROW_BYTES = 400


def noise(ids):
    """Rows that do not compress."""
    draw = random.Random(1)
    return [f"{n},{draw.randbytes(ROW_BYTES // 2).hex()},1.00\n" for n in ids]


def stored_bytes(mount):
    """What the containers take on disk. The log keeps a few segments, whatever the tables hold."""
    return sum(path.stat().st_blocks * 512 for path in mount.data.rglob("*.data"))


def load(mount, history):
    rows = noise(range(2 * BULK_BYTES // ROW_BYTES))
    table = Table.create(mount.root / "t", f"{SCHEMA} WITH (history = '{history}')", "".join(rows))
    table.ctl("flush")
    assert stored_bytes(mount) > BULK_BYTES
    return table, rows


def test_rm_r_frees_the_space_at_once(own_mount):
    table, _ = load(own_mount, "7d")
    run("rm", "-r", table.path)
    assert stored_bytes(own_mount) < 1 << 20


def test_deleted_rows_free_their_space_only_once_history_has_passed(new_mount):
    left = {}
    for history in ("0s", "7d"):
        mount = new_mount().start()
        table, rows = load(mount, history)
        full = stored_bytes(mount)
        table.write("delete.csv", "".join(f"{n}\n" for n in range(0, len(rows), 2)))
        table.ctl("compact")
        left[history] = stored_bytes(mount) / full
        assert_same(table.read(), HEADER + "".join(rows[1::2]))
    assert left == {"0s": pytest.approx(0.5, abs=0.1), "7d": pytest.approx(1, abs=0.2)}


def test_replaced_rows_free_their_space(own_mount):
    table, _ = load(own_mount, "0s")
    table.write("rows.csv", HEADER + "1,apple,0.50\n")
    table.ctl("compact")
    assert stored_bytes(own_mount) < 1 << 20


def test_an_unfinished_load_leaves_no_space_taken_after_a_crash(new_mount):
    own_mount = new_mount().start("memory=64M")  # too little to hold the load
    table = Table.create(own_mount.root / "t")
    file = table.open("rows.csv", "a")
    write_all(file, "".join(noise(range(6 * BULK_BYTES // ROW_BYTES))))
    wait_until(lambda: disk_usage(own_mount.data) > BULK_BYTES, "the load to reach the disk")
    own_mount.kill()
    with pytest.raises(OSError, match="not connected"):
        file.close()
    own_mount.start()
    wait_until(lambda: disk_usage(own_mount.data) < BULK_BYTES, "the space to come back")
    assert table.count() == 0


def test_the_log_is_trimmed_after_a_flush(own_mount):
    idle = Table.create(own_mount.root / "idle", rows="1,apple,0.50\n")
    table = Table.create(own_mount.root / "t")
    batches, batch_bytes = 400, 250_000
    for n in range(batches):
        table.append(f"{n},{'x' * batch_bytes},\n")
    table.ctl("flush")
    limit = batches * batch_bytes // 2
    wait_until(lambda: disk_usage(own_mount.data) < limit, "the log to be trimmed")
    own_mount.kill()
    own_mount.start()
    assert (idle.count(), table.count()) == (1, batches)


def test_idle_maintenance_merges_small_rowsets(table):
    for n in range(30):
        table.append(f"{n},a,\n{1000 - n},b,\n")
        table.ctl("flush")
    wait_until(lambda: len(table.rowsets()) <= 5, "the rowsets to be merged")
    assert table.ids() == [*range(30), *range(971, 1001)]


def test_writers_are_slowed_and_not_refused_when_memory_is_short(new_mount, spawn):
    table = Table.create(new_mount().start("memory=64M,flush_size=1M").root / "t")
    script = """printf -v name %050000d 0
        for id in $(seq "$1" 4 1599); do echo "$id,$name," | cat >> rows.csv || exit; done"""
    writers = [spawn("bash", "-c", script, "bash", n, cwd=table.path) for n in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert table.count() == 1600
