"""The storage as a tree of files, and `tabletfs dump`."""

import errno
import os

import pytest

from harness import FRUIT, HEADER, Table, refused, run
from mounting import TABLETFS, wait_until


def with_every_part(table):
    """Gives the table one rowset with undo, redo and unflushed changes, and a row in memory."""
    table.append(FRUIT)
    table.write("update.csv", "id,name\n1,quince\n")
    table.ctl("flush")
    table.write("update.csv", "id,name\n2,nashi\n")
    table.ctl("flush")
    table.write("update.csv", "id,name\n3,sloe\n")
    table.append("4,fig,2.00\n")
    (rowset,) = table.rowsets()
    return rowset


def cfiles(rowset):
    return sorted(rowset.path.rglob("*.cfile"))


def test_small_writes_wait_in_memory_until_a_flush(fruit):
    tablet = fruit.tablet()
    assert tablet.read("memrowset/rows.csv") == HEADER + FRUIT
    assert fruit.rowsets() == []
    with fruit.unchanged():
        fruit.ctl("flush")
    assert tablet.read("memrowset/rows.csv") == HEADER
    assert [rowset.read() for rowset in fruit.rowsets()] == [HEADER + FRUIT]
    assert tablet.read() == HEADER + FRUIT


def test_flush_size_starts_a_flush(new_mount):
    table = Table.create(new_mount().start("flush_size=1M").root / "t")
    for batch in range(20):
        table.append("".join(f"{batch * 100 + n},{'x' * 1000},\n" for n in range(100)))
    wait_until(table.rowsets, "a flush")
    assert table.ids() == list(range(2000))


def test_an_unknown_ctl_command_is_refused(fruit):
    with fruit.refusing(errno.EINVAL, "flsuh"):
        fruit.ctl("flsuh")


def test_a_rowset_shows_its_six_parts(table):
    rowset = with_every_part(table)
    assert sorted(os.listdir(rowset / "base")) == ["id.cfile", "name.cfile", "price.cfile"]
    assert (rowset / "bloom.cfile").read_bytes()
    assert (rowset / "adhoc_index.cfile").read_bytes()
    assert [len(os.listdir(rowset / name)) for name in ("undo", "redo")] == [1, 1]
    (change,) = rowset.records("deltamem.csv")
    assert (change["row"], change["column"], change["value"]) == ("2", "name", "sloe")
    assert rowset.read() == HEADER + "1,quince,0.50\n2,nashi,0.75\n3,sloe,1.20\n"


def test_compact_merges_rowsets_and_folds_their_changes(table):
    with_every_part(table)
    table.append("0,lime,1.00\n")
    with table.unchanged():
        table.ctl("flush")
        table.ctl("compact")
    (rowset,) = table.rowsets()
    assert rowset.read() == table.read()
    assert os.listdir(rowset / "redo") == []
    assert rowset.records("deltamem.csv") == []


def test_tablet_metadata_is_names_and_values(fruit):
    lines = fruit.tablet().read("tablet.metadata").splitlines()
    assert int(dict(line.split(": ", 1) for line in lines)["term"]) >= 1


def test_the_log_lists_commits_until_they_are_flushed(fruit):
    tablet, version = fruit.tablet(), str(fruit.version())
    assert tablet.read("wal.csv").startswith("index,term,kind,version,bytes\n")
    assert version in [entry["version"] for entry in tablet.records("wal.csv")]
    fruit.ctl("flush")
    assert version not in [entry["version"] for entry in tablet.records("wal.csv")]


def test_each_cfile_is_its_cut_of_a_container(mount, table):
    rowset = with_every_part(table)
    header = "part,column,server,container,offset,length,rows,encoding,compression\n"
    assert rowset.read("rowset.metadata").startswith(header)
    cuts = []
    for part in rowset.records("rowset.metadata"):
        containers = Table(mount.root / ".cluster/servers" / part["server"] / "data")
        with containers.open(f"{part['container']}.data", "r") as file:
            cuts.append(os.pread(file.fileno(), int(part["length"]), int(part["offset"])))
        if part["part"] == "base":
            assert cuts[-1] == (rowset / f"base/{part['column']}.cfile").read_bytes()
        blocks = containers.records(f"{part['container']}.metadata")
        (block,) = (block for block in blocks if block["offset"] == part["offset"])
        assert (block["length"], block["rowset"]) == (part["length"], rowset.path.name)
    assert sorted(cuts) == sorted(path.read_bytes() for path in cfiles(rowset))


def test_the_tree_under_tablets_is_read_only(fruit):
    with fruit.unchanged(), refused(errno.EACCES, errno.EROFS):
        fruit.tablet().append("4,fig,2.00\n")


def test_tools_that_walk_the_whole_mount_finish(own_mount, tmp_path):
    root = own_mount.root
    (root / "bare").mkdir()
    Table.create(root / "empty")
    with_every_part(Table.create(root / "t"))
    for command in (["ls", "-lRa"], ["du", "-s"], ["find"]):
        assert run(*command, root).stderr == ""
    assert f"{root}/t/rows.csv" in run("grep", "-rl", "sloe", root).stdout.splitlines()

    assert run("tar", "-C", root, "-cf", tmp_path / "all.tar", ".").stderr == ""
    archived = run("tar", "-xOf", tmp_path / "all.tar", "./t/rows.csv").stdout
    assert archived == Table(root / "t").read()


def test_dump_decodes_every_kind_of_cfile(table):
    rowset = with_every_part(table)
    dumps = {path: run(TABLETFS, "dump", path).stdout for path in cfiles(rowset)}
    assert all(dumps.values())
    for name, value in (("base/name.cfile", "plum"), ("undo/*", "apple"), ("redo/*", "nashi")):
        assert value in dumps[next(rowset.path.glob(name))]


@pytest.mark.parametrize("pattern", ["*.data", "*.metadata", "*.wal", "*.manifest"])
def test_dump_decodes_the_files_of_a_data_directory(own_mount, pattern):
    with_every_part(Table.create(own_mount.root / "t"))
    own_mount.stop()
    paths = list(own_mount.data.rglob(pattern))
    assert paths
    assert all(run(TABLETFS, "dump", path).stdout for path in paths)


@pytest.mark.parametrize("damage", ["flipped bit", "cut short", "foreign"])
def test_dump_refuses_a_damaged_file(table, tmp_path, damage):
    data = (with_every_part(table) / "base/name.cfile").read_bytes()
    damaged = {
        "flipped bit": data.replace(b"plum", b"plul"),
        "cut short": data[:-5],
        "foreign": FRUIT.encode(),
    }
    (tmp_path / "x.cfile").write_bytes(damaged[damage])
    result = run(TABLETFS, "dump", tmp_path / "x.cfile", check=False)
    assert result.returncode == 1
    assert "x.cfile" in result.stderr


def test_a_damaged_page_is_never_served(own_mount):
    table = Table.create(own_mount.root / "t", rows=FRUIT)
    table.ctl("flush")
    own_mount.stop()
    (container,) = (path for path in own_mount.data.rglob("*.data") if b"pear" in path.read_bytes())
    container.write_bytes(container.read_bytes().replace(b"pear", b"peas"))
    own_mount.start()
    with refused(errno.EIO):
        table.read()
