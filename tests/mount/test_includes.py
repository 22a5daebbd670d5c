"""No file includes what the architecture forbids, even by way of other headers."""

import re
from functools import cache
from posixpath import dirname, normpath

import pytest

from mounting import PROJECT

BELOW = {
    layer: above.split()
    for layer, above in re.findall(
        r"^tfs_layer\((\w+)(?: ABOVE ([a-z ]+))?", (PROJECT / "CMakeLists.txt").read_text(), re.M
    )
}
LIBRARIES = {"fuse": "fs", "lmdb": "meta", "raft[./]": "raftlog", "microhttpd": "cli"}
STRANGERS = {"cluster/master": "cluster/replica", "cluster/replica": "cluster/master"}


def may_see(layer, other):
    return layer == other or any(may_see(lower, other) for lower in BELOW[layer])


def is_allowed(path, header, ours):
    layer = path.split("/")[0]
    if not ours:
        return all(layer == owner for name, owner in LIBRARIES.items() if re.match(name, header))
    strangers = any(path.startswith(a) and header.startswith(b) for a, b in STRANGERS.items())
    return may_see(layer, header.split("/")[0]) and not strangers


def offences(sources):
    @cache
    def included(path):
        names = re.findall(r'^\s*#\s*include\s*[<"](.*?)[>"]', sources.get(path, ""), re.M)
        beside = (normpath(f"{dirname(path)}/{name}") for name in names)
        return [near if near in sources else name for near, name in zip(beside, names, strict=True)]

    found = set()
    for path in sources:
        seen, waiting = set(), [path]
        while waiting:
            new = set(included(waiting.pop())) - seen
            seen |= new
            waiting += new
        found |= {(path, name) for name in seen if not is_allowed(path, name, name in sources)}
    return found


@pytest.fixture(scope="module")
def sources():
    return {
        str(path.relative_to(PROJECT)): path.read_text()
        for layer in BELOW
        for path in (PROJECT / layer).rglob("*")
        if path.suffix in (".c", ".h", ".cpp")
    }


def test_the_includes_follow_the_arrows(sources):
    assert offences(sources) == set()


def test_each_kind_of_offence_is_found(sources):
    planted = [
        ("engine/a.c", '"cluster/wire/wire.h"', "cluster/wire/wire.h"),
        ("raftlog/a.c", '"../column/batch.h"', "column/batch.h"),
        ("meta/a.c", "<format/sql/sql.h>", "format/sql/sql.h"),
        ("cluster/replica/a.c", '"cluster/master/census.h"', "cluster/master/census.h"),
        ("cluster/master/a.c", '"cluster/read/holds.h"', "cluster/replica/replica.h"),
        ("cli/a.c", '"fs/kernel/session.h"', "fuse_lowlevel.h"),
        ("cluster/a.c", "<lmdb.h>", "lmdb.h"),
        ("cluster/b.c", "<raft.h>", "raft.h"),
    ]
    found = offences(sources | {path: f"#include {name}\n" for path, name, _ in planted})
    assert {(path, header) for path, _, header in planted} <= found
