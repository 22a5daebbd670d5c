"""Ways to damage a data directory, and a table in which the damage can be aimed."""

import os
import shutil

from harness import SCHEMA, Table, run
from mounting import TABLETFS

MARK = b"the-mark-of-row-7"
PLAIN = " WITH (compression = 'none')"
ROWS = "".join(f"{n},{MARK.decode() if n == 7 else f'name{n}'},1.00\n" for n in range(300))


def flip(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 0x10]))


def flip_text(directory, pattern, text):
    """Damages each place where the files hold this text."""
    places = 0
    for path in directory.glob(pattern):
        data = path.read_bytes()
        offset = data.find(text)
        while offset >= 0:
            flip(path, offset)
            places += 1
            offset = data.find(text, offset + 1)
    assert places


def damage_block(node):
    flip_text(node.data, "data/*.data", MARK)


def damage_records(node):
    flip(next(node.data.glob("data/*.metadata")), 40)


def damage_manifest(node):
    flip(min(node.data.glob("tablets/*.manifest"), key=lambda path: int(path.stem)), 30)


def damage_log(node):
    flip(max(node.data.glob("wal/*.wal"), key=lambda path: int(path.stem)), 30)


def lose_log(node):
    shutil.rmtree(node.data / "wal")


def damage_catalog(node):
    flip_text(node.data, "catalog/data.mdb", b"TFSCATLG")


def damage_catalog_pages(node):
    """The first offset in each of LMDB's leaf pages now points far outside the file."""
    path, size = node.data / "catalog/data.mdb", os.sysconf("SC_PAGE_SIZE")
    data = bytearray(path.read_bytes())
    for page in range(2 * size, len(data), size):
        data[page + 16 : page + 18] = b"\xf0\xff"
    path.write_bytes(data)


def damage_identity(node):
    flip(node.data / "identity", 30)


def damage_ids(node):
    flip(node.data / "data/ids", 20)


def filled(path, partitions=""):
    table = Table.create(path, SCHEMA + partitions + PLAIN, ROWS)
    table.ctl("flush")
    return table


def check(node):
    return run(TABLETFS, "check", node.data, check=False)


def status(mount):
    return (mount.root / ".cluster/status").read_text()
