"""Many processes at one table."""

import pytest

from harness import HEADER, assert_same, bulk_rows, race, write_all
from mounting import wait_until

RIVALS = 16


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_exactly_one_of_rival_echos_succeeds(table, spawn, shell):
    for key in range(5):
        scripts = [f"echo {key},rival{n},1.00 >> rows.csv" for n in range(RIVALS)]
        statuses = race(spawn, table, scripts, shell)
        assert statuses.count(0) == 1
        assert table.records()[key]["name"] == f"rival{statuses.index(0)}"


def test_no_increment_is_lost(new_table, spawn):
    table = new_table("CREATE TABLE (id int PRIMARY KEY, hits bigint)")
    script = "for _ in {1..200}; do echo 1,1 >> increment.csv || exit; done"
    assert race(spawn, table, [script] * RIVALS) == [0] * RIVALS
    assert table.read() == "id,hits\n1,3200\n"


def test_racing_opens_each_get_a_stream_of_their_own(table, spawn):
    scripts = [
        f"for id in {{{n}00..{n}49}}; do echo $id,writer{n}, >> rows.csv || exit; done"
        for n in range(1, 9)
    ]
    assert race(spawn, table, scripts) == [0] * 8
    lines = [f"{n}{k:02},writer{n},\n" for n in range(1, 9) for k in range(50)]
    assert table.read() == HEADER + "".join(lines)


def test_writers_never_interleave_and_do_not_wait_for_each_other(new_table):
    table = new_table("CREATE TABLE (writer text, n int)")
    with table.open("rows.csv", "a") as first, table.open("rows.csv", "a") as second:
        first.write(b"first,1\nfir")
        second.write(b"second,1\nsec")
        first.write(b"st,2\n")
        second.write(b"ond,2\n")
        second.close()
        assert table.count() == 2
    assert table.read() == "writer,n\nfirst,1\nfirst,2\nsecond,1\nsecond,2\n"


def test_a_stalled_writer_holds_its_keys_only_briefly(table):
    stalled = table.open("rows.csv", "a")
    stalled.write(b"1,stalled,\n")
    table.append("1,rival,\n")
    with pytest.raises(FileExistsError):
        stalled.close()
    assert table.read() == HEADER + "1,rival,\n"


def test_bulk_loads_run_side_by_side(table, spawn, tmp_path):
    parts = [bulk_rows(first) for first in (100_000, 200_000, 300_000)]
    for n, part in enumerate(parts):
        (tmp_path / f"{n}.csv").write_text(part)
    assert race(spawn, table, [f"cat {tmp_path}/{n}.csv >> rows.csv" for n in range(3)]) == [0] * 3
    assert_same(table.read(), HEADER + "".join(parts))


def test_one_of_two_bulk_loads_that_share_a_key_commits(table, spawn, tmp_path):
    parts = ["1,shared,\n" + bulk_rows(first) for first in (100_000, 200_000)]
    for n, part in enumerate(parts):
        (tmp_path / f"{n}.csv").write_text(part)
    statuses = race(spawn, table, [f"cat {tmp_path}/{n}.csv >> rows.csv" for n in range(2)])
    assert sorted(statuses) == [0, 1]
    assert_same(table.read(), HEADER + parts[statuses.index(0)])


def test_a_small_batch_commits_in_the_middle_of_a_bulk_one(table):
    rows = bulk_rows()
    with table.open("rows.csv", "a") as file:
        write_all(file, rows)
        table.shell("echo 1,small, >> rows.csv")
        assert table.ids() == [1]
    assert_same(table.read(), HEADER + "1,small,\n" + rows)


def test_readers_see_whole_batches_while_rows_change_flush_and_compact(new_table, spawn):
    table = new_table("CREATE TABLE (id int PRIMARY KEY, balance int)", "1,0\n2,0\n")
    loops = [
        r"for _ in {1..300}; do env printf '1,-1\n2,1\n' > increment.csv || exit; done",
        "while echo flush > ctl && echo compact > ctl; do :; done",
    ]
    writer, maintainer = (spawn("bash", "-c", loop, cwd=table.path) for loop in loops)

    def finished():
        assert sum(int(record["balance"]) for record in table.records()) == 0
        return writer.poll() is not None

    wait_until(finished, "the transfers", seconds=200)
    assert table.read() == "id,balance\n1,-300\n2,300\n"
    assert maintainer.poll() is None
