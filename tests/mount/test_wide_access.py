"""The owner and mode of a family hold on every path."""

import os
import subprocess

import pytest

from harness import run
from users import OTHER, as_other, may, ownership
from wide import CELLS, FAMILIES, PEOPLE, Wide

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


@pytest.fixture
def table(new_mount):
    """Anybody may do anything, but to the family info."""
    table = Wide.create(new_mount().start("allow_other").root / "t", FAMILIES, PEOPLE)
    table.ctl("flush")
    table.append("dee,info:name,1,Dee\n")
    table.path.chmod(0o777)
    (table / "families/info").chmod(0o700)
    return table


def test_no_path_shows_a_cell_of_a_private_family(table):
    old = table.records("commits.csv")[0]["version"]
    listed = run("find", ".", "-type", "f", cwd=table.path).stdout.split()
    views = [
        "",
        "versions/all/",
        "where/value.prefix.A/",
        "limit/9/",
        f"at/{old}/",
        "families/info/",
    ]
    files = ["cells.csv", "cells.jsonl", "cells.parquet", "rows.csv", "count", "row/ann.json"]
    shut = [view + name for view in views for name in files if "row" not in name]
    shut += [view + name for view in ("", views[4], views[5]) for name in files if "row" in name]
    shut += [f"since/{old}/changes.csv", "follow.csv", "errors", "../t.csv", "row/ann/info:name"]
    shut += ["select/info:name,hits:home/rows.csv", "where/column.gte.hits:/cells.csv"]
    shut += [name for name in listed if "/info/" in name or name.endswith("tablet.metadata")]
    shut += [f"{table.tablet().path.relative_to(table.path)}/cells.csv"]
    script = 'for name; do cat "$name" > /dev/null 2>&1 && echo "$name"; done'
    assert as_other(table, script, *shut).stdout == ""
    assert run("sh", "-c", script, "sh", *shut, cwd=table.path).stdout.split() == shut
    assert as_other(table, "grep -rlE 'Ann|Bob|Dee' .").stdout == ""
    assert not may(table, "ls row/ann")
    assert not may(table, "mv cells.csv copy.tmp")
    assert "family info" in "".join(table.errors())

    for path in ("families/hits/cells.csv", "where/column.prefix.hits:/cells.csv"):
        assert as_other(table, f"cat {path}").stdout == table.read(path)
    assert as_other(table, "cat row/ann/hits:home select/hits:home/count").stdout == "72\n"

    version = table.version()
    table.write("schema.sql", "ALTER TABLE DROP FAMILY info")
    assert may(table, "cat cells.csv")
    assert not may(table, f"cat at/{version}/cells.csv")
    assert "info:" not in as_other(table, f"cat since/{version}/changes.csv").stdout
    table.write("schema.sql", "ALTER TABLE ADD FAMILY info")
    assert may(table, "cat families/info/cells.csv")
    assert not may(table, f"cat since/{version}/changes.csv")
    assert not may(table, f"cat at/{version}/families/info/cells.csv")
    assert as_other(table, "grep -rlE 'Ann|Bob|Dee' .").stdout == ""


def test_no_path_changes_a_family_that_may_only_be_read(table):
    (table / "families/info").chmod(0o755)
    assert as_other(table, "cat cells.csv").stdout == table.read()
    for script in [
        "printf 'ann,hits:x,1\\nann,info:x,1\\n' >> cells.csv",
        "echo ann,info:x,1 >> families/info/cells.csv",
        "printf 'row,info:x\\nann,1\\n' >> rows.csv",
        f"printf '{CELLS}' > cells.csv",
        f"printf '{CELLS}' > where/row.eq.ann/cells.csv",
        "sed -i /Bob/d cells.csv",
        "echo ann > delete.csv",
        "echo ann,info > delete.csv",
        "echo delete,ann,,, > changes.csv",
        "echo ann,info:age,1 > increment.csv",
        "echo ann,info:age,1 > where/value.eq.30/update.csv",
        "echo x > row/ann/info:name",
        "echo '{\"info:x\":1}' > row/ann.json",
        "rm row/ann.json",
        "rm row/ann/info:name",
        "rm where/row.eq.ann/cells.csv",
        "echo 'ALTER TABLE DROP FAMILY info' > schema.sql",
        "chmod 777 families/info",
    ]:
        with table.unchanged():
            assert as_other(table, script).returncode != 0, script
    assert may(table, "echo bob,hits:home,1,9 >> cells.csv && echo ann > families/hits/delete.csv")
    assert may(table, "echo cy,hits > delete.csv && printf 8 > row/dee/hits:home")
    assert table.values() == ["30", "Annie", "9", "Bob", "8", "Dee"]


def test_a_family_can_be_given_to_a_user_who_may_not_write_the_table(new_mount):
    mount = new_mount().start("allow_other")
    Wide.create(mount.root / "t", FAMILIES, PEOPLE).path.chmod(0o711)
    os.chown(mount.root / "t/families/hits", OTHER, OTHER)
    mount.restart("allow_other")
    table = Wide(mount.root / "t")
    assert ownership(table / "families/hits") == (OTHER, OTHER, 0o711)
    assert ownership(table / "families/info") == (0, 0, 0o711)
    assert may(table, "chmod 600 families/hits && sed -i s/,7/,8/ families/hits/cells.csv")
    assert may(table, "echo dee,hits:home,1,4 >> cells.csv")
    assert not may(table, "echo dee,info:name,1,Dee | cat >> cells.csv")
    assert not may(table, "cat cells.csv")
    assert table.values("families/hits/") == ["8", "1", "4"]
    table.path.chmod(0o700)
    assert not may(table, "cat families/hits/cells.csv")


FOLLOW = """
import os, sys
file = os.open("follow.csv", os.O_RDONLY)
print(os.read(file, 4096), flush=True)
for _ in sys.stdin:
    try:
        print(os.read(file, 4096), flush=True)
    except OSError as error:
        print(error.strerror, flush=True)
"""


def test_an_open_feed_does_not_show_a_private_family_that_is_added_later(table):
    (table / "families/info").chmod(0o755)
    with subprocess.Popen(
        ["/usr/bin/python3", "-c", FOLLOW],
        cwd=table.path,
        user=OTHER,
        group=OTHER,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as follower:

        def follow():
            print(file=follower.stdin, flush=True)
            return follower.stdout.readline()

        follower.stdout.readline()
        table.write("schema.sql", "ALTER TABLE ADD FAMILY open, ADD FAMILY shut")
        (table / "families/open").chmod(0o644)
        table.append("ann,open:x,1,plain\n")
        assert "plain" in follow()
        (table / "families/shut").chmod(0o700)
        table.append("ann,shut:x,1,secret\n")
        assert follow() == "Permission denied\n"
