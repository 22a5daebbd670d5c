"""Directories that earlier releases stored open whole. tests/stored/make.sh made each archive."""

import stat

import pytest

from harness import Table, run
from mounting import PROJECT, TABLETFS

ARCHIVES = sorted((PROJECT / "tests/stored").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def stored(request, new_mount):
    """A mount, not yet started, beside the files that its release showed."""
    mount = new_mount()
    run("tar", "--extract", "--file", request.param, "--directory", mount.data.parent)
    return mount


def assert_as_shown(mount):
    shown = mount.data.parent / "shown"
    names = [path.relative_to(shown) for path in shown.rglob("*") if path.is_file()]
    assert len(names) > 50
    for name in names:
        assert (mount.root / name).read_text() == (shown / name).read_text(), name


def test_there_is_an_archive():
    assert ARCHIVES


def test_it_holds_deltas_and_rows_that_are_only_in_the_log(stored):
    run(TABLETFS, "check", stored.data)
    root = stored.start().root
    assert list(root.glob("typed/tablets/*/rowsets/*/undo/*.cfile"))
    assert list(root.glob("typed/tablets/*/rowsets/*/redo/*.cfile"))
    assert any("7,late," in path.read_text() for path in root.glob("typed/tablets/*/memrowset/*"))
    assert len(list(root.glob("divided/tablets/*"))) == 2


def test_a_manifest_carries_a_quiet_family(stored):
    dumps = [run(TABLETFS, "dump", path).stdout for path in stored.data.rglob("*.manifest")]
    assert sum("carried rows" in dump for dump in dumps) == 1
    quiet = stored.start().root / "wide_quiet"
    assert not list(quiet.glob("tablets/*/families/quiet/rowsets/*"))
    assert (quiet / "families/quiet/cells.csv").read_text().splitlines()[1:] == [
        "ann,quiet:name,2,Anne",
        "cy,quiet:name,1,Cy",
    ]


def test_its_present_and_past_read_as_they_did_and_it_can_be_changed(stored):
    root = stored.start().root
    assert_as_shown(stored)
    assert (root / "typed/row/1,name1/price").read_text() == "10.00\n"
    assert (root / "keyless/rows.csv").read_text() == "a,b\n2,x\n2,x\n3,y\n"
    assert (root / "wide/row/bob/info:%00").read_bytes() == b"\xff"
    assert stat.S_IMODE((root / "wide/families/hits").stat().st_mode) == 0o766

    for name in ("typed", "divided", "keyless", "wide", "wide_quiet"):
        Table(root / name).ctl("compact")
    Table(root / "bare").append("a,b\n1,2\n")
    stored.restart()
    assert_as_shown(stored)
    Table(root / "typed").write("upsert.csv", "id,name\n2000,new\n")
    assert (root / "typed/row/2000,new/more").read_text() == "5\n"
