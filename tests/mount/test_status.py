"""How `tabletfs status` looks."""

import errno
import os
import pty
import re
import tty
from contextlib import suppress

import pytest

from damage import damage_block, filled
from harness import FRUIT, Table, refused, run
from mounting import TABLETFS

GREEN, RED, PLAIN = "\x1b[32m", "\x1b[1;31m", "\x1b[0m"


def on_a_terminal(mount, **environment):
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **environment}
    run(TABLETFS, "status", mount.root, stdout=theirs, env=environment, check=False)
    os.close(theirs)
    text = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while data := terminal.read(4096):
            text += data
    return text.decode()


def test_a_terminal_gets_the_same_words_in_colour(own_mount):
    Table.create(own_mount.root / "good", rows=FRUIT)
    assert on_a_terminal(own_mount).startswith(f"{GREEN}OK: 1 server, 1 table, 1 tablet{PLAIN}\n")
    table = filled(own_mount.root / "bad")
    damage_block(own_mount)
    with refused(errno.EIO):
        table.ctl("scrub")
    text = on_a_terminal(own_mount)
    assert text.startswith(f"{RED}PROBLEM: ")
    assert re.search(f"^{re.escape(f'{RED}damaged{PLAIN}')} .* bad$", text, re.M)
    assert re.search(f"^{re.escape(f'{GREEN}ok{PLAIN}')} .* good$", text, re.M)
    piped = run(TABLETFS, "status", own_mount.root, check=False)
    assert (piped.returncode, piped.stdout) == (1, re.sub(r"\x1b\[[\d;]+m", "", text))


@pytest.mark.parametrize("environment", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_colour_can_be_turned_off(own_mount, environment):
    text = on_a_terminal(own_mount, **environment)
    assert text.startswith("OK: ")
    assert "\x1b" not in text
