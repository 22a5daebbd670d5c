"""A batch is what one process writes until it closes or fsyncs. It commits whole or not at all."""

import errno
import os
import re
import signal

import pytest

from harness import FRUIT, HEADER, assert_same, bulk_rows, python, refused, run, write_all

SHELLS = ["bash", "dash"]

# Appends the file that it is given to rows.csv, says so, and then runs the code that follows.
WRITER = """
import os, subprocess, sys
fd = os.open('rows.csv', os.O_WRONLY | os.O_APPEND)
data = open(sys.argv[1], 'rb').read()
while data:
    data = data[os.write(fd, data):]
print('written', flush=True)
"""


@pytest.fixture(params=["small", "bulk"])
def batch(request, tmp_path):
    path = tmp_path / "batch.csv"
    path.write_text("100,fig,2.00\n" if request.param == "small" else bulk_rows())
    return path


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    "command",
    ["echo {}", r"printf '%s\n' {}", """gawk 'BEGIN {{ print "{}" }}'"""],
    ids=["echo", "printf", "gawk"],
)
def test_a_writer_that_ignores_close_still_sees_its_error(fruit, shell, command):
    def status(line, name):
        return fruit.shell(f"{command.format(line)} >> {name}", shell=shell, check=False).returncode

    with fruit.unchanged():
        assert status("4,fig,cheap", "rows.csv") != 0
        assert status("1,fig,2.00", "rows.csv") != 0
        assert status("4,fig,2.00", "update.csv") != 0
    assert len(fruit.errors()) == 3
    assert status("4,fig,2.00", "rows.csv") == 0
    assert fruit.ids() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("name", "line", "code"),
    [
        ("rows.csv", b"5,lime,cheap\n", errno.EINVAL),
        ("rows.csv", b"1,lime,1.00\n", errno.EEXIST),
        ("rows.csv", b"4,lime,1.00\n", errno.EEXIST),
        ("changes.csv", b"update,9,lime,1.00\n", errno.ENOKEY),
    ],
)
def test_write_itself_fails_and_so_does_the_rest_of_the_batch(fruit, name, line, code):
    prefix = b"_op,id,name,price\ninsert," if name == "changes.csv" else b""
    with fruit.refusing(code), fruit.open(name, "a") as file:
        file.write(prefix + b"4,fig,2.00\n")
        with refused(code):
            file.write(line)
        with refused(code):
            file.write(b"6,kiwi,1.00\n")


def test_a_refusal_is_one_line_in_both_error_files(mount, fruit):
    with fruit.refusing(errno.EINVAL):
        fruit.append(HEADER + '4,fig,"12,5x"\n')
    (message,) = fruit.errors()
    assert re.fullmatch(
        rf"\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d\+00 {fruit.path.name}: line 2, column price: "
        r'"12,5x" is not a decimal\(10,2\); nothing was written',
        message,
    )
    assert (mount.root / ".errors").read_text().splitlines()[-1] == message


def test_a_duplicate_is_named_with_its_line(fruit):
    with fruit.refusing(errno.EEXIST, "line 3", "4711"):
        fruit.append("4711,fig,1\n5,lime,1\n4711,kiwi,1\n")


def test_a_refusal_reaches_the_terminal_with_control_characters_escaped(fruit, spawn):
    leader, follower = os.openpty()
    with open(leader, "rb", buffering=0) as screen, open(follower, "wb") as terminal:
        script = r"printf '4,fig,\033[31mred\n' >> rows.csv"
        assert spawn("bash", "-c", script, cwd=fruit.path, stderr=terminal).wait() == 1
        terminal.write(b"the end")
        terminal.flush()
        shown = b""
        while b"the end" not in shown:
            shown += screen.read(4096)
    assert b"line 1, column price" in shown
    assert b"\x1b" not in shown
    assert "\x1b" not in fruit.read("errors")


def test_a_bad_last_line_undoes_a_whole_bulk_batch(fruit):
    rows = bulk_rows()
    with fruit.refusing(errno.EINVAL, f"line {len(rows.splitlines()) + 1}, column price"):
        fruit.append(rows + "4,fig,cheap\n")
    assert fruit.rowsets() == []


def test_nothing_is_visible_until_close(fruit, batch):
    with fruit.open("rows.csv", "a") as file, fruit.unchanged():
        write_all(file, batch.read_bytes())
    assert_same(fruit.read(), HEADER + FRUIT + batch.read_text())


