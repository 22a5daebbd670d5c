"""rows.parquet while its table changes: what each process sees, and what the mount keeps."""

import errno
import mmap
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import FRUIT, Table, bulk_rows, peer, refused, run
from mounting import wait_until

QUERIES = int(os.environ.get("TABLETFS_PARQUET_QUERIES", "40"))
ROWS = 20_000


def as_another_process(path):
    return run("cat", path, encoding=None, errors=None).stdout


def duckdb(sql):
    return run(peer("duckdb"), "-bail", "-list", "-noheader", "-c", sql).stdout


def test_the_file_extends_for_its_reader_and_is_tight_for_others(fruit, tmp_path):
    path = fruit / "rows.parquet"
    seen = path.read_bytes()
    for step, change in enumerate(("4,fig,2\n", "flush", "2,pear,9\n", "compact", "5,yuzu,3\n")):
        if "," in change:
            fruit.write("upsert.csv", change)
        else:
            fruit.ctl(change)
        tight = as_another_process(path)
        earlier, seen = seen, path.read_bytes()
        assert seen.startswith(earlier), step
        assert len(tight) < len(seen) == path.stat().st_size
        assert as_another_process(path) == tight
        for data in (tight, seen):
            (tmp_path / "copy").write_bytes(data)
            rows = duckdb(f"FROM read_parquet('{tmp_path}/copy') ORDER BY id").replace("|", ",")
            assert rows.splitlines() == fruit.read().splitlines()[1:]


def test_an_open_file_keeps_its_bytes_while_others_open_newer_ones(fruit):
    fruit.ctl("flush")
    expected = as_another_process(fruit / "rows.parquet")
    with fruit.open("rows.parquet", "r") as file:
        mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        fruit.shell("echo 2,pear,9 >> upsert.csv; echo compact > ctl; cat rows.parquet >/dev/null")
        assert (fruit / "rows.parquet").read_bytes() != expected
        assert os.fstat(file.fileno()).st_size == len(expected)
        assert mapped[:] == file.read() == expected
        assert Path(f"/proc/self/fd/{file.fileno()}").read_bytes() == expected
        mapped.close()


def test_a_reader_that_trusts_stat_finds_the_footer_there(fruit):
    """As Spark does."""
    path = fruit / "rows.parquet"
    for key in range(4, 8):
        size = [path.stat().st_size for _ in range(3)][-1]
        fruit.append(f"{key},fig,1\n")
        assert path.read_bytes()[size - 4 : size] == b"PAR1"


def scratch_bytes(mount):
    """Of the nameless files that the mount holds."""
    stats = []
    for link in Path(f"/proc/{mount.pid}/fd").iterdir():
        try:
            if str(link.readlink()).startswith(str(mount.data)):
                stats.append(link.stat())
        except FileNotFoundError:
            continue
    return sum(stat.st_blocks * 512 for stat in stats if stat.st_nlink == 0)


def test_encoded_chunks_are_reused_replaced_and_freed(own_mount):
    table = Table.create(own_mount.root / "t", rows=bulk_rows())
    table.shell("cat rows.parquet > /dev/null")
    assert scratch_bytes(own_mount) == 0, "clean chunks are passed through"
    table.shell("printf 'id,name\\n100,a\\n' > update.csv; cat rows.parquet > /dev/null")
    one_chunk = scratch_bytes(own_mount)
    assert one_chunk > 128 << 10

    # While this process holds the chunk, encoding it again would take as much again.
    with table.open("rows.parquet", "r"):
        for key in (1, 2, 3):
            table.shell(f"echo {key},x,1 >> insert.csv; cat rows.parquet > /dev/null")
        table.shell("printf 'id,price\\n200,7\\n' > update.csv; cat rows.parquet > /dev/null")
        assert scratch_bytes(own_mount) < 1.5 * one_chunk
    for name in "bcdef":
        table.shell(f"printf 'id,name\\n100,{name}\\n' > update.csv; cat rows.parquet > /dev/null")
    wait_until(lambda: scratch_bytes(own_mount) < 2.5 * one_chunk, "superseded chunks to go")
    run("rm", "-r", table.path)
    wait_until(lambda: scratch_bytes(own_mount) == 0, "the table's chunks to go")


