"""What a tablet's replicas keep, and how they catch up, with real processes."""

import random

from harness import FRUIT, HEADER, SCHEMA, Table, assert_same, bulk_rows
from mounting import wait_until

COPIED = "was copied from server"


def noisy_rows(first, count):
    """Lines that do not compress, so they make as much log as they are long."""
    noise = random.Random(first)
    return "".join(f"{n},x{noise.randbytes(500).hex()},1.00\n" for n in range(first, first + count))


def new_table(cluster):
    table = Table.create(cluster.mount().root / "t", rows=FRUIT)
    cluster.wait_healthy(replicas=3)
    return table


def assert_held_by(cluster, server, table, expected):
    """Reads the table with every other server dead."""
    reader = Table(cluster.mount("reads=follower").root / table.path.name)
    reader.count()
    # With one gone, this server must store each write, and the second tells it of the first.
    others = [other for other in cluster.servers if other is not server]
    others[0].kill()
    table.write("upsert.csv", HEADER + FRUIT)
    table.write("upsert.csv", HEADER + FRUIT)
    others[1].kill()
    wait_until(lambda: reader.count() == expected.count("\n") - 1, "the last replica's rows")
    assert_same(reader.read(), expected)


def test_a_server_that_was_down_while_the_log_was_trimmed_copies_the_tablet(new_cluster):
    cluster = new_cluster(options="flush_size=64K").start()
    table = new_table(cluster)
    leader = cluster.leader("t")
    absent = next(server for server in cluster.servers if server is not leader)
    absent.kill()
    bulk, small = noisy_rows(100, 4000), noisy_rows(10, 20)
    table.append(bulk)
    table.append(small)
    table.write("delete.csv", "id\n100\n")
    table.ctl("flush")

    absent.start().wait_for(COPIED)
    absent.kill()
    absent.start()
    expected = HEADER + FRUIT + small + bulk.split("\n", 1)[1]
    assert_held_by(cluster, absent, table, expected)


def test_a_server_that_was_briefly_down_is_sent_the_log(cluster):
    table = new_table(cluster)
    leader = cluster.leader("t")
    absent = next(server for server in cluster.servers if server is not leader)
    absent.kill()
    rows = bulk_rows()
    table.append(rows)
    table.ctl("flush")
    absent.start()
    assert_held_by(cluster, absent, table, HEADER + FRUIT + rows)
    assert COPIED not in absent.messages()


def test_killing_every_server_at_once_loses_nothing_acknowledged(cluster):
    root = cluster.mount().root
    whole = Table.create(root / "whole", SCHEMA)
    hashed = Table.create(root / "hashed", SCHEMA + " PARTITION BY HASH (id) PARTITIONS 3")
    cluster.wait_healthy(replicas=3)
    expected = HEADER
    for rows, last in (
        (FRUIT, hashed),
        (noisy_rows(100, 3000), whole),
        (noisy_rows(5000, 3000), hashed),
    ):
        (whole if last is hashed else hashed).append(rows)
        last.append(rows)
        for server in cluster.servers:
            server.pause()
        for server in cluster.servers:
            server.kill()
        cluster.start()
        expected += rows
        assert_same(whole.read(), expected)
        assert sorted(hashed.read().splitlines()) == sorted(expected.splitlines())
