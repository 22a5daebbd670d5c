"""Forming a cluster, its catalog, and the guards of its ports, with real processes."""

import contextlib
import ctypes
import errno
import itertools
import os
import random
import shutil
import socket
import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import FRUIT, HEADER, SCHEMA, Table, refused, run
from mounting import TABLETFS, disk_usage, wait_until

WAITING = "waiting for a cluster"


def tables(mount):
    return sorted(
        path.name for path in mount.root.iterdir() if path.is_dir() and path.name[0] != "."
    )


def fails(*arguments):
    """The message of a command that must fail."""
    result = run(TABLETFS, *arguments, check=False)
    assert result.returncode in (1, 2)
    return result.stderr


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0)])
def test_a_cluster_forms_in_any_order(new_cluster, order):
    cluster = new_cluster(others=1)
    for position in order[:2]:
        cluster.servers[position].launch().wait_for(WAITING)
    for position in order[2:]:
        cluster.servers[position].launch()
    mount = cluster.mount()
    (mount.root / "t").mkdir()
    assert tables(cluster.mount()) == ["t"]
    for server in cluster.servers:
        server.wait_for()
        assert (server.data / "catalog").exists() == (server in cluster.masters)


def test_the_catalog_outlives_stops_and_kills_of_every_master(new_cluster):
    cluster = new_cluster(masters=5).start()
    mount = cluster.mount()
    (mount.root / "a").mkdir()
    for server in cluster.servers:
        server.stop()
    cluster.start()
    (mount.root / "b").mkdir()
    for server in cluster.servers:
        server.kill()
    for server in cluster.servers[2:]:
        server.start()
    assert tables(cluster.mount()) == ["a", "b"]


def test_a_server_that_waits_for_its_masters_stops_cleanly(new_cluster):
    new_cluster().servers[0].launch().wait_for(WAITING).stop()


def test_emptied_masters_found_no_second_cluster_while_one_survives(cluster):
    mount = cluster.mount()
    (mount.root / "precious").mkdir()
    mount.stop()
    *emptied, survivor = sorted(cluster.masters, key=lambda server: server.address)
    survivor.stop()
    for server in emptied:
        server.wipe()
        server.launch()
    for server in emptied:
        server.wait_for(WAITING)
    survivor.start()
    for server in emptied:
        server.wait_for()
    # They have joined, but as new servers they make no majority with the survivor.
    assert "most of the masters" in fails(
        "mount", cluster.addresses, mount.root, "-o", "timeout=2s"
    )
    assert not any((server.data / "catalog").exists() for server in emptied)


def test_new_masters_must_agree_on_their_list(new_cluster):
    cluster = new_cluster(others=1)
    odd = cluster.masters[2]
    odd.masters = ",".join(server.address for server in cluster.servers[1:])
    for server in cluster.masters:
        server.launch()
    cluster.masters[0].wait_for("started with other --masters")
    odd.stop()
    odd.masters = cluster.addresses
    odd.start()
    assert tables(cluster.mount()) == []


def test_any_one_master_locates_the_cluster(cluster):
    first, second, third = cluster.masters
    (cluster.mount().root / "t").mkdir()
    third.stop()
    third.masters = first.address
    third.start()
    cluster.addresses = first.address
    mount = cluster.mount()
    first.stop()
    (mount.root / "u").mkdir()
    second.stop()
    first.start()
    assert tables(cluster.mount()) == ["t", "u"]


def test_a_whole_cluster_can_move_to_new_addresses(new_cluster):
    before, after = new_cluster(others=1).start(), new_cluster(others=1)
    mount = before.mount()
    Table.create(mount.root / "t", f"{SCHEMA} PARTITION BY HASH (id) PARTITIONS 4", FRUIT)
    before.wait_healthy(replicas=3)
    mount.stop()
    for server in before.servers:
        server.stop()
    for old, new in zip(before.servers, after.servers, strict=True):
        old.data.rename(new.data)
    table = Table(after.start().mount("timeout=90s").root / "t")
    table.append("4,fig,1.00\n")
    assert sorted(table.ids()) == [1, 2, 3, 4]
    after.wait_healthy(replicas=3)
    assert {row["address"] for row in after.listing("servers")} == {
        server.address for server in after.servers
    }


def test_a_change_through_one_mount_is_seen_at_once_through_another(cluster):
    here, there = cluster.mount().root, cluster.mount().root
    for number in range(5):
        assert not (there / "a").exists()
        (here / "a").mkdir()
        inside = os.open(there / "a", os.O_RDONLY)
        for column in ("x", "y"):
            (here / "a/schema.sql").write_text(f"CREATE TABLE ({column} int PRIMARY KEY)")
            with open(os.open("rows.csv", os.O_RDONLY, dir_fd=inside)) as file:
                assert file.read() == f"{column}\n"
        os.close(inside)
        Table(there / "a").append(f"{number}\n")
        (here / "a").rename(here / "b")
        assert not (there / "a").exists()
        assert Table(there / "b").read() == f"y\n{number}\n"
        with refused(errno.ENOTEMPTY):
            (here / "b").rmdir()
        run("rm", "-r", here / "b")
        assert not (there / "b").exists()


