"""TSV, JSON Lines and the with/ options, as they are read."""

import codecs
import errno
import json
from decimal import Decimal

import pytest

from harness import FRUIT, HEADER, assert_same

SCHEMA = """CREATE TABLE (id int PRIMARY KEY, "say ""x""\" text, raw binary, real double,
                          exact decimal(38,2), day date, at timestamptz, ok boolean)"""
NAMES = 'id,"say ""x""",raw,real,exact,day,at,ok\n'
ROWS = (
    '1,"a\tb\\c\r\n""é""\x01","\\x00\\x5C""",nan,123456789012345678901234567890.10,2026-03-01,'
    "2026-03-01 12:00:07.25+00,true\n"
    '2,"","",-inf,-0.05,,,false\n'
    "3,,,,,,,\n"
    '4,"\ufeffx",NA,1.5e+300,0.00,0001-12-31,,\n'
    "5,NA,=1,-2.5,,,,\n"
    "6,\\N,,inf,,,,\n"
)


@pytest.fixture
def odd(new_table):
    return new_table(SCHEMA, NAMES + ROWS)


def test_tsv_is_the_text_format_of_postgresql(odd):
    assert odd.read("rows.tsv").split("\n") == [
        'id\tsay "x"\traw\treal\texact\tday\tat\tok',
        '1\ta\\tb\\\\c\\r\\n"é"\x01\t\\\\x00\\\\x5C"\tnan\t123456789012345678901234567890.10\t'
        "2026-03-01\t2026-03-01 12:00:07.25+00\ttrue",
        "2\t\t\t-inf\t-0.05\t\\N\t\\N\tfalse",
        "3" + "\t\\N" * 7,
        "4\t\\xef\\xbb\\xbfx\tNA\t1.5e+300\t0.00\t0001-12-31\t\\N\t\\N",
        "5\tNA\t=1\t-2.5" + "\t\\N" * 4,
        "6\t\\\\N\t\\N\tinf" + "\t\\N" * 4,
        "",
    ]


def test_json_lines_are_strict_json_with_exact_numbers(odd):
    lines = odd.read("rows.jsonl").split("\n")[:-1]
    rows = [json.loads(line, parse_float=Decimal, parse_constant=pytest.fail) for line in lines]
    assert rows[0] == {
        "id": 1,
        'say "x"': 'a\tb\\c\r\n"é"\x01',
        "raw": '\\x00\\x5C"',
        "real": "nan",
        "exact": Decimal("123456789012345678901234567890.10"),
        "day": "2026-03-01",
        "at": "2026-03-01 12:00:07.25+00",
        "ok": True,
    }
    assert list(rows[1].values()) == [2, "", "", "-inf", Decimal("-0.05"), None, None, False]
    assert rows[2] == dict.fromkeys(rows[0]) | {"id": 3}
    assert rows[3]["real"] == Decimal("1.5e300")


def test_changes_begin_with_their_operation(fruit):
    version = fruit.version()
    fruit.write("delete.csv", "2\n")
    since = f"since/{version}/changes"
    assert fruit.read(f"{since}.tsv") == "_op\tid\tname\tprice\ndelete\t2\t\\N\t\\N\n"
    assert fruit.read(f"{since}.jsonl") == '{"_op":"delete","id":2,"name":null,"price":null}\n'


