"""What keeps a mount from starting or ending is named, with its fix."""

import pytest

from harness import FRUIT, HEADER, Table, run
from mounting import TABLETFS
from serving import reserve_port

# It runs a program as one who cannot override a file's mode.
UNPRIVILEGED = "setpriv --bounding-set=-dac_override --inh-caps=-dac_override"


def complaint(*command):
    result = run(*command, check=False)
    assert result.returncode == 1, result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ("exec", "/dev/fuse: No such file or directory; run modprobe fuse"),
        (
            f": > /dev/fuse; chmod 0 /dev/fuse; exec {UNPRIVILEGED}",
            "/dev/fuse: Permission denied; mount as root, or have root",
        ),
    ],
    ids=["missing", "forbidden"],
)
def test_without_the_device_nothing_is_made(new_mount, setup, words):
    """The /dev here is an empty one of the test's own, and its "fuse" is a plain file."""
    if run("unshare", "--mount", "true", check=False).returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    mount = new_mount()
    script = f'mount -t tmpfs none /dev; {setup} "$@"'
    command = (TABLETFS, "mount", mount.data, mount.root, "-f")
    assert words in complaint("unshare", "--mount", "sh", "-ec", script, "sh", *command)
    assert not mount.data.exists()


def test_a_mount_that_fusermount3_makes_works(new_mount):
    """Users other than root always mount that way, and with auto_unmount so does root."""
    mount = new_mount().start("auto_unmount")
    assert Table.create(mount.root / "t", rows=FRUIT).read() == HEADER + FRUIT
    mount.stop()
    assert not mount.is_attached()


def test_a_mount_point_that_is_taken(mount, fruit, tmp_path):
    message = complaint(TABLETFS, "mount", tmp_path / "data", mount.root)
    assert f"{mount.root} is already mounted; use it, run tabletfs unmount" in message
    assert not (tmp_path / "data").exists()
    assert fruit.count() == 3


def test_a_mount_point_that_somebody_stands_in(own_mount, spawn):
    visitor = spawn("cat", cwd=own_mount.root)
    assert "leave it and close its files" in complaint(TABLETFS, "unmount", own_mount.root)
    assert own_mount.is_running()
    visitor.communicate()


def test_a_data_directory_that_is_locked(mount, new_mount):
    message = complaint(TABLETFS, "mount", mount.data, new_mount().root)
    assert f"{mount.data} is in use by another tabletfs process; unmount that first" in message


def test_a_master_that_does_not_answer(new_mount):
    with reserve_port() as closed:
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        message = complaint(TABLETFS, "mount", address, new_mount().root)
    assert address in message
    assert "check the addresses, and that tabletfs serve runs there" in message
