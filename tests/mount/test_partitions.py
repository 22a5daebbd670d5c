"""Partitioned tables: where rows go, and that a batch and a read each span all tablets at once."""

import ctypes
import errno
import os
import pickle
import random
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BULK_BYTES, HEADER, SCHEMA, Table, assert_same, bulk_rows, parse_csv, peer, run
from mounting import wait_until

XXH3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
XXH3.argtypes, XXH3.restype = (ctypes.c_char_p, ctypes.c_size_t), ctypes.c_uint64

# Long keys make a batch bulk with few rows, even one of nothing but keys.
SITES = [f"s{n}".ljust(2000, "k") for n in range(8)]
# The model writes many batches, so its bulk ones are not much larger than they must be.
ROWS = {"small": 120, "bulk": BULK_BYTES // 3 // len(SITES[0])}
COLUMNS = "CREATE TABLE (n int, site text, amount bigint DEFAULT 7, PRIMARY KEY (n, site))"


def bucket(buckets, *values):
    """As docs/storage-format.md defines it."""
    data = b"".join(
        (value + 2**63).to_bytes(8, "big") if isinstance(value, int) else value.encode() + b"\0\0"
        for value in values
    )
    return XXH3(data, len(data)) % buckets


# Each clause, its number of tablets, and the partition of a key.
LAYOUTS = {
    "hash": ("HASH (site, n) PARTITIONS 4", 4, lambda n, site: bucket(4, site, n)),
    "range": (
        "RANGE (n) (PARTITION VALUES < 0, PARTITION 0 <= VALUES < 9, PARTITION VALUE = 9,"
        " PARTITION 9 < VALUES <= 500, PARTITION 500 < VALUES)",
        5,
        lambda n, _: (n >= 0) + (n >= 9) + (n > 9) + (n > 500),
    ),
    "levels": (
        "HASH (site) PARTITIONS 2, HASH (n) PARTITIONS 3,"
        " RANGE (site) (PARTITION VALUES < 's4', PARTITION 's4' <= VALUES)",
        12,
        lambda n, site: ((site >= "s4") * 2 + bucket(2, site)) * 3 + bucket(3, n),
    ),
}

# SCHEMA in three tablets, with no place for the ids from 20 to 99.
RANGED = (
    f"{SCHEMA} PARTITION BY RANGE (id) (PARTITION VALUES < 10, PARTITION 10 <= VALUES < 20,"
    " PARTITION 100 <= VALUES)"
)
SPREAD = "1,apple,0.50\n11,pear,0.75\n100,plum,1.20\n"


def tablets(table):
    return [
        Table(path) for path in sorted((table / "tablets").iterdir(), key=lambda p: int(p.name))
    ]


def metadata(tablet):
    return dict(line.split(": ", 1) for line in tablet.read("tablet.metadata").splitlines())


class Model:
    """A table, and the amount that each of its keys should have."""

    def __init__(self, path, layout):
        clause, self.tablet_count, self.partition = LAYOUTS[layout]
        self.table = Table.create(path, f"{COLUMNS} PARTITION BY {clause}")
        self.random = random.Random(layout)
        self.rows = {}

    def shares(self):
        shares = [[] for _ in range(self.tablet_count)]
        for key, amount in sorted(self.rows.items()):
            shares[self.partition(*key)].append((*key, amount))
        return shares

    def text(self, shares=None):
        rows = (row for share in shares or self.shares() for row in share)
        return "n,site,amount\n" + "".join(f"{n},{site},{amount}\n" for n, site, amount in rows)

    def check(self):
        assert_same(self.table.read(), self.text())
        assert self.table.count() == len(self.rows)

    def write(self, name, numbers, shuffled=True):
        """Writes a line for each number to NAME.csv; "rows" is a replace."""
        keys = [(number // len(SITES), SITES[number % len(SITES)]) for number in numbers]
        if shuffled:
            self.random.shuffle(keys)
        if name == "rows":
            self.rows.clear()
        lines = ["_op," * (name == "changes") + "n,site,amount\n"]
        for key in keys:
            operation, amount = name, self.random.randrange(1000)
            if name == "changes":
                needed = "update" if key in self.rows else "insert"
                operation = self.random.choice([needed, "upsert", "delete"])
            if operation == "delete":
                self.rows.pop(key, None)
            else:
                self.rows[key] = amount + (self.rows.get(key, 0) if name == "increment" else 0)
            lines.append(f"{operation}," * (name == "changes") + f"{key[0]},{key[1]},{amount}\n")
        self.table.write(f"{name}.csv", "".join(lines))


@pytest.mark.parametrize("size", ROWS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_write_file_does_what_the_model_does(own_mount, layout, size):
    model, count = Model(own_mount.root / "t", layout), ROWS[size]
    evens, thirds = range(0, 2 * count, 2), range(0, 3 * count, 3)
    steps = [
        lambda: model.write("insert", evens, shuffled=False),
        lambda: model.write("insert", range(1, 2 * count, 2)),
        lambda: model.table.ctl("flush"),
        lambda: model.write("update", evens),
        lambda: model.write("delete", thirds),
        lambda: model.write("increment", [*evens, *evens[:20]]),
        own_mount.restart,
        lambda: model.write("upsert", thirds, shuffled=False),
        lambda: model.write("changes", [*evens, *evens[:20]]),
        lambda: model.table.ctl("compact"),
        lambda: model.write("rows", thirds),
        # This replace has no line for most tablets, and must empty them too.
        lambda: model.write("rows", [5]),
        own_mount.restart,
    ]
    for step in steps:
        step()
        model.check()


def test_a_range_on_the_start_of_the_key_keeps_the_table_in_key_order(new_table):
    ids = [*range(-5, 20), *range(100, 120)]
    table = new_table(RANGED, "".join(f"{n},,\n" for n in random.Random(1).sample(ids, len(ids))))
    assert table.ids() == ids


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_tablet_shows_its_own_rows(new_path, layout):
    model = Model(new_path(), layout)
    model.write("insert", range(0, 200, 2))
    model.table.ctl("flush")
    model.write("upsert", range(0, 200, 3))
    texts = [model.text([share]) for share in model.shares()]
    assert [tablet.read() for tablet in tablets(model.table)] == texts


def parquet_rows(table):
    reader = Path(__file__).with_name("read_parquet.py")
    options = {"encoding": None, "errors": None}
    result = run(peer("python"), reader, "pyarrow", table / "rows.parquet", **options)
    return sorted(pickle.loads(result.stdout)["pyarrow"][0])


def test_parquet_holds_the_rows_of_the_table_or_of_one_tablet(new_path):
    model = Model(new_path(), "range")
    model.write("insert", range(0, 200, 2))
    model.table.ctl("flush")
    model.write("upsert", range(100, 200, 3))
    shares = model.shares()
    assert parquet_rows(model.table) == [row for share in shares for row in share]
    for partition in (0, 3):
        assert parquet_rows(tablets(model.table)[partition]) == shares[partition]


def test_a_tablet_names_its_range_and_bucket_and_the_schema_reads_back(new_table):
    first = new_table(
        "CREATE TABLE (host text, day date, PRIMARY KEY (host, day)) PARTITION BY HASH (host)"
        " PARTITIONS 2, RANGE (day) (PARTITION '2026-01-01' <= VALUES,"
        " PARTITION VALUES < '2026-01-01')"
    )
    for table in (first, new_table(first.read("schema.sql"))):
        assert [(m["key range"], m["hash bucket"]) for m in map(metadata, tablets(table))] == [
            ("[unbounded, 2026-01-01)", "0 of 2"),
            ("[unbounded, 2026-01-01)", "1 of 2"),
            ("[2026-01-01, unbounded)", "0 of 2"),
            ("[2026-01-01, unbounded)", "1 of 2"),
        ]


def test_only_an_empty_table_takes_other_partitions(table):
    table.write("schema.sql", RANGED)
    table.append("100,plum,\n")
    with table.refusing(errno.EINVAL, "ALTER"):
        table.write("schema.sql", SCHEMA)
    assert [tablet.ids() for tablet in tablets(table)] == [[], [], [100]]


@pytest.mark.parametrize("size", ROWS)
@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        pytest.param("20,fig,\n", errno.EINVAL, "ADD RANGE PARTITION", id="outside every range"),
        pytest.param("1,fig,\n", errno.EEXIST, "key 1:", id="duplicate in the first tablet"),
        pytest.param("100,fig,\n", errno.EEXIST, "key 100:", id="duplicate in the last tablet"),
    ],
)
def test_one_bad_row_leaves_nothing_in_any_tablet(new_table, line, code, words, size):
    table = new_table(RANGED, SPREAD)
    good = "2,fig,\n12,fig,\n" + (bulk_rows(101) if size == "bulk" else "101,fig,\n")
    with table.refusing(code, words):
        table.append(good + line)
    table.append("2,lime,\n12,lime,\n101,lime,\n")
    assert table.ids() == [1, 2, 11, 12, 100, 101]


@pytest.mark.parametrize(
    "script",
    [
        r"printf '2,fig,\n12,fig,\n100,fig,\n' >> rows.csv",
        r"env printf '2,fig,\n11,fig,\n101,fig,\n' >> rows.csv",
        "echo '2,fig,\n11,fig,' >> rows.csv",
        "echo 20,fig, >> rows.csv",
    ],
)
def test_the_shell_sees_a_refusal_by_any_tablet(new_table, script):
    table = new_table(RANGED, SPREAD)
    with table.unchanged():
        assert table.shell(script, check=False).returncode == 1


# Each write, its line in commits.csv, and the rows after it.
STORY = [
    ("insert.csv", SPREAD, "insert 3", SPREAD),
    ("update.csv", "id,price\n11,9\n", "update 1", "1,apple,0.50\n11,pear,9.00\n100,plum,1.20\n"),
    ("delete.csv", "1\n100\n", "delete 2", "11,pear,9.00\n"),
    (
        "rows.csv",
        HEADER + "2,fig,\n3,lime,\n101,sloe,\n",
        "replace 3",
        "2,fig,\n3,lime,\n101,sloe,\n",
    ),
    ("upsert.csv", "3,yuzu,\n", "upsert 1", "2,fig,\n3,yuzu,\n101,sloe,\n"),
]


@pytest.mark.parametrize("upkeep", [None, "compact"])
def test_a_batch_is_one_version_of_the_whole_table(own_mount, upkeep):
    table, past = Table.create(own_mount.root / "t", RANGED), {}
    for name, batch, _, rows in STORY:
        table.write(name, batch)
        past[table.version()] = HEADER + rows
        if upkeep:
            table.ctl(upkeep)
    own_mount.restart()
    assert table.version() == max(past)
    commits = table.records("commits.csv")
    assert [int(commit["version"]) for commit in commits] == list(past)
    assert [f"{c['operation']} {c['rows']}" for c in commits] == [step[2] for step in STORY]

    earlier = HEADER
    for version, text in past.items():
        assert table.read(f"at/{version - 1}/rows.csv") == earlier
        assert table.read(f"at/{version}/rows.csv") == text
        assert int(table.read(f"at/{version}/count")) == text.count("\n") - 1
        copy = Table.create(own_mount.root / f"copy{version}", rows=text)
        copy.write("changes.csv", table.read(f"since/{version}/changes.csv"))
        assert copy.read() == table.read()
        earlier = text


def test_a_bulk_batch_is_one_commit_with_all_its_rows(new_table):
    rows = bulk_rows()
    table = new_table(f"{SCHEMA} PARTITION BY HASH PARTITIONS 3", rows)
    (commit,) = table.records("commits.csv")
    assert (int(commit["version"]), int(commit["rows"])) == (table.version(), rows.count("\n"))
    assert table.read(f"at/{table.version() - 1}/count") == "0\n"


def test_follow_gives_commits_in_order_whichever_tablets_they_touch(new_table):
    table = new_table(RANGED)
    with table.open("follow.csv", "r") as file:
        expected = "_op,_version," + HEADER
        for price, ids in enumerate([[100], [1, 11, 100], [1], [11, 100]]):
            table.write("upsert.csv", "".join(f"{n},fig,{price}\n" for n in ids))
            expected += "".join(f"upsert,{table.version()},{n},fig,{price}.00\n" for n in ids)
        assert file.read().decode() == expected


@pytest.mark.parametrize("rival", [2, 12, 101])
def test_a_save_cannot_erase_a_commit_to_any_tablet(new_table, rival):
    table = new_table(RANGED, SPREAD)
    table.read()
    table.shell(f"echo {rival},fig, >> rows.csv")
    with pytest.raises(OSError, match=f"Errno {errno.ECANCELED}"):
        table.write("rows.csv", HEADER + "1,apple,\n")
    assert table.ids() == sorted([1, 11, 100, rival])
    table.write("rows.csv", HEADER + "1,apple,\n")
    assert table.ids() == [1]


# Each account is in a tablet of its own.
ACCOUNTS = range(4)
BANK = "CREATE TABLE (id int PRIMARY KEY, balance bigint, moves int) PARTITION BY RANGE (id) ({})"
ROUTES = [(0, 1), (1, 0), (1, 2), (2, 3), (3, 0)]


def open_bank(path):
    schema = BANK.format(", ".join(f"PARTITION VALUE = {n}" for n in ACCOUNTS))
    return Table.create(path, schema, "".join(f"{n},100,0\n" for n in ACCOUNTS))


def start_transfers(spawn, bank, count):
    """A process for each route. It prints a dot for each transfer that was acknowledged."""
    loop = (
        r"for ((n = 0; n < $0; n++)); do "
        r"env printf '%d,-1,1\n%d,1,0\n' $1 $2 > increment.csv || exit; echo -n .; done"
    )
    return [spawn("bash", "-c", loop, count, *route, cwd=bank.path) for route in ROUTES]


def audit(bank):
    """Gives the number of transfers so far."""
    records = bank.records()
    assert sum(int(record["balance"]) for record in records) == 100 * len(ACCOUNTS)
    return sum(int(record["moves"]) for record in records)


def test_transfers_between_tablets_sum_to_the_same_in_every_read(new_path, spawn):
    bank = open_bank(new_path())
    writers = start_transfers(spawn, bank, 40)
    upkeep = spawn("bash", "-c", "while echo compact > ctl; do sleep 0.05; done", cwd=bank.path)
    seen = [0]
    while any(writer.poll() is None for writer in writers):
        seen.append(audit(bank))
    assert seen == sorted(seen)
    assert upkeep.poll() is None
    assert bank.read() == "id,balance,moves\n0,140,40\n1,60,80\n2,100,40\n3,100,40\n"


@pytest.mark.parametrize("seed", range(2))
def test_a_kill_leaves_every_acknowledged_transfer_and_half_of_none(own_mount, spawn, seed):
    bank, draw, moves = open_bank(own_mount.root / "bank"), random.Random(seed), 0
    for _ in range(4):
        writers = start_transfers(spawn, bank, 1_000_000)
        goal = moves + draw.randrange(1, 40)
        wait_until(lambda goal=goal: audit(bank) >= goal, "some transfers")
        if draw.random() < 0.5:
            bank.ctl("flush")
        seen = audit(bank)
        time.sleep(draw.uniform(0, 0.005))  # so that the kill does not always follow a read
        own_mount.kill()
        acknowledged = moves + sum(len(writer.communicate()[0]) for writer in writers)
        own_mount.start()
        moves = audit(bank)
        assert max(seen, acknowledged) <= moves <= acknowledged + len(writers)


def test_rivals_that_take_keys_in_opposite_orders_both_finish(new_path):
    def finish(file, line):
        with file:
            file.write(line)

    bank = open_bank(new_path())
    files = [bank.open("increment.csv", "a") for _ in range(2)]
    lines = [b"0,0,1\n", b"3,0,1\n"]
    # Each holds one key before it asks for the other's.
    for file, line in zip(files, lines, strict=True):
        file.write(line)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(finish, files, reversed(lines)))
    assert [record["moves"] for record in bank.records()] == ["2", "0", "0", "2"]


@pytest.mark.parametrize("other", [1, 3], ids=["one tablet", "two tablets"])
def test_rivals_that_keep_crossing_never_wait_for_a_reservation_to_lapse(new_path, spawn, other):
    """bash writes each line by itself. Two seconds for each collision would pass the time limit."""
    bank = open_bank(new_path())
    loop = 'for _ in {1..100}; do printf "$1,0,1\\n$2,0,1\\n" >> "$0" || exit; done'
    path = bank.path / "increment.csv"
    rivals = [spawn("bash", "-c", loop, path, *keys) for keys in [(0, other), (other, 0)]]
    assert [rival.wait() for rival in rivals] == [0, 0]
    assert bank.records()[other]["moves"] == "200"


def test_rm_r_drops_every_tablet(own_mount):
    def tablets_on_disk():
        paths = (own_mount.root / ".cluster/servers").glob("*/data/*.metadata")
        blocks = (block for path in paths for block in parse_csv(path.read_text()))
        return {block["tablet"] for block in blocks if block["state"] == "live"}

    table = Table.create(own_mount.root / "t", RANGED, SPREAD)
    table.ctl("flush")
    names = {tablet.path.name for tablet in tablets(table)}
    assert len(names & tablets_on_disk()) == 3
    run("rm", "-r", table.path)
    own_mount.restart()
    assert "t" not in os.listdir(own_mount.root)
    assert not names & tablets_on_disk()
    assert Table.create(table.path, RANGED).read() == HEADER


def test_a_thousand_tablets_need_under_a_hundred_descriptors(own_mount):
    def limit_descriptors():
        assert len(os.listdir(f"/proc/{own_mount.pid}/fd")) < 100
        resource.prlimit(own_mount.pid, resource.RLIMIT_NOFILE, (99, 99))

    limit_descriptors()
    rows = bulk_rows()
    table = Table.create(own_mount.root / "t", f"{SCHEMA} PARTITION BY HASH PARTITIONS 1000", rows)
    table.append("".join(f"{n},small,\n" for n in range(100)))
    own_mount.restart()
    limit_descriptors()
    assert len(tablets(table)) == 1000
    ids = range(100 + rows.count("\n"))
    assert table.ids() == sorted(ids, key=lambda n: bucket(1000, n))
    run("rm", "-r", table.path)
    assert "t" not in os.listdir(own_mount.root)
