"""The recipes in docs/operations.md, run as printed, while a writer goes on."""

import re
import shlex

import pytest

from harness import SCHEMA, Table
from mounting import TABLETFS
from moving import column, filled, wait_for_shares, writing
from pages import Reader, examples

DIRECTORY = "/srv/tabletfs"


class Operator(Reader):
    """A reader whose other machines are servers on loopback, which the fixtures start and watch."""

    def __init__(self, cluster, mount, spawn):
        super().__init__(mount, spawn)
        self.cluster = cluster
        self.machines = dict(zip("abcd", cluster.servers, strict=True))
        self.key = mount.root.with_name("cluster.key")
        self.starting = []
        self.type("sleep() { command sleep 0.1; }")

    def follow(self, heading, block=0):
        for machine, command, output in examples("operations.md", heading)[block]:
            command = re.sub(r"\b([a-d]):7000", lambda m: self.machines[m[1]].address, command)
            command = command.replace("cluster.key", str(self.key))
            if machine:
                self.on_server(self.machines[machine], command)
            else:
                while self.starting:
                    self.starting.pop().wait_for()
                self.enter(command, output)

    def on_server(self, server, command):
        command = command.replace(DIRECTORY, str(server.data))
        if command == "^C":
            server.stop()
        elif command.startswith("tabletfs serve "):
            server.command = lambda: [str(TABLETFS), *shlex.split(command)[1:]]
            self.starting.append(server.launch())
        else:
            self.type(command)

    def for_each_master(self, heading):
        for _ in range(3):
            self.follow(heading)
            self.machines.update(zip("abc", [self.machines[name] for name in "bca"], strict=True))

    def second_mount(self):
        return self.cluster.mount(f"key_file={self.key}")


@pytest.fixture
def operator(new_cluster, new_mount, spawn):
    cluster, mount = new_cluster(masters=3, others=1), new_mount()
    return Operator(cluster, mount, spawn)


@pytest.fixture
def sales(operator):
    """A table in a cluster of three, through a mount that the recipes leave alone."""
    operator.follow("Start a cluster")
    return filled(operator.second_mount().root / "sales")


def test_a_new_server_gets_its_share_and_a_drained_master_can_be_switched_off(operator, sales):
    cluster = operator.cluster
    with writing(sales):
        operator.follow("Add a server")
        wait_for_shares(cluster, "tablets", [3] * 4)
        operator.follow("Drain a server")
        assert list(column(cluster, "tablets").values()) == ["4"] * 3
        operator.machines["a"].wipe()
        (operator.mount.root / "made by the other two").mkdir()


def test_a_dead_server_is_forgotten_once_its_replicas_are_rebuilt(operator, sales):
    with writing(sales):
        operator.follow("Add a server")
        wait_for_shares(operator.cluster, "tablets", [3] * 4)
        operator.machines["d"].wipe()
        operator.follow("Forget a dead server")
        assert list(column(operator.cluster, "tablets").values()) == ["4"] * 3


def test_every_machine_can_be_replaced_in_turn(operator, sales):
    with writing(sales):
        operator.for_each_master("Replace a machine")
    assert Table(operator.second_mount().root / "sales").read() == sales.read()


def test_servers_and_mounts_restart_in_turn_for_an_upgrade(operator, sales):
    with writing(sales):
        operator.for_each_master("Upgrade")
        operator.follow("Upgrade", 1)
    assert Table(operator.mount.root / "sales").read() == sales.read()


def test_a_mounted_directory_grows_to_three_nodes_and_is_then_not_needed(operator):
    mount, first = operator.mount.start(), operator.machines["a"]
    first.data = mount.data
    table = filled(mount.root / "t")
    filled(mount.root / "single", f"{SCHEMA} WITH (replicas = 1)")
    operator.follow("Grow from one node")
    operator.second_mount()
    with writing(table):
        operator.follow("Grow from one node", 1)
        tablets = operator.cluster.listing("tablets")
        assert [len(tablet["replicas"].split()) for tablet in tablets] == [1, 3, 3, 3, 3]
        first.wipe()
        (mount.root / "u").mkdir()
    assert Table(operator.second_mount().root / "t").read() == table.read()


@pytest.mark.parametrize(
    "schema",
    [
        "CREATE TABLE (id int PRIMARY KEY, name text) PARTITION BY HASH (id) PARTITIONS 3",
        "CREATE TABLE (id int, name text DEFAULT 'x')",
    ],
    ids=["keyed", "keyless"],
)
def test_a_backup_and_its_increments_restore_the_table(operator, schema):
    root = operator.mount.start().root
    rows = 'id,name\n1,\n2,""\n3,"two\nlines"\n4,name\n5,NULL\n'
    sales = Table.create(root / "sales", schema, rows)
    if "KEY" not in schema:
        sales.append("id,name\n,\n4,name\n")
    operator.follow("Back up")
    for script in [
        "true",
        "echo 6,fig >> rows.csv; rm where/id.eq.2/rows.csv; echo flush > ctl",
        "sed -i 1!s/name/nom/ where/id.eq.4/rows.csv",
        "true",
        "printf 'id,name\\n7,\\n6,fig\\n' > rows.csv",
        "echo 2,back >> rows.csv; echo compact > ctl",
    ]:
        sales.shell(script)
        operator.follow("Back up", 1)
        operator.follow("Restore")
        restored = Table(root / "restored")
        assert restored.read("with/rowid/rows.csv") == sales.read("with/rowid/rows.csv"), script
        operator.type("rm -r mnt/restored")