def test_cached_chunks_are_never_stale(new_table, tmp_path):
    """Copies the file after each of some random changes, and compares all of them at the end."""
    draw = random.Random(6)
    table = new_table(rows="".join(f"{n},a,1\n" for n in range(0, 60, 2)))
    versions, expected = [table.version()], []
    for step in range(90):
        key = draw.randrange(60)
        name, text = draw.choice(
            [
                ("upsert.csv", f"id,name\n{key},s{step}\n"),
                ("upsert.csv", f"id,price\n{key},{step}\n"),
                ("upsert.csv", f"id,price\n{key},{step}\n"),
                ("delete.csv", f"id\n{key}\n"),
                ("ctl", draw.choice(["flush\n", "flush\n", "compact\n"])),
            ]
        )
        table.write(name, text)
        versions.append(table.version())
        for view in (".", "where/price.gt.1/select/id,name", f"at/{draw.choice(versions)}"):
            (tmp_path / f"{len(expected)}.parquet").write_bytes(
                (table / view / "rows.parquet").read_bytes()
            )
            expected.append(table.read(f"{view}/rows.csv").splitlines()[1:])
    query = "".join(f"FROM '{tmp_path}/{n}.parquet' ORDER BY id; SELECT '-';" for n in range(270))
    found = duckdb(query).replace("NULL", "").replace("|", ",").split("-\n")
    assert [text.splitlines() for text in found[:-1]] == expected


def test_a_lost_server_is_eio_and_the_next_open_uses_another(cluster, tmp_path):
    table = Table.create(cluster.mount().root / "t", rows=FRUIT)
    cluster.wait_healthy(3)
    table.ctl("flush")
    table.write("update.csv", "id,price\n2,9\n")
    unread = table / "select/id,name,price/rows.parquet"
    unread.open("rb").close()
    with table.open("rows.parquet", "r") as file:
        table.write("update.csv", "id,name\n2,peer\n")
        table.ctl("compact")  # so that no other replica has the file's block of names
        cluster.leader("t").kill()
        with refused(errno.EIO):
            file.read()
    table.write("update.csv", "id,name,price\n2,pear,8\n")
    for path in (table / "rows.parquet", unread):
        (tmp_path / "copy.parquet").write_bytes(path.read_bytes())
        found = duckdb(f"FROM '{tmp_path}/copy.parquet' ORDER BY id")
        assert found == FRUIT.replace("0.75", "8.00").replace(",", "|")


def keep_changing(table, stop):
    """Each batch keeps the sums of a and b at zero, and the count at ROWS."""
    draw = random.Random(1)
    rows = dict.fromkeys(range(ROWS), (0, 0))
    keys = list(rows)
    turn = 0
    while not stop.is_set():
        turn += 1
        first, second, third = draw.sample(range(ROWS), 3)
        lines = []
        for key, sign in ((keys[first], 1), (keys[second], -1)):
            a, b = rows[key] = (rows[key][0] + sign * turn, rows[key][1] - sign * 7 * turn)
            lines.append(f"update,{key},{a},{b},{turn}\n")
        old, keys[third] = keys[third], ROWS + turn
        a, b = rows[ROWS + turn] = rows.pop(old)
        lines += [f"delete,{old},,,\n", f"insert,{ROWS + turn},{a},{b},{turn}\n"]
        table.write("changes.csv", "_op,id,a,b,turn\n" + "".join(lines))
        if turn % 5 == 0:
            table.ctl("compact" if turn % 15 == 0 else "flush")
    return turn


@pytest.mark.timeout(60 + QUERIES)
def test_queries_during_writes_and_compactions_each_see_one_snapshot(new_table):
    schema = "CREATE TABLE (id int PRIMARY KEY, a bigint, b bigint, turn int)"
    rows = "".join(f"{n},0,0,0\n" for n in range(ROWS))
    table = new_table(schema + " PARTITION BY HASH (id) PARTITIONS 3", rows)
    table.ctl("flush")
    path = table / "rows.parquet"
    query = f"SELECT count(*), sum(a), sum(b), max(turn) FROM '{path}';"
    script = Path(__file__).with_name("query_parquet.py")
    python, _ = peer("python"), peer("duckdb")
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(keep_changing, table, stop)
        readers = [
            pool.submit(lambda: run(python, script, path, QUERIES // 2).stdout),
            pool.submit(duckdb, query * (QUERIES // 4)),
            pool.submit(lambda: "".join(duckdb(query) for _ in range(QUERIES // 4))),
        ]
        try:
            outputs = [reader.result().splitlines() for reader in readers]
        finally:
            stop.set()
        writer.result()
    assert sum(map(len, outputs)) == QUERIES
    turns = set()
    for lines in outputs:
        assert {line.rpartition("|")[0] for line in lines} == {f"{ROWS}|0|0"}
        seen = [int(line.rpartition("|")[2]) for line in lines]
        assert seen == sorted(seen)
        turns.update(seen)
    assert len(turns) > 2, "the table did not change under the queries"
