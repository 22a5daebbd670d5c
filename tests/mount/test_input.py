"""The shapes that input takes."""

import errno
import gzip
import json

import pytest

from harness import FRUIT, HEADER, refused, write_all


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(FRUIT, id="no header"),
        pytest.param(HEADER + FRUIT, id="header"),
        pytest.param((HEADER + FRUIT).replace("\n", "\r\n"), id="CRLF"),
        pytest.param(FRUIT.rstrip(), id="no final line end"),
        pytest.param("\ufeff" + HEADER + FRUIT, id="BOM"),
        pytest.param(FRUIT.replace("\n", "\n\n"), id="blank lines"),
        pytest.param(HEADER + FRUIT.replace("\n", "\n" + HEADER), id="repeated header"),
        pytest.param("PRICE , Id,name\n0.5,1,apple\n0.75,2,pear\n1.2,3,plum\n", id="by name"),
        pytest.param('"1","apple","0.50"\n"2",pear,0.75\n3,"plum",1.20\n', id="quoted"),
        pytest.param((HEADER + FRUIT).replace("\n", "\r"), id="CR"),
        pytest.param(",,\n" + HEADER + FRUIT.replace("\n", "\n,,\n"), id="empty rows"),
        pytest.param(f"\ufeff{HEADER}{FRUIT[:13]}\ufeff{HEADER}{FRUIT[13:]}", id="two files"),
        pytest.param((HEADER + FRUIT).replace(",", ";"), id="semicolons"),
        pytest.param((HEADER + FRUIT).replace(",", ", "), id="a space after each comma"),
        pytest.param((HEADER + FRUIT).replace(",", ";").replace(".", ","), id="decimal commas"),
        pytest.param((HEADER + FRUIT).replace(",", "\t"), id="tabs"),
        pytest.param("sep=;\r\n" + FRUIT.replace(",", ";"), id="sep="),
        pytest.param((HEADER + FRUIT).replace("\n", ",,,,\n"), id="trailing separators"),
        pytest.param(FRUIT.replace("\n", ",\n"), id="trailing separator and no header"),
        pytest.param('1, "apple", 0.50\n2, "pear" , .75 \n3.0,plum,12e-1\n', id="spaces"),
    ],
)
@pytest.mark.parametrize(("name", "mode"), [("rows.csv", "a"), ("insert.csv", "w")])
def test_ordinary_files_load_like_clean_ones(table, name, mode, text):
    table.write(name, text, mode)
    assert table.read() == HEADER + FRUIT


@pytest.mark.parametrize(
    ("data", "words"),
    [
        pytest.param("id,name,prize\n4,fig,1\n", ["prize", '"price"'], id="unknown column"),
        pytest.param("4,fig,1\n5,lime\n", ["line 2"], id="too few fields"),
        pytest.param("4,fig,1\n5,lime,1,1\n", ["line 2"], id="too many fields"),
        pytest.param('4,fig,1\n5,"lime,1\n6,kiwi,1\n', ["line 2"], id="open quote"),
        pytest.param("4,fig,1\n,lime,1\n", ["line 2", "id"], id="empty key"),
        pytest.param(b"4,fig,1\n5,caf\xe9,1\n", ["line 2", "with/encoding."], id="not UTF-8"),
        pytest.param(HEADER.encode("utf-16"), ["with/encoding.utf-16"], id="UTF-16"),
        pytest.param(HEADER.encode("utf-16le"), ["with/encoding.utf-16le"], id="UTF-16, no BOM"),
        pytest.param(gzip.compress(b"4,fig,1\n", mtime=0), ["not text"], id="gzip"),
        pytest.param(b"PK\x03\x04\x14", ["not text", "xlsx"], id="xlsx"),
        pytest.param(b"PAR1\x15\x04", ["not text", "Parquet"], id="Parquet"),
        pytest.param(b"4,fig,1\n\0", ["line 2", "not text"], id="NUL"),
        pytest.param(f"{HEADER}4,fig,1{HEADER}", ["line 2", "final line end"], id="glued files"),
        pytest.param(f"{HEADER}4,a,1\nprice,name,id\n", ["line 3", "header"], id="other header"),
        pytest.param(f"Fruit\n{HEADER}4,fig,1\n", ["line 1", "with/skip.N"], id="title"),
        pytest.param(f"Fruit,,\n{HEADER}4,fig,1\n", ["line 1", "with/skip.N"], id="padded title"),
        pytest.param(f"{HEADER}4,a,1\nTotal,,1\n", ["line 3", "with/skip-bad"], id="totals"),
        pytest.param(
            f"{HEADER}4,a,1\n,Total,1\n", ["line 3", "with/skip-bad"], id="totals, no key"
        ),
        pytest.param("4;fig;1\n", ["with/delimiter.semicolon"], id="semicolons and no header"),
        pytest.param('4,fig,"1,234"\n', ["ambiguous", "with/decimal."], id="comma"),
        pytest.param("id;price\n1.000;1\n", ["ambiguous", "with/decimal."], id="point"),
        pytest.param("4,fig,1.005\n", ["column price", "TYPE decimal(18,3)"], id="rounding"),
        pytest.param("2147483648,a,1\n", ["column id", "TYPE bigint"], id="wrapping"),
    ],
)
def test_a_malformed_file_is_refused_with_its_cause(fruit, data, words):
    with fruit.refusing(errno.EINVAL, *words):
        fruit.append(data)


