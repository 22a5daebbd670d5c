"""where/, select/ and limit/ give what a plain filter over all the rows gives."""

import csv
import errno
import io
import math
import mmap
import os
import random
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote

import pytest

from harness import HEADER, ORDERS, Table, assert_same, refused

COLUMNS = "region text, id int, n int, x double, wide decimal(30,2), tag text, note text"
NAMES = ["region", "id", "n", "x", "wide", "tag", "note"]
PARTITIONINGS = {
    "none": "",
    "hash": "PARTITION BY HASH (id) PARTITIONS 2, HASH (region) PARTITIONS 2",
    "range": "PARTITION BY RANGE (region, id) (PARTITION VALUES < ('east', 3000), "
    "PARTITION ('east', 3000) <= VALUES <= ('north', 255), PARTITION ('north', 255) < VALUES)",
    "both": "PARTITION BY HASH (region) PARTITIONS 2, "
    "RANGE (id) (PARTITION VALUES <= 2000, PARTITION 2000 < VALUES)",
}
REGIONS = ["east", "eastern", "north", "w/e,s%t"]
IDS = 5000
REALS = [-math.inf, -1.5, -0.0, 0.0, 2.25, 1e300, math.inf, math.nan]
TAGS = ["a", "ab", "b", "é", "x=1", "a.eq.b"]


def draw_value(rng, name, near=None):
    """Most columns follow the id, so that the statistics of pages differ."""
    near = rng.randrange(IDS) if near is None else near
    if name in ("region", "id"):
        return rng.choice(REGIONS) if name == "region" else rng.choice([near, 255, 2000, 3000])
    if name == "x":
        return rng.choice(REALS) if near > 4000 else near / 4
    if name == "wide":
        return Decimal(f"{near // 100 * 10**20}.25")
    if name == "tag":
        return rng.choice(TAGS) if near % 2500 > 500 else "a"
    return near * 1000 + rng.randrange(5000) if name == "n" else f"{'long' * 17}{near:05}"


def draw_row(rng, key, near=None):
    nulls = 1 if key[0] == "north" and key[1] < 4500 else 0.05 * (key[0] != "east")
    values = (draw_value(rng, name, near) for name in NAMES[2:])
    return (*key, *(None if rng.random() < nulls else value for value in values))


def rank(value):
    """NaN equals itself, and is above every other number."""
    return (1, 0) if isinstance(value, float) and math.isnan(value) else (0, value)


def spell(value):
    return quote(str(value), safe="")


def draw_condition(rng):
    name = rng.choice([*NAMES, "region", "id"])
    at = NAMES.index(name)
    value = draw_value(rng, name)
    extra = ["prefix", "contains"] if isinstance(value, str) else []
    word = rng.choice([*ORDERS, "eq", "in", "is", *extra])
    if word == "is":
        null = rng.random() < 0.5
        return f"{name}.is.{'null' if null else 'notnull'}", lambda row: (row[at] is None) == null
    values = [value, *(draw_value(rng, name) for _ in range(3 * (word == "in")))]
    if word in extra:
        values = [value[: rng.choice([1, 4, len(value) - 2])] if word == "prefix" else value[-2:]]
    ranks = [rank(each) for each in values]
    test = {
        "in": lambda cell: rank(cell) in ranks,
        "prefix": lambda cell: cell.startswith(values[0]),
        "contains": lambda cell: values[0] in cell,
    }.get(word, lambda cell: ORDERS[word](rank(cell), ranks[0]))
    text = f"{name}.{word}.{','.join(map(spell, values))}"
    return text, lambda row: row[at] is not None and test(row[at])


