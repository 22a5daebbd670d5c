"""Each stated limit holds exactly, and input past it is refused before much more has been read."""

import errno
import itertools
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness import Table, assert_same, refused, write_all
from resources import LONG, MIB, assert_within

KEY_BYTES = 64 << 10
VALUE_BYTES = 16 * MIB
RECORD_BYTES = 64 * MIB
STATEMENT_BYTES = MIB
COLUMNS = 2000
PAIRS = "CREATE TABLE (k text PRIMARY KEY, v text)"
FOUR_VALUES = "CREATE TABLE (k text PRIMARY KEY, a text, b text, c text, d text)"


@pytest.fixture
def capped(own_mount):
    """Makes tables in a mount that must stay within its memory."""
    numbers = itertools.count()
    yield lambda schema: Table.create(own_mount.root / f"t{next(numbers)}", schema)
    assert_within(own_mount.pid)


def noise(size, seed=0):
    return random.Random(seed).randbytes(size // 2 + 1).hex()[:size]


def assert_kept(mount, table, text):
    """From memory or the log, from a rowset, and after a compaction and a restart."""
    assert_same(table.read(), text)
    table.ctl("flush")
    table.ctl("compact")
    assert len((table / "rows.parquet").read_bytes()) > 0
    assert_within(mount.pid)
    mount.restart()
    assert_same(table.read(), text)


def assert_refused(table, name, text, words):
    version = table.version()
    with refused(errno.EFBIG, errno.EINVAL):
        table.write(name, text, "a")
    assert words in table.errors()[-1]
    assert len(table.errors()[-1]) < 2000
    assert table.version() == version


def test_a_key_may_have_64_kib(own_mount, capped):
    table = capped("CREATE TABLE (a text, b text, v int, PRIMARY KEY (a, b))")
    shared = noise(KEY_BYTES - 3)
    keys = [f"{shared},{n:03}" for n in range(40)]
    for half in (keys[::2], keys[1::2]):
        table.append("".join(f"{key},1\n" for key in half))
        table.ctl("flush")
    table.write("update.csv", f"{keys[7]},2\n")
    table.write("delete.csv", f"{keys.pop()}\n")
    with refused(errno.EEXIST):
        table.append(f"{keys[0]},3\n")
    for name, size in itertools.product(("upsert.csv", "delete.csv"), (4, 4 * MIB)):
        assert_refused(table, name, f"{shared},{'z' * size},1\n", "64 KiB")
    table.ctl("split")
    lines = [f"{key},{1 + (key == keys[7])}\n" for key in keys]
    assert_kept(own_mount, table, "a,b,v\n" + "".join(lines))


@pytest.mark.parametrize("syntax", ["csv", "jsonl", "tsv"] if LONG else ["csv"])
@pytest.mark.parametrize("kind", ["text", "binary"] if LONG else ["text"])
def test_a_value_may_have_16_mib(own_mount, capped, kind, syntax):
    def line(key, value):
        if syntax == "jsonl":
            return json.dumps({"k": key, "v": value}) + "\n"
        return (",", "\t")[syntax == "tsv"].join((key, value)) + "\n"

    table = capped(f"CREATE TABLE (k text PRIMARY KEY, v {kind})")
    first, second = noise(VALUE_BYTES, 1), noise(VALUE_BYTES, 2)
    table.write(f"insert.{syntax}", line("a", first))
    table.write(f"update.{syntax}", line("a", second))
    table.write("row/b/v", first + "\n")
    assert_refused(table, f"insert.{syntax}", line("c", first + "x"), "16 MiB")
    assert_refused(table, "row/c/v", first + "x\n", "16 MiB")
    assert_same(table.read("row/a/v"), second + "\n")
    assert_kept(own_mount, table, f"k,v\na,{second}\nb,{first}\n")


def longest_record(key, seed):
    """Without its line end."""
    values = [noise(VALUE_BYTES, seed + n) for n in range(4)]
    return ",".join([key, *values])[:RECORD_BYTES]


def test_a_record_may_have_64_mib(own_mount, capped):
    table = capped(FOUR_VALUES)
    records = [longest_record(key, 4 * n) + "\n" for n, key in enumerate("cadb" if LONG else "a")]
    table.append("".join(records))
    assert_refused(table, "upsert.csv", "z" + records[0], "64 MiB")
    if LONG:
        records[0] = longest_record("c", 99) + "\n"
        table.write("upsert.csv", records[0])
    assert_kept(own_mount, table, "k,a,b,c,d\n" + "".join(sorted(records)))


def test_long_records_wait_for_each_other_but_not_for_one_that_stalls(capped):
    def record(key, seed):
        return longest_record(key, seed) if LONG else f"{key},{noise(5 * MIB, seed)},,,"

    table = capped(FOUR_VALUES)
    keys = "abcd" if LONG else "ab"
    last = record("z", 50)
    with ExitStack() as stack, ThreadPoolExecutor(len(keys)) as pool:
        stalled = [stack.enter_context(table.open("upsert.csv", "a")) for _ in keys]
        for file in stalled:
            write_all(file, last[:-10])
        for seed in (0, 20):
            records = [record(key, seed + n) + "\n" for n, key in enumerate(keys)]
            list(pool.map(lambda text: table.write("upsert.csv", text), records))
        expected = "k,a,b,c,d\n" + "".join(records)
        names = [f"where/k.neq.{n}/rows.csv" for n in range(len(keys) - 1)]
        list(pool.map(lambda name: assert_same(table.read(name), expected), [*names, "rows.csv"]))
        write_all(stalled[0], last[-10:])
        for file in stalled[1:]:
            file.truncate(0)
    assert_same(table.read(), expected + last + "\n")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_long_record_keeps_its_place_among_short_ones(own_mount, capped, end):
    lines = 9 * MIB // 1024
    long = '"' + f'{noise(1021)}""\n' * lines + '"'
    rows = ["a,1", f"b,{long}", "c,3"]
    table = capped(PAIRS)
    assert_refused(table, "rows.csv", end.join([*rows, "d,4,5", ""]), f"line {lines + 4}")
    (own_mount.root / "inferred.csv").write_text(end.join(["k,v", *rows]))
    assert_same((own_mount.root / "inferred/rows.csv").read_text(), "\n".join(["k,v", *rows, ""]))


@pytest.mark.parametrize(
    ("name", "start", "filling", "limit", "words"),
    [
        ("rows.csv", "k,v\na,", "x", RECORD_BYTES, "64 MiB"),
        ("rows.csv", 'k,v\na,"', "x\n", RECORD_BYTES, "64 MiB"),
        ("rows.csv", "", ",", RECORD_BYTES, "64 MiB"),
        ("rows.tsv", "k\tv\na", "\t", RECORD_BYTES, "64 MiB"),
        ("rows.jsonl", '{"k":', "[", RECORD_BYTES, "64 MiB"),
        ("row/a/v", "", "x", 4 * VALUE_BYTES, "16 MiB"),
        ("schema.sql", "ALTER TABLE ADD COLUMN c text DEFAULT '", "x", STATEMENT_BYTES, "1 MiB"),
        ("schema.sql", "", " ", STATEMENT_BYTES, "1 MiB"),
    ],
)
def test_endless_input_is_refused_soon_after_its_limit(capped, name, start, filling, limit, words):
    table = capped(PAIRS)
    piece = filling.encode() * (MIB // len(filling))

    def pour():
        with table.open(name, "a") as file:
            write_all(file, start)
            for _ in range(limit // MIB + 8):
                write_all(file, piece)
            pytest.fail("it is still being accepted")

    with refused(errno.EFBIG, errno.EINVAL):
        pour()
    assert words in table.errors()[-1]
    assert table.count() == 0


def test_a_statement_may_have_1_mib(own_mount, capped):
    frame = "CREATE TABLE (k int PRIMARY KEY, v text DEFAULT '{}')"
    default = noise(STATEMENT_BYTES - len(frame.format("")))
    table = capped(PAIRS)
    assert_refused(table, "schema.sql", frame.format(default + "x"), "1 MiB")
    table.write("schema.sql", frame.format(default))
    table.append("k\n1\n")
    assert_kept(own_mount, table, f"k,v\n1,{default}\n")


@pytest.mark.parametrize("letter", ["c", "\U0001d4b8"])
def test_a_column_name_may_have_256_characters(own_mount, capped, letter):
    name = letter * 256
    table = capped(f'CREATE TABLE (k int PRIMARY KEY, "{name}" int)')
    table.append(f"{name},k\n2,1\n")
    for longer in (name + letter, letter * 100_000):
        assert_refused(table, "schema.sql", f'ALTER TABLE ADD COLUMN "{longer}" int', "256")
        assert_refused(table, "schema.sql", f'ALTER TABLE RENAME COLUMN k TO "{longer}"', "256")
        bare = Table(table.path.with_name(f"bare{len(longer)}"))
        bare.path.mkdir()
        assert_refused(bare, "rows.csv", f"k,{longer}\n1,2\n", "256")
    assert_kept(own_mount, table, f"k,{name}\n1,2\n")
    (rowset,) = table.rowsets()
    assert [len(path.read_bytes()) > 0 for path in (rowset / "base").iterdir()] == [True] * 2


def test_a_table_may_have_2000_columns(own_mount, capped):
    names = [f"c{n}".ljust(256, "_") for n in range(COLUMNS)]
    table = capped(f"CREATE TABLE ({', '.join(f'{name} int' for name in names)})")
    text = ",".join(names) + "\n" + ",".join(map(str, range(COLUMNS))) + "\n"
    table.append(text)
    assert_refused(table, "schema.sql", "ALTER TABLE ADD COLUMN more int", "2000")
    assert_kept(own_mount, table, text)
    assert_same(capped(table.read("schema.sql")).read(), ",".join(names) + "\n")

    bare = Table(own_mount.root / "bare")
    bare.path.mkdir()
    for count in (COLUMNS + 1, 80_000):
        columns = ",".join(f"c{n} int" for n in range(count))
        assert_refused(bare, "schema.sql", f"CREATE TABLE ({columns})", "2000")
    for count in (COLUMNS + 1, 4_000_000 if LONG else 300_000):
        header = ",".join(f"c{n}" for n in range(count))
        assert_refused(bare, "rows.csv", f"{header}\n{'1,' * (count - 1)}1\n", "limit")
        members = header.replace(",", '":1,"')
        assert_refused(bare, "rows.jsonl", f'{{"{members}":1}}\n', "limit")
    bare.append(text)
    assert_same(bare.read(), text)


@pytest.mark.parametrize("first", ["k,v\n", ""])
def test_a_line_of_millions_of_fields_costs_no_more_than_its_bytes(capped, first):
    fields = (RECORD_BYTES if LONG else VALUE_BYTES) // 2 - 1
    assert_refused(capped(PAIRS), "rows.csv", first + "a," * fields + "a\n", "line")


def test_a_table_name_may_have_255_bytes(own_mount):
    name = "東" * 85
    table = Table.create(own_mount.root / name, PAIRS, "a,b\n")
    for longer in (name + "x", "x" * 1000, "x" * 4000):
        with refused(errno.EINVAL, errno.ENAMETOOLONG):
            os.mkdir(own_mount.root / longer)
        with refused(errno.EINVAL, errno.ENAMETOOLONG):
            os.rename(table.path, own_mount.root / longer)
    assert_kept(own_mount, table, "k,v\na,b\n")


@pytest.mark.skipif(not LONG, reason="needs TABLETFS_LONG")
@pytest.mark.parametrize("step", [1, 7919], ids=["sorted", "scattered"])
def test_a_batch_may_be_larger_than_memory(capped, step):
    table = capped("CREATE TABLE (k int PRIMARY KEY, v text)")
    count, values = 768 * MIB // 4096, noise(2 * MIB)

    def line(key):
        start = key * 4099 % MIB
        return f"{key},{values[start : start + 4096]}\n"

    with open(table / "rows.csv", "a", buffering=MIB) as file:
        file.writelines(line(n * step % count) for n in range(count))
    with open(table / "rows.csv", buffering=MIB) as file:
        assert file.readline() == "k,v\n"
        assert all(read == line(key) for read, key in zip(file, range(count), strict=True))