def test_a_write_may_end_at_any_byte(table):
    text = HEADER + '1,"two\r\nlines, ""quoted"" 🐢",1.50\r\n22,é,10.25\r\n'
    with table.open("rows.csv", "a") as file:
        for byte in text.encode():
            file.write(bytes([byte]))
    assert table.read() == HEADER + '1,"two\r\nlines, ""quoted"" 🐢",1.50\n22,é,10.25\n'


def test_a_row_that_looks_like_the_header_is_quoted_and_writes_back(new_table):
    first = new_table("CREATE TABLE (a text, b text)", 'a,b\n"a","b"\nc,d\n')
    second = new_table("CREATE TABLE (a text, b text)", first.read())
    assert second.records() == [{"a": "a", "b": "b"}, {"a": "c", "b": "d"}]


@pytest.mark.parametrize("header", ["city,land", "Land , CITY", '"city","land"'])
@pytest.mark.parametrize("rows", [1, 20_000])
def test_text_columns_do_not_take_a_title_and_its_header_for_rows(new_table, header, rows):
    table = new_table("CREATE TABLE (city text, land text)")
    with table.refusing(errno.EINVAL, "line 3", "header"):
        table.append(f"Cities of 2026,\n,\n{header}\n" + "Oslo,Norway\n" * rows)


def test_a_row_may_hold_some_of_the_columns_names(new_table):
    rows = "Oslo,Norway\ncity,city\ncity,Norway\n"
    assert new_table("CREATE TABLE (city text, land text)", rows).read() == "city,land\n" + rows


def test_a_record_that_never_ends_is_refused_at_its_limit(table):
    with refused(errno.EFBIG, errno.EINVAL), table.open("rows.csv", "a") as file:
        write_all(file, '1,"')
        for _ in range(80):
            write_all(file, b"x" * (1 << 20))
        pytest.fail("80 MiB of one record were accepted")
    assert table.count() == 0


@pytest.mark.parametrize("first", ["city,land", '"city","land"'])
@pytest.mark.parametrize("second", ["land,city", "CITY, Land", "\ufeffland,city"])
@pytest.mark.parametrize("name", ["insert.csv", "with/skip-bad/insert.csv"])
def test_text_columns_do_not_take_a_second_header_for_a_row(new_table, first, second, name):
    table = new_table("CREATE TABLE (city text, land text)")
    text = f"{first}\n" + "Oslo,Norway\n" * 40 + f"{second}\n"
    if "skip-bad" in name and second.startswith("CITY"):
        table.write(name, text)
        assert table.count() == 40
    else:
        with table.refusing(errno.EINVAL, "line 42", "header"):
            table.write(name, text)


