"""A cluster heals damage by itself, and gives up no last good copy to do so."""

import errno
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from damage import (
    MARK,
    PLAIN,
    ROWS,
    check,
    damage_block,
    damage_catalog,
    damage_catalog_pages,
    damage_log,
    damage_manifest,
    damage_records,
    filled,
    flip,
    flip_text,
    lose_log,
    status,
)
from harness import HEADER, SCHEMA, Table, assert_same, refused, run
from mounting import wait_until

# How many clusters have a bit flipped at random. Any number also runs more kinds of damage.
ROUNDS = int(os.environ.get("TABLETFS_DAMAGE_ROUNDS", "0"))


def replica_is_sound(server):
    return any(MARK in path.read_bytes() for path in server.data.glob("data/*.data"))


def holder_of_mark(cluster, table):
    """The leader of the tablet that has row 7."""
    tablets = [each["tablet"] for each in cluster.listing("tablets")]
    for partition, tablet in enumerate(tablets):
        if any(MARK in path.read_bytes() for path in (table / "tablets" / tablet).rglob("*.cfile")):
            return cluster.leader("t", partition)
    raise AssertionError("no tablet has the mark")


def test_a_leaders_bad_block_is_not_noticed_and_its_replica_is_rebuilt(cluster):
    table = filled(cluster.mount().root / "t", " PARTITION BY HASH (id) PARTITIONS 2")
    rows = table.read()

    def upsert():
        table.write("increment.csv", "id,price\n7,0\n")
        return table.read("row/7/name")

    for read in (
        lambda: assert_same(table.read(), rows),
        lambda: (table / "rows.parquet").read_bytes().index(MARK),
        lambda: upsert().index(MARK.decode()),
    ):
        cluster.wait_healthy(3)
        victim = holder_of_mark(cluster, table)
        damage_block(victim)
        read()
        wait_until(lambda victim=victim: replica_is_sound(victim), "the replica to be copied")
    cluster.wait_healthy(3)
    table.ctl("scrub")
    assert table.errors() == []


def test_the_last_replicas_are_kept_though_damaged(cluster):
    mount = cluster.mount()
    table = filled(mount.root / "t")
    cluster.wait_healthy(3)
    table.ctl("flush")
    for server in cluster.servers:
        damage_block(server)
    with refused(errno.EIO):
        table.ctl("scrub")
    with refused(errno.EIO):
        table.read()
    (tablet,) = cluster.listing("tablets")
    assert (tablet["state"], len(tablet["replicas"].split())) == ("degraded", 3)
    assert len(table.read("select/id/rows.csv").split()) == 301


@contextmanager
def in_use(table):
    """Appends rows during the block, and expects every read to have exactly those so far."""
    stop = threading.Event()

    def work():
        rows, number = table.read(), 1000
        while True:
            ending = stop.wait(0.05)
            assert_same(table.read(), rows)
            if ending:
                return
            number += 1
            table.append(f"{number},later,1.00\n")
            rows += f"{number},later,1.00\n"

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(work)
        try:
            yield
        finally:
            stop.set()
        result.result()


def manifests(server):
    found = set()
    for path in server.data.glob("tablets/*.manifest"):
        with suppress(FileNotFoundError):
            found.add(path.read_bytes())
    return found


def set_aside(server):
    return list(server.data.glob("*.aside*")) + list(server.data.glob("*/*.aside*"))


def flushed_everywhere(cluster):
    table = filled(cluster.mount().root / "t")
    cluster.wait_healthy(3)

    def has_flushed():
        table.ctl("flush")
        return all(map(replica_is_sound, cluster.servers))

    wait_until(has_flushed, "every replica to flush")
    return table


def heal(cluster, table, victim, damage):
    """Damages a stopped server, waits until it is whole, and gives the ids that are forgotten."""
    known = {each["server"] for each in cluster.listing("servers")}
    with in_use(table):
        victim.stop()
        damage(victim)
        assert check(victim).returncode == 1
        before = manifests(victim)
        victim.start()
        table.ctl("scrub")
        # A leader that still has its whole log sends that, and no copy is made.
        wait_until(lambda: manifests(victim) - before, "a new replica")
        wait_until(lambda: len(cluster.listing("servers")) == 3, "an old server to be forgotten")
        cluster.wait_healthy(3)
    return known - {each["server"] for each in cluster.listing("servers")}


