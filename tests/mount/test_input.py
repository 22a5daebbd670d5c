"""The shapes that CSV input takes."""

import errno
import gzip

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
    ],
)
@pytest.mark.parametrize(("name", "mode"), [("rows.csv", "a"), ("insert.csv", "w")])
def test_ordinary_files_load_like_clean_ones(table, name, mode, text):
    table.write(name, text, mode)
    assert table.read() == HEADER + FRUIT


@pytest.mark.parametrize(
    ("data", "words"),
    [
        pytest.param("id,name,prize\n4,fig,1\n", ["prize"], id="unknown column"),
        pytest.param("4,fig,1\n5,lime\n", ["line 2"], id="too few fields"),
        pytest.param("4,fig,1\n5,lime,1,1\n", ["line 2"], id="too many fields"),
        pytest.param('4,fig,1\n5,"lime,1\n6,kiwi,1\n', ["line 2"], id="open quote"),
        pytest.param("4,fig,1\n,lime,1\n", ["line 2", "id"], id="empty key"),
        pytest.param(b"4,fig,1\n5,caf\xe9,1\n", ["line 2", "UTF-8"], id="not UTF-8"),
        pytest.param(gzip.compress(b"4,fig,1\n", mtime=0), [], id="gzip"),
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
