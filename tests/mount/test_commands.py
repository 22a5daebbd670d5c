"""The command line: mount, unmount, their options, and help."""

import errno
import os
import re
import signal

import pytest

from harness import FRUIT, HEADER, Table, refused, run
from mounting import TABLETFS


def mount_in_background(mount, *arguments):
    run(TABLETFS, *arguments)
    mount.adopt()


def test_version_names_the_program():
    assert re.fullmatch(r"tabletfs \d+\.\d+\.\d+\n", run(TABLETFS, "--version").stdout)


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ([], ["mount", "unmount", "dump"]),
        (["mount"], ["MOUNTPOINT", "memory=", "512M", "flush_size=", "32M", "log="]),
        (["unmount"], ["MOUNTPOINT"]),
        (["dump"], ["FILE"]),
    ],
)
def test_help_is_everywhere(command, words):
    text = run(TABLETFS, *command, "--help").stdout
    assert [word for word in words if word not in text] == []


@pytest.mark.parametrize("arguments", [[], ["mount"], ["mount", "x"], ["unmount"], ["dump"]])
def test_missing_arguments_are_an_error(arguments):
    result = run(TABLETFS, *arguments, check=False)
    assert result.returncode > 0
    assert result.stderr


def test_unknown_command_is_named():
    result = run(TABLETFS, "moutn", check=False)
    assert result.returncode > 0
    assert "moutn" in result.stderr


def test_every_documented_option_is_accepted(new_mount):
    mount = new_mount()
    mount.start(
        "memory=256M,flush_size=1M,split_size=2G,reads=follower,timeout=5s,dead_after=1h,insecure"
    )
    assert Table.create(mount.root / "t", rows=FRUIT).read() == HEADER + FRUIT


def test_libfuses_own_options_reach_the_kernel(new_mount):
    mount = new_mount().start(
        "max_read=8K,sync,dirsync,noatime,subtype=tabletfs,user=root,max_idle_threads=1"
    )
    shown = run("findmnt", "-no", "OPTIONS", mount.root).stdout.strip().split(",")
    assert {"max_read=8192", "sync", "dirsync", "noatime"} <= set(shown)
    assert Table.create(mount.root / "t", rows=FRUIT).read() == HEADER + FRUIT


@pytest.mark.parametrize(
    ("option", "reason"),
    [
        ("subtype=other", "unmount and status"),
        ("blkdev", "block device"),
        ("blksize=4096", "block device"),
        ("max_threads=4", "each caller needs a thread"),
        ("clone_fd", "interrupted call"),
    ],
)
def test_the_rest_of_libfuses_options_are_refused_with_the_reason(new_mount, option, reason):
    mount = new_mount()
    result = run(TABLETFS, "mount", mount.data, mount.root, "-o", option, check=False)
    assert result.returncode == 2
    assert f"option {option.split('=')[0]}" in result.stderr
    assert reason in result.stderr


def test_a_data_directory_is_made_with_those_above_it(new_mount):
    mount = new_mount()
    mount.data = mount.data / "far" / "down"
    mount.start()
    assert (mount.data / "identity").exists()


def test_a_file_is_refused_as_a_data_directory(new_mount):
    mount = new_mount()
    mount.data.touch()
    result = run(TABLETFS, "mount", mount.data, mount.root, check=False)
    assert (result.returncode, f"{mount.data} is a file" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    "option",
    [
        "memroy=1G",
        "max_read=x",
        "max_idle_threads=0",
        "max_idle_threads=2x",
        "key_file=absent",
        "memory=lots",
        "flush_size=-1",
        "timeout=soon",
        "reads=any",
        "split_size=0",
    ],
)
def test_bad_option_is_refused_by_name_and_changes_nothing(new_mount, option):
    mount = new_mount()
    result = run(TABLETFS, "mount", mount.data, mount.root, "-o", option, check=False)
    assert result.returncode > 0
    assert option.split("=")[0] in result.stderr
    assert not mount.is_attached()
    assert not mount.data.exists()


def test_missing_mountpoint_is_named(tmp_path):
    result = run(TABLETFS, "mount", tmp_path / "data", tmp_path / "nowhere", check=False)
    assert result.returncode > 0
    assert "nowhere" in result.stderr


def test_mount_returns_once_it_works_and_unmount_once_the_directory_is_free(new_mount):
    mount = new_mount()
    mount_in_background(mount, "mount", mount.data, mount.root)
    Table.create(mount.root / "t", rows=FRUIT)
    run(TABLETFS, "unmount", mount.root)
    assert not mount.is_attached()

    second = new_mount()
    second.data = mount.data
    assert Table(second.start().root / "t").read() == HEADER + FRUIT


def test_the_form_that_fstab_uses_mounts(new_mount):
    mount = new_mount()
    mount_in_background(mount, mount.data, mount.root, "-o", "rw,memory=256M,dev,suid")
    assert run("findmnt", "-no", "FSTYPE", mount.root).stdout == "fuse.tabletfs\n"
    assert Table.create(mount.root / "t", rows=FRUIT).count() == 3


def test_one_process_holds_a_data_directory(mount, new_mount, fruit):
    second = new_mount()
    result = run(TABLETFS, "mount", mount.data, second.root, check=False)
    assert result.returncode > 0
    assert str(mount.data) in result.stderr
    assert not second.is_attached()
    assert fruit.read() == HEADER + FRUIT


def test_a_dead_mount_does_not_block_the_next(own_mount):
    table = Table.create(own_mount.root / "t", rows=FRUIT)
    own_mount.kill(detach=False)
    mount_in_background(own_mount, "mount", own_mount.data, own_mount.root)
    assert table.read() == HEADER + FRUIT


def test_sigterm_unmounts_cleanly(own_mount):
    table = Table.create(own_mount.root / "t", rows=FRUIT)
    os.kill(own_mount.pid, signal.SIGTERM)
    own_mount.wait()
    assert not own_mount.is_attached()
    own_mount.kill()
    own_mount.start()
    assert table.read() == HEADER + FRUIT


@pytest.mark.parametrize("end", ["ENODEV", "ECONNABORTED"])
def test_either_end_of_the_kernels_connection_is_a_clean_one(new_mount, end):
    """The second comes of a narrow race in an unmount, so it is injected."""
    mount = new_mount()
    mount.launcher = ["strace", "-fD", "-o/dev/null", "-P/dev/fuse", "-etrace=read"]
    mount.launcher += [f"-einject=read:error={end}:when=100+"]
    mount.start(environment={"LSAN_OPTIONS": "detect_leaks=0"})  # It cannot run while traced.
    while mount.is_running():
        run("ls", "-R", mount.root, check=False)
    mount.wait()
    mount.kill()


def test_unmount_of_a_plain_directory_fails(tmp_path):
    result = run(TABLETFS, "unmount", tmp_path, check=False)
    assert result.returncode > 0
    assert str(tmp_path) in result.stderr


def test_read_only_mount_refuses_every_change(own_mount):
    table = Table.create(own_mount.root / "t", rows=FRUIT)
    own_mount.restart("ro")
    with refused(errno.EROFS):
        table.append("4,fig,2.00\n")
    with refused(errno.EROFS):
        (own_mount.root / "u").mkdir()
    assert table.read() == HEADER + FRUIT


def test_log_option_makes_the_file(new_mount, tmp_path):
    new_mount().start(f"log={tmp_path}/tabletfs.log")
    assert (tmp_path / "tabletfs.log").is_file()
