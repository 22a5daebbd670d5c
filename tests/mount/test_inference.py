"""Tables whose first batch gives them their schema."""

import errno
import gzip
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import HEADER, Table, assert_same, bulk_rows, race, refused, run, write_all
from mounting import wait_until


@pytest.fixture
def bare(new_path):
    path = new_path()
    path.mkdir()
    return Table(path)


def types_of(table):
    return dict(
        re.findall(
            r'^ +"?(.+?)"? (\w+(?:\(\d+,\d+\))?)(?: NOT NULL)?,?$', table.read("schema.sql"), re.M
        )
    )


# Two values, the type that they make, and how they read back if that is not as they were written.
COLUMNS = [
    (("1", "-9223372036854775808"), "bigint"),
    (("1", "12b"), "text"),
    (("00420", "1"), "text"),
    (("1", "-007.5"), "text"),
    (("+4930123", "1"), "text"),
    (("1.", "2"), "text"),
    (("9223372036854775808", "18446744073709551617"), "decimal(38,0)"),
    (("9" * 38, "1"), "decimal(38,0)"),
    (("9" * 39, "1"), "text"),
    (("9" * 38, "0.5"), "text"),
    (("0.1", "1234567890123456.78"), "decimal(18,2)", ("0.10", "1234567890123456.78")),
    (("7", " .25 "), "decimal(18,2)", ("7.00", "0.25")),
    (("1e-7", "2.5"), "double", ("1e-07", "2.5")),
    (("1e-07", "0.30000000000000004"), "double"),
    (("1e3", "9007199254740993"), "bigint", ("1000", "9007199254740993")),
    (("1e999", "1"), "text"),
    (("nan", "2.5"), "double"),
    (("Nan", "Inf"), "text"),
    (("TRUE", "false"), "boolean", ("true", "false")),
    (("yes", "no"), "text"),
    (("true", "1"), "text"),
    (("2026-03-01", "1 Mar 2026"), "date", ("2026-03-01", "2026-03-01")),
    (("2026-03-01", "2026-02-30"), "text"),
    (("03/04/2026", "25/04/2026"), "text"),
    (
        ("2026-03-01", "2026-03-01T12:00"),
        "timestamp",
        ("2026-03-01 00:00:00", "2026-03-01 12:00:00"),
    ),
    (("2026-03-01T12:00:00+05:30", ""), "timestamptz", ("2026-03-01 06:30:00+00", "")),
    (("2026-03-01 12:00:00Z", "2026-03-01 12:00:00"), "text"),
    (("2026-03-01 12:00:00.1234567", ""), "text"),
    (("", ""), "text"),
    (("NA", "NULL"), "text"),
    *(
        case
        for marker in ("NA", "N/A", "#N/A", "null", "NULL", "\\N")
        for case in (
            ((marker, "5"), "bigint", ("", "5")),
            (("2026-03-01", marker), "date", ("2026-03-01", "")),
            ((marker, "word"), "text"),
        )
    ),
]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize("quote", ["", '"'])
def test_a_type_is_chosen_only_if_every_value_fits_it(bare, order, quote):
    names = [f"c{i}" for i in range(len(COLUMNS))]
    lines = [names] + [[case[0][row] for case in COLUMNS] for row in order]
    bare.append("".join(",".join(v and quote + v + quote for v in line) + "\n" for line in lines))
    types, records = types_of(bare), bare.records()
    for name, (values, kind, *shown) in zip(names, COLUMNS, strict=True):
        expected = [(shown[0] if shown else values)[row] for row in order]
        assert (types[name], [record[name] for record in records]) == (kind, expected), values


# Two values between semicolons, and the numbers that they are, if any, beside 1, 2.5 and 2,5.
MARKED = [
    (("1.500", "980"), None, ("1.500", "980.000"), None),
    (("1,500", "980"), ("1.500", "980.000"), None, ("1.500", "980.000")),
    (("1.500", "0.125"), *[("1.500", "0.125")] * 3),
    (("1.234.567", "2,5"), *[("1234567.0", "2.5")] * 3),
    (("1 500", "2,5"), *[("1500.0", "2.5")] * 3),
    (("1.234.567", "2.5"), None, None, None),
    (("1.234.567", "1.500"), None, None, None),
    (("1,234,567", "1,500"), None, None, None),
    (("192.168.100.200", "10.100.200.101"), None, None, None),
    (("555 123 456", "600 700 800"), None, None, None),
    (("101,102,103", "5"), None, None, None),
]