def test_of_two_mounts_that_rename_to_one_new_name_without_replacing_one_wins(cluster):
    roots = [cluster.mount().root, cluster.mount().root]
    libc = ctypes.CDLL(None, use_errno=True)
    at_cwd, no_replace = -100, 1
    start = threading.Barrier(2)

    def rename(number, name):
        source, target = roots[number] / "x.tmp", roots[number] / name
        source.write_text(f"mount\n{number}\n")
        start.wait()
        failed = libc.renameat2(at_cwd, bytes(source), at_cwd, bytes(target), no_replace)
        return ctypes.get_errno() if failed else 0

    with ThreadPoolExecutor(2) as pool:
        for name in (f"t{n}.csv" for n in range(8)):
            codes = list(pool.map(rename, (0, 1), (name, name)))
            assert sorted(codes) == [0, errno.EEXIST]
            assert (roots[0] / name).read_text() == f"mount\n{codes.index(0)}\n"


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_each_change_happens_once_through_failovers_of_the_master(cluster, fault):
    mount = cluster.mount()
    done, failures, stop = [], [], threading.Event()

    def churn(prefix):
        try:
            for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
                made, kept = mount.root / f"{prefix}-new", mount.root / f"{prefix}{number}"
                made.mkdir()
                made.rename(kept)
                if number % 4 != 0:
                    kept.rmdir()
                done.append(kept.name if number % 4 == 0 else None)
                stop.wait(0.01)
        except OSError as error:
            failures.append(error)

    def progress():
        goal = len(done) + 10
        wait_until(lambda: failures or len(done) >= goal, "more changes")

    threads = [threading.Thread(target=churn, args=(prefix,)) for prefix in "ab"]
    for thread in threads:
        thread.start()
    try:
        leader = cluster.master_leader()
        progress()
        getattr(leader, fault)()
        progress()
        leader.start() if fault == "kill" else leader.resume()
        progress()
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert not failures
    assert tables(cluster.mount()) == sorted(filter(None, done))


def test_a_cached_table_works_with_every_master_down(new_cluster):
    cluster = new_cluster(masters=1, others=3).start()
    (master,) = cluster.masters
    mount = cluster.mount("timeout=5s")
    table = Table.create(mount.root / "t", f"{SCHEMA} PARTITION BY HASH (id) PARTITIONS 4", FRUIT)
    master.kill()
    for number in range(4, 30):
        table.append(f"{number},fig,1\n")
        assert table.count() == number
    assert tables(mount) == ["t"]
    assert table.path.stat().st_mtime > 0
    assert os.statvfs(mount.root).f_blocks > 0
    assert mount.stderr.read_text().count("tables last seen") == 1
    master.start()
    (mount.root / "u").mkdir()

    # A server finds its peers from its own directory.
    master.kill()
    for server in cluster.servers[1:]:
        server.kill()
    for server in cluster.servers[1:]:
        server.start()
    table.append("30,fig,1\n")
    assert sorted(table.ids()) == list(range(1, 31))


def test_with_no_master_a_change_times_out(new_cluster):
    cluster = new_cluster(masters=1).start()
    mount = cluster.mount("timeout=1s")
    cluster.masters[0].kill()
    with refused(errno.ETIMEDOUT):
        (mount.root / "t").mkdir()


def manifests(server):
    return sorted(path.name for path in server.data.glob("tablets/*.manifest"))


def test_replicas_and_leaders_are_spread_evenly(new_cluster):
    cluster = new_cluster(masters=1, others=3).start()
    mount = cluster.mount()
    wait_until(lambda: len(cluster.listing("servers")) == 4, "every server to join")
    Table.create(mount.root / "t", f"{SCHEMA} PARTITION BY HASH (id) PARTITIONS 8", FRUIT)
    assert [len(manifests(server)) for server in cluster.servers] == [6] * 4
    cluster.wait_healthy(replicas=3)
    wait_until(lambda: {s["leaders"] for s in cluster.listing("servers")} == {"2"}, "even leaders")

    (mount.root / "u").mkdir()
    table = Table(mount.root / "u")
    with refused(errno.EINVAL):
        table.write("schema.sql", f"{SCHEMA} WITH (replicas = 5)")
    assert "replicas = 5 needs as many servers, and this cluster has 4" in table.errors()[0]


