"""For tests in which replicas, leaders and masters move between servers."""

import itertools
import threading
from contextlib import contextmanager

from harness import FRUIT, SCHEMA, Table
from mounting import wait_until

PARTITIONED = f"{SCHEMA} PARTITION BY HASH (id) PARTITIONS 4"


def filled(path, schema=PARTITIONED):
    """A table of 50 rows, some in blocks and some only in the log."""
    table = Table.create(path, schema, FRUIT)
    table.append("".join(f"{n},fig,1\n" for n in range(4, 40)))
    table.ctl("flush")
    table.append("".join(f"{n},fig,1\n" for n in range(40, 51)))
    return table


@contextmanager
def writing(table):
    """Appends rows during the block, and then expects each exactly once."""
    written, failures, stop = [table.count()], [], threading.Event()

    def append():
        try:
            for number in itertools.count(written[0] + 1):
                table.append(f"{number},fig,1\n")
                written[0] = number
                if stop.wait(0.05):
                    return
        except OSError as error:
            failures.append(error)

    thread = threading.Thread(target=append)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert not failures
    assert sorted(table.ids()) == list(range(1, written[0] + 1))


def wait_for_masters(cluster, count):
    def settled():
        masters = [server for server in cluster.listing("servers") if server["master"]]
        return [server["state"] for server in masters] == ["up"] * count

    wait_until(settled, f"{count} masters that vote")


def order(mount, command):
    (mount.root / ".cluster" / "ctl").write_text(command)


def column(cluster, name):
    return {server["address"]: server[name] for server in cluster.listing("servers")}


def wait_for_shares(cluster, name, expected):
    wait_until(
        lambda: sorted(map(int, column(cluster, name).values())) == expected, f"{name}: {expected}"
    )


def joined(cluster):
    mount = cluster.start().mount()
    wait_until(lambda: len(cluster.listing("servers")) == len(cluster.servers), "servers to join")
    return mount