def as_csv(names, rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([names, *rows])
    return text.getvalue()


class Listing:
    """All the rows at one version, as typed values and as the fields that rows.csv shows."""

    def __init__(self, table):
        self.version = table.version()
        kinds = (str, int, int, float, Decimal, str, str)
        self.rows = [
            ([kind(text) if text else None for kind, text in zip(kinds, line, strict=True)], line)
            for line in list(csv.reader(io.StringIO(table.read())))[1:]
        ]

    def matching(self, conditions):
        rows = self.rows
        for _, test in conditions:
            rows = [row for row in rows if test(row[0])]
        return [line for _, line in rows]


def read_fields(table, steps, name="rows.csv"):
    path = table / "/".join([*steps, name])
    with path.open() as file:
        text = file.read()
        assert os.fstat(file.fileno()).st_size == len(text.encode())
    return [line or [""] for line in csv.reader(io.StringIO(text))]


def check_view(rng, table, listing, latest):
    conditions = [draw_condition(rng) for _ in range(rng.choice([1, 1, 2, 3]))]
    names = rng.sample(NAMES, rng.randint(1, 3)) if rng.random() < 0.8 else NAMES
    limit = rng.choice([None, None, None, 0, 7, 5000])
    steps = [f"where/{text}" for text, _ in conditions]
    steps += [f"select/{','.join(names)}"] * (names != NAMES)
    steps += [f"limit/{limit}"] * (limit is not None)
    steps += [f"at/{listing.version}"] * (not latest)
    rng.shuffle(steps)
    lines = listing.matching(conditions)[:limit]
    places = [NAMES.index(name) for name in names]
    expected = [names, *([line[at] for at in places] for line in lines)]
    assert read_fields(table, steps) == expected, steps
    assert read_fields(table, steps, "count") == [[str(len(lines))]], steps


def check_changes(rng, table, before, after):
    """The changes of a view turn its old rows into its new ones."""
    conditions = [draw_condition(rng)]
    steps = [f"where/{conditions[0][0]}", f"since/{before.version}", f"at/{after.version}"]
    old, new = ({tuple(r[:2]): r for r in each.matching(conditions)} for each in (before, after))
    expected = [["upsert", *line] for key, line in new.items() if old.get(key) != line]
    expected += [["delete", *key, *[""] * 5] for key in old.keys() - new.keys()]
    assert sorted(read_fields(table, steps, "changes.csv")[1:]) == sorted(expected), steps


def check_rows(table, listing, keys):
    lines = {(row[0], row[1]): line for row, line in listing.rows}
    for key in keys:
        steps = [f"where/region.eq.{spell(key[0])}", f"where/id.eq.{key[1]}"]
        expected = [NAMES, *([lines[key]] if key in lines else [])]
        assert read_fields(table, [f"at/{listing.version}", *steps]) == expected


def change(rng, table):
    """Moves values far from where their pages' statistics lie. Gives the keys that it touched."""
    keys = [(rng.choice(REGIONS), rng.randrange(IDS + 200)) for _ in range(600)]
    table.write("upsert.csv", as_csv(NAMES, [draw_row(rng, key) for key in keys[:200]]))
    name = rng.choice(NAMES[2:])
    cells = [(*key, rng.choice([None, draw_value(rng, name)])) for key in keys[150:450]]
    table.write("upsert.csv", as_csv([*NAMES[:2], name], cells))
    table.write("delete.csv", as_csv(NAMES[:2], keys[400:]))
    return keys


def compare_with_model(table, seed, views):
    rng = random.Random(seed)
    keys = [(region, n) for region in REGIONS[:3] for n in range(IDS)]
    table.append(as_csv(NAMES, [draw_row(rng, key, key[1]) for key in keys]))
    table.ctl("flush")
    listings = [Listing(table)]
    for upkeep in ("flush", "compact", None):
        touched = change(rng, table)
        if upkeep:
            table.ctl(upkeep)
        listings.append(Listing(table))
        for _ in range(views):
            listing = rng.choice([listings[-1], *listings])
            check_view(rng, table, listing, listing is listings[-1])
        check_changes(rng, table, rng.choice(listings[:-1]), listings[-1])
        check_rows(table, rng.choice(listings), rng.sample(touched, views))


def model_schema(partitioning):
    return f"CREATE TABLE ({COLUMNS}, PRIMARY KEY (region, id)) {PARTITIONINGS[partitioning]}"


@pytest.mark.parametrize("partitioning", PARTITIONINGS)
def test_random_views_agree_with_a_plain_filter(new_table, partitioning):
    seed = f"{partitioning}{os.environ.get('TABLETFS_TEST_SEED', '')}"
    compare_with_model(new_table(model_schema(partitioning)), seed, views=15)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("where/cost.gt.1", 'no column "cost"; the table has id, name, price'),
        ("where/price.above.1", "the operator is eq, neq"),
        ("where/price>1", "expected COLUMN.OPERATOR.VALUE"),
        ("where/price.is.nullish", "COLUMN.is.null"),
        ("where/price.gt.cheap", 'column price: "cheap" is not a decimal(10,2)'),
        ("where/id.in.1,x", '"x" is not'),
        ("where/id.prefix.1", "prefix and contains are for text"),
        ("where/name.eq.100%", "%25"),
        ("where/name=pear", "COLUMN.eq.VALUE"),
        ("select/id,cost", 'no column "cost"'),
        ("select/id,ID", "id is named twice"),
        ("with/decimal.comma/where/price.gt.1,5", "spell it as rows.csv does"),
        ("limit/2/limit/1", "a second limit/"),
        ("select/id/where/id.eq.1/select/id", "a second select/"),
        ("limit/2/row/1.csv", "has limit/ cannot have row/"),
        ("limit/-1", "a number of rows"),
        ("/".join([f"where/name.eq.{'x' * 200}"] * 5), "1024 bytes"),
    ],
)
def test_a_wrong_step_fails_at_once_with_its_cause(fruit, path, cause):
    with fruit.refusing(errno.EINVAL, cause):
        (fruit / path).stat()


