"""Cases that run three servers and a mount, all on this machine."""

import os
import time
from pathlib import Path

from figure import Figure, timed
from mounting import wait_until
from serving import Server
from sides import Bench, Tabletfs, check_equal

ROWS_PER_TABLET = 3000  # 1,000 tablets at the default size
SETTLING_SECONDS = 5
IDLING_SECONDS = 10
REPLICATED = " WITH (replicas = 3)"


def term(table: Tabletfs) -> int:
    (metadata,) = table.table.glob("tablets/*/tablet.metadata")
    return int(dict(line.split(": ", 1) for line in metadata.read_text().splitlines())["term"])


def load(bench: Bench) -> list[Figure]:
    source = bench.input()
    with bench.tabletfs() as local:
        alone = timed(lambda: local.load(source))
        with bench.cluster() as cluster:
            ours = Tabletfs(cluster.mount(), REPLICATED)
            cluster.wait_healthy(replicas=3)
            before = term(ours)
            replicated = timed(lambda: ours.load(source))
            elections = term(ours) - before
            bench.check_same(ours.table / "rows.csv", local.table / "rows.csv")
    return [
        Figure("load, three replicas", "s", replicated, alone, "local", slowdown=2.5),
        Figure("elections during it", "", elections, at_most=0),
    ]


def pause_after(bench: Bench, fault: str) -> Figure:
    """The server that leads the masters leads a tablet too, and the batch touches every tablet."""
    keys = [str(key) for key in range(100)]
    with bench.cluster() as cluster:
        table = cluster.mount().root / "faults"
        table.mkdir()
        partitioning = "PARTITION BY HASH (id) PARTITIONS 6"
        (table / "schema.sql").write_text(
            f"CREATE TABLE (id int PRIMARY KEY) {partitioning}{REPLICATED}"
        )
        cluster.wait_healthy(replicas=3)
        leader = cluster.master_leader()
        if leader.address not in [tablet["leader"] for tablet in cluster.listing("tablets")]:
            raise SystemExit("the leader of the masters leads no tablet")
        began = time.perf_counter()
        {"kill -9": leader.kill, "SIGSTOP": leader.pause}[fault]()
        with (table / "rows.csv").open("a") as file:
            file.write("\n".join(keys))
        seconds = time.perf_counter() - began
        check_equal(sorted((table / "rows.csv").read_text().split()[1:]), sorted(keys))
    return Figure(f"pause after {fault} of the leader", "s", seconds, at_most=3)


def failover(bench: Bench) -> list[Figure]:
    return [pause_after(bench, fault) for fault in ("kill -9", "SIGSTOP")]


def processor_seconds(server: Server) -> float:
    fields = Path(f"/proc/{server.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def many_tablets(bench: Bench) -> list[Figure]:
    """Every server has a replica of every tablet, and each tablet has rows."""
    count = max(bench.rows // ROWS_PER_TABLET, 2)
    with bench.cluster() as cluster:
        partitioning = f" PARTITION BY HASH (l_orderkey) PARTITIONS {count}"
        ours = Tabletfs(cluster.mount(), partitioning + REPLICATED)
        cluster.wait_healthy(replicas=3)
        ours.load(bench.input(first=30 * count))
        ours.ctl("flush")
        time.sleep(bench.scaled(SETTLING_SECONDS))
        before = [processor_seconds(server) for server in cluster.servers]
        idling = bench.scaled(IDLING_SECONDS)
        time.sleep(idling)
        after = [processor_seconds(server) for server in cluster.servers]
        busiest = max(b - a for a, b in zip(before, after, strict=True)) / idling
        descriptors = max(len(os.listdir(f"/proc/{server.pid}/fd")) for server in cluster.servers)

        for server in cluster.servers:
            server.stop()
        began = time.perf_counter()
        cluster.start()
        wait_until(lambda: int((ours.table / "count").read_text()) == 30 * count, "the rows")
        restart = time.perf_counter() - began
    return [
        Figure(f"{count:,} tablets: descriptors", "", descriptors, at_most=99),
        Figure(f"{count:,} tablets: idle", "% of a core", 100 * busiest, at_most=5),
        Figure(f"{count:,} tablets: restart all, and read", "s", restart),
    ]
