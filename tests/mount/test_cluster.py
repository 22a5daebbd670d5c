"""Forming a cluster, its catalog, and the guards of its ports, with real processes."""

import pytest

from harness import run
from mounting import TABLETFS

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


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0), (1, 3, 0, 2)])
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
