"""Wide tables: families, cells and their versions, through a mount."""

import errno
import json
import os
import random
import tarfile

import pytest

from harness import assert_same, parse_csv, peer, refused, run
from mounting import TABLETFS, wait_until
from wide import CELLS, FAMILIES, PEOPLE, Wide, spell


@pytest.fixture
def new_wide(new_path):
    return lambda schema=FAMILIES, cells="": Wide.create(new_path(), schema, cells)


@pytest.fixture(params=["in memory", "flushed"])
def people(new_wide, request):
    table = new_wide(cells=PEOPLE)
    if request.param == "flushed":
        table.ctl("flush")
    return table


def test_a_schema_of_families_reads_back_as_a_statement_that_makes_it_again(new_wide, mount):
    table = new_wide(
        "create table (family info versions 3, "
        "FAMILY \"text\" COMPRESSION zstd MIN_VERSIONS 1 TTL '30d', FAMILY plain) "
        "PARTITION BY HASH (row) PARTITIONS 2 WITH (history = '1h')"
    )
    text = table.read("schema.sql")
    assert text.split(" ", 3)[3] == (
        "(\n    FAMILY info VERSIONS 3,\n    FAMILY plain,\n"
        "    FAMILY \"text\" MIN_VERSIONS 1 TTL '30d' COMPRESSION zstd\n"
        ")\nPARTITION BY HASH (row) PARTITIONS 2\nWITH (history = '1h');\n"
    )
    assert new_wide(text).read("schema.sql").split(" ", 3)[3] == text.split(" ", 3)[3]
    assert sorted(os.listdir(table / "families")) == ["info", "plain", "text"]
    table.append("a,info:x,1\n")
    table.write("schema.sql", text)
    tables = parse_csv((mount.root / ".cluster/tables.csv").read_text())
    assert [one["kind"] for one in tables if one["table"] == table.path.name] == ["wide"]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("CREATE TABLE (FAMILY a, id int)", "either columns or families"),
        ("CREATE TABLE (id int, FAMILY a)", "either columns or families"),
        ("CREATE TABLE (FAMILY a, FAMILY a)", "already"),
        ('CREATE TABLE (FAMILY "a:b")', "name"),
        ("CREATE TABLE (FAMILY a VERSIONS 0)", "VERSIONS must be from 1"),
        ("CREATE TABLE (FAMILY a VERSIONS 2 VERSIONS 3)", "twice"),
        ("CREATE TABLE (FAMILY a MIN_VERSIONS 2 TTL '1d')", "MIN_VERSIONS"),
        ("CREATE TABLE (FAMILY a TTL 'soon')", "duration"),
        ("CREATE TABLE (FAMILY a BLOOMFILTER row)", "expected VERSIONS"),
        ("CREATE TABLE (FAMILY a) PARTITION BY HASH (value) PARTITIONS 2", "row alone"),
        ("CREATE TABLE (FAMILY a) PARTITION BY HASH (timestamp) PARTITIONS 2", "row"),
        ("ALTER TABLE ADD FAMILY info", "already"),
        ("ALTER TABLE DROP FAMILY other", "no such family"),
        ("ALTER TABLE DROP FAMILY info, DROP FAMILY hits", "famil"),
        ("ALTER TABLE ADD COLUMN x int", "FAMILY"),
        ("ALTER TABLE DROP COLUMN value", "FAMILY"),
    ],
)
def test_a_bad_statement_is_refused_with_its_cause(new_wide, statement, cause):
    table = new_wide()
    before = table.read("schema.sql")
    with refused(errno.EINVAL):
        table.write("schema.sql", statement + ";\n")
    assert cause in table.errors()[-1]
    assert table.read("schema.sql") == before


def test_a_typed_table_has_nothing_of_a_wide_one(fruit):
    with fruit.refusing(errno.EINVAL, "columns"):
        fruit.write("schema.sql", "ALTER TABLE ADD FAMILY info\n")
    assert not {"cells.csv", "families"} & set(os.listdir(fruit.path))
    with fruit.refusing(errno.EACCES, "FAMILY"):
        fruit.write("cells.csv", CELLS)
    with fruit.refusing(errno.EINVAL, "wide table"):
        fruit.read("versions/2/rows.csv")