@pytest.mark.parametrize("setting", ["", "WITH (replicas = 3)"])
def test_a_table_made_just_after_three_servers_start_has_three_replicas(new_cluster, setting):
    cluster = new_cluster(masters=1, others=2).start()
    table = Table.create(cluster.mount().root / "t", f"{SCHEMA} {setting}", FRUIT)
    assert [len(manifests(server)) for server in cluster.servers] == [1, 1, 1]
    assert table.count() == 3


def test_a_server_that_was_down_learns_of_new_and_dropped_tables(cluster):
    mount = cluster.mount()
    old = Table.create(mount.root / "old", rows=FRUIT)
    old.append("".join(f"{n},{random.Random(n).randbytes(500).hex()},1\n" for n in range(4, 2000)))
    old.ctl("flush")
    absent, *others = cluster.servers
    dropped = manifests(absent)
    absent.kill()
    new = Table.create(mount.root / "new", rows=FRUIT)
    run("rm", "-r", old.path)
    for server in others:
        assert len(manifests(server)) == 1
        assert disk_usage(server.data / "data") < 200_000
    assert manifests(absent) == dropped
    absent.start()
    wait_until(lambda: manifests(absent) == manifests(others[0]), "the replicas to match")
    others[0].kill()
    new.append("4,fig,1\n")
    assert new.ids() == [1, 2, 3, 4]


@pytest.mark.parametrize("catalog", ["older", "older, then busy", "of another cluster"])
def test_no_replica_is_removed_on_the_word_of_a_wrong_catalog(new_cluster, catalog, tmp_path):
    cluster = new_cluster(masters=1, others=1).start()
    master, other = cluster.servers
    mount = cluster.mount()
    wait_until(lambda: len(cluster.listing("servers")) == 2, "both servers to join")
    master.stop()
    shutil.copytree(master.data, tmp_path / "backup")
    master.start()
    Table.create(mount.root / "t", f"{SCHEMA} PARTITION BY HASH (id) PARTITIONS 2", FRUIT)
    mount.stop()
    kept = manifests(other)
    other.stop()
    master.wipe()
    if catalog.startswith("older"):
        (tmp_path / "backup").rename(master.data)
    master.start()
    if catalog.endswith("busy"):
        root = cluster.mount().root
        for number in range(20):
            (root / f"t{number}").mkdir()
    other.start().wait_for("is older than" if catalog.startswith("older") else "cannot report")
    assert manifests(other) == kept != []


def test_a_lost_replica_is_not_made_again_as_an_empty_one(new_cluster):
    cluster = new_cluster(masters=1).start()
    table = Table.create(cluster.mount().root / "t", rows=FRUIT)
    table.ctl("flush")
    (server,) = cluster.servers
    server.stop()
    (server.data / "tablets" / manifests(server)[0]).unlink()
    server.start()
    with refused(errno.EIO):
        table.read()


def test_a_mounted_directory_can_be_served_and_is_then_one_of_several(new_cluster, own_mount):
    cluster = new_cluster(masters=1, others=1)
    first, second = cluster.servers
    Table.create(own_mount.root / "t", rows=FRUIT)
    first.data = own_mount.data
    assert "in use by another" in fails(*first.command()[1:])
    own_mount.stop()
    assert "name its address in --masters" in fails(
        "serve", first.data, "--listen", first.address, "--masters", second.address
    )
    first.start()
    table = Table(cluster.mount().root / "t")
    table.append("4,fig,1.00\n")
    first.stop()
    assert Table(own_mount.start().root / "t").count() == 4
    own_mount.stop()

    cluster.start()
    wait_until(lambda: len(cluster.listing("servers")) == 2, "the second server to join")
    assert table.read() == HEADER + FRUIT + "4,fig,1.00\n"
    for server in cluster.servers:
        server.stop()
        message = fails("mount", server.data, own_mount.root)
        assert "one node of a cluster" in message
        assert first.address in message


def test_mistakes_in_starting_are_refused_with_their_fix(new_cluster, tmp_path):
    cluster = new_cluster(masters=1, others=1)
    running, absent = cluster.masters[0].start().address, cluster.servers[1].address
    for arguments, words in [
        (["--listen", running, "--masters", running], "another port"),
        (["--listen", absent], "usage: tabletfs serve"),
        (["--listen", "nowhere", "--masters", running], "HOST:PORT"),
        (["--listen", absent, "--masters", f"{running},"], "HOST:PORT"),
        (["--listen", absent, "--masters", f"{running},{running}"], "named twice"),
        (["--listen", absent, "--masters", f"{running},{absent}"], "1, 3 or 5"),
        (["--listen", absent, "--masters", absent, "--key-file", tmp_path / "none"], "/none"),
    ]:
        assert words in fails("serve", tmp_path / "data", *arguments)
    (tmp_path / "mnt").mkdir()
    message = fails("mount", absent, tmp_path / "mnt", "-o", "timeout=1s")
    assert absent in message
    assert "tabletfs serve" in message