def test_fsync_commits_and_begins_another_batch(table):
    with refused(errno.EINVAL), table.open("rows.csv", "a") as file:
        file.write(b"name,id\nfig,4\n")
        os.fsync(file.fileno())
        assert table.ids() == [4]
        file.write(b"lime,5\n")
        os.fsync(file.fileno())
        file.write(b"kiwi,6\nplum,seven\n")
    assert table.read() == HEADER + "4,fig,\n5,lime,\n"


def test_a_writer_that_has_synced_is_still_told_from_its_child_and_its_own_death(table, spawn):
    code = """import os, signal
file = os.open("rows.csv", os.O_WRONLY | os.O_APPEND)
for line in b"1,a,\\n", b"2,b,\\n":
    os.write(file, line)
    os.fsync(file)
os.write(file, b"3,c,\\n")
if os.fork() == 0:
    os._exit(os.fsync(file) or 0)
os.wait()
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert spawn(*python(code), cwd=table.path).wait() == -signal.SIGKILL
    assert table.ids() == [1, 2]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["SIGKILL", "SIGTERM"])
def test_a_killed_writer_commits_nothing(fruit, spawn, batch, how):
    with fruit.unchanged():
        writer = spawn(*python(WRITER + "input()", batch), cwd=fruit.path)
        assert writer.stdout.readline() == "written\n"
        writer.send_signal(how)
        assert writer.wait() == -how
    fruit.append("100,lime,1.00\n")
    assert fruit.ids() == [1, 2, 3, 100]


@pytest.mark.parametrize(
    ("ending", "commits"),
    [("os._exit(3)", False), ("os._exit(0)", True), ("os.close(fd); os._exit(3)", True)],
)
def test_a_writer_that_fails_with_the_file_open_commits_nothing(fruit, batch, ending, commits):
    assert run(*python(WRITER + ending, batch), cwd=fruit.path, check=False).stdout == "written\n"
    assert_same(fruit.read(), HEADER + FRUIT + (batch.read_text() if commits else ""))


def test_the_end_of_a_pipeline_commits_what_it_was_given(table):
    table.shell("{ echo 4,fig,2.00; kill -KILL $BASHPID; } | cat >> rows.csv")
    assert table.ids() == [4]


@pytest.mark.parametrize("child", [["true"], ["false"], ["sh", "-c", "kill -KILL $$"]])
@pytest.mark.parametrize("inherits", [False, True], ids=["closed at exec", "closed at exit"])
def test_a_child_that_inherited_the_descriptor_does_not_end_the_batch(table, child, inherits):
    with table.open("rows.csv", "a") as file:
        file.write(b"4,fig,2.00\n5,lime,1")
        run(*child, check=False, pass_fds=[file.fileno()] if inherits else [])
        assert table.count() == 0
        file.write(b"7.50\n")
    assert table.read() == HEADER + "4,fig,2.00\n5,lime,17.50\n"


def test_threads_of_one_process_write_one_batch(table):
    code = """
import os, threading
fd = os.open('rows.csv', os.O_WRONLY | os.O_APPEND)
thread = threading.Thread(target=os.write, args=(fd, b'4,fig,2.00\\n'))
thread.start()
thread.join()
os.close(fd)
os._exit(1)
"""
    assert run(*python(code), cwd=table.path, check=False).stderr == ""
    assert table.ids() == [4]


@pytest.mark.parametrize("shell", SHELLS)
def test_commands_that_share_a_redirection_make_a_batch_each_under_one_header(fruit, shell):
    before = len(fruit.records("commits.csv"))
    fruit.shell(r"{ env printf 'name,id\nfig,4\n'; env echo lime,5; } > rows.csv", shell=shell)
    assert fruit.read() == HEADER + "4,fig,\n5,lime,\n"
    assert len(fruit.records("commits.csv")) == before + 2


def test_a_writer_is_a_stream_whatever_its_offsets(fruit):
    with fruit.open("rows.csv", "a") as file:
        file.write(b"4,fig,")
        fruit.shell("echo 5,lime,1.00 >> rows.csv")
        os.fstat(file.fileno())
        file.write(b"2.00\n")
    assert fruit.read() == HEADER + FRUIT + "4,fig,2.00\n5,lime,1.00\n"


def test_opening_and_closing_commits_nothing(fruit):
    with fruit.unchanged():
        fruit.shell(": >> rows.csv; : > upsert.csv; echo id,name,price >> rows.csv")
