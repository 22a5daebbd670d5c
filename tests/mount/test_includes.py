"""No file includes what the architecture forbids, even by way of other headers, and any two
headers can be included together."""

import re
from collections import Counter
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
PRIVATE = re.compile(r"Private[\s*]+to[\s*]+this[\s*]+folder")

# fs reaches data through the client alone. Beyond it, fs may name only the headers that describe
# what the client hands out, and may see only those that the client's own headers need.
BEHIND_THE_CLIENT = re.compile(r"cluster/(?!client/)|engine/|meta/|raftlog/")
FS_MAY_NAME = {"engine/tablet/description.h", "meta/spans.h", "meta/table.h"}
FS_MAY_SEE = FS_MAY_NAME | {
    "cluster/master/census.h",
    "cluster/master/orders.h",
    "cluster/read/protocol.h",
    "engine/block/blocks.h",
    "meta/cluster.h",
}


def may_see(layer, other):
    return layer == other or any(may_see(lower, other) for lower in BELOW[layer])


def is_allowed(path, header, text, directly):
    """`text` is that of the header, or None for a library's."""
    layer = path.split("/")[0]
    if text is None:
        return all(layer == owner for name, owner in LIBRARIES.items() if re.match(name, header))
    if any(path.startswith(a) and header.startswith(b) for a, b in STRANGERS.items()):
        return False
    if layer == "fs" and BEHIND_THE_CLIENT.match(header):
        return header in (FS_MAY_NAME if directly else FS_MAY_SEE)
    if directly and not path.startswith(f"{dirname(header)}/") and PRIVATE.search(text):
        return False
    return may_see(layer, header.split("/")[0])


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
        for name in seen:
            if not is_allowed(path, name, sources.get(name), name in included(path)):
                found.add((path, name))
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
        ("engine/b.c", "<fuse3/fuse.h>", "fuse3/fuse.h"),
        ("fs/a.c", '"engine/tablet/tablet.h"', "engine/tablet/tablet.h"),
        ("fs/b.c", '"engine/block/blocks.h"', "engine/block/blocks.h"),
        ("fs/c.c", '"meta/catalog.h"', "meta/catalog.h"),
        ("fs/d.c", '"cluster/client/client_state.h"', "cluster/node/parts.h"),
        ("cluster/node/a.c", '"engine/tablet/state.h"', "engine/tablet/state.h"),
        ("cluster/a.c", "<lmdb.h>", "lmdb.h"),
        ("cluster/b.c", "<raft.h>", "raft.h"),
    ]
    found = offences(sources | {path: f"#include {name}\n" for path, name, _ in planted})
    assert {(path, header) for path, _, header in planted} <= found


def test_no_two_exported_types_have_one_name(sources):
    tags = Counter(re.findall(r"\b(?:struct|enum|union) (tfs_\w+) \{", "".join(sources.values())))
    assert tags["tfs_batch"] == 1
    assert [tag for tag, count in tags.items() if count > 1] == []