def test_cells_read_in_order_and_newest_first(people):
    assert people.lines() == [
        "ann,hits:home,5,7",
        "ann,info:age,1,30",
        "ann,info:name,3,Annie",
        "bob,info:name,1,Bob",
        "cy,hits:home,2,1",
    ]
    assert people.count() == 5
    name = "where/column.eq.info:name/where/row.eq.ann/"
    assert people.values(name + "versions/2/") == ["Annie", "Anne"]
    assert people.values("versions/all/" + name) == ["Annie", "Anne", "Ann"]
    assert people.read("versions/all/count") == "7\n"
    people.append("ann,info:name,4,A\nann,info:name,0,too old\n")
    assert people.values("versions/9/" + name) == ["A", "Annie", "Anne"]


@pytest.mark.parametrize(
    ("view", "values"),
    [
        ("where/row.gte.b/", ["Bob", "1"]),
        ("where/row.gt.ann/where/row.lt.cy/", ["Bob"]),
        ("where/row.prefix.a/where/column.prefix.info:/", ["30", "Annie"]),
        ("where/row.in.cy,bob/", ["Bob", "1"]),
        ("where/column.gte.info:b/", ["Annie", "Bob"]),
        ("where/column.contains.om/", ["7", "1"]),
        ("where/value.prefix.Ann/versions/all/", ["Annie", "Anne", "Ann"]),
        ("where/value.eq.Anne/", []),
        ("where/timestamp.lte.2/where/column.eq.info:name/versions/all/", ["Anne", "Ann", "Bob"]),
        ("select/info:age,hits:home/", ["7", "30", "1"]),
        ("limit/2/", ["7", "30"]),
        ("families/hits/", ["7", "1"]),
        ("families/info/versions/2/where/row.eq.ann/limit/3/", ["30", "Annie", "Anne"]),
    ],
)
def test_views_chain(people, view, values):
    assert people.values(view) == values
    assert people.read(view + "count") == f"{len(values)}\n"


def test_fields_and_options_apply_to_cells(people):
    assert (
        people.read("select/value,row/limit/1/with/delimiter.pipe/cells.csv")
        == "value|row\n7|ann\n"
    )
    assert json.loads(people.read("limit/1/cells.jsonl")) == {
        "row": "ann",
        "column": "hits:home",
        "timestamp": 5,
        "value": "7",
    }
    for path, cause in [
        ("select/other:x/cells.csv", "no family"),
        ("where/until.eq.1/cells.csv", "no column"),
        ("versions/0/cells.csv", "all"),
        ("versions/2/rows.jsonl", "cells.csv"),
        ("select/value/rows.csv", "cells.csv"),
    ]:
        with people.refusing(errno.EINVAL, cause):
            people.read(path)


def test_a_timestamp_that_is_left_out_is_the_time_in_milliseconds(new_wide):
    table = new_wide()
    before = table.version() // 1000
    table.append("a,info:x,1\n")
    table.append("b,info:x,,2\n")
    table.append("value,row,column\n3,c,info:x\n")
    table.write("cells.jsonl", '{"row":"d","column":"info:x","value":4}\n', "a")
    assert table.values() == ["1", "2", "3", "4"]
    for cell in table.records("cells.csv"):
        assert before <= int(cell["timestamp"]) <= table.version() // 1000


