"""What a process holds, for the tests that bound it."""

import os
from pathlib import Path

MIB = 1 << 20
DEFAULT_MEMORY = 512 * MIB
LONG = bool(os.environ.get("TABLETFS_LONG"))


def status(pid, name):
    return int(Path(f"/proc/{pid}/status").read_text().split(f"\n{name}:")[1].split()[0])


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def is_sanitized(pid):
    maps = Path(f"/proc/{pid}/maps").read_text()
    return "libasan" in maps or "libtsan" in maps


def assert_within(pid, limit=DEFAULT_MEMORY):
    """A sanitizer's own memory would hide the program's."""
    peak = status(pid, "VmHWM") << 10
    print(f"peak resident memory: {peak // MIB} MiB")
    assert is_sanitized(pid) or peak <= limit, f"{peak // MIB} MiB were resident"