@pytest.mark.parametrize(
    ("damage", "is_new"),
    [(damage_records, False), (damage_log, True)]
    + [(damage_manifest, False), (lose_log, True), (damage_catalog, True)] * bool(ROUNDS)
    + [(damage_catalog_pages, True), (damage_block, False)] * bool(ROUNDS),
)
def test_a_server_heals_what_it_finds_at_its_start(cluster, damage, is_new):
    table = filled(cluster.mount().root / "t")
    cluster.wait_healthy(3)
    victim = cluster.leader("t")
    forgotten = heal(cluster, table, victim, damage)
    assert len(forgotten) == is_new  # one that has lost votes never speaks under its id again

    def has_flushed():
        table.ctl("flush")
        return replica_is_sound(victim)

    wait_until(has_flushed, "the rows to be in its blocks")
    wait_until(lambda: not set_aside(victim), "the old files to be removed")
    victim.stop()
    assert check(victim).returncode == 0


def test_a_server_with_the_only_replica_of_a_table_does_not_start_afresh(new_cluster):
    cluster = new_cluster(masters=1, others=1).start()
    mount = cluster.mount()
    wait_until(lambda: len(cluster.listing("servers")) == 2, "both servers to join")
    filled(mount.root / "t", " PARTITION BY HASH (id) PARTITIONS 2")
    victim = cluster.servers[1]
    victim.stop()
    damage_log(victim)
    with pytest.raises(RuntimeError, match="only replica of tablet"):
        victim.start()
    victim.kill()
    assert any(victim.data.glob("tablets/*.manifest"))


def test_a_server_with_the_last_good_copy_of_a_block_does_not_start_afresh(cluster):
    table = flushed_everywhere(cluster)
    victim, *others = cluster.servers
    victim.stop()
    damage_log(victim)
    for server in others:
        damage_block(server)
    victim.launch()
    wait_until(
        lambda: "sound replica" in victim.messages() or "as a new" in victim.messages(), "it"
    )
    assert "as a new" not in victim.messages()
    assert replica_is_sound(victim)
    run("rm", "-r", table.path)
    victim.wait_for()


@pytest.mark.skipif(not ROUNDS, reason="TABLETFS_DAMAGE_ROUNDS is not set")
@pytest.mark.parametrize("also_damaged", [False, True])
def test_a_server_keeps_its_data_while_the_others_have_no_majority(new_cluster, also_damaged):
    cluster = new_cluster(masters=1, others=2).start()
    mount = cluster.mount()
    wait_until(lambda: len(cluster.listing("servers")) == 3, "the servers to join")
    table = filled(mount.root / "t")
    cluster.wait_healthy(3)
    _, victim, absent = cluster.servers
    victim.stop()
    absent.kill()
    waiting = [victim, absent] if also_damaged else [victim]
    for server in waiting:
        damage_log(server)
        server.launch()
    for server in waiting:
        server.wait_for("has no majority without it")
        assert any(server.data.glob("tablets/*.manifest"))
    if also_damaged:
        for server in waiting:
            server.kill()
    else:
        absent.start()
        victim.wait_for()
        assert_same(table.read(), HEADER + ROWS)


@pytest.mark.skipif(not ROUNDS, reason="TABLETFS_DAMAGE_ROUNDS is not set")
def test_a_server_starts_afresh_once_a_leader_with_a_bad_block_has_made_way(cluster):
    table = flushed_everywhere(cluster)
    leader = cluster.leader("t")
    victim = next(server for server in cluster.servers if server is not leader)
    victim.stop()
    damage_log(victim)
    damage_block(leader)
    victim.start()
    assert_same(table.read(), HEADER + ROWS)
    wait_until(lambda: all(map(replica_is_sound, cluster.servers)), "both to be rebuilt")


def test_a_crash_after_deciding_to_start_afresh_destroys_nothing_that_is_needed(cluster):
    table = flushed_everywhere(cluster)
    victim, *others = cluster.servers
    victim.stop()
    (victim.data / "identity").rename(victim.data / "identity.disowned")
    for server in others:
        damage_block(server)
    victim.start().wait_for("are kept until the cluster is whole")
    with refused(errno.EIO):
        table.ctl("scrub")
    victim.stop()
    victim.start()
    assert any(MARK in path.read_bytes() for path in victim.data.glob("data/*.data.aside1"))
    run("rm", "-r", table.path)
    victim.wait_for("have been removed")
    assert not set_aside(victim)


def test_a_replica_that_cannot_be_opened_is_kept_while_no_other_is_sound(cluster):
    table = flushed_everywhere(cluster)
    victim, *others = cluster.servers
    victim.stop()
    damage_manifest(victim)
    before = manifests(victim)
    for server in others:
        damage_block(server)
    victim.start()
    wait_until(lambda: "tablets damaged" in status(cluster.mounts[0]), "the leader to be asked")
    with refused(errno.EIO):
        table.ctl("scrub")
    assert manifests(victim) == before
    assert replica_is_sound(victim)