@pytest.mark.parametrize("syntax", ["csv", "tsv", "jsonl"])
def test_any_bytes_are_written_and_read_back_exactly(new_wide, syntax):
    chance = random.Random(8)
    odd = [b"\0", b"\xff", b",", b'"', b"\n", b"\\", b" ", b":", b"\t", b"row", b"NA", b"\\N"]

    def some(least):
        return b"".join(chance.choices(odd, k=chance.randrange(least, 4)))

    model = {(some(1), b"info:" + some(0)): some(0) for _ in range(300)}
    model[b"all", b"info:" + bytes(range(256))] = bytes(range(256))
    stamps = [-(2**63), -1, 0, 2**63 - 1]
    lines = [
        f'"{spell(row)}","{spell(column)}",{stamps[len(row) % 4]},"{spell(value)}"\n'
        for (row, column), value in model.items()
    ]
    table, copy, by_rows = new_wide(cells=CELLS + "".join(lines)), new_wide(), new_wide()
    assert table.cells() == [(r, c, stamps[len(r) % 4], model[r, c]) for r, c in sorted(model)]
    run("cp", table / f"cells.{syntax}", copy / f"cells.{syntax}")
    assert_same(copy.read(), table.read())
    run("cp", table / f"rows.{syntax}", by_rows / f"rows.{syntax}")
    assert [(r, c, v) for r, c, _, v in by_rows.cells()] == sorted(
        (*k, v) for k, v in model.items()
    )


