"""Directories that earlier releases stored open whole. tests/stored/make.sh made each archive."""

import errno
import re
import stat

import pytest

from harness import Table, refused, run
from mounting import PROJECT, TABLETFS

NODES = sorted((PROJECT / "tests/stored/node").glob("*.tar.xz"))
CLUSTERS = sorted((PROJECT / "tests/stored/cluster").glob("*.tar.xz"))


def rows(ids, value):
    return dict.fromkeys(ids, value)


SMALL = rows(range(1, 1001), "small")
A, B, C, D = (letter * 60000 for letter in "abcd")
BULK = {
    "bulk_flushed": SMALL | rows(range(1001, 1039), A) | rows(range(1039, 1079), B),
    "bulk_insert": SMALL | rows(range(1001, 1041), A),
    "bulk_upsert": SMALL | rows(range(999, 1039), B),
    "bulk_changes": {2: "changed"} | rows(range(3, 1000), "small") | rows(range(1000, 1040), C),
}
REPLICATED = BULK | {
    "copied": {1: "a", 2: "changed"},
    "spread": rows(range(1, 21), "a") | rows(range(21, 41), "b"),
    "divided": rows(range(2, 200), "a") | {1: "b", 200: "c"},
    "unfinished": {0: "committed"},
    "pieces": rows(range(1, 41), D),
}


@pytest.fixture(params=NODES, ids=lambda archive: archive.name)
def stored(request, new_mount):
    """A mount, not yet started, beside the files that its release showed."""
    mount = new_mount()
    run("tar", "--extract", "--file", request.param, "--directory", mount.data.parent)
    return mount


@pytest.fixture(params=CLUSTERS, ids=lambda archive: archive.name)
def stored_cluster(request, new_cluster):
    """Three servers, not yet started, each at another address than it had."""
    cluster = new_cluster(masters=1, others=2)
    run("tar", "--extract", "--file", request.param, "--directory", cluster.home)
    return cluster


def assert_as_shown(root, shown):
    names = [path.relative_to(shown) for path in shown.rglob("*") if path.is_file()]
    assert len(names) > 50
    assert not [name for name in names if (root / name).read_bytes() != (shown / name).read_bytes()]


def assert_rows(root, tables):
    for name, expected in tables.items():
        records = Table(root / name).records()
        same = sorted((int(row["id"]), row["v"]) for row in records) == sorted(expected.items())
        assert same, name


def dumps(data, pattern):
    return {path.stem: run(TABLETFS, "dump", path).stdout for path in sorted(data.glob(pattern))}


def unflushed(data):
    """For each tablet: its manifest, and the commands that a start will replay, as dumped."""
    log = "".join(dumps(data, "wal/*.wal").values())
    for tablet, manifest in dumps(data, "tablets/*.manifest").items():
        flushed = int(re.search(r"flushed index: (\d+)", manifest)[1])
        found = re.findall(rf"group {tablet} term \d+ index (\d+): command, \d+ bytes: (.*)", log)
        yield manifest, "\n".join(text for index, text in found if int(index) > flushed)


def assert_holds_bulk_batches(data, tablets):
    staged = "\n".join(commands for manifest, commands in tablets if "staged batch" in manifest)
    assert set(re.findall(r"commit: (\w+)", staged)) == {"insert", "upsert", "changes"}
    assert "the file's version: update" in "".join(dumps(data, "data/*.data").values())


def test_there_is_an_archive():
    assert NODES
    assert [path.name for path in NODES] == [path.name for path in CLUSTERS]


def test_it_holds_deltas_and_rows_that_are_only_in_the_log(stored):
    run(TABLETFS, "check", stored.data)
    root = stored.start().root
    assert list(root.glob("typed/tablets/*/rowsets/*/undo/*.cfile"))
    assert list(root.glob("typed/tablets/*/rowsets/*/redo/*.cfile"))
    assert any("7,late," in path.read_text() for path in root.glob("typed/tablets/*/memrowset/*"))
    assert len(list(root.glob("divided/tablets/*"))) == 2


