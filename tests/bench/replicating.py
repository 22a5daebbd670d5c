"""Cases that run three servers and a mount, all on this machine."""

import os
import time
from pathlib import Path

from figure import Figure, timed
from mounting import wait_until
from serving import Cluster, Server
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


def pause_after(cluster: Cluster, table: Path, fault: str) -> float:
    """Seconds from the fault of the tablet's leader until a write is acknowledged."""
    leader = cluster.leader(table.name)
    began = time.perf_counter()
    leader.kill() if fault == "kill -9" else leader.pause()
    with (table / "rows.csv").open("a") as file:
        file.write(f"{fault}\n")
    seconds = time.perf_counter() - began
    leader.start() if fault == "kill -9" else leader.resume()
    cluster.wait_healthy(replicas=3)
    return seconds


def failover(bench: Bench) -> list[Figure]:
    with bench.cluster() as cluster:
        table = cluster.mount().root / "faults"
        table.mkdir()
        (table / "schema.sql").write_text(f"CREATE TABLE (fault text PRIMARY KEY){REPLICATED}")
        cluster.wait_healthy(replicas=3)
        pauses = {fault: pause_after(cluster, table, fault) for fault in ("SIGSTOP", "kill -9")}
        check_equal((table / "rows.csv").read_text().splitlines(), ["fault", *pauses])
    return [
        Figure(f"pause after {fault} of the leader", "s", seconds, at_most=3)
        for fault, seconds in pauses.items()
    ]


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
        time.sleep(SETTLING_SECONDS)
        before = [processor_seconds(server) for server in cluster.servers]
        time.sleep(IDLING_SECONDS)
        after = [processor_seconds(server) for server in cluster.servers]
        busiest = max(b - a for a, b in zip(before, after, strict=True)) / IDLING_SECONDS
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
