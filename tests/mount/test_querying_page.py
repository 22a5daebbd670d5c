"""The examples in the pages print what those say that they do."""

import re
import shlex

import pytest

from harness import run
from mounting import PROJECT


@pytest.mark.parametrize("name", ["querying.md", "wide-tables.md"])
def test_the_examples_run_as_shown(own_mount, name):
    page = (PROJECT / "docs" / name).read_text()
    session = "".join(re.findall(r"^```console\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    commands = [line for line in session.splitlines() if line.startswith("$ ")]
    assert len(commands) > 20
    script = "".join(f"printf '%s\\n' {shlex.quote(line)}\n{line[2:]}\n" for line in commands)
    assert run("bash", "-c", f"exec 2>&1\n{script}", cwd=own_mount.root).stdout == session
