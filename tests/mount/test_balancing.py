"""Balancing and changing masters. test_operations_page.py adds and drains servers."""

import errno
import os
import signal

from harness import SCHEMA, Table, refused
from mounting import wait_until
from moving import (
    column,
    filled,
    joined,
    order,
    wait_for_masters,
    wait_for_shares,
    writing,
)


def test_leaders_return_to_a_restarted_server_with_no_command(new_cluster):
    cluster = new_cluster(masters=1, others=2, options="dead_after=2s")
    table = filled(joined(cluster).root / "t", f"{SCHEMA} PARTITION BY HASH (id) PARTITIONS 6")
    with writing(table):
        cluster.servers[2].kill()
        wait_until(lambda: "down" in column(cluster, "state").values(), "it to be missed")
        assert column(cluster, "leaders")[cluster.servers[2].address] == "0"
        cluster.start()
        wait_for_shares(cluster, "leaders", [2, 2, 2])


def test_a_drained_server_that_was_forgotten_returns_as_an_ordinary_one(new_cluster):
    cluster = new_cluster(masters=1, others=1, options="dead_after=2s")
    mount, other = joined(cluster), cluster.servers[1]
    table = filled(mount.root / "t", f"{SCHEMA} PARTITION BY HASH (id) PARTITIONS 2")
    order(mount, f"drain {other.address}\n")
    wait_for_shares(cluster, "tablets", [0, 2])
    other.kill()
    wait_until(lambda: other.address not in column(cluster, "state"), "it to be forgotten")
    cluster.start()
    wait_for_shares(cluster, "tablets", [1, 1])
    assert table.count() == 50


def test_the_only_master_can_move_to_another_server_and_back(new_cluster):
    cluster = new_cluster(masters=1, others=1)
    mount = joined(cluster)
    first, second = cluster.servers
    for number, (old, new) in enumerate([(first, second), (second, first), (first, second)]):
        (mount.root / f"t{number}").mkdir()
        order(mount, f"add-master {new.address}\nremove-master {old.address}\n")
        wanted = {old.address: "", new.address: "leader"}
        wait_until(lambda wanted=wanted: column(cluster, "master") == wanted, "the master to move")
    first.wipe()
    (mount.root / "t3").mkdir()
    cluster.addresses = second.address
    assert {path.name for path in cluster.mount().root.glob("t?")} == {"t0", "t1", "t2", "t3"}


def test_a_server_and_a_mount_that_missed_the_masters_move_find_them(new_cluster):
    cluster = new_cluster(masters=1, others=2)
    sleeper = joined(cluster)
    old, new, other = cluster.servers
    mount = cluster.mount()
    (mount.root / "t").mkdir()
    wait_until(lambda: new.address.encode() in (other.data / "identity").read_bytes(), "the news")
    assert (sleeper.root / "t").is_dir()
    other.kill()
    os.kill(sleeper.pid, signal.SIGSTOP)
    try:
        order(mount, f"add-master {new.address}\nremove-master {old.address}\n")
        wanted = {old.address: "", new.address: "leader", other.address: ""}
        wait_until(lambda: column(cluster, "master") == wanted, "the master to move")
        old.wipe()
    finally:
        os.kill(sleeper.pid, signal.SIGCONT)
    other.launch()
    (sleeper.root / "u").mkdir()
    wanted = {old.address: "down", new.address: "up", other.address: "up"}
    wait_until(lambda: column(cluster, "state") == wanted, "the server to report")


def test_masters_come_and_go_one_at_a_time(new_cluster):
    cluster = new_cluster(masters=1, others=2)
    mount = joined(cluster)
    first, *others = cluster.servers
    for server in others * 2:
        order(mount, f"add-master {server.address}\n")
    wait_for_masters(cluster, 3)
    order(mount, f"remove-master {first.address}\n")
    wait_for_masters(cluster, 2)
    order(mount, f"add-master {first.address}\n")
    order(mount, f"remove-master {others[0].address}\n")
    wait_for_masters(cluster, 2)
    others[0].kill()
    (mount.root / "t").mkdir()


def test_orders_that_would_do_harm_are_refused_with_their_reason(new_cluster):
    cluster = new_cluster(masters=1, others=2)
    mount = joined(cluster)
    Table.create(mount.root / "t")
    master, other, _ = (server.address for server in cluster.servers)
    for command, reason in [
        ("flush", "write balance, drain ADDRESS"),
        ("drain", "is not a command"),
        (f"balance {other}", "is not a command"),
        ("drain nowhere:1", "no server has that address"),
        (f"drain {master}", "it is a master"),
        (f"drain {other}", "table t needs 3 servers, and 2 would be left"),
        (f"remove-master {master}", "no majority"),
    ]:
        with refused(errno.EINVAL):
            order(mount, command + "\n")
        assert reason in (mount.root / ".errors").read_text().splitlines()[-1]
    assert set(column(cluster, "tablets").values()) == {"1"}


def test_a_local_mount_has_nothing_to_balance_or_drain(own_mount):
    order(own_mount, "balance\n")
    with refused(errno.EINVAL):
        order(own_mount, "drain localhost:7000\n")