def test_listening_beyond_loopback_needs_a_key_or_insecure(tmp_path, spawn):
    if run("unshare", "--map-root-user", "--net", "ip", "link", check=False).returncode != 0:
        pytest.skip("no network namespace can be made")
    script = 'ip link set lo up && exec timeout --preserve-status "$@"'
    isolated = ("unshare", "--map-root-user", "--net", "sh", "-c", script, "sh", 30, TABLETFS)
    serve = (
        *isolated,
        "serve",
        tmp_path / "data",
        "--listen",
        "0.0.0.0:7",
        "--masters",
        "127.0.0.1:7",
    )
    result = run(*serve, check=False)
    assert result.returncode == 1
    assert "give key_file=, or insecure" in result.stderr

    (tmp_path / "key").write_bytes(b"k" * 32)
    for allowed in (("--key-file", tmp_path / "key"), ("-o", "insecure")):
        server = spawn(*serve, *allowed)
        assert "serving" in server.stderr.readline()
        server.terminate()
        assert server.wait() == 0


def test_without_the_key_a_mount_or_a_server_gets_nothing(new_cluster, tmp_path):
    right, wrong, root = tmp_path / "right", tmp_path / "wrong", tmp_path / "mnt"
    right.write_bytes(b"r" * 32)
    wrong.write_bytes(b"w" * 32)
    root.mkdir()
    cluster = new_cluster(options=f"key_file={right}").start()
    table = Table.create(cluster.mount(f"key_file={right}").root / "t", rows=FRUIT)
    for options in (f"key_file={wrong}", ""):
        assert "key file" in fails("mount", cluster.addresses, root, "-o", f"ro,{options}")
        stranger = cluster.add()
        stranger.options = options
        stranger.launch().wait_for("key file")
        assert [path.name for path in stranger.data.iterdir()] == ["identity"]
    assert len(cluster.listing("servers")) == 3
    assert table.read() == HEADER + FRUIT


def frame(payload):
    size = struct.pack("<I", len(payload))
    return size + struct.pack("<I", zlib.crc32(size + payload)) + payload


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=30)


HANDSHAKE = b"TFSWIRE\n" + struct.pack("<I", 1)
HANDSHAKE += struct.pack("<I", zlib.crc32(HANDSHAKE)) + frame(struct.pack("<QQB", 0, 0, 1))
call_ids = itertools.count(1)


def call(kind, body):
    return frame(struct.pack("<BBQI", 1, kind, next(call_ids), 1000) + body)


def test_bad_bytes_close_their_connection_and_nothing_else(new_cluster):
    cluster = new_cluster(masters=1).start()
    (server,) = cluster.servers
    table = Table.create(cluster.mount().root / "t", rows=FRUIT)
    fetch = call(2, b"\x01\x00")
    with connect(server) as bystander:
        bystander.sendall(HANDSHAKE)
        for data, cut in [
            (random.Random(1).randbytes(5000), False),
            (b"GET / HTTP/1.0\r\n\r\n", False),
            (HANDSHAKE[:20], True),
            (HANDSHAKE + fetch[:-1], True),
            (HANDSHAKE + fetch[:-1] + b"\x07", False),
            (HANDSHAKE + b"\xff" * 8, False),
        ]:
            with connect(server) as connection, contextlib.suppress(ConnectionError):
                connection.sendall(data)
                if cut:
                    connection.shutdown(socket.SHUT_WR)
                while connection.recv(4096):
                    pass

        # Sound frames with nonsense in them get answers, on a connection that is still open.
        replies = bystander.makefile("rb")
        replies.read(len(HANDSHAKE))
        draw = random.Random(2)
        for kind, operation, size in itertools.product(range(1, 8), range(6), (0, 3, 40)):
            bystander.sendall(call(kind, bytes([operation]) + draw.randbytes(size)))
            (length,) = struct.unpack("<I4x", replies.read(8))
            assert replies.read(length)[0] in (2, 3)
    table.append("4,fig,1.00\n")
    assert table.read() == HEADER + FRUIT + "4,fig,1.00\n"


def test_a_thousand_tablets_need_few_descriptors(cluster):
    schema = f"{SCHEMA} PARTITION BY HASH (id) PARTITIONS 1000"
    table = Table.create(cluster.mount().root / "t", schema, FRUIT)
    restarted = cluster.servers[0]
    restarted.stop()
    restarted.start()
    assert table.count() == 3
    for server in cluster.servers:
        assert len(manifests(server)) == 1000
        assert len(list(Path(f"/proc/{server.pid}/fd").iterdir())) < 100