@pytest.mark.parametrize("case", MARKED, ids=lambda case: ";".join(case[0]))
def test_marks_that_may_mean_something_else_make_text(new_path, case):
    values, *outcomes = case
    for neighbour, numbers in zip(("1", "2.5", "2,5"), outcomes, strict=True):
        table = Table(new_path())
        text = "a;b\n" + "".join(f"{neighbour};{value}\n" for value in values)
        table.path.with_suffix(".csv").write_text(text)
        assert (types_of(table)["b"] == "text") == (numbers is None), neighbour
        assert tuple(record["b"] for record in table.records()) == (numbers or values)


def test_the_last_value_of_a_large_batch_counts(bare):
    text = "n,m\n" + "".join(f"{n},{n}\n" for n in range(200_000)) + "12b,0\n"
    bare.append(text)
    assert types_of(bare) == {"n": "text", "m": "bigint"}
    assert_same(bare.read(), text)


@pytest.mark.parametrize(
    ("name", "text", "rows"),
    [
        ("rows.csv", "a,a,\n1,2,3\n", "a,a_2,column3\n1,2,3\n"),
        ("rows.csv", "a,A,a_2,,column4\n1,2,3,4,5\n", "a,A_3,a_2,column4_2,column4\n1,2,3,4,5\n"),
        ("rows.csv", ",v\n0,x\n", "column1,v\n0,x\n"),
        ("rows.csv", " a ,_version,,\n1,2,,\n", "a,_version_2\n1,2\n"),
        ("rows.csv", "land,2025,2026\nx,1,2\n", "land,2025,2026\nx,1,2\n"),
        ("rows.csv", "a,b\n", "a,b\n"),
        ("rows.csv", "a;b, c\r\n3,50;1.000,5\r\n", 'a,"b, c"\n3.50,1000.5\n'),
        ("rows.csv", "a;b\n3,5;1.234\n1;980\n", "a,b\n3.5,1.234\n1.0,980\n"),
        ("rows.csv", "\ufeff\n\t\na\tb\n1\tx,y\n", 'a,b\n1,"x,y"\n'),
        ("rows.csv", "a|b\n1|x\n", "a,b\n1,x\n"),
        ("rows.csv", "\ufeffsep=;\r\na,b;c\r\nx;y\r\n", '"a,b",c\nx,y\n'),
        ("rows.csv", 'a\n"1,234"\n', 'a\n"1,234"\n'),
        ("rows.csv", "a,b\nx,1\nTotal,1\n", "a,b\nx,1\nTotal,1\n"),
        ("rows.tsv", 'a\tb\n\\N\t"x\nNA\t\\N\n', 'a,b\n,"""x"\nNA,\n'),
        ("rows.jsonl", '{"a":1}\n{"A":2,"b":{"c": [1]}}', 'a,b\n1,\n2,"{""c"": [1]}"\n'),
        (
            "rows.jsonl",
            '{"a":"007","b":"1.50","c":1}\n{"b":"2","c":"x"}',
            "a,b,c\n007,1.50,1\n,2,x\n",
        ),
        ("rows.csv", "a, b;c, d\nx, y;3,5\n", '"a, b","c, d"\n"x, y",3.5\n'),
        ("rows.csv", "a,b\nx,absent\ny,1\n", "a,b\nx,absent\ny,1\n"),
        ("rows.csv", "a,b,c\nx,NA,\ny,1,2\n", "a,b,c\nx,,\ny,1,2\n"),
        ("rows.csv", "a,b,c\nx,-,-\ny,1,2\nz,-,-\n", "a,b,c\nx,-,-\ny,1,2\nz,-,-\n"),
        ("rows.csv", "a,b\n1,1\na,2\nx,3\n", "a,b\n1,1\na,2\nx,3\n"),
        ("with/header.yes/rows.csv", "a,b\n1,1\na,2\n", "a,b\n1,1\na,2\n"),
        ("rows.csv", "land,2026\nx,5\n", "land,2026\nx,5\n"),
        ("with/header.yes/rows.csv", "a,b\nm,kg\n1,2\n", "a,b\nm,kg\n1,2\n"),
        ("with/skip-bad/rows.csv", "a,b\n\nm,kg\n1,2.5\n", "a,b\n1,2.5\n"),
        ("with/header.no/rows.csv", "1,x\n", "column1,column2\n1,x\n"),
        ("with/header.yes/rows.csv", "0,1\n2,3\n", "0,1\n2,3\n"),
        ("with/dates.mdy/rows.csv", "d\n03/04/2026\n", "d\n2026-03-04\n"),
        ("with/decimal.point/rows.csv", 'n\n"1,234"\n', "n\n1234\n"),
        ("with/null.-/rows.csv", 'n,t\n-,-\n1.0,x\n2,"-"\n', "n,t\n,\n1.0,x\n2.0,-\n"),
        ("with/skip.2/rows.csv", 'The "title\n\na;b\n1;2\n', "a,b\n1,2\n"),
        ("with/skip-bad/rows.csv", "a,b\n1,2\nx\n3,4\nTotal,6\n", "a,b\n1,2\n3,4\n"),
    ],
)
def test_a_file_makes_its_table_and_can_be_written_to_it_again(bare, name, text, rows):
    for _ in range(2):
        bare.write(name, text)
        assert bare.read() == rows


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,2.5,2026-01-01\n2,3.5,2026-01-02\n", ["line 1", "with/header.no"]),
        ("1,apple,0.50\n2,pear,0.75\n", ["line 1", "with/header.no"]),
        ("2020,Ann\n2021,Bob\n", ["line 1", "with/header.no"]),
        ("Ann,1990\nBob,1985\n", ["line 1", "with/header.no"]),
        ("apple,0.50\n", ["line 1", "with/header.no"]),
        *(
            (f"{title}\nname,n\nx,1\n", ["line 2", "with/skip.1"])
            for title in ("# made by x,y", "Date:,today", "Report,2026", "Sales, March")
        ),
        ("a,b,c\n,m,kg\nx,1,2\n", ["line 2", "units", "with/skip-bad"]),
        ('{"a":1,"b":2}\n', ["line 1", "JSON Lines", ".jsonl"]),
        ('\ufeff[{"a":1},{"a":2}]', ["line 1", "JSON", "jq"]),
        ("<!DOCTYPE html>\n<p>Not found</p>\n", ["line 1", "HTML"]),
        ("size (a;b;c),n\n1,2\n", ["line 1", "with/delimiter."]),
        ("Sales\n\nid,name\n1,x\n", ["line 1", "with/skip.2"]),
        ("Sales,,\n,,\nid,name,price\n1,x,2\n", ["line 1", "with/skip.2"]),
        ("Sales\nMarch\nid;name\n1;x\n", ["line 1", "with/skip.2"]),
        ("Sales, March\nid;name;price\n1;x;2,5\n", ["line 1", "with/skip.1"]),
        ("id,n\n1,2\n2,3\nTotal,5\n", ["line 4", "with/skip-bad"]),
        ("a,b,n\nx,y,2\nz,w,3\nTotal,,5\n", ["line 4", "with/skip-bad"]),
        ("a,b\n1,2\nb,a\n3,4\n", ["line 3", "header"]),
        ("id,name\n1,x\nID,city\n2,y\n", ["line 3", "header", "by itself"]),
        ('"s","n"\n' + '"x","1"\n' * 30_000 + '"t","n"\n', ["line 30002", "header"]),
        ("a,b\n1,2\n3,4,5\n", ["line 3", "3 fields"]),
        ('a,b\n1,"x"y\n', ["line 2, column b", "quote"]),
        ("a\ncaf\xe9\n".encode("cp1252"), ["line 2", "with/encoding."]),
        ("\n\n", ["no line names any"]),
        (",".join(f"c{i}" for i in range(2001)) + "\n", ["2000 columns"]),
        ("n" * 257 + "\n", ["256 characters"]),
        (gzip.compress(b"a,b\n", mtime=0), ["not text", "gzip"]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_refused_copy_says_why_and_leaves_no_table(mount, new_path, tmp_path, text, words):
    path = new_path()
    source = tmp_path / f"{path.name}.csv"
    source.write_bytes(text.encode() if isinstance(text, str) else text)
    assert run("cp", source, mount.root, check=False).returncode == 1
    assert not path.exists()
    message = (mount.root / ".errors").read_text().splitlines()[-1]
    for word in (f" {path.name}: ", *words):
        assert word in message


@pytest.mark.parametrize(
    ("extension", "text"),
    [("csv", "a,b\n1,x\n"), ("tsv", "a\tb\n1\tx\n"), ("jsonl", '{"a":1,"b":"x"}\n')],
)
@pytest.mark.parametrize(
    "script",
    [
        'chmod a-w "$1"; cp "$1" "$2"',
        'cp "$1" copy; mv copy "$2"',
        'cat "$1" > "$2"',
        'cp "$1" "$2.part"; mv "$2.part" "$2"',
    ],
)
def test_a_file_in_the_root_makes_a_table_and_then_replaces_its_rows(
    mount, new_path, tmp_path, extension, text, script
):
    table = Table(new_path())
    alias = table.path.with_suffix(f".{extension}")
    for value in "xy":
        (tmp_path / value).write_text(text.replace("x", value))
        run("sh", "-ec", script, "sh", tmp_path / value, alias, cwd=tmp_path)
        assert table.read() == f"a,b\n1,{value}\n"
    assert alias.read_text() == text.replace("x", "y")
    assert table.path.stat().st_mode & 0o700 == 0o700
    assert [name for name in os.listdir(mount.root) if name.startswith(alias.name)] == []


@pytest.mark.parametrize("text", ["a,b\n1,2\n", "a;b\n1;2\n", '"a"\t"b"\n"1"\t"2"\n'])
def test_csv_under_the_name_of_tsv_is_refused(bare, text):
    with bare.refusing(errno.EINVAL, "line 1", "looks like CSV", ".csv"):
        bare.write("rows.tsv", text)
    bare.write("rows.csv", text)
    assert bare.read() == "a,b\n1,2\n"


def test_a_quoted_header_in_tsv_is_refused_as_csv(fruit):
    with fruit.refusing(errno.EINVAL, "line 1", "looks like CSV", ".csv"):
        fruit.write("insert.tsv", '"id"\t"name"\t"price"\n"4"\t"fig"\t"1"\n')


@pytest.mark.parametrize("line", ["1,apple,0.50", "2026-03-01,rain"])
def test_a_first_echo_of_a_row_fails_in_its_write(bare, line):
    assert bare.shell('echo "$1" >> rows.csv', line, check=False).returncode == 1
    assert bare.read("schema.sql") == ""


def test_an_editor_saves_through_an_alias_and_a_refusal_keeps_the_table(fruit):
    alias = fruit.path.with_suffix(".csv")
    run("sed", "-i", "s/pear/fig/", alias)
    assert "2,fig,0.75" in fruit.read()
    with fruit.refusing(errno.EINVAL, "line 2"):
        alias.write_text("id\nx\n")


def test_a_refused_rename_keeps_the_temporary_file_and_makes_no_table(new_path):
    path = new_path()
    temporary = path.with_suffix(".tmp")
    temporary.write_text("1,2\n")
    with refused(errno.EINVAL):
        temporary.rename(path.with_suffix(".csv"))
    assert not path.exists()
    assert temporary.read_text() == "1,2\n"
    temporary.unlink()


def test_a_killed_copy_leaves_no_table(new_path):
    path = new_path()
    script = 'exec > "$0.csv"; printf "a\\n1\\n"; kill -9 $$'
    assert run("sh", "-c", script, path, check=False).returncode == -signal.SIGKILL
    assert not path.exists()


def test_a_lone_key_outlasts_a_remount_and_a_refused_batch(own_mount):
    table = Table.create(own_mount.root / "t", "primary key (B, a)")
    clause = table.read("schema.sql")
    assert clause == "PRIMARY KEY (B, a);\n"
    own_mount.restart()
    for code, text, word in [
        (errno.EEXIST, "a,b\n1,2\n1,2\n", "line 3"),
        (errno.EINVAL, "a,b\n1,2\n1,\n", "line 3, column b"),
        (errno.EINVAL, "a,c\n1,2\n", '"B"'),
    ]:
        with table.refusing(code, word):
            table.append(text)
        assert table.read("schema.sql") == clause
    table.write("upsert.csv", "a,b,c\nNA,2,x\n1,1,y\n1,1,z\n")
    table.write("schema.sql", clause)
    assert table.read() == "a,b,c\n1,1,z\nNA,2,x\n"
    with table.refusing(errno.EINVAL):
        table.write("schema.sql", "PRIMARY KEY (c)")


@pytest.mark.parametrize(
    ("name", "lines", "code", "words"),
    [
        ("rows.csv", ["id,v", "1,a", "2,b", "1,c"], errno.EEXIST, "line 4: duplicate key 1"),
        ("upsert.tsv", ["id\tv", "1\ta", "\\N\tb"], errno.EINVAL, "line 3, column id"),
        ("increment.csv", ["id,n", "1,1", "1,1", ",1"], errno.EINVAL, "line 4, column id"),
        ("rows.jsonl", ['{"id":1}', '{"v":2,"id":1}'], errno.EEXIST, "line 2: duplicate key 1"),
        ("rows.jsonl", ['{"id":1}', '{"v":2}'], errno.EINVAL, "line 2, column id"),
        ("rows.jsonl", ['{"v":2}'], errno.EINVAL, '"id"'),
        ("changes.csv", ["_op,id", "upsert,1", "insert,1"], errno.EEXIST, "line 3"),
        ("changes.csv", ["_op,id", "update,1.5"], errno.ENOKEY, "line 2: key 1.5 does not exist"),
        ("changes.csv", ["_op,id", "insert,1", "insert,k", "update,2"], errno.ENOKEY, "line 4"),
        ("changes.csv", ["_op,id", "insert,1", "delete,1", "update,1"], errno.ENOKEY, "line 4"),
        ("changes.jsonl", ['{"_op":"update","id":1}'], errno.ENOKEY, "line 1"),
        ("with/skip-bad/rows.csv", ["id,v", "1,a", ",b", "2,c,d", "1,e"], errno.EEXIST, "line 5"),
        (
            "with/skip-bad/rows.jsonl",
            ['{"v":2}', '{"id":1}', "{", '{"id":1}'],
            errno.EEXIST,
            "line 4",
        ),
    ],
)
def test_a_first_batchs_bad_key_fails_in_its_write(bare, name, lines, code, words):
    bare.write("schema.sql", "PRIMARY KEY (id)")
    with bare.open(name, "a") as file:
        for line in lines[:-1]:
            write_all(file, line + "\n")
        with refused(code):
            write_all(file, lines[-1] + "\n")
        with refused(code):
            file.close()
    (message,) = bare.errors()
    assert words in message
    assert bare.read("schema.sql") == "PRIMARY KEY (id);\n"


@pytest.mark.parametrize(
    ("name", "text", "rows"),
    [
        ("rows.csv", "id\n1.0\n1.00\nx\n", "id\n1.0\n1.00\nx\n"),
        ("with/ignore/rows.csv", "id\n1\n1\n", "id\n1\n"),
        ("changes.csv", "_op,id\ninsert,1.0\ndelete,1.00\ninsert,1.0\n", "id\n1.00\n"),
        ("changes.csv", "_op,id,v\ninsert,1,a\nupdate,1.0,b\n", "id,v\n1.0,b\n"),
        ("changes.csv", "_op,id,v\ninsert,TRUE,a\nupdate,true,b\n", "id,v\ntrue,b\n"),
        ("with/ignore/changes.csv", "_op,id\nupdate,1\ninsert,2\n", "id\n2\n"),
        ("with/skip-bad/rows.csv", "id,v\n1,a,b\n,c\n1,d\n", "id,v\n1,d\n"),
        ("with/skip-bad/rows.csv", "id,a,b\nx,kg,cm\nx,1,2\n", "id,a,b\nx,1,2\n"),
        ("with/skip-bad/rows.csv", "n,id\n1,7\n2,8\nTotal,8\n", "n,id\n1,7\n2,8\n"),
    ],
)
def test_keys_that_a_first_batch_may_repeat_are_not_refused_early(bare, name, text, rows):
    bare.write("schema.sql", "PRIMARY KEY (id)")
    with bare.open(name, "a") as file:
        for line in text.splitlines(keepends=True):
            write_all(file, line)
    assert bare.read() == rows


def test_a_first_batch_may_update_what_the_rival_that_overtook_it_added(bare):
    bare.write("schema.sql", "PRIMARY KEY (id)")
    with bare.open("changes.csv", "a") as slow:
        write_all(slow, "_op,id,v\n")
        bare.write("schema.sql", "CREATE TABLE (id int PRIMARY KEY, v text)")
        bare.append("1,a\n")
        write_all(slow, "update,1,b\n")
    assert bare.read() == "id,v\n1,b\n"


def test_of_rival_first_echos_exactly_one_succeeds(bare, spawn):
    bare.write("schema.sql", "PRIMARY KEY (id)")
    scripts = [f"printf 'id,who\\n1,{n}\\n' >> rows.csv" for n in range(4)]
    statuses = race(spawn, bare, scripts)
    assert sorted(statuses) == [0, 1, 1, 1]
    assert bare.read() == f"id,who\n1,{statuses.index(0)}\n"


def test_a_crash_leaves_a_first_batchs_schema_only_with_its_rows(own_mount):
    table = Table.create(own_mount.root / "t", "PRIMARY KEY (id)")
    rows = bulk_rows()
    with ThreadPoolExecutor() as pool:
        load = pool.submit(table.append, HEADER + rows)
        while not load.done() and not any(own_mount.data.glob("tablets/*.manifest")):
            os.sched_yield()
        own_mount.kill()
    own_mount.start()
    if table.read("schema.sql") == "PRIMARY KEY (id);\n":
        assert load.exception() is not None
        wait_until(lambda: not any(own_mount.data.glob("tablets/*")), "the tablet to go")
    else:
        assert table.count() == rows.count("\n")


def test_a_file_that_is_copied_in_has_a_rowset_however_small(new_path):
    table = Table(new_path())
    table.path.with_suffix(".csv").write_text("id,price\n1,5.50\n")
    table.append("2,19.90\n")
    (rowset,) = table.rowsets()
    assert (rowset / "rows.csv").read_text() == "id,price\n1,5.50\n"


def test_rival_first_batches_both_commit(bare):
    with bare.open("rows.csv", "a") as slow:
        write_all(slow, "b,a\nx,1\n")
        bare.append("a,b\n2.5,y\n")
    assert sorted(bare.read().splitlines()) == ["1.0,x", "2.5,y", "a,b"]


def test_a_later_value_is_refused_with_the_alter_that_would_admit_it(bare):
    bare.append("n,Unit price,day\n1,2.5,2026-03-01\n")
    for line, advice in [
        ("12b,1,", "ALTER COLUMN n TYPE text"),
        ("1.25,1,", "ALTER COLUMN n TYPE decimal(38,2)"),
        ("1,0.125,", 'ALTER COLUMN "Unit price" TYPE decimal(38,3)'),
        ("1,1,2026-03-01 12:00", "ALTER COLUMN day TYPE timestamp"),
    ]:
        with bare.refusing(errno.EINVAL, "line 1, column", advice):
            bare.append(line + "\n")
