"""Writes the first inputs of each fuzzer into DIRECTORY/NAME.

The binary ones come from real servers, so they follow the formats as those change. The servers run
with no_checksums.c, like the fuzzers.
"""

import fnmatch
import hashlib
import os
import struct
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from mounting import TABLETFS
from serving import Cluster

# FUZZ_TABLE of support/fuzz.h, and some of its values.
COLUMNS = {
    "id int": "7",
    "name text": '"a, ""b"""',
    "flag boolean": "true",
    "tiny tinyint": "-12",
    "small smallint": "300",
    "big bigint": "9007199254740993",
    "single float": "1.5",
    "twice double DEFAULT 1": "-2.5e-7",
    "price decimal(10,2)": "19.90",
    "huge decimal(38,9)": "12345678901234567890.5",
    "day date": "2026-03-01",
    "at timestamp": "2026-03-01 12:00:07.25",
    "atz timestamptz": "2026-03-01T12:00:07+05:30",
    "short varchar(4)": "héé",
    "raw binary": "a\\x00",
}
NAMES = [column.split()[0] for column in COLUMNS]
HEADER = ",".join(NAMES) + "\n"
CREATE = f"CREATE TABLE ({', '.join(COLUMNS)}, PRIMARY KEY (id, name))"
PARTITIONS = """ PARTITION BY HASH (name) PARTITIONS 2,
    RANGE (id) (PARTITION VALUES < 100, PARTITION 100 <= VALUES < 9000) WITH (history = '1d')"""
ALTERS = [
    "ALTER TABLE ADD COLUMN more int DEFAULT 3 NOT NULL",
    "ALTER TABLE t ALTER COLUMN tiny TYPE text; ALTER TABLE RENAME COLUMN big TO `b b`",
    "ALTER TABLE DROP COLUMN single; ALTER TABLE SET (compression = 'zstd', history = '2h')",
    "ALTER TABLE ADD RANGE PARTITION 9000 <= VALUES",
]
VIEWS = [
    "where/id.gt.3/where/name.prefix.a%2C/select/id,price/limit/5",
    "at/-0s/where/day.in.2026-03-01,2026-03-02/where/raw.is.notnull",
    "with/delimiter.semicolon,decimal.comma,dates.dmy,null.NA,skip.1,encoding.latin1",
]
WIDE = "CREATE TABLE (FAMILY a VERSIONS 3, FAMILY b TTL '30d' MIN_VERSIONS 1 COMPRESSION zstd)"
ALTER_WIDE = "ALTER TABLE ADD FAMILY c; ALTER TABLE ALTER FAMILY a VERSIONS ALL"
CELLS = ["row,column,timestamp,value\nr,a:q,1,v\\x00\nr,b:,,w\n", "row,a:q,b:z\nr,1,2\ns,,3\n"]
WIDE_VIEWS = ["versions/2/where/row.prefix.r/where/column.gte.a:q/select/a:q,value", "row/r/a:q"]
SPELLINGS = ["1 Mar 2026", "March 1, 2026 2:05 PM UTC", "01.03.2026", "1,234.50", "nan", "+7e0"]
FILES = [
    "\ufeffsep=;\r\nSales\r\n\r\nId;Price;Day\r\n1;1,50;01.03.2026\r\n2;NA;\r\nTotal;1,50;\r\n",
    "id\tname\n1\ta\\tb\n2\t\\N\n",
    '{"id":1,"name":"\\u00e9\\ud83d\\ude00","price":1.50,"more":{"a":[1,null]}}\n',
]


def rows(ids: Iterable[int], plain: bool = False) -> str:
    """Values that repeat get a dictionary, and `plain` ones do not."""
    rest = ",".join(list(COLUMNS.values())[2:])
    return "".join(
        f"{n},n{n},{rest.replace('5', str(n % 6)) if plain else rest}\n"
        if n % 5
        else f"{n},n{n}{',' * (len(COLUMNS) - 2)}\n"
        for n in ids
    )


