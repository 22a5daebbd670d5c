"""A cluster reaches its number of replicas by itself, while a writer goes on."""

from mounting import wait_until
from moving import filled, writing


def test_a_tablet_server_takes_a_dead_masters_place_and_so_does_its_own_replacement(new_cluster):
    cluster = new_cluster(masters=3, others=1, options="dead_after=2s").start()
    mount = cluster.mount()
    dead, next_dead, _, heir = cluster.servers

    def masters():
        return {s["server"]: s["address"] for s in cluster.listing("servers") if s["master"]}

    dead.wipe()
    wait_until(lambda: dead.address not in masters().values(), "the dead master to be replaced")
    (first_heir,) = (id for id, address in masters().items() if address == heir.address)
    heir.wipe()
    heir.start()
    wait_until(lambda: first_heir not in masters(), "its heir to be replaced")
    assert heir.address in masters().values()
    next_dead.wipe()
    (mount.root / "t").mkdir()


def test_a_dead_servers_replicas_are_rebuilt_and_it_removes_its_own_on_return(new_cluster):
    cluster = new_cluster(masters=1, others=3, options="dead_after=2s").start()
    mount = cluster.mount()
    wait_until(lambda: len(cluster.listing("servers")) == 4, "every server to join")
    table = filled(mount.root / "t")
    _, dead, next_dead, _ = cluster.servers
    with writing(table):
        dead.kill()
        wait_until(
            lambda: all(
                dead.address not in t["replicas"].split() for t in cluster.listing("tablets")
            ),
            "the replicas to be rebuilt",
        )
        cluster.wait_healthy(replicas=3)
        assert len(list(dead.data.glob("tablets/*.manifest"))) == 3
        dead.start()
        wait_until(lambda: not any(dead.data.glob("tablets/*.manifest")), "its replicas to go")
        next_dead.wipe()


def test_a_replica_that_cannot_be_opened_is_rebuilt_on_the_same_server(cluster):
    table = filled(cluster.mount().root / "t")
    victim, other, _ = cluster.servers
    victim.stop()
    lost, garbled, *_ = victim.data.glob("tablets/*.manifest")
    lost.unlink()
    garbled.write_bytes(b"?" * 100)
    with writing(table):
        victim.start()
        wait_until(lost.exists, "the lost replica to be made again")
        wait_until(lambda: garbled.exists() and garbled.read_bytes()[:1] != b"?", "the other one")
        cluster.wait_healthy(replicas=3)
        other.wipe()