def test_a_second_header_is_quoted_as_the_first_was(new_table):
    table = new_table("CREATE TABLE (city text, land text)")
    with table.refusing(errno.EINVAL, "line 3", "header"):
        table.append('"city","land"\n"Oslo","Norway"\n"land","city"\n')


@pytest.mark.parametrize("schema", ["CREATE TABLE (n text, s text)", "PRIMARY KEY (n)"])
@pytest.mark.parametrize("name", ["insert.csv", "with/skip-bad/insert.csv"])
@pytest.mark.parametrize("second", ["n,other", "x,y", "x"])
def test_a_byte_order_mark_shows_a_second_file_with_other_names(new_table, schema, name, second):
    table = new_table(schema)
    with table.refusing(errno.EINVAL, "line 3", "another file"):
        table.write(name, f"\ufeffn,s\n1,a\n\ufeff{second}\n2,b\n")


def test_a_byte_order_mark_is_a_value_only_in_quotes(new_table):
    table = new_table("CREATE TABLE (s text, n int)")
    with table.refusing(errno.EINVAL, "line 2", "another file"):
        table.append("\ufeffa,1\n\ufeffb,2\n")
    text = 's,n\n"\ufeffb",2\n'
    table.append(text)
    assert table.read() == text


def test_a_file_marked_as_utf8_is_not_read_in_another_encoding(new_table):
    table = new_table("CREATE TABLE (s text)")
    with table.refusing(errno.EINVAL, "UTF-8", "with/encoding"):
        table.write("with/encoding.windows-1252/insert.csv", "\ufeffé\n")
    table.write("with/encoding.UTF-8/insert.csv", "\ufeffé\n")
    assert table.read() == "s\né\n"


def test_a_header_glued_to_a_lone_value_is_refused(new_table):
    table = new_table("CREATE TABLE (name text)")
    with table.refusing(errno.EINVAL, "line 3", "final line end"):
        table.append("\ufeffname\nsurname\nplum\ufeffname\n")


SPELLINGS = "CREATE TABLE (n decimal(12,2), x double, d date, t timestamp, b boolean, s text)"


def test_options_settle_what_is_ambiguous(new_table):
    table = new_table(SPELLINGS)
    for options, column, text, value in [
        ("decimal.comma", "n", '"-1.234,5"', "-1234.50"),
        ("decimal.comma", "n", "1.234", "1234.00"),
        ("decimal.comma", "x", "1.234", "1234"),
        ("decimal.comma", "x", '"1\u00a0234,5e1"', "12345"),
        ("decimal.comma", "n", "1.50", None),
        ("decimal.comma", "x", "12.34", None),
        ("decimal.point", "n", '"1,234,567.8"', "1234567.80"),
        ("decimal.point", "n", "\u22121'234", "-1234.00"),
        ("decimal.point", "n", '"12,34"', None),
        ("delimiter.semicolon", "n", "1.234.567", "1234567.00"),
        ("delimiter.semicolon", "n", "1.500", None),
        ("delimiter.semicolon", "n", "-1,500", None),
        ("delimiter.semicolon", "n", "0,500", "0.50"),
        ("delimiter.semicolon,decimal.comma", "n", "1,500", "1.50"),
        ("delimiter.pipe", "s", "a,b;c", "a,b;c"),
        ("dates.dmy", "d", "03/04/2026", "2026-04-03"),
        ("dates.mdy", "d", "03-04-2026", "2026-03-04"),
        ("dates.mdy", "d", "25/04/2026", None),
        ("dates.mdy", "t", "3/4/2026 12:05 AM", "2026-03-04 00:05:00"),
        ("dates.dmy,null.?", "t", "3.4.2026 2:05:01 pm", "2026-04-03 14:05:01"),
        ("null.-999", "n", "-999", ""),
        ("null.-999", "x", '"-999"', ""),
        ("null.a%2Fb", "s", "a/b", ""),
        ("null.none", "s", '"none"', "none"),
        ("header.yes", "b", "N/A", ""),
        ("header.yes", "s", "N/A", "N/A"),
    ]:
        name, data = f"with/{options}/rows.csv", f"{column}\n{text}\n"
        if value is None:
            with table.refusing(errno.EINVAL, f"line 2, column {column}"):
                table.write(name, data)
        else:
            table.write(name, data)
            assert [record[column] for record in table.records()] == [value], (options, text)


