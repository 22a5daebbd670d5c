"""Requests that wait may outnumber a server's threads, and must not shut out what they wait for."""

from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from harness import FRUIT, HEADER, SCHEMA, Table, bulk_rows, write_all
from mounting import wait_until

CROWD = 80  # a server has 64 threads for reads and writes


def handlers(server):
    names = Path(f"/proc/{server.pid}/task").glob("*/comm")
    return sum("handler" in name.read_text() for name in names)


def test_readers_of_a_prepared_batch_leave_room_for_its_outcome(cluster):
    ranges = "PARTITION VALUES < 100, PARTITION 100 <= VALUES"
    schema = f"{SCHEMA} PARTITION BY RANGE (id) ({ranges}) WITH (replicas = 1)"
    table = Table.create(cluster.mount().root / "t", schema)
    elsewhere = Table(cluster.mount().root / "t")
    participant, decider = cluster.leader("t", 0), cluster.leader("t", 1)
    assert decider is not participant
    first = Table(min((elsewhere / "tablets").iterdir(), key=lambda path: int(path.name)))
    with ThreadPoolExecutor(CROWD + 1) as pool, table.open("rows.csv", "a") as file:
        write_all(file, "1,low,1.00\n101,high,1.00\n")
        decider.kill()
        commit = pool.submit(file.close)
        # Any read of the first tablet waits once the batch is prepared there.
        wait_until(lambda: not wait([pool.submit(first.read)], timeout=0.3).done, "the prepare")
        readers = [pool.submit(elsewhere.read, "where/id.eq.1/rows.csv") for _ in range(CROWD)]
        wait_until(lambda: handlers(participant) > CROWD // 3, "the readers to arrive")
        wait(readers, timeout=0.5)
        decider.start()
        assert not wait([commit, *readers], timeout=20).not_done
        commit.result()
    assert {reader.result() for reader in readers} <= {HEADER, HEADER + "1,low,1.00\n"}
    assert table.ids() == [1, 101]


def test_writers_that_wait_for_a_majority_leave_room_for_the_copy_that_makes_one(new_cluster):
    cluster = new_cluster(options="flush_size=16K").start()
    table = Table.create(cluster.mount().root / "t", rows=FRUIT)
    cluster.wait_healthy(replicas=3)
    leader = cluster.leader("t")
    absent, other = (server for server in cluster.servers if server is not leader)
    absent.kill()
    table.append(bulk_rows(1000))
    table.ctl("flush")
    before = table.count()
    # A child forked later would inherit the files, and wait for their commits to close them.
    absent.launch(paused=True)
    files = [table.open("rows.csv", "a") for _ in range(CROWD)]
    for number, file in enumerate(files):
        write_all(file, f"{100 + number},x,1\n")
    with ThreadPoolExecutor(CROWD) as pool:
        other.kill()
        commits = [pool.submit(file.close) for file in files]
        absent.resume()
        absent.wait_for("was copied from server")
        for commit in commits:
            commit.result()
    assert table.count() == before + CROWD
