"""Random tables: what is read writes back, wherever the writes and pieces are cut."""

import random

import pytest

from harness import Table, assert_same, write_all

PARTS = [
    *"aab ,;|\t\"'\\\n\r",
    "\r\n",
    "\ufeff",
    "é",
    "🐢",
    "\x01",
    "\\N",
    "NA",
    "null",
    "1",
    "sep=;",
]
NAMES = ["a", "b", "A b", 'q"', "x,y", "s;t", "é", "1", "tab\tbed", "new\nline", "NA", "sep=;"]


def text(rng):
    if rng.random() < 0.2:
        return rng.choice(NAMES)
    return "".join(rng.choices(PARTS, k=rng.randrange(5)))


def moment(rng):
    return f"{rng.randrange(1, 10000):04}-02-28 23:59:{rng.randrange(60):02}.{rng.randrange(999)}"


VALUES = {
    "text": text,
    "binary": lambda rng: "".join(
        f"\\x{b:02x}" for b in text(rng).encode() + rng.randbytes(rng.randrange(2))
    ),
    "boolean": lambda rng: rng.choice(["true", "false"]),
    "bigint": lambda rng: str(rng.randrange(-(2**63), 2**63) >> rng.randrange(64)),
    "decimal(38,9)": lambda rng: f"{rng.randrange(-(10**38) + 1, 10**38) >> rng.randrange(127)}e-9",
    "double": lambda rng: rng.choice(
        [repr(rng.gauss(0, 1) * 10.0 ** rng.randrange(-300, 300)), "nan", "-inf", "-0"]
    ),
    "float": lambda rng: repr(rng.gauss(0, 1e6)),
    "date": lambda rng: moment(rng)[:10],
    "timestamp": moment,
    "timestamptz": moment,
}


def quoted(value):
    return '"' + value.replace('"', '""') + '"'


def write_in_pieces(table, name, data, rng):
    with table.open(name, "w") as file:
        while data:
            size = 1 + rng.randrange(1 << rng.choice([1, 4, 8, len(data).bit_length()]))
            write_all(file, data[:size])
            data = data[size:]


@pytest.mark.parametrize("seed", range(24))
def test_any_table_loads_back_equal_from_each_format(new_table, seed):
    rng = random.Random(seed)
    count = rng.choice([1, 2, 2, 3, 9])
    types = ["text"] * count if seed % 2 else rng.choices(list(VALUES), k=count)
    names = rng.sample(NAMES, count)
    columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in zip(names, types, strict=True))
    rows = [[VALUES[kind](rng) for kind in types] for _ in range(60)]
    if seed % 2:
        rows += [names, names[::-1], [f" {name.upper()}" for name in names], [""] * count]
    # One value of each row is never NULL, since CSV cannot tell a row of NULLs from a blank line.
    lines = [
        ",".join(
            quoted(v) if i == n % count or rng.random() < 0.8 else "" for i, v in enumerate(row)
        )
        for n, row in enumerate(rows)
    ]
    source = new_table(f"CREATE TABLE ({columns})")
    source.write("with/header.no/rows.csv", "\n".join(lines))
    assert source.count() == len(rows)
    if seed % 4 < 2:
        source.ctl("flush")
    copy = new_table(f"CREATE TABLE ({columns})")
    for name in ("rows.csv", "rows.tsv", "rows.jsonl"):
        write_in_pieces(copy, name, (source / name).read_bytes(), rng)
        assert_same(copy.read("rows.jsonl"), source.read("rows.jsonl"))


@pytest.mark.parametrize(
    ("name", "rows"),
    [("rows.csv", 40), ("rows.tsv", 40), ("rows.jsonl", 40), ("rows.csv", 30_000)],
)
def test_inference_and_skipping_do_not_depend_on_the_cuts(new_path, name, rows):
    rng = random.Random(rows)
    makers = [VALUES[kind] for kind in ("bigint", "date", "boolean", "timestamp")]
    makers.append(lambda rng: f"{rng.random() * 1000:.{rng.randrange(5)}f}")
    start, spell = {
        "rows.csv": ("sep=;\r\na;b;c;d;e;f\r\n", '{};{};{};{};{};"x\r\n""é"\r\n'),
        "rows.tsv": ("\ufeffa\tb\tc\td\te\tf\r", '{}\t{}\t{}\t{}\t{}\t"x\\té\r'),
        "rows.jsonl": ("\ufeff\n", '{{"a":{},"b":"{}","c":{},"d":"{}","e":{},"f":["é"]}}\r\n'),
    }[name]
    lines = [spell.format(*(make(rng) for make in makers)) for _ in range(rows)]
    lines.insert(rows // 2, "a bad line\r\n")
    data = ("A title\r\n" + start + "".join(lines)).encode()
    results = []
    for write in (Table.write, *[lambda *given: write_in_pieces(*given, rng)] * 2):
        table = Table(new_path())
        table.path.mkdir()
        write(table, f"with/skip.1,skip-bad/{name}", data)
        (message,) = table.errors()
        results.append(
            (table.read("schema.sql").split("(", 1)[1], message.split(": ", 1)[1], table.read())
        )
        assert table.count() == rows
    assert results[0][0].count(" text") == 1
    assert all(result == results[0] for result in results)