def test_an_ambiguous_date_names_the_options(new_table):
    table = new_table(SPELLINGS)
    with table.refusing(errno.EINVAL, "ambiguous", "with/dates.dmy", "with/dates.mdy"):
        table.append("d\n03/04/2026\n")


def test_a_replace_matches_by_position_only_when_told(fruit):
    with fruit.refusing(errno.EINVAL, "with/header.no"):
        fruit.write("rows.csv", "4,fig,1\n")
    fruit.write("with/header.no/rows.csv", "4,name,1\n")
    assert fruit.read() == HEADER + "4,name,1.00\n"


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16be", "shift_jis"])
def test_a_named_encoding_loads_however_it_is_cut(table, encoding):
    name = "\u65e5\u672c" if encoding == "shift_jis" else "caf\xe9 \u20ac"
    with table.open(f"with/encoding.{encoding},skip.1/insert.csv", "w") as file:
        for byte in f"{name}\r\nid;name\r\n1;{name}".encode(encoding):
            file.write(bytes([byte]))
    assert table.read() == f"{HEADER}1,{name},\n"


@pytest.mark.parametrize(
    ("encoding", "data"),
    [("windows-1252", b"4,a,1\n5,\x81,1\n"), ("utf-16le", "4,a,1\n5,b,1".encode("utf-16le")[:-1])],
)
def test_bytes_outside_the_named_encoding_are_refused(fruit, encoding, data):
    with fruit.refusing(errno.EINVAL, "line 2", encoding):
        fruit.write(f"with/encoding.{encoding}/insert.csv", data)


def test_a_bad_option_is_refused_by_name(table):
    for option in ("skip", "skip.-1", "dates.ymd", "encoding.x", "every.0", "ignore.x", "null.%"):
        with refused(errno.EINVAL):
            table.write(f"with/rowid,{option}/insert.csv", FRUIT)
        assert f'"{option}"' in table.errors()[-1]


@pytest.mark.parametrize("copies", [1, 3000])
def test_skip_bad_keeps_every_good_line_and_lists_the_others(table, copies):
    bad = [b"x,a,1", b"9,,x", b"9,a", b",a,1", b"9,\xff,1", b"9,\0,1", b'9,"a"b,1', b"Total,,1"]
    ids = range(copies * len(bad))
    table.write(
        "with/skip-bad/insert.csv",
        HEADER.encode() + b"".join(b"%s\n%d,n%d,1\n" % (bad[n % len(bad)], n, n) for n in ids),
    )
    assert table.read() == HEADER + "".join(f"{n},n{n},1.00\n" for n in ids)
    errors = table.errors()
    if copies > 1:
        assert f"skipped {len(ids)} lines, of which 100 are listed" in errors.pop()
    assert len(errors) == min(len(ids), 100)
    assert all(f": line {2 + 2 * n}" in errors[n] for n in range(3))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_skip_bad_says_how_many_lines_a_stray_quote_took(table, end):
    lines = ["id,name", '1,"a', "2,b", '3,"c"', "4,d"]
    table.write("with/skip-bad/insert.csv", end.join(lines))
    assert table.ids() == [4]
    (message,) = table.errors()
    assert "line 2, " in message
    assert "run on to line 4" in message