def test_replicas_that_each_have_another_bad_page_heal_one_another(cluster):
    rows = "".join(f"{n},first-{n},second-{n},third-{n}\n" for n in range(300))
    schema = "CREATE TABLE (id int PRIMARY KEY, a text, b text, c text)" + PLAIN
    table = Table.create(cluster.mount().root / "t", schema, rows)
    cluster.wait_healthy(3)
    marks = (b"first-77", b"second-77", b"third-77")

    def have_marks():
        stored = [
            b"".join(path.read_bytes() for path in server.data.glob("data/*.data"))
            for server in cluster.servers
        ]
        return all(mark in each for mark in marks for each in stored)

    wait_until(lambda: table.ctl("flush") or have_marks(), "every replica to flush")
    for server, mark in zip(cluster.servers, marks, strict=True):
        flip_text(server.data, "data/*.data", mark)
    table.ctl("scrub")
    wait_until(have_marks, "every replica to be sound")
    cluster.wait_healthy(3)
    assert_same(table.read(), "id,a,b,c\n" + rows)
    assert any("has taken its damaged pages" in server.messages() for server in cluster.servers)


def test_after_parquet_has_met_a_block_that_no_other_replica_has_the_next_open_works(cluster):
    table = Table.create(cluster.mount().root / "t", SCHEMA + PLAIN, ROWS)
    cluster.wait_healthy(3)
    leader = cluster.leader("t")
    unlike, twin = (server for server in cluster.servers if server is not leader)
    unlike.stop()
    table.append("1000,later,1.00\n")
    wait_until(lambda: table.ctl("flush") or replica_is_sound(leader), "it to flush")
    unlike.start()
    cluster.wait_healthy(3)
    twin.stop()
    # The mark is a bound too, and damage to the index would be met at the first open.
    flip_text(leader.data, "data/*.data", b"name150")
    with suppress(OSError):  # it works if the other has flushed the same rows by now
        (table / "rows.parquet").read_bytes()
    assert b"name150" in (table / "rows.parquet").read_bytes()


def test_running_servers_heal_their_logs_and_keep_their_ids(cluster):
    table = filled(cluster.mount().root / "t")
    cluster.wait_healthy(3)
    table.append("1000,later,1.00\n")
    known = {each["server"] for each in cluster.listing("servers")}
    victim = cluster.leader("t")
    damage_log(victim)
    table.ctl("scrub")
    victim.wait_for("the log is sound again")
    victim.stop()
    victim.start()
    cluster.wait_healthy(3)
    assert {each["server"] for each in cluster.listing("servers")} == known
    assert_same(table.read(), HEADER + ROWS + "1000,later,1.00\n")


def test_lowering_replicas_keeps_a_sound_one(cluster):
    table = flushed_everywhere(cluster)
    damage_block(cluster.leader("t"))
    table.write("schema.sql", "ALTER TABLE t SET (replicas = 1)")
    cluster.wait_healthy(1)
    table.ctl("scrub")
    assert_same(table.read(), HEADER + ROWS)


def test_an_identity_survives_damage_to_either_copy_and_says_what_to_do_after_both(new_cluster):
    cluster = new_cluster(masters=1).start()
    table = filled(cluster.mount().root / "t")
    (server,) = cluster.servers
    path = server.data / "identity"
    for damage in (
        lambda: flip(path, 3),
        lambda: flip(path, 4096 + 30),
        lambda: os.truncate(path, 200),
    ):
        server.stop()
        damage()
        server.start().wait_for("identity was damaged")
    assert_same(table.read(), HEADER + ROWS)
    server.stop()
    flip(path, 30)
    flip(path, 4096 + 30)
    with pytest.raises(RuntimeError, match="restore the directory from a backup"):
        server.start()
    server.kill()


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_a_bit_flipped_anywhere_is_healed_or_harmless(cluster, seed):
    draw = random.Random(seed)
    table = filled(cluster.mount().root / "t")
    cluster.wait_healthy(3)
    pattern = ["data/*.data", "data/*.metadata", "tablets/*", "wal/*.wal", "catalog/*"][seed % 5]

    def damage(node):
        path = draw.choice(sorted(node.data.glob(pattern)))
        flip(path, draw.choice([at for at, byte in enumerate(path.read_bytes()) if byte]))

    victim = draw.choice(cluster.servers)

    def is_whole():
        table.ctl("scrub")
        cluster.wait_healthy(3)
        return replica_is_sound(victim) and len(cluster.listing("servers")) == 3

    with in_use(table):
        victim.stop()
        damage(victim)
        victim.start()
        wait_until(is_whole, "the server to be whole")
        draw.choice([server for server in cluster.servers if server is not victim]).wipe()
