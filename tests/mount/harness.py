"""What the mount tests share: running programs, and a table as a user handles it."""

import csv
import errno
import io
import operator
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from mounting import PEERS

# The table of most tests.
SCHEMA = "CREATE TABLE (id int PRIMARY KEY, name text, price decimal(10,2))"
HEADER = "id,name,price\n"
FRUIT = "1,apple,0.50\n2,pear,0.75\n3,plum,1.20\n"

# A batch of this size is well past what goes through the MemRowSet.
BULK_BYTES = 8 << 20

# What the comparisons of where/ mean.
ORDERS = {
    "eq": operator.eq,
    "neq": operator.ne,
    "lt": operator.lt,
    "lte": operator.le,
    "gt": operator.gt,
    "gte": operator.ge,
}


def start(*command, **options):
    """Starts a program in a process group of its own, with pipes of text unless told otherwise."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    defaults = {**pipes, "encoding": "utf-8", "errors": "replace", "start_new_session": True}
    return subprocess.Popen([str(word) for word in command], **{**defaults, **options})


def end(process):
    """Kills what `start` started, with its children."""
    if process.returncode is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def run(*command, check=True, **options):
    process = start(*command, **options)
    try:
        stdout, stderr = process.communicate()
    finally:
        end(process)
    assert not check or process.returncode == 0, f"{command}: {process.returncode}: {stderr}"
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def race(spawn, table, scripts, shell="bash"):
    """Runs the scripts, all let go at once, and gives their exit statuses."""
    shells = [spawn(shell, "-c", f"echo; read go; {script}", cwd=table.path) for script in scripts]
    for process in shells:
        process.stdout.readline()
    for process in shells:
        process.stdin.close()
    return [process.wait() for process in shells]


def python(code, *arguments):
    """The command that runs Python code in a process of its own."""
    return (sys.executable, "-S", "-c", code, *arguments)


def peer(name):
    """The path of a program of another project. Without it, a test is skipped, or fails in CI."""
    path = PEERS / "bin" / name
    if not path.exists():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{path} is missing; scripts/test installs it with micromamba")
    return path


@contextmanager
def refused(*codes):
    """Expects a system call in the block to fail with one of these errno values."""
    with pytest.raises(OSError, match="Errno") as caught:
        yield
    assert errno.errorcode[caught.value.errno] in [errno.errorcode[code] for code in codes]


def write_all(file, data):
    view = memoryview(data.encode() if isinstance(data, str) else data)
    while view:
        view = view[file.write(view) :]


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def assert_same(actual, expected):
    """As ==, but quick to explain itself when the texts are long."""
    if actual != expected:
        ours, theirs = actual.splitlines(), expected.splitlines()
        for number, (line, wanted) in enumerate(zip(ours, theirs, strict=False), 1):
            assert line == wanted, f"line {number}"
        pytest.fail(f"{len(ours)} lines and not {len(theirs)}, or other line ends")


def bulk_rows(first=100, tag="row"):
    """Lines for SCHEMA in key order, BULK_BYTES of them."""
    ids = range(first, first + BULK_BYTES // 200)
    return "".join(f"{n},{tag}{f'{n * 7919:012x}' * 16},{n % 1000}.25\n" for n in ids)


class Table:
    def __init__(self, path: Path):
        self.path = path

    @classmethod
    def create(cls, path, schema=SCHEMA, rows=""):
        path.mkdir()
        table = cls(path)
        table.write("schema.sql", schema)
        if rows:
            table.append(rows)
        return table

    def __truediv__(self, name):
        return self.path / name

    def open(self, name, mode):
        """Without a buffer, so that each call is one system call."""
        return open(self / name, mode + "b", buffering=0)

    def write(self, name, data, mode="w"):
        """One batch, from this process. A refusal raises OSError."""
        with self.open(name, mode) as file:
            write_all(file, data)

    def append(self, data):
        self.write("rows.csv", data, "a")

    def ctl(self, command):
        self.write("ctl", command + "\n")

    def shell(self, script, *arguments, shell="bash", check=True):
        return run(shell, "-c", script, shell, *arguments, cwd=self.path, check=check)

    def read(self, name="rows.csv"):
        return (self / name).read_bytes().decode()

    def records(self, name="rows.csv"):
        return parse_csv(self.read(name))

    def ids(self, name="rows.csv"):
        return [int(record["id"]) for record in self.records(name)]

    def count(self):
        return int(self.read("count"))

    def version(self):
        return int(self.read("version"))

    def errors(self):
        return self.read("errors").splitlines()

    def tablet(self):
        (tablet,) = (self / "tablets").iterdir()
        return Table(tablet)

    def rowsets(self):
        return [Table(path) for path in sorted((self.tablet() / "rowsets").iterdir())]

    @contextmanager
    def unchanged(self):
        """Expects the block to leave the rows and the version as they are."""
        rows, version = self.read(), self.version()
        yield
        assert_same(self.read(), rows)
        assert self.version() == version

    @contextmanager
    def refusing(self, code, *words):
        """Expects the block to be refused, change nothing, and add one line with these words."""
        known = len(self.errors())
        with self.unchanged(), refused(code):
            yield
        (message,) = self.errors()[known:]
        for word in words:
            assert word in message
