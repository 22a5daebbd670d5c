"""tablets/ID/layout: rowsets drawn over their keys."""

import re

from harness import SCHEMA, Table

LINE = re.compile(r"^ *\d+ \|(.{40})\| +(\d+) +\S+ +(\d+) +(\d+\+?) +(.*)$", re.M)


def rows(ids):
    return "".join(f"{n},name{n},1.00\n" for n in ids)


def drawn(table):
    """The bar, rows, redo, deltamem and keys of each rowset."""
    return LINE.findall(table.tablet().read("layout"))


def test_rows_in_memory_are_not_drawn(fruit):
    heading, _, picture = fruit.tablet().read("layout").splitlines()
    assert re.fullmatch(r"tablet \d+: [1-9]\d* bytes in memory wait for a flush", heading)
    assert picture == "no rowsets on disk"


def test_pending_deltas_show_in_memory_and_then_in_redo_files(table):
    table.append(rows(range(2000)))
    table.ctl("flush")
    assert drawn(table) == [("=" * 40, "2000", "0", "0", "0 to 1999")]
    table.write("update.csv", "id,name\n5,a\n6,b\n")
    assert drawn(table) == [("#" * 40, "2000", "0", "2", "0 to 1999")]
    table.ctl("flush")
    assert drawn(table) == [("#" * 40, "2000", "2", "0", "0 to 1999")]


def test_keys_cannot_send_control_characters_to_a_terminal(new_table):
    table = new_table("CREATE TABLE (k text PRIMARY KEY)", '"a\nb\x1b[31m"\n')
    table.ctl("flush")
    assert len(drawn(table)) == 1
    assert "\x1b" not in table.tablet().read("layout")


def test_a_mount_of_a_cluster_draws_the_same(new_cluster):
    table = Table.create(new_cluster(1).start().mount().root / "t", SCHEMA, rows(range(10)))
    table.ctl("flush")
    table.write("delete.csv", "id\n3\n")
    assert drawn(table) == [("#" * 40, "10", "0", "1", "0 to 9")]