def test_options_respell_the_text(new_table):
    schema = "CREATE TABLE (id int PRIMARY KEY, name text, price decimal(5,2), at timestamp)"
    table = new_table(schema, '-1,"é;,",3.5,2026-03-01 12:00:00\n2,NA,,\n3,=A1,,\n4, @b,,\n')
    table.ctl("flush")
    plain = table.read()

    def lines(options, name="rows.csv"):
        return table.read(f"with/{options}/{name}").splitlines()

    assert lines("delimiter.semicolon,decimal.comma,dates.dmy")[:2] == [
        "id;name;price;at",
        '-1;"é;,";3,50;01/03/2026 12:00:00',
    ]
    assert lines("delimiter.pipe,header.no")[0] == "-1|é;,|3.50|2026-03-01 12:00:00"
    assert lines("decimal.comma,dates.mdy")[1] == '-1,"é;,","3,50",03/01/2026 12:00:00'
    assert lines("null.NA")[2] == '2,"NA",NA,NA'
    assert lines("null.NA", "rows.tsv")[2] == "2\t\\x4eA\tNA\tNA"
    assert lines("null.-1")[1].startswith('"-1",')
    assert '"at":"01/03/2026 12:00:00"' in lines("dates.dmy", "rows.jsonl")[0]
    guarded = plain.replace("=A1", "'=A1").replace(" @b", "' @b")
    assert table.read("with/spreadsheet/rows.csv") == "\ufeff" + guarded
    for options, expected in {
        "encoding.windows-1252": plain.encode("cp1252"),
        "encoding.windows-1252,spreadsheet": guarded.encode("cp1252"),
        "encoding.utf-16": plain.encode("utf-16"),
        "encoding.utf-16,spreadsheet": guarded.encode("utf-16"),
        "encoding.utf-16be,spreadsheet": codecs.BOM_UTF16_BE + guarded.encode("utf-16be"),
    }.items():
        assert (table / f"with/{options}/rows.csv").read_bytes() == expected, options


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("skip.1/rows.csv", "skip.N applies to writing"),
        ("skip-bad/rows.csv", "skip-bad applies to writing"),
        ("ignore/rows.tsv", "ignore applies to writing"),
        ("every.1s/rows.jsonl", "every applies to writing"),
        ("delimiter.pipe/rows.tsv", "delimiter does not apply to reading TSV"),
        ("spreadsheet/rows.jsonl", "spreadsheet does not apply"),
        ("decimal.comma/rows.jsonl", "decimal.comma does not apply"),
        ("null.a%2Cb/rows.csv", "with/null"),
        ("encoding.ascii/rows.csv", 'no character "é"'),
    ],
)
def test_an_option_that_cannot_apply_is_refused_by_name(new_table, path, words):
    table = new_table(rows=FRUIT + "4,é,1\n")
    with table.refusing(errno.EINVAL, words):
        table.read(f"with/{path}")


@pytest.mark.parametrize(
    "name", ["rows.tsv", "rows.jsonl", "with/encoding.utf-16,null.-,delimiter.tab/rows.csv"]
)
def test_a_large_file_has_its_exact_size_and_can_be_read_anywhere(new_table, name):
    rows = "".join(f"{n},{'é' * (n % 90)},{n % 100}.25\n" for n in range(25_000))
    table = new_table(rows=HEADER + rows)
    table.ctl("flush")
    table.write("update.csv", "id,name\n9000,changed\n")
    with table.open(name, "r") as file:
        size = file.seek(0, 2)
        file.seek(size - 1000)
        tail = file.read()
    whole = (table / name).read_bytes()
    assert (len(whole), whole[-1000:]) == (size, tail)
    if name == "rows.jsonl":
        assert [json.loads(line)["id"] for line in whole.splitlines()] == list(range(25_000))
    else:
        text, null = (
            (whole.decode(), "\\N") if name == "rows.tsv" else (whole.decode("utf-16"), "-")
        )
        assert_same(text.replace("\t", ",").replace(null, ""), table.read())


@pytest.mark.parametrize(
    "name",
    [
        "rows.tsv",
        "rows.jsonl",
        "with/delimiter.semicolon,decimal.comma,dates.dmy,null.NA/rows.csv",
        "with/decimal.comma,dates.mdy,header.no,encoding.utf-16/rows.csv",
        "with/null.NA,dates.mdy/rows.tsv",
    ],
)
def test_what_is_read_writes_back_to_the_same_rows(odd, new_table, name):
    copy = new_table(SCHEMA)
    copy.write(name, (odd / name).read_bytes())
    assert copy.read() == odd.read()


def test_a_row_like_the_header_survives_tsv(new_table):
    schema = "CREATE TABLE (a text PRIMARY KEY, b text)"
    table, copy = new_table(schema, 'a,b\n"a",b\n"",""\n'), new_table(schema)
    assert table.read("rows.tsv") == "a\tb\n\t\n\\x61\tb\n"
    copy.write("rows.tsv", table.read("rows.tsv"))
    assert copy.read() == table.read()
