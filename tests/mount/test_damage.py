"""Damaged bytes never reach a reader, and one node finds and names them."""

import errno
import shutil
import struct
from contextlib import suppress
from pathlib import Path

import pytest

from damage import (
    MARK,
    PLAIN,
    ROWS,
    check,
    damage_block,
    damage_catalog,
    damage_catalog_pages,
    damage_identity,
    damage_ids,
    damage_log,
    damage_manifest,
    damage_records,
    filled,
    flip,
    lose_log,
    status,
)
from harness import FRUIT, HEADER, SCHEMA, Table, assert_same, parse_csv, refused, run, write_all
from mounting import TABLETFS, wait_until


def test_with_one_replica_a_bad_block_is_eio_for_its_table_alone(own_mount):
    table = filled(own_mount.root / "t")
    other = Table.create(own_mount.root / "other", rows=FRUIT)
    other.ctl("flush")
    table.ctl("scrub")
    assert MARK in (table / "rows.parquet").read_bytes()
    with table.open("select/name/rows.parquet", "r") as opened_before:
        damage_block(own_mount)
        with refused(errno.EIO):
            opened_before.read(1 << 20)
        assert "1 of 2 tablets damaged" in status(own_mount)
    with refused(errno.EIO):
        table.read()
    with refused(errno.EIO):
        table.ctl("scrub")
    assert len(table.errors()) == 3
    assert "copy out what can be read" in table.errors()[-1]
    assert all(" t: " in line and "block " in line for line in table.errors()), table.errors()
    assert "1 of 2 tablets damaged" in status(own_mount)
    assert table.read("select/id/rows.csv").split() == ["id", *map(str, range(300))]
    other.append("4,fig,2.00\n")
    assert other.ids() == [1, 2, 3, 4]
    run("rm", "-r", table.path)
    assert "PROBLEM" not in status(own_mount)


def test_both_halves_of_a_split_know_of_the_bad_block_that_they_share(own_mount):
    table = filled(own_mount.root / "t")
    damage_block(own_mount)
    with refused(errno.EIO):
        table.ctl("scrub")
    table.ctl("split")
    with refused(errno.EIO):
        table.read("row/299/name")
    wait_until(lambda: "2 of 2 tablets damaged" in status(own_mount), "the heir to notice")


def test_the_background_scrub_finds_what_nobody_reads_and_mends_what_it_can(new_mount):
    mount = new_mount().start("scrub_every=1s")
    filled(mount.root / "t")
    for damage in (damage_block, damage_records, damage_manifest):
        damage(mount)
    wait_until(lambda: "tablets damaged" in status(mount), "the block to be found")
    wait_until(lambda: "it has been written again" in mount.stderr.read_text(), "the records")
    wait_until(lambda: "it will be written again" in mount.stderr.read_text(), "the manifest")
    mount.stop()
    (line,) = check(mount).stdout.splitlines()
    assert "table t: tablet " in line
    assert ".data: block " in line


@pytest.mark.parametrize("by_ctl", [True, False])
def test_a_scrub_heals_the_log_the_catalog_and_the_identity_from_memory(new_mount, by_ctl):
    mount = new_mount().start("" if by_ctl else "scrub_every=1s")
    Table.create(mount.root / "idle")
    table = Table.create(mount.root / "t", SCHEMA + PLAIN, ROWS)
    damage_identity(mount)
    if by_ctl:  # or else the file may be replaced meanwhile
        damage_catalog(mount)
    for path in mount.data.glob("wal/*.wal"):
        with path.open("r+b") as file:
            file.write(b"?" * len(path.read_bytes().rstrip(b"\0")))
    if by_ctl:
        table.ctl("scrub")
    else:
        for words in ("the log is sound again", "identity was damaged"):
            wait_until(lambda words=words: words in mount.stderr.read_text(), words)
    table.append("1000,later,1.00\n")
    mount.stop()
    assert check(mount).returncode == 0
    mount.start()
    assert_same(table.read(), HEADER + ROWS + "1000,later,1.00\n")


def test_a_long_record_that_is_damaged_while_it_waits_is_refused(own_mount):
    def scratch_files():
        opened = Path(f"/proc/{own_mount.pid}/fd").iterdir()
        return [path for path in opened if is_large_and_nameless(path)]

    def is_large_and_nameless(path):
        with suppress(FileNotFoundError):
            return path.stat().st_nlink == 0 and path.stat().st_size >= 4 << 20

    table = Table.create(own_mount.root / "t", rows=FRUIT)
    with refused(errno.EIO), table.open("insert.csv", "a") as file:
        write_all(file, "9," + "x" * (6 << 20))
        wait_until(scratch_files, "the record to be set aside")
        for path in scratch_files():
            flip(path, 1 << 20)
        write_all(file, ",1.00\n")
    assert "scratch file of a long record is damaged" in table.errors()[-1]
    assert table.read() == HEADER + FRUIT


def test_no_file_escapes_the_scrub(own_mount):
    table = filled(own_mount.root / "t")
    for path in own_mount.data.rglob("*"):
        if path.is_file() and path.name != "reserve" and path.suffix != ".tmp":
            with suppress(FileNotFoundError):
                flip(path, 3)
    table.ctl("scrub")
    own_mount.stop()
    assert check(own_mount).stdout.startswith("ok: ")
    own_mount.start()
    assert_same(table.read(), HEADER + ROWS)


def test_a_lone_node_starts_with_damaged_block_ids_and_repeats_none(own_mount):
    first = filled(own_mount.root / "first")
    own_mount.stop()
    (limit,) = struct.unpack("<Q", (own_mount.data / "data/ids").read_bytes()[-8:])
    damage_ids(own_mount)
    own_mount.start()
    second = filled(own_mount.root / "second")
    (records,) = own_mount.root.glob(".cluster/servers/*/data/*.metadata")
    assert max(int(each["block"]) for each in parse_csv(records.read_text())) >= limit
    own_mount.stop()
    assert check(own_mount).stdout.startswith("ok: ")
    own_mount.start()
    for table in (first, second):
        assert_same(table.read(), HEADER + ROWS)


def test_check_names_what_is_damaged_and_changes_nothing(own_mount, tmp_path):
    filled(own_mount.root / "t")
    other = Table.create(own_mount.root / "other", rows=FRUIT)
    other.ctl("flush")
    assert "in use" in check(own_mount).stderr
    assert "not a tabletfs data" in run(TABLETFS, "check", tmp_path, check=False).stderr
    own_mount.stop()
    assert check(own_mount).stdout.startswith("ok: tablets 2, ")
    sound = shutil.copytree(own_mount.data, tmp_path / "sound")

    def contents():
        paths = (path for path in own_mount.data.rglob("*") if path.is_file())
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}

    for damage, words in [
        (damage_block, "1.data: block"),
        (damage_manifest, ".manifest"),
        (lambda node: next(node.data.glob("tablets/*.manifest")).unlink(), ".manifest"),
        (damage_log, ".wal"),
        (lose_log, "wal is missing"),
        (damage_catalog, "data.mdb"),
        (damage_catalog_pages, "data.mdb"),
        (damage_identity, "identity: one of its two copies"),
        (damage_ids, "data/ids"),
        (damage_records, "1.metadata"),
    ]:
        shutil.rmtree(own_mount.data)
        shutil.copytree(sound, own_mount.data)
        damage(own_mount)
        before = contents()
        result = check(own_mount)
        assert (result.returncode, words in result.stdout) == (1, True), result
        assert contents() == before

    own_mount.start()
    with refused(errno.EIO):
        Table(own_mount.root / "t").read()
    assert other.read() == HEADER + FRUIT
