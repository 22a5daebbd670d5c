"""Writers that never close: with/every."""

import errno
import os
import signal

import pytest

from harness import FRUIT, HEADER, Table, refused, write_all
from mounting import wait_until

OFTEN = "with/every.20ms"
NEVER = "with/every.1h"


def test_tail_f_makes_a_table_and_each_line_appears_while_it_runs(new_path, tmp_path, spawn):
    table = Table(new_path())
    table.path.mkdir()
    log = tmp_path / "app.log"
    log.write_text('{"n": 0}\n')
    target = table / "with/every.1s,skip-bad/insert.jsonl"
    tail = spawn("sh", "-c", 'exec tail -f "$0" >> "$1"', log, target)
    wait_until(lambda: table.read() == "n\n0\n", "the timer")
    with log.open("a", buffering=1) as file:
        file.write('Traceback:\n{"n": 1}\n{"n": 2')
        file.flush()
        wait_until(lambda: table.read() == "n\n0\n1\n", "the timer")
        file.write("3}\n")
        wait_until(lambda: table.read() == "n\n0\n1\n23\n", "the timer")
    (message,) = table.errors()
    assert 'line 2: "Traceback:"' in message
    assert tail.poll() is None


@pytest.mark.parametrize("ending", ["kill -9 $$", "exit 1"])
def test_a_writer_that_ends_badly_commits_its_complete_lines(table, ending):
    script = f'exec >> {NEVER}/rows.csv; printf "$1"; {ending}'
    result = table.shell(script, FRUIT + "4,fig,1", shell="sh", check=False)
    assert result.returncode in (1, -signal.SIGKILL)
    assert table.read() == HEADER + FRUIT


def test_fsync_commits_complete_lines_and_close_the_rest(fruit):
    with fruit.open(f"{NEVER}/rows.csv", "w") as file:
        write_all(file, 'name,id\nfig,4\n"two\n')
        os.fsync(file.fileno())
        assert fruit.ids() == [4]
        write_all(file, 'lines",5')
    assert fruit.read() == HEADER + '4,fig,\n5,"two\nlines",\n'


def test_a_refusal_fails_every_later_write(table):
    with table.open(f"{OFTEN}/insert.csv", "w") as file:
        write_all(file, FRUIT)
        wait_until(lambda: table.count() == 3, "the timer")
        with refused(errno.EEXIST):
            write_all(file, "1,again,1\n")
        with refused(errno.EEXIST):
            os.close(os.dup(file.fileno()))
        with refused(errno.EEXIST):
            write_all(file, "4,fig,1\n")
        with refused(errno.EEXIST):
            file.close()
    assert "line 4" in table.errors()[0]
    assert table.count() == 3


def test_a_refusal_by_the_timer_is_heard_at_the_next_write(new_table):
    table = new_table("PRIMARY KEY (id)")
    with refused(errno.EEXIST), table.open(f"{OFTEN}/insert.csv", "w") as file:
        write_all(file, "id\n1\n1\n")
        wait_until(table.errors, "the timer")
        write_all(file, "2\n")
        pytest.fail("the write was accepted")


def test_an_idle_stream_commits_nothing_and_ignore_keeps_it_going(fruit):
    with fruit.open(f"{OFTEN},ignore/insert.csv", "w") as file:
        for n in range(4, 8):
            write_all(file, f"1,again,1\n{n},new,1\n")
            wait_until(lambda: fruit.count() == n, "the timer")  # noqa: B023 (it is called at once)
    assert len(fruit.records("commits.csv")) == 5