@pytest.mark.parametrize(
    ("name", "text", "code", "cause"),
    [
        ("cells.csv", "a,info:x,1\nb,other:x,1\n", errno.EINVAL, "line 2"),
        ("cells.csv", "a,info,1\n", errno.EINVAL, "family:qualifier"),
        ("cells.csv", ",info:x,1\n", errno.EINVAL, "row"),
        ("cells.csv", "a,info:x,1,\n", errno.EINVAL, "value"),
        ("cells.csv", "a,info:x,noon,1\n", errno.EINVAL, "timestamp"),
        ("cells.csv", "a,info:x,C:\\temp\n", errno.EINVAL, "\\x5C"),
        ("cells.csv", "row,column,value,until\na,info:x,1,5\n", errno.EINVAL, "until"),
        ("cells.csv", "k" * 65537 + ",info:x,1\n", errno.EFBIG, "64 KiB"),
        ("rows.csv", "row,info:name,age\na,b,c\n", errno.EINVAL, "family:qualifier"),
        ("rows.csv", "row,info:a,info:a\na,b,c\n", errno.EINVAL, "repeats"),
        ("rows.csv", "row,other:a\na,b\n", errno.EINVAL, "other"),
        ("rows.jsonl", '{"row":"a","info:a":1,"b":2}\n', errno.EINVAL, "family:qualifier"),
        ("rows.csv", "row,info:a\nb,1\nrow,info:b\nc,2\n", errno.EINVAL, "differs from the first"),
        ("rows.tsv", "row\tinfo:a\nb\t1\ninfo:b\trow\n", errno.EINVAL, "differs from the first"),
        ("rows.csv", '"row","info:a"\n"row","info:b"\n', errno.EINVAL, "differs from the first"),
        (
            "rows.csv",
            "row,info:a,info:b\nrow,column,value\n",
            errno.EINVAL,
            "differs from the first",
        ),
        ("delete.csv", "row,colum\nann,info:age\n", errno.EINVAL, "unknown column"),
        ("delete.csv", "row,info:age\nann,30\n", errno.EINVAL, "unknown column"),
        ("increment.csv", "ann,info:name,1\n", errno.EINVAL, "not a whole number"),
        ("increment.csv", "ann,info:age,few\n", errno.EINVAL, "few"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_is_refused_with_its_cause(new_wide, name, text, code, cause):
    table = new_wide(cells=PEOPLE)
    with table.refusing(code, cause):
        table.write(name, text, "a")


@pytest.mark.parametrize("name", ["rows.csv", "rows.tsv"])
def test_a_row_that_looks_like_a_header_writes_back(new_wide, name):
    cells = 'ROW,info:a,1,info:a\ninfo:b,info:a,1,row\nrow,info:a,1,"a:,b"\n'
    table, copy = new_wide(cells=CELLS + cells), new_wide()
    run("cp", table / name, copy / name)
    assert copy.values() == table.values() == ["info:a", "row", "a:,b"]


def test_a_key_in_a_message_reads_as_its_cell(new_wide):
    table = new_wide(FAMILIES + " PARTITION BY RANGE (PARTITION VALUES < 'm')")
    with table.refusing(errno.EINVAL, "(zed, info:a, 7)", "ADD RANGE PARTITION VALUE = 'zed'"):
        table.append("zed,info:a,7,x\n")


def test_skip_bad_leaves_out_only_the_bad_cells(new_wide):
    table = new_wide()
    table.write("with/skip-bad/cells.csv", "a,info:x,1\nb,other:x,2\nc,info:x,3\n", "a")
    assert table.values() == ["1", "3"]


def test_a_row_key_may_take_64_kib(new_wide):
    table = new_wide(cells="k" * 65536 + ",info:x,1,v\n")
    assert table.cells() == [(b"k" * 65536, b"info:x", 1, b"v")]


def test_a_replace_takes_the_place_of_all_that_its_path_shows(people):
    people.write("families/hits/cells.csv", CELLS + "dee,hits:home,1,4\n")
    assert people.values() == ["30", "Annie", "Bob", "4"]
    with people.refusing(errno.EACCES, "info"):
        people.write("families/hits/cells.csv", "dee,info:name,1,Dee\n", "a")
    people.write("where/row.eq.ann/cells.csv", CELLS + "ann,info:name,0,Anna\n")
    assert people.values("versions/all/") == ["Anna", "Bob", "4"]
    run("rm", people / "where/value.eq.Bob/cells.csv")
    assert people.values("versions/all/") == ["Anna", "4"]
    people.write("cells.csv", CELLS + "eve,info:name,1,Eve\n")
    assert people.values("versions/all/") == ["Eve"]
    people.write("cells.csv", CELLS)
    assert people.count() == 0


def test_a_line_for_each_row_is_read_and_written(people):
    assert people.read("rows.jsonl").splitlines() == [
        '{"row":"ann","hits:home":"7","info:age":"30","info:name":"Annie"}',
        '{"row":"bob","info:name":"Bob"}',
        '{"row":"cy","hits:home":"1"}',
    ]
    assert people.read("select/info:name,info:age/rows.csv") == (
        "row,info:name,info:age\nann,Annie,30\nbob,Bob,\n"
    )
    assert people.read("limit/2/rows.csv") == (
        "row,hits:home,info:age,info:name\nann,7,30,Annie\nbob,,,Bob\n"
    )
    assert people.read("select/row/rows.csv") == "row\nann\nbob\ncy\n"
    people.write("rows.csv", 'info:age,row,info:name\n41,bob,\n,dee,""\n', "a")
    people.write("rows.jsonl", '{"info:age":5,"info:x":null,"timestamp":9,"row":"eve"}\n', "a")
    assert people.read("where/row.gt.ann/select/row,info:name,info:age/rows.csv") == (
        'row,info:name,info:age\nbob,Bob,41\ndee,"",\neve,,5\n'
    )
    assert people.lines("where/row.eq.eve/") == ["eve,info:age,9,5"]
    people.write("rows.csv", "row,hits:home\nfay,1\n")
    assert people.read("rows.jsonl") == '{"row":"fay","hits:home":"1"}\n'


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_the_last_line_wins_in_a_bulk_batch_of_rows_in_no_order(new_wide, name):
    chance, model, lines = random.Random(3), {}, []
    columns = ["hits:a", "info:a", "info:b"]
    for n in range(20_000):
        row = f"r{chance.randrange(9000):04}"
        cells = {column: f"{n:060}" for column in columns if chance.random() < 0.7}
        model.update({(row, column): value for column, value in cells.items()})
        fields = [row, *(cells.get(column, "") for column in columns)]
        lines.append(",".join(fields) if name == "rows.csv" else json.dumps({"row": row, **cells}))
    table = new_wide()
    header = ["row," + ",".join(columns)] if name == "rows.csv" else []
    table.write(name, "\n".join(header + lines), "a")
    assert table.rowsets_of("info")
    expected = "".join(f"{row},{column},{model[row, column]}\n" for row, column in sorted(model))
    assert_same(table.read("select/row,column,value/with/header.no/cells.csv"), expected)


def test_a_row_too_wide_for_a_header_or_one_request_is_read_as_json(new_wide):
    cells = {f"info:{n:04}": f"{n:02000}" for n in range(2500)}
    table = new_wide()
    table.write("row/r.json", json.dumps(cells))
    assert json.loads(table.read("row/r.json")) == {"row": "r", **cells}
    assert len(os.listdir(table / "row/r")) == len(cells)
    with refused(errno.EFBIG):
        table.read("rows.csv")
    assert "select/" in table.errors()[-1]


def test_row_files_read_write_and_delete(people):
    assert json.loads(people.read("row/bob.json")) == {"row": "bob", "info:name": "Bob"}
    assert people.read("families/hits/row/ann.csv") == "row,hits:home\nann,7\n"
    assert people.read("row/ann/info:name") == "Annie"
    assert sorted(os.listdir(people / "row/ann")) == ["hits:home", "info:age", "info:name"]
    for path in ("row/an.json", "row/ann/info:nam", "row/bob/hits:home"):
        assert not (people / path).exists()
    version = people.version()
    people.shell("echo Robert > row/bob/info:name; printf x > row/a%2Fb%00/info:%FF%2F")
    assert people.read("row/bob/info:name") == "Robert\n"
    assert people.read(f"at/{version}/row/bob/info:name") == "Bob"
    assert people.values("where/row.eq.a%2Fb%00/where/column.eq.info:%FF%2F/") == ["x"]
    assert os.listdir(people / "row/a%2Fb%00") == ["info:%FF%2F"]
    people.write("row/cy.json", json.dumps({"info:name": "Cy", "hits:home": 2}, indent=2))
    assert people.read("row/cy.json") == '{"row":"cy","hits:home":"2","info:name":"Cy"}\n'
    with people.refusing(errno.EINVAL, "does not match"):
        people.write("row/cy.json", '{"row":"ann","info:name":"Cy"}\n')
    people.shell("rm row/ann/info:name row/bob.json families/info/row/cy.json row/a%2Fb%00.json")
    assert people.values("versions/all/") == ["7", "30", "2"]


def test_a_cell_of_16_mib_goes_through_cp_and_a_longer_one_is_refused(new_wide, tmp_path):
    table, value = new_wide(), random.Random(16).randbytes((16 << 20) - 1) + b"\n"
    (tmp_path / "in").write_bytes(value)
    run("cp", tmp_path / "in", table / "row/big/info:blob")
    for _ in range(2):
        run("cp", table / "row/big/info:blob", tmp_path / "out")
        assert (tmp_path / "out").read_bytes() == value
        table.ctl("flush")
    version = table.version()
    with refused(errno.EFBIG):
        table.write("row/big/info:blob", value + b"x")
    assert "16 MiB" in table.errors()[-1]
    assert table.version() == version


@pytest.mark.parametrize(
    ("lines", "left"),
    [
        ("ann\n", []),
        ("ann,info\n", ["7"]),
        ("ann,info:name\n", ["7", "30"]),
        ("ann,info:name,2\n", ["7", "30", "Annie", "Ann"]),
        ("ann,info:name,,2\n", ["7", "30", "Annie"]),
        ("row,until\nann,2\n", ["7", "Annie"]),
        ("row,column,timestamp\nann,info,1\n", ["7", "Annie", "Anne"]),
        (CELLS + "ann,info:name,3,Annie\n", ["7", "30", "Anne", "Ann"]),
    ],
)
def test_a_delete_hides_only_what_it_names_and_what_came_before_it(people, lines, left):
    people.write("delete.csv", lines)
    assert people.values("versions/all/where/row.eq.ann/") == left
    assert people.values("where/row.gt.ann/") == ["Bob", "1"]
    people.append("ann,info:name,-5,back\n")
    assert people.values("versions/all/where/row.eq.ann/") == [*left, "back"]


def test_counters_add_up_among_rivals(people, spawn):
    script = "for i in 1 2 3 4 5; do echo ann,hits:home,2 > increment.csv || exit 1; done"
    shells = [spawn("bash", "-c", script, cwd=people.path) for _ in range(3)]
    assert [shell.wait() for shell in shells] == [0, 0, 0]
    people.write("increment.csv", "row,hits:home,hits:new\nann,-1,-4\n")
    assert people.values("families/hits/where/row.eq.ann/") == ["36", "-4"]


def test_check_and_put_writes_only_if_the_cell_matches(people):
    with people.refusing(errno.ECANCELED):
        people.write("where/value.eq.Anne/update.csv", "ann,info:name,Nan\n")
    with people.refusing(errno.ECANCELED):
        people.write("where/value.eq.Anne/update.csv", "nobody,info:name,Nan\n")
    people.write("where/value.eq.Annie/update.csv", "ann,info:name,Nan\n")
    assert people.read("row/ann/info:name") == "Nan"
    with people.refusing(errno.ECANCELED):
        people.write("update.csv", "ann,info:city,Oslo\n")
    with people.refusing(errno.ECANCELED):
        people.write("where/value.is.null/update.csv", "ann,info:age,1\n")
    people.write("where/value.is.null/update.csv", "bob,info:age,1\n")
    people.write("where/column.eq.hits:home/where/value.eq.7/update.csv", "ann,info:age,31\n")
    assert people.values("select/info:age/") == ["31", "1"]
    assert people.shell("printf 2 > where/value.eq.0/row/bob/info:age", check=False).returncode
    people.shell("printf 2 > where/value.eq.1/row/bob/info:age")
    assert people.read("row/bob/info:age") == "2"


def test_the_named_files_put_cells(people):
    assert people.read("upsert.csv") == people.read("insert.csv") == CELLS
    assert people.read("delete.csv") == "row,column,timestamp,until\n"
    assert people.read("increment.csv") == people.read("update.csv") == "row,column,value\n"
    people.write("upsert.csv", "bob,info:name,Rob\n")
    people.write("insert.csv", "row,info:name\ndee,Dee\n")
    people.write("changes.csv", "delete,ann,,,\nupsert,ann,info:age,1,31\n")
    assert people.values() == ["31", "Rob", "1", "Dee"]


def test_load_takes_files_of_either_shape_as_one_batch(new_wide, tmp_path):
    table = new_wide()
    (tmp_path / "a.csv").write_text(CELLS + "a,info:x,1,1\n")
    (tmp_path / "b.csv").write_text("row,info:x,hits:y\nb,2,3\n")
    run(TABLETFS, "load", tmp_path / "a.csv", tmp_path / "b.csv", table.path)
    assert table.values() == ["1", "3", "2"]


def test_a_backup_and_its_increment_restore_every_version(people, new_wide):
    version = people.version()
    with people.open("follow.csv", "r") as follow:
        people.write("delete.csv", "ann,info:name,3\ncy,,\n")
        people.append("ann,info:name,9,Nan\nbob,info:name,0,Bobby\n")
        feed = parse_csv(follow.read().decode())
    assert [(line["_op"], line["row"], line["timestamp"], line["value"]) for line in feed] == [
        ("delete", "ann", "3", ""),
        ("delete", "cy", "2", ""),
        ("upsert", "ann", "9", "Nan"),
        ("upsert", "bob", "0", "Bobby"),
    ]
    copy = new_wide(people.read(f"at/{version}/schema.sql"))
    run("cp", people / f"at/{version}/versions/all/cells.csv", copy / "cells.csv")
    assert sorted(copy.lines("versions/all/")) == sorted(PEOPLE.splitlines())
    run("cp", people / f"since/{version}/changes.csv", copy / "changes.csv")
    assert copy.lines("versions/all/") == people.lines("versions/all/")


def test_families_are_added_altered_and_dropped(people):
    version = people.version()
    people.write("schema.sql", "ALTER TABLE ADD FAMILY more VERSIONS 2, DROP FAMILY hits")
    people.append("ann,more:x,1,m\n")
    people.write("schema.sql", "ALTER TABLE ALTER FAMILY info VERSIONS 1")
    people.write("schema.sql", "ALTER TABLE ALTER FAMILY info VERSIONS 5, ADD FAMILY hits")
    assert people.values("versions/all/") == ["30", "Annie", "m", "Bob"]
    assert sorted(os.listdir(people / "families")) == ["hits", "info", "more"]
    assert people.values(f"at/{version}/where/column.prefix.hits:/") == ["7", "1"]


def test_a_cell_past_its_ttl_is_gone_unless_min_versions_keeps_it(new_wide):
    table = new_wide(
        "CREATE TABLE (FAMILY a TTL '1d', FAMILY b VERSIONS 3 MIN_VERSIONS 1 TTL '1d')"
    )
    table.append("r,a:old,1,x\nr,a:new,,y\nr,b:q,1,older\nr,b:q,2,kept\n")
    assert table.values("versions/all/") == ["y", "kept"]
    assert table.count() == 2
    table.write("schema.sql", "ALTER TABLE ALTER FAMILY a TTL '1s'")
    wait_until(lambda: table.values() == ["kept"], "the cell to expire")
    table.write("schema.sql", "ALTER TABLE ALTER FAMILY a TTL FOREVER")
    assert table.values() == ["kept"]


def test_parquet_has_the_cells(people):
    query = "select decode(value) from '{}' order by row, \"column\", timestamp desc"
    for view in ("", "versions/all/", "families/info/where/row.gt.ann/"):
        found = run(
            peer("duckdb"),
            "-noheader",
            "-list",
            "-c",
            query.format(people / f"{view}cells.parquet"),
        )
        assert found.stdout.split() == people.values(view)


def test_each_family_has_its_own_stores_and_the_usual_tools_finish(new_wide, tmp_path):
    table = new_wide(cells=PEOPLE)
    table.ctl("flush")
    table.append("dee,hits:home,1,4\n")
    tablet = table.tablet()
    assert sorted(os.listdir(tablet / "families")) == ["hits", "info"]
    assert tablet.read("cells.csv") == table.read()
    assert tablet.read("families/hits/memrowset/cells.csv") == CELLS + "dee,hits:home,1,4\n"
    assert tablet.read("families/info/memrowset/cells.csv") == CELLS
    (rowset,) = table.rowsets_of("hits")
    assert rowset.read("cells.csv") == CELLS + "ann,hits:home,5,7\ncy,hits:home,2,1\n"
    assert "value.cfile" in os.listdir(rowset / "base")
    assert "value" in [part["column"] for part in rowset.records("rowset.metadata")]
    table.shell("ls -lR . && find . -type f | xargs cat > /dev/null && du -s . && grep -r Bob .")
    run("tar", "cf", tmp_path / "t.tar", "-C", table.path, ".")
    with tarfile.open(tmp_path / "t.tar") as archive:
        assert archive.extractfile("./cells.csv").read().decode() == table.read()
    with table.unchanged():
        run("rm", "-r", table / "families")
    with refused(errno.ENOTEMPTY):
        table.path.rmdir()
    run("rm", "-r", table.path)
    assert not table.path.exists()


@pytest.mark.parametrize("padding", [0, 3000], ids=["small", "bulk"])
def test_many_deletes_of_one_row_take_effect_in_the_order_of_their_lines(new_wide, padding):
    table = new_wide("CREATE TABLE (FAMILY a VERSIONS ALL, FAMILY b VERSIONS ALL)")
    draw, model = random.Random(padding), set()
    for _ in range(2):
        lines = ["_op,row,column,timestamp,value,until\n"]
        for _ in range(1500):
            row, column = draw.choice("rs"), draw.choice(["a:x", "a:y", "b:x"])
            stamp = draw.randrange(60)
            if draw.random() < 0.7:
                lines.append(f"upsert,{row},{column},{stamp},v{'.' * padding},\n")
                model.add((row, column, stamp))
                continue
            scope, until = draw.choice(["", column[0], column]), draw.random() < 0.1
            gone = range(stamp // 2 + 1) if until else [stamp]
            lines.append(
                f"delete,{row},{scope}," + (f",,{gone[-1]}\n" if until else f"{stamp},,\n")
            )
            model = {
                c for c in model if not (c[0] == row and c[1].startswith(scope) and c[2] in gone)
            }
        table.write("changes.csv", "".join(lines))
        assert model
        assert set(table.lines("versions/all/select/row,column,timestamp/")) == {
            ",".join(map(str, cell)) for cell in model
        }