def test_a_manifest_carries_a_quiet_family(stored):
    manifests = dumps(stored.data, "tablets/*.manifest").values()
    assert sum("carried rows" in manifest for manifest in manifests) == 1
    quiet = stored.start().root / "wide_quiet"
    assert not list(quiet.glob("tablets/*/families/quiet/rowsets/*"))
    assert (quiet / "families/quiet/cells.csv").read_text().splitlines()[1:] == [
        "ann,quiet:name,2,Anne",
        "cy,quiet:name,1,Cy",
    ]


def test_it_holds_bulk_batches_both_flushed_and_not(stored):
    assert_holds_bulk_batches(stored.data, unflushed(stored.data))
    assert_rows(stored.start().root, BULK)


def test_its_schemas_keep_what_was_inferred_or_altered(stored):
    root = stored.start().root
    assert "price decimal(18,2)" in Table(root / "inferred").read("schema.sql")
    assert Table(root / "inferred").read().splitlines()[1:] == [
        "1,2026-03-01,1.50,a",
        "2,2026-03-02,,b",
    ]
    assert_rows(root, {"keyed": {1: "a", 2: "c"}, "ranged": {11: "kept", 12: "later"}})
    with refused(errno.EEXIST):
        Table(root / "keyed").append("1,again\n")
    with refused(errno.EINVAL):
        Table(root / "ranged").append("1,outside\n")
    assert Table(root / "wide_eras").read("versions/all/cells.csv").splitlines()[1:] == [
        "ann,f:x,3,new",
        "ann,f:x,2,kept",
    ]


def test_its_present_and_past_read_as_they_did_and_it_can_be_changed(stored):
    root, shown = stored.start().root, stored.data.parent / "shown"
    assert_as_shown(root, shown)
    assert (root / "typed/row/1,name1/price").read_text() == "10.00\n"
    assert (root / "keyless/rows.csv").read_text() == "a,b\n2,x\n2,x\n3,y\n"
    assert (root / "wide/row/bob/info:%00").read_bytes() == b"\xff"
    assert stat.S_IMODE((root / "wide/families/hits").stat().st_mode) == 0o766

    for table in shown.iterdir():
        Table(root / table.name).ctl("compact")
    Table(root / "bare").append("a,b\n1,2\n")
    stored.restart()
    assert_as_shown(root, shown)
    Table(root / "typed").write("upsert.csv", "id,name\n2000,new\n")
    assert (root / "typed/row/2000,new/more").read_text() == "5\n"


def test_a_cluster_holds_copies_pieces_and_an_abort(stored_cluster):
    for server in stored_cluster.servers:
        run(TABLETFS, "check", server.data)
    data = stored_cluster.servers[1].data
    tablets = list(unflushed(data))
    assert_holds_bulk_batches(data, tablets)
    for each in (tablets, unflushed(stored_cluster.servers[0].data)):
        assert any(re.search("stage.*commit", commands, re.S) for _, commands in each)
    assert any("abort" in commands for _, commands in tablets)
    assert any("outcome" in commands for _, commands in tablets)
    assert any("staged" in manifest and "commit" not in commands for manifest, commands in tablets)
    # A reset to an entry follows a copy, here of the catalog and of a tablet.
    log = "".join(dumps(data, "wal/*.wal").values())
    assert len(set(re.findall(r"group (\d+) term \d+ index [1-9]\d*: reset", log))) == 2


def test_a_cluster_reads_as_it_did_and_can_be_changed(stored_cluster):
    cluster = stored_cluster
    master, second, third = cluster.servers
    # The third alone has flushed `pieces`, so without it that table must come from the log.
    master.start()
    second.start()
    root = cluster.mount().root
    assert_rows(root, REPLICATED)
    assert_as_shown(root, cluster.home / "shown")

    third.start()
    cluster.wait_healthy(replicas=3)
    # With the second away, no batch commits unless the third has it too.
    second.stop()
    for name in REPLICATED:
        Table(root / name).append("5000,new\n")
    assert_rows(root, {name: each | {5000: "new"} for name, each in REPLICATED.items()})
    count = len(cluster.listing("tablets"))
    cluster.mounts[0].stop()
    for server in (third, master, second):
        server.stop()
        assert run(TABLETFS, "check", server.data).stdout.startswith(f"ok: tablets {count},")
        assert " error: " not in server.messages()
