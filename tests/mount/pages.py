"""Reads the examples of a page under docs/, and types them into a shell.

An example is a `console` block. A command follows `$ `, or `NAME$ ` on another machine, and goes on
in lines that begin with `> `. The other lines are what it prints, where `…` stands for any part of
a line. A command that prints nothing must succeed.
"""

import re
import shlex
import subprocess
from typing import NamedTuple

from mounting import PROJECT, TABLETFS

DOCS = PROJECT / "docs"
COMMAND = re.compile(r"^(\w*)\$ (.*(?:\n> .*)*)\n", re.M)


class Step(NamedTuple):
    machine: str
    command: str
    output: str


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def examples(page, heading=None):
    """The steps of each example in a page, or in one of its sections."""
    text = (DOCS / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [steps(block) for block in blocks(text, "console")]


def steps(block):
    before, *parts = COMMAND.split(block)
    assert before == "", "an example begins with a command"
    return [
        Step(machine, command.replace("\n> ", "\n"), output)
        for machine, command, output in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]


class Reader:
    """A person at a shell, in the directory that holds the mount's `data` and `mnt`. The fixtures
    watch the mount, so it is started and stopped through them."""

    def __init__(self, mount, spawn):
        self.mount = mount
        self.shell = spawn("bash", cwd=mount.root.parent, stderr=subprocess.STDOUT)
        self.provide("tabletfs", TABLETFS)

    def provide(self, name, path):
        self.type(f'{name}() {{ {shlex.quote(str(path))} "$@"; }}')

    def enter(self, command, shown):
        if mounting := re.fullmatch(r"tabletfs mount (\S+) mnt -o (\S+)", command):
            self.mount.masters = mounting[1]
            self.mount.start(mounting[2])
        elif command == "tabletfs unmount mnt":
            self.mount.stop()
        else:
            self.type(command, shown)

    def type(self, command, shown=""):
        print(f"{command}\nprintf '\\0%d\\n' $?", file=self.shell.stdin, flush=True)
        answer = ""
        while "\0" not in answer:
            line = self.shell.stdout.readline()
            assert line, f"the shell ended at {command}: {answer}"
            answer += line
        printed, status = answer.split("\0")
        pattern = ".*".join(map(re.escape, shown.split("…")))
        assert re.fullmatch(pattern, printed), f"{command} printed\n{printed}and not\n{shown}"
        assert shown or status == "0\n", f"{command} failed"