def test_names_that_tools_probe_for_are_quietly_absent(fruit):
    for directory in ("where", "select", "limit", "where/id.eq.1"):
        for name in (".git", "HEAD", ".editorconfig"):
            with refused(errno.ENOENT):
                (fruit / directory / name).stat()
    with refused(errno.ENOENT):
        (fruit / "where/id.eq.1/rows.csv.wal").stat()
    assert fruit.errors() == []


def test_a_value_may_be_beyond_what_its_column_can_hold(new_table):
    table = new_table("CREATE TABLE (id tinyint PRIMARY KEY, code varchar(2))", "1,ab\n")
    assert table.read("where/id.lt.1000/where/code.lt.abc/count") == "1\n"


def test_names_are_matched_as_in_a_header_and_may_be_encoded(new_table):
    table = new_table('CREATE TABLE ("a.b" int PRIMARY KEY, "x/y,z" text)', '1,\n2,""\n')
    assert table.read("where/A.B.gt.1/select/x%2Fy%2Cz,a.b/rows.csv") == '"x/y,z",a.b\n"",2\n'
    assert table.read("where/x%2Fy%2Cz.eq./select/a%2Eb/rows.csv") == "a.b\n2\n"


def test_the_row_number_is_shown_only_when_it_is_named(new_table):
    table = new_table("CREATE TABLE (name text)", "name\nb\na\n")
    first, second = table.records("with/rowid/rows.csv")
    assert (list(first), first["name"]) == (["name", "_row"], "b")
    assert table.read(f"where/_row.gt.{first['_row']}/rows.csv") == "name\na\n"
    assert table.read("select/_row/with/rowid/rows.csv").split()[2] == second["_row"]


@pytest.mark.parametrize("view", ["select/id", "limit/1", "at/-0s", "where/id.eq.1/limit/1"])
def test_read_only_views_refuse_writes(fruit, view):
    with fruit.refusing(errno.EROFS, "read-only"):
        fruit.write(f"{view}/rows.csv", HEADER)
    with fruit.refusing(errno.EROFS, "read-only"):
        fruit.write(f"{view}/upsert.csv", "1,fig,1\n")
    with fruit.refusing(errno.EROFS, "read-only"):
        (fruit / view / "rows.csv").unlink()


def bytes_read(mount, action):
    """By the mount's process, from its files and from the kernel."""

    def so_far():
        return int(Path(f"/proc/{mount.pid}/io").read_text().split()[1])

    before = so_far()
    action()
    return so_far() - before


def test_what_is_pruned_is_not_read(own_mount):
    rng = random.Random(1)
    table = Table.create(
        own_mount.root / "t",
        "CREATE TABLE (id int PRIMARY KEY, day int, luck int, note text) "
        "PARTITION BY HASH (id) PARTITIONS 2",
        "".join(
            f"{n},{n // 100},{rng.randrange(10**9) | 1},{rng.getrandbits(256):x}\n"
            for n in range(100_000)
        ),
    )
    table.ctl("compact")
    whole = bytes_read(own_mount, table.read)
    assert whole > 100_000 * 32
    for view, rows, most in [
        ("where/id.gte.70000/where/id.lt.70010", 10, whole / 5),  # by key
        ("where/day.eq.300", 100, whole / 5),  # by statistics
        ("where/luck.eq.500000000", 0, whole / 5),  # with no match, no other column
        ("where/id.eq.5", 1, whole / 8),  # one page of one tablet
        ("where/id.eq.5", 1, whole / 100),  # from the cache
    ]:
        found = []
        spent = bytes_read(
            own_mount, lambda v=view, f=found: f.extend(table.records(f"{v}/rows.csv"))
        )
        assert (len(found), spent < most) == (rows, True), (view, spent, whole)


@pytest.mark.parametrize("count", [8_000, 20_000])
def test_listing_neither_scans_nor_encodes(own_mount, count):
    """With a change pending in each page, no exact size is to be had without reading it."""
    rng = random.Random(2)
    rows = "".join(f"{n},{rng.getrandbits(1024):x},1\n" for n in range(count))
    table = Table.create(own_mount.root / "t", rows=rows)
    table.ctl("flush")
    table.write("update.csv", "id,name\n" + "".join(f"{n},\n" for n in range(0, count, 100)))
    listing = """set -e
        for place in .. where/name.gt.8 limit/19000 select/name at/-0s since/$(cat version); do
            ls -lR $place; ls -l $place/*; find $place -ls -size +1; du -ab $place
        done"""
    spent = bytes_read(own_mount, lambda: table.shell(listing))
    for name in ("rows.csv", "rows.parquet"):
        opening = bytes_read(own_mount, lambda name=name: table.open(name, "r").close())
        assert spent < opening / 4, name