def texts() -> Iterator[tuple[str, bytes]]:
    files = [HEADER + ",".join(COLUMNS.values()) + "\n" + rows(range(4)), *FILES]
    for syntax, text in zip([0, 0, 1, 2], files, strict=True):
        yield "csv", bytes([syntax, 0, 14 if text is files[0] else 1, 9]) + text.encode()
        for table in (0, 3):
            for options in ("", "skip-bad,ignore,header.yes"):
                yield "loader", bytes([table + syntax, 1]) + f"{options}\0{text}".encode()
    yield "csv", bytes([0, 0, 13 + 14, 9]) + rows(range(4)).encode()
    for text in [*(f"{CREATE}{PARTITIONS}\0{alter}" for alter in ALTERS), "PRIMARY KEY (a, b)"]:
        yield "sql", text.encode()
    for text in [*VIEWS, "row/7,a/price", "since/5/with/every.1s,rowid"]:
        yield "path", b"\0" + text.encode()
    yield "sql", f"{WIDE}\0{ALTER_WIDE}".encode()
    yield from (("loader", b"\6\1\0" + text.encode()) for text in CELLS)
    yield "loader", b'\10\1\0{"row":"r","a:q":"v"}\n'
    yield from (("path", b"\1" + text.encode()) for text in WIDE_VIEWS)
    for text in [*COLUMNS.values(), *SPELLINGS]:
        yield "value", bytes([0, 9, 2]) + text.encode()


def use_table(table: Path) -> Iterator[tuple[str, bytes]]:
    table.mkdir()
    (table / "schema.sql").write_text(CREATE + PARTITIONS)
    (table / "insert.csv").write_text(HEADER + rows(range(60)) + rows(range(100, 140), plain=True))
    (table / "ctl").write_text("flush\n")
    for first, alter in enumerate(ALTERS):
        (table / "update.csv").write_text(f"id,name,price\n{first},n{first},1\n")
        (table / "delete.csv").write_text(f"id,name\n{first + 9},n{first + 9}\n")
        (table / "schema.sql").write_text(alter)
    for name in ["rows.parquet", "commits.csv", *(f"{view}/rows.csv" for view in VIEWS[:2])]:
        (table / name).read_bytes()
    for command in ("flush", "split", "compact"):
        (table / "ctl").write_text(command + "\n")
        for directory, _, names in os.walk(table / "tablets"):
            for name in fnmatch.filter(names, "*.cfile"):
                with suppress(FileNotFoundError):  # compacted meanwhile
                    yield "cfile", Path(directory, name).read_bytes()


def use_wide_table(table: Path) -> None:
    table.mkdir()
    (table / "schema.sql").write_text(WIDE)
    for text in CELLS:
        (table / "upsert.csv").write_text(text)
    (table / "delete.csv").write_text("s,b\n")
    (table / "schema.sql").write_text(ALTER_WIDE)
    (table / "ctl").write_text("flush\n")
    (table / WIDE_VIEWS[0] / "cells.csv").read_bytes()


def stored(data: Path) -> Iterator[tuple[str, bytes]]:
    for path in data.rglob("*"):
        content = path.read_bytes() if path.is_file() else b""
        if content.startswith(b"TFSMANIF"):
            yield "manifest", content
        elif content.startswith(b"TFSCMETA"):
            yield "log", content[:1000]
        elif content.startswith(b"TFSWALOG"):
            head, *writes = content.rstrip(b"\0").split(b"WRIT")
            yield from (("log", head + b"WRIT" + write) for write in writes)


def packets(record: bytes) -> Iterator[tuple[str, bytes]]:
    """A few of each type, kind and size."""
    seen = set()
    offset = 0
    while offset + 4 <= len(record):
        (size,) = struct.unpack_from("<I", record, offset)
        frame = record[offset + 4 : offset + 4 + size]
        offset += 4 + size
        sort = (frame[:2], frame[14:15], size // 16)
        if size > 14 and frame[0] < 4 and sort not in seen:
            seen.add(sort)
            yield "wire", frame


def binaries(home: Path) -> Iterator[tuple[str, bytes]]:
    os.environ["LD_PRELOAD"] = str(TABLETFS.parent / "tests/fuzz/libno_checksums.so")
    os.environ["TABLETFS_RECORD"] = str(home / "record")
    cluster = Cluster(home, limit_seconds=120, masters=1, others=2, options="")
    try:
        mount = cluster.start().mount()
        yield from use_table(mount.root / "t")
        use_wide_table(mount.root / "w")
        for name in ("status", "metrics"):
            (mount.root / ".cluster" / name).read_bytes()
    finally:
        for mount in cluster.mounts:
            mount.kill()
        for server in cluster.servers:
            server.kill()
    yield from stored(cluster.servers[0].data)
    yield from packets((home / "record").read_bytes())


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        for name, content in [*texts(), *binaries(Path(home))]:
            path = Path(sys.argv[1], name, hashlib.sha1(content).hexdigest())
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


if __name__ == "__main__":
    main()
