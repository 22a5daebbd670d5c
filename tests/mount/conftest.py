"""Fixtures that make mounts and processes, and clear them away whatever happens."""

import itertools
import os
import re
import shutil
import signal
from contextlib import ExitStack

import pytest

from mounting import TABLETFS, Mount
from serving import Cluster

pytest.register_assert_rewrite("damage", "harness", "moving", "users")

from harness import FRUIT, SCHEMA, Table, end, start  # noqa: E402 (only now are asserts rewritten)

# A test that passes its time limit gets this long to fail by itself before its mounts are killed.
GRACE_SECONDS = 5
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")

# A shell's background job ignores SIGINT, and so would the programs that tests press Ctrl-C on.
signal.signal(signal.SIGINT, signal.default_int_handler)

table_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def limit_seconds(pytestconfig):
    return (
        float(pytestconfig.getoption("timeout") or pytestconfig.getini("timeout")) + GRACE_SECONDS
    )


@pytest.fixture(scope="session")
def reports(tmp_path_factory):
    """Where a sanitized build leaves its reports, even from the background."""
    if not TABLETFS.exists():
        pytest.exit(f"{TABLETFS} is missing; build it, or set TABLETFS", 1)
    directory = tmp_path_factory.mktemp("sanitizer")
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
        os.environ[name] = f"log_path={directory}/report:{os.environ.get(name, '')}"
    os.environ["LC_ALL"] = "C.UTF-8"
    os.environ["TABLETFS_SMALL_MEMORY"] = "1"
    return directory


def assert_no_report(directory):
    texts = []
    for path in directory.iterdir():
        texts.append(path.read_text())
        path.unlink()
    assert not any(map(SANITIZER_REPORT.search, texts)), "\n".join(texts)


def finish(mount):
    """Unmounts, and fails if the process died by itself or ended badly."""
    try:
        if mount.is_running():
            mount.stop()
        elif mount.pid:
            mount.wait()
    finally:
        mount.kill()
        shutil.rmtree(mount.data, ignore_errors=True)
    messages = mount.stderr.read_text(errors="replace")
    assert not SANITIZER_REPORT.search(messages), messages


@pytest.fixture(scope="session")
def shared(tmp_path_factory, limit_seconds, reports):
    mount = Mount(tmp_path_factory.mktemp("shared"), limit_seconds)
    with ExitStack() as stack:
        if os.environ.get("TABLETFS_CLUSTER"):
            cluster = Cluster(tmp_path_factory.mktemp("cluster"), limit_seconds, 3, 0, "")
            stack.callback(finish_cluster, cluster)
            mount.masters = cluster.start().addresses
        yield mount
        finish(mount)
    assert_no_report(reports)


@pytest.fixture(autouse=True)
def _watched(shared, reports):
    shared.renew()
    yield
    assert_no_report(reports)


@pytest.fixture
def mount(shared):
    """The one mount of all the tests that neither stop it nor measure it."""
    if not shared.is_running():
        shared.start()
    yield shared
    if not shared.is_running():
        finish(shared)


@pytest.fixture
def new_mount(tmp_path, limit_seconds):
    """Makes mounts for this test alone, not yet started."""
    numbers = itertools.count(1)
    with ExitStack() as stack:

        def make():
            mount = Mount(tmp_path / f"node{next(numbers)}", limit_seconds)
            stack.callback(finish, mount)
            return mount

        yield make


@pytest.fixture
def own_mount(new_mount):
    return new_mount().start()


def finish_cluster(cluster):
    """Stops the mounts and then the servers, and fails if any died by itself or ended badly."""
    with ExitStack() as stack:
        for server in cluster.servers:
            stack.callback(server.close)
        for mount in cluster.mounts:
            stack.callback(finish, mount)
    for server in cluster.servers:
        messages = server.stderr.read_text(errors="replace")
        assert not SANITIZER_REPORT.search(messages), messages


@pytest.fixture
def new_cluster(tmp_path, limit_seconds):
    """Makes clusters for this test alone, not yet started. `others` are not masters."""
    numbers = itertools.count(1)
    with ExitStack() as stack:

        def make(masters=3, others=0, options=""):
            home = tmp_path / f"cluster{next(numbers)}"
            cluster = Cluster(home, limit_seconds, masters, others, options)
            stack.callback(finish_cluster, cluster)
            return cluster

        yield make


@pytest.fixture
def cluster(new_cluster):
    """Three running masters, with no mount yet."""
    return new_cluster().start()


@pytest.fixture
def new_path(mount):
    """Gives names for tables in the shared mount."""
    return lambda: mount.root / f"t{next(table_numbers)}"


@pytest.fixture
def new_table(new_path):
    return lambda schema=SCHEMA, rows="": Table.create(new_path(), schema, rows)


@pytest.fixture
def table(new_table):
    """An empty table of SCHEMA."""
    return new_table()


@pytest.fixture
def fruit(new_table):
    """A table of SCHEMA that holds FRUIT."""
    return new_table(rows=FRUIT)


@pytest.fixture
def spawn():
    """Starts programs that run beside the test, and are killed after it."""
    with ExitStack() as stack:

        def launch(*command, **options):
            process = start(*command, **options)
            stack.callback(end, process)
            return process

        yield launch