def test_ignore_skips_keys_and_skip_bad_does_not(fruit):
    with fruit.refusing(errno.EEXIST):
        fruit.write("with/skip-bad/insert.csv", "1,again,1\n4,fig,1\n")
    fruit.write("with/ignore/insert.csv", "1,again,1\n4,fig,1\n")
    fruit.write("with/ignore/update.csv", "id,price\n9,1\n4,2\n")
    assert fruit.read() == HEADER + FRUIT + "4,fig,2.00\n"


def as_tsv(records):
    return "".join(
        "\t".join(map(str, line)) + "\n" for line in [records[0], *map(dict.values, records)]
    )


def as_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(("extension", "spell"), [("tsv", as_tsv), ("jsonl", as_jsonl)])
def test_every_write_file_has_twins(fruit, extension, spell):
    for name, records in [
        ("rows", [{"ID": n, "name": "a", "price": 1} for n in range(1, 5)]),
        ("insert", [{"id": 5}]),
        ("upsert", [{"price": 2.5, "id": 1}]),
        ("update", [{"id": 2, "name": "b"}]),
        ("increment", [{"id": 2, "price": "3"}]),
        ("delete", [{"id": 3, "why": "old"}]),
        ("changes", [{"id": 4, "_op": "delete"}, {"id": 6, "_op": "insert"}]),
    ]:
        fruit.write(f"{name}.{extension}", spell(records))
    assert fruit.read() == HEADER + "1,a,2.50\n2,b,4.00\n5,,\n6,,\n"


def test_tsv_has_escapes_and_no_quotes(table):
    names = {'"a': '"a', r"a\tb\\n\n": "a\tb\\n\n", r"C:\Users\new": r"C:\Users\new", "": ""}
    table.write("insert.tsv", "".join(f"{n}\t{name}\t\\N\r\n" for n, name in enumerate(names)))
    rows = [json.loads(line) for line in table.read("rows.jsonl").splitlines()]
    assert [(row["name"], row["price"]) for row in rows] == [(n, None) for n in names.values()]


def test_bad_json_is_refused_or_skipped_by_line(fruit):
    lines = {
        '{"id": 4': "does not end",
        '{"id": 4,}': "parse error",
        '[{"id": 4}]': "array",
        '{"id": 4} {"id": 5}': "one object",
        '{"id": 4} 5': "one object",
        '{"id": 4, "ID": 5}': "twice",
        '{"id": 4, "prize": 1}': '"price"',
        '{"id": 4.5}': "column id",
        '{"name": "x"}': "column id",
        '{"id": 4, "price": [1]}': "column price",
        '{"id": 4, "name": "\\ud83d!"}': "surrogate",
        '{"id": 4, "name": "\\ude00"}': "UTF-8",
        '{"id": 4, "name": "\\u0000"}': "NUL",
    }
    for line, word in lines.items():
        with fruit.refusing(errno.EINVAL, "line 3", word):
            fruit.write("insert.jsonl", f'{{"id": 9}}\n\n{line}\n')
    good = '\ufeff{"id": 9, "name": "\\ud83d\\ude00\\\\ud800"}'
    fruit.write("with/skip-bad/insert.jsonl", "\r\n".join([*lines, good]))
    assert fruit.read() == HEADER + FRUIT + "9,\U0001f600\\ud800,\n"
    assert len(fruit.errors()) == 2 * len(lines)


@pytest.mark.parametrize(
    ("name", "start", "size", "words"),
    [
        ("insert.csv", "a,", (16 << 20) + 1, ["column v", "16 MiB"]),
        ("insert.jsonl", '{"k":"a","v":"', (16 << 20) + 1, ["column v", "16 MiB"]),
        ("insert.tsv", "k\n", (64 << 10) + 1, ["64 KiB"]),
    ],
)
def test_a_value_or_key_past_its_limit_is_refused(new_table, name, start, size, words):
    table = new_table("CREATE TABLE (k text PRIMARY KEY, v text)")
    with refused(errno.EFBIG, errno.EINVAL):
        table.write(name, start + "x" * size + '"}' * name.endswith("jsonl"))
    assert all(word in table.errors()[-1] for word in words)
