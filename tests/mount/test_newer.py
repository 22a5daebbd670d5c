"""A file that a newer release wrote is refused as that, and is never taken for damage."""

import errno
import re
import struct
import zlib

import pytest

from damage import ROWS, check, damage_ids, filled
from harness import HEADER, assert_same, refused

ADVICE = "it was written by a newer release of tabletfs, so use that release"
BLAME = re.compile("damage|backup|check the disk|afresh")

# The name in messages: the files, and their magic number.
KINDS = {
    "identity file": ("identity", b"TFSIDENT"),
    "catalog": ("catalog/data.mdb", b"TFSCATLG"),
    "log": ("wal/*.wal", b"TFSWALOG"),
    "manifest": ("tablets/*.manifest", b"TFSMANIF"),
    "container": ("data/*.data", b"TFSCDATA"),
    "container metadata": ("data/*.metadata", b"TFSCMETA"),
    "block id file": ("data/ids", b"TFSBLKID"),
    "CFile": ("data/*.data", b"TFSCFILE"),
}
READ_AT_START = [kind for kind in KINDS if kind != "CFile"]


def header(magic, version):
    start = magic + struct.pack("<I", version)
    return start + struct.pack("<I", zlib.crc32(start))


def reseal_catalog(data):
    """The root record ends with a CRC of its key and itself. Before it, LMDB has its size."""
    for found in re.finditer(b"TFSCATLG", bytes(data)):
        start = found.start()
        end = start + struct.unpack_from("=H", data, start - 16)[0] - 4
        struct.pack_into("<I", data, end, zlib.crc32(data[start - 8 : end]))


def change_version(node, kind, old=1, new=2):
    pattern, magic = KINDS[kind]
    (path,) = node.data.glob(pattern)
    data = bytearray(path.read_bytes())
    assert header(magic, old) in data
    data = data.replace(header(magic, old), header(magic, new))
    if kind == "catalog":
        reseal_catalog(data)
    path.write_bytes(data)


def assert_calls_it_newer(text, kind):
    assert f"{kind} format version 2 is unknown; this tabletfs reads version 1; {ADVICE}" in text
    assert not BLAME.search(text), text


@pytest.fixture
def node(own_mount):
    """A stopped mount, with the table t."""
    filled(own_mount.root / "t")
    own_mount.stop()
    return own_mount


@pytest.mark.parametrize("kind", KINDS)
def test_check_names_it(node, kind):
    change_version(node, kind)
    result = check(node)
    assert result.returncode == 1
    assert {line.split(":")[0] for line in result.stdout.splitlines()} == {"newer"}
    assert_calls_it_newer(result.stdout + result.stderr, kind)
    assert f"{node.data} cannot be verified: {ADVICE}" in result.stderr


def test_check_counts_only_what_is_broken(node):
    change_version(node, "manifest")
    damage_ids(node)
    result = check(node)
    assert [line.split(":")[0] for line in result.stdout.splitlines()] == ["damaged", "newer"]
    assert "is damaged in 1 place\n" in result.stderr


@pytest.mark.parametrize("kind", READ_AT_START)
def test_a_mount_does_not_start_and_loses_nothing(node, kind):
    change_version(node, kind)
    with pytest.raises(RuntimeError, match="did not start"):
        node.start()
    node.kill()
    assert_calls_it_newer(node.stderr.read_text(), kind)
    change_version(node, kind, 2, 1)
    assert_same((node.start().root / "t/rows.csv").read_text(), HEADER + ROWS)


@pytest.mark.parametrize("kind", READ_AT_START)
def test_a_server_does_not_start_and_loses_nothing(new_cluster, kind):
    cluster = new_cluster(masters=1).start()
    table = filled(cluster.mount().root / "t")
    (server,) = cluster.servers
    server.stop()
    change_version(server, kind)
    with pytest.raises(RuntimeError, match="ended"):
        server.start()
    server.kill()
    assert_calls_it_newer(server.messages(), kind)
    change_version(server, kind, 2, 1)
    server.start()
    assert_same(table.read(), HEADER + ROWS)


def test_a_block_is_refused_when_it_is_read(node):
    change_version(node, "CFile")
    table = node.start().root / "t"
    with refused(errno.ENOTSUP):
        (table / "rows.csv").read_text()
    with refused(errno.ENOTSUP):
        (table / "ctl").write_text("scrub\n")
    assert_calls_it_newer((table / "errors").read_text() + node.stderr.read_text(), "CFile")