def test_a_filtered_file_too_large_to_keep_reads_the_same(new_mount):
    mount = new_mount().start("memory=64M")
    lines = [f"{n},{f'{n:08}' * 30},{n % 3}.00\n" for n in range(40_000)]
    table = Table.create(mount.root / "t", rows="".join(lines))
    expected = HEADER + "".join(line for line in lines if not line.endswith(",1.00\n"))
    for _ in range(2):
        assert_same(table.read("where/price.neq.1/rows.csv"), expected)


@pytest.mark.parametrize(
    "name",
    ["rows.tsv", "rows.jsonl", "where/price.gt.700/rows.csv", "limit/9000/select/name/rows.jsonl"],
)
def test_every_text_file_has_an_exact_size_and_can_be_read_anywhere(new_table, tmp_path, name):
    lines = [(n, f"{n:08}\t" * 20, f"{n % 1000}.25") for n in range(12_000)]
    table = new_table(rows=as_csv(["id", "name", "price"], lines))
    table.ctl("flush")
    lines[900] = (900, "changed", "999.00")
    table.write("upsert.csv", "900,changed,999\n")
    escaped = [(n, text.replace("\t", "\\t"), price) for n, text, price in lines]
    expected = {
        "rows.tsv": "id\tname\tprice\n" + "".join(f"{n}\t{t}\t{p}\n" for n, t, p in escaped),
        "rows.jsonl": "".join(f'{{"id":{n},"name":"{t}","price":{p}}}\n' for n, t, p in escaped),
        "where": as_csv(["id", "name", "price"], [row for row in lines if float(row[2]) > 700]),
        "limit": "".join(f'{{"name":"{t}"}}\n' for _, t, _ in escaped[:9000]),
    }[name.split("/")[0]].encode()
    with table.open(name, "r") as file:
        for offset in random.Random(1).sample(range(len(expected)), 10):
            assert os.pread(file.fileno(), 70_000, offset) == expected[offset : offset + 70_000]
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
            assert mapped[:] == expected
    script = """set -e; wc -c < "$1"; tail -n 1 "$1"; cp "$1" "$2/cp"; rsync "$1" "$2/rsync"
        tar -c "$1" | tar -xO > "$2/tar\""""
    result = table.shell(script, name, tmp_path)
    last = expected.decode().splitlines()[-1]
    assert (result.stdout, result.stderr) == (f"{len(expected)}\n{last}\n", "")
    for tool in ("cp", "rsync", "tar"):
        assert (tmp_path / tool).read_bytes() == expected, tool


def test_views_and_row_files_work_on_a_cluster(cluster):
    first, second = cluster.mount(), cluster.mount()
    table = Table.create(first.root / "t", model_schema("both"))
    compare_with_model(table, "cluster", views=4)
    elsewhere = Table(second.root / "t")
    table.write("row/east,9000/tag", "new\n")
    elsewhere.write("where/tag.eq.new/row/east,9000/n", "7\n")
    assert table.read("row/east,9000/n") == "7\n"
    elsewhere.shell("rm where/id.lt.9000/rows.csv")
    assert table.read("select/id/rows.csv") == "id\n9000\n"
    elsewhere.shell("rm row/east,9000.json")
    assert not (table / "row/east,9000.csv").exists()


def test_a_pruned_query_needs_no_other_tablet(cluster):
    table = Table.create(
        cluster.mount("timeout=1s").root / "t",
        "CREATE TABLE (id int PRIMARY KEY) PARTITION BY RANGE (id) "
        "(PARTITION VALUES < 10, PARTITION 10 <= VALUES) WITH (replicas = 1)",
        "5\n15\n",
    )
    lost, kept = cluster.leader("t", 0), cluster.leader("t", 1)
    assert lost is not kept
    lost.kill()
    assert table.read("where/id.gte.10/rows.csv") == table.read("row/15.csv") == "id\n15\n"
    with refused(errno.ETIMEDOUT):
        table.read("where/id.gte.9/rows.csv")


def test_a_write_file_reads_as_its_header_in_its_own_syntax(fruit):
    assert fruit.read("changes.tsv") == "_op\tid\tname\tprice\n"
    assert fruit.read("with/delimiter.pipe,skip-bad/upsert.csv") == "id|name|price\n"
    assert fruit.read("insert.jsonl") == ""
