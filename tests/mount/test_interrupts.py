"""Ctrl-C frees whoever is blocked. The mounts here would otherwise wait for an hour."""

import errno
import signal
import subprocess
from pathlib import Path

import pytest

from harness import FRUIT, HEADER, SCHEMA, Table, python
from mounting import TABLETFS, wait_until

# Runs its first argument, waits for a line, and runs its second. It survives signals, and prints
# the errno of the second, and then that of its close.
STAGED = """
import os, signal, sys
for number in signal.SIGINT, signal.SIGUSR1:
    signal.signal(number, lambda *_: None)
file = os.open(sys.argv[1], os.O_WRONLY | os.O_APPEND)
exec(sys.argv[2])
print(flush=True)
input()
print(flush=True)
for step in sys.argv[3], "os.close(file)":
    try:
        exec(step)
        print(0)
    except OSError as error:
        print(error.errno)
"""


def wait_asleep(process):
    stat = Path(f"/proc/{process.pid}/stat")
    wait_until(lambda: stat.read_text().rpartition(") ")[2][0] in "SD", "the process to block")


def ready(process):
    assert process.stdout.readline() == "\n"
    return process


def let_go(process):
    process.stdin.write("\n")
    process.stdin.flush()
    wait_asleep(ready(process))


def assert_blocked(process, seconds=0.5):
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(seconds)


@pytest.fixture
def patient(cluster):
    table = Table.create(cluster.mount("timeout=1h").root / "t", rows=FRUIT)
    cluster.wait_healthy(3)
    yield table
    cluster.start()


def test_ctrl_c_ends_programs_that_wait_for_a_majority(cluster, patient, spawn, tmp_path):
    (tmp_path / "new.csv").write_text(HEADER + "8,new,1.00\n")
    scripts = [
        "cat rows.csv",
        "cat rows.parquet",
        "cat count",
        "echo 4,fig,2.00 >> rows.csv",
        f"seq -f %.0f,{'x' * 1000},1 100 1e9 >&3",
        "echo compact > ctl",
        "echo 'ALTER TABLE ADD COLUMN more int' > schema.sql",
        "mkdir ../other",
        f"{TABLETFS} load {tmp_path}/new.csv .",
    ]
    start = "exec 3>> upsert.csv; echo; read go; echo; exec "
    shells = [ready(spawn("bash", "-c", start + script, cwd=patient.path)) for script in scripts]
    stream = spawn("tee", patient / "with/every.1s/insert.csv")
    stream.stdin.write("5,kiwi,1.00\n")
    stream.stdin.flush()
    wait_until(lambda: patient.count() == 4, "the stream to begin")
    for server in cluster.servers:
        server.kill()
    stream.stdin.write("6,lime,1.00\n")
    stream.stdin.flush()
    for shell in shells:
        let_go(shell)
    assert_blocked(stream, 2)
    assert [shell.poll() for shell in shells] == [None] * len(shells)
    for process in (*shells, stream):
        process.send_signal(signal.SIGINT)
    for process in (*shells, stream):
        assert process.wait() != 0
    cluster.start()
    assert {1, 2, 3, 5} <= set(patient.ids()) <= {1, 2, 3, 4, 5, 6, 8}


def test_what_is_interrupted_ends_as_its_caller_is_told(cluster, patient, spawn):
    def staged(first, second):
        return ready(spawn(*python(STAGED, patient / "insert.csv", first, second)))

    writer = staged("os.write(file, b'4,fig,1\\n')", "os.write(file, b'5,kiwi,1\\n')")
    syncer = staged("os.write(file, b'6,lime,1\\n')", "os.fsync(file)")
    bystander = staged("os.write(file, b'7,date,1\\n')", "os.fsync(file)")
    for server in cluster.servers:
        server.kill()
    for process in (writer, syncer, bystander):
        let_go(process)
    assert_blocked(bystander)
    bystander.send_signal(signal.SIGUSR1)
    for process in (writer, syncer):
        process.send_signal(signal.SIGINT)
    for process in (writer, syncer):
        assert process.communicate()[0].split() == [str(errno.ETIMEDOUT)] * 2
    assert_blocked(bystander)

    cluster.start()
    assert bystander.communicate()[0].split() == ["0", "0"]
    for words in ("interrupted by a signal; nothing was written", "interrupted was written"):
        wait_until(lambda words=words: words in patient.read("errors"), words)
    assert patient.ids() == [1, 2, 3, 6, 7]


def test_ctrl_c_ends_the_wait_for_a_key_that_a_prepared_batch_holds(cluster, spawn):
    ranges = "PARTITION VALUES < 100, PARTITION 100 <= VALUES"
    schema = f"{SCHEMA} PARTITION BY RANGE (id) ({ranges}) WITH (replicas = 1)"
    table = Table.create(cluster.mount("timeout=1h").root / "t", schema)
    decider = cluster.leader("t", 1)
    assert decider is not cluster.leader("t", 0)
    batch = "os.write(file, b'1,low,1\\n101,high,1\\n')"
    holder = ready(spawn(*python(STAGED, table / "upsert.csv", batch, "os.fsync(file)")))
    decider.kill()
    try:
        let_go(holder)
        assert_blocked(holder)
        script = "while echo 1,rival,2 > upsert.csv; do :; done"
        rival = spawn("bash", "-c", script, cwd=table.path)
        assert_blocked(rival, 1)
        rival.send_signal(signal.SIGINT)
        assert rival.wait() != 0
    finally:
        decider.start()
    assert holder.communicate()[0].split() == ["0", "0"]
    assert table.ids() == [1, 101]
