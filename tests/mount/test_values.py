"""Every type: what is accepted, how it prints, and what is refused."""

import errno

import pytest

from harness import assert_same, refused

# Values as they print, in ascending order.
PRINTED = {
    "boolean": ["false", "true"],
    "tinyint": ["-128", "0", "127"],
    "smallint": ["-32768", "-1", "32767"],
    "int": ["-2147483648", "-12", "2147483647"],
    "bigint": ["-9223372036854775808", "0", "9223372036854775807"],
    "float": ["-2.5", "0.1", "3.1415927"],
    "double": ["-1.7976931348623157e+308", "0.1", "0.30000000000000004", "1234.5"],
    "decimal(4,2)": ["-99.99", "-0.01", "0.00", "19.90"],
    "decimal(18,0)": ["-999999999999999999", "999999999999999999"],
    "decimal(38,10)": [f"-{'9' * 28}.{'9' * 10}", "0.0000000001", f"{'9' * 28}.{'9' * 10}"],
    "date": ["0001-01-01", "1969-12-31", "2024-02-29", "9999-12-31"],
    "timestamp": ["1969-12-31 23:59:59.999999", "2026-03-01 12:00:07", "2026-03-01 12:00:07.25"],
    "timestamptz": ["1900-01-01 00:00:00+00", "2026-03-01 12:00:07.25+00"],
    "text": ['""', '"a ""b"""', '"a,b"', '"two\nlines"', "z", "żółw 🐢"],
    "varchar(3)": ["abc", "äöü"],
    "binary": ['""', r"\x00\x01", r"\x5C", "plain", r"\xFF"],
}


@pytest.mark.parametrize("type_name", PRINTED)
def test_values_and_null_read_back_from_memory_and_from_disk(new_table, type_name):
    rows = "".join(f"{n},{value}\n" for n, value in enumerate([*PRINTED[type_name], ""]))
    table = new_table(f"CREATE TABLE (id int PRIMARY KEY, v {type_name})", rows)
    assert table.read() == "id,v\n" + rows
    table.ctl("flush")
    assert table.read() == "id,v\n" + rows


@pytest.mark.parametrize("type_name", PRINTED)
def test_keys_sort_by_value(new_table, type_name):
    lines = [f"{value},0\n" for value in PRINTED[type_name]]
    table = new_table(f"CREATE TABLE (k {type_name} PRIMARY KEY, v int)", "".join(lines[::-1]))
    assert table.read() == "k,v\n" + "".join(lines)
    table.ctl("flush")
    for line in lines:
        with table.refusing(errno.EEXIST):
            table.append(line)


@pytest.mark.parametrize(
    ("type_name", "written", "printed"),
    [
        ("BOOLEAN", "TRUE t yes 1", "true"),
        ("Integer", "7.0 7e0 +7", "7"),
        ("numeric(10,2)", "1.5 1.500", "1.50"),
        ("real", "0.50 5e-1", "0.5"),
        ("date", "2026/03/01 01.03.2026", "2026-03-01"),
        ("timestamp", "2026-03-01T06:30:00.500", "2026-03-01 06:30:00.5"),
        ("timestamptz", "2026-03-01T12:00:00+05:30 2026-03-01T06:30:00", "2026-03-01 06:30:00+00"),
        ("string", '"00420" 00420', "00420"),
        ("blob", r"\x41 A", "A"),
    ],
)
def test_other_spellings_print_in_one_way(new_table, type_name, written, printed):
    values = written.split()
    table = new_table(f"CREATE TABLE (v {type_name})", "\n".join(values))
    assert table.read().splitlines() == ["v"] + [printed] * len(values)


@pytest.mark.parametrize(
    ("type_name", "value"),
    [
        ("boolean", "maybe"),
        ("tinyint", "128"),
        ("smallint", "-32769"),
        ("int", "2147483648"),
        ("int", "1.5"),
        ("int", '"1,234"'),
        ("bigint", "9223372036854775808"),
        ("float", "1e39"),
        ("double", "1.5x"),
        ("decimal(10,2)", "1.005"),
        ("decimal(4,2)", "100"),
        ("date", "2026-02-30"),
        ("date", "03/04/2026"),
        ("timestamp", "2026-03-01T12:00:00+05:30"),
        ("timestamptz", "2026-03-01 25:00:00"),
        ("varchar(3)", "abcd"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_with_its_place(new_table, type_name, value):
    table = new_table(f"CREATE TABLE (id int PRIMARY KEY, v {type_name})")
    with table.refusing(errno.EINVAL, "line 3, column v"):
        table.append(f"id,v\n1,\n2,{value}\n")


def test_keys_and_values_are_stored_up_to_their_limits_and_refused_past_them(new_table):
    table = new_table("CREATE TABLE (k text PRIMARY KEY, v text)")
    rows = f"a,{'v' * (16 << 20)}\n{'k' * 65_000},v\n"
    table.append(rows)
    table.ctl("flush")
    assert_same(table.read(), "k,v\n" + rows)
    for line in (f"b,{'v' * ((16 << 20) + 1)}\n", f"{'k' * ((64 << 10) + 1)},v\n"):
        with refused(errno.EFBIG, errno.EINVAL):
            table.append(line)
    assert table.count() == 2
