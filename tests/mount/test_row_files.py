"""row/: one row, or one value, as a file."""

import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import FRUIT, HEADER, SCHEMA, peer, refused, run


@pytest.fixture(params=["in memory", "on disk", "hashed"])
def stock(request, new_table):
    hashed = " PARTITION BY HASH (id) PARTITIONS 3" * (request.param == "hashed")
    table = new_table(SCHEMA + hashed, FRUIT)
    if request.param == "on disk":
        table.ctl("flush")
    return table


def test_a_row_reads_as_csv_as_json_and_by_column(stock):
    assert stock.read("row/2.csv") == HEADER + "2,pear,0.75\n"
    assert json.loads(stock.read("row/2.json")) == {"id": 2, "name": "pear", "price": 0.75}
    assert stock.read("row/2/name") == "pear\n"
    assert stock.read("select/price/with/header.no/row/2.csv") == "0.75\n"
    assert stock.shell("grep -r . row/3 | sort").stdout.split() == [
        "row/3/id:3",
        "row/3/name:plum",
        "row/3/price:1.20",
    ]


def test_an_absent_row_is_quietly_absent(stock):
    for name in ("row/9.csv", "row/9.json", "row/9/name", "row/.git", "where/id.lt.2/row/2.csv"):
        with refused(errno.ENOENT):
            (stock / name).stat()
    assert os.listdir(stock / "row") == os.listdir(stock / "row/9") == []
    assert stock.errors() == []


def test_writing_upserts(stock):
    before = stock.version()
    stock.shell("""set -e
        printf '0.80\\r\\n' > row/2/price
        echo fig > row/4/name
        echo 5,kiwi,2 > row/5.csv
        printf 'name\\nlime\\n' > row/1.csv
        echo '{"price": 7}' > row/3.json
        printf '{\\n  "name": "}\\\\"",\\n  "id": 6\\n}\\n' > row/6.json
    """)
    assert sorted(stock.read().splitlines()[1:]) == [
        "1,lime,0.50",
        "2,pear,0.80",
        "3,plum,7.00",
        "4,fig,",
        "5,kiwi,2.00",
        '6,"}""",',
    ]
    assert stock.read(f"at/{before}/row/2/price") == "0.75\n"
    assert not (stock / f"at/{before}/row/4.csv").exists()


def test_rm_deletes_a_row_and_empties_a_value(stock):
    stock.shell("rm row/1.csv row/2.json row/3/name")
    assert stock.read() == HEADER + "3,,1.20\n"
    assert stock.shell("rm row/1.csv", check=False).returncode == 1
    stock.shell("echo back > row/1/name")
    assert stock.read("row/1.csv") == HEADER + "1,back,\n"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("row/2.csv", "3,plum,9", "line 1"),
        ("row/2.json", '{"id": 3}', "line 1"),
        ("row/2/price", "cheap", '"cheap" is not a decimal(10,2)'),
        ("row/2/id", "3", "cannot be changed"),
        ("row/two.csv", "2,pear,9", '"two" is not'),
        ("row/2/cost", "9", 'no column "cost"'),
    ],
)
def test_echo_hears_of_a_refusal(fruit, name, text, cause):
    with fruit.unchanged():
        assert fruit.shell('echo "$2" > "$1"', name, text, check=False).returncode == 1
    assert cause in fruit.errors()[-1]


def test_a_value_writes_back_as_it_reads(new_table):
    table = new_table("CREATE TABLE (k text PRIMARY KEY, t text, b binary, n int)")
    for column, text in [("t", "\n"), ("t", 'two\n"lines",\n\n'), ("b", "\\x00a\n"), ("n", "5\n")]:
        table.write(f"row/a/{column}", text)
        assert table.read(f"row/a/{column}") == text
    table.write("row/a/n", "\n")
    assert (table.read("row/a/n"), table.read("where/n.is.null/count")) == ("", "1\n")
    large = "x" * (3 << 20) + "\n"
    table.write("row/a/t", large)
    table.ctl("flush")
    assert table.read("row/a/t") == large
    with table.refusing(errno.EFBIG, "16 MiB"):
        table.write("row/a/t", large * 6)


def test_a_composite_key_is_a_list_of_encoded_values(new_table):
    table = new_table(
        "CREATE TABLE (v int, day date, host text, PRIMARY KEY (host, day)) "
        "PARTITION BY RANGE (day) (PARTITION VALUES < '2027-01-01')",
        '1,2026-03-01,"a/b,c.csv"\n',
    )
    assert table.read("row/a%2Fb%2Cc.csv,2026-03-01/v") == "1\n"
    assert not (table / "row/a,2030-01-01.csv").exists()
    with table.refusing(errno.EINVAL, "ADD RANGE PARTITION"):
        table.write("row/a,2030-01-01/v", "2\n")
    with table.refusing(errno.EINVAL, "the key has 2 columns"):
        table.read("row/a.csv")


def test_a_flushed_row_shows_each_kind_of_key_column(new_table):
    columns = "n int, s text, x double, d date, w decimal(30,1), p decimal(6,2), v int"
    rows = ["-7,ab,0.5,1969-07-20,-2.5,-1.25,1\n", "9,c,-3,2026-03-01,4.0,0.10,2\n"]
    header = "n,s,x,d,w,p,v\n"
    schema = f"CREATE TABLE ({columns}, PRIMARY KEY (s, p, w, n, x, d))"
    table = new_table(schema, header + "".join(rows))
    table.ctl("flush")
    assert table.read("row/ab,-1.25,-2.5,-7,0.5,1969-07-20.csv") == header + rows[0]
    assert table.read("row/c,0.1,4,9,-3,2026-03-01.csv") == header + rows[1]
    assert table.read("row/c,0.1,4,9,-3,2026-03-01/d") == "2026-03-01\n"


def test_a_refused_move_onto_a_row_loses_nothing(fruit, tmp_path):
    source = tmp_path / "new.csv"
    source.write_text("2,pear,cheap\n")
    with fruit.unchanged():
        assert run("mv", source, fruit / "row/2.csv", check=False).returncode == 1
    source.write_text("price\n9\n")
    run("mv", source, fruit / "row/2.csv")
    assert fruit.read("row/2.csv") == HEADER + "2,pear,9.00\n"


@pytest.mark.parametrize("key", ["int", "text"])
@pytest.mark.parametrize("name", ["2.csv", "2.json", "2/name"])
def test_a_row_is_edited_through_a_temporary_file(new_table, tmp_path, key, name):
    table = new_table(SCHEMA.replace("id int", f"id {key}"), FRUIT)
    script = """set -e
        sed -i s/pear/fig/ "$1"
        sed s/fig/lime/ "$1" > "$2/new"; rsync -I "$2/new" "$1"
        vim -N -u NONE -i NONE -es -c %s/lime/kiwi/ -c wq "$1"
    """
    table.shell(script, f"row/{name}", tmp_path)
    assert table.read() == HEADER + FRUIT.replace("pear", "kiwi")
    assert os.listdir(table / "row") == []
    assert os.listdir(table / "row/2") == ["id", "name", "price"]


@pytest.mark.parametrize("key", ["int", "text"])
def test_duckdb_copies_over_a_row(new_table, key):
    table = new_table(SCHEMA.replace("id int", f"id {key}"), FRUIT)
    run(peer("duckdb"), "-c", f"COPY (SELECT 'fig' AS name) TO '{table.path}/row/2.csv'")
    assert table.read() == HEADER + FRUIT.replace("pear", "fig")


def test_a_key_or_column_may_look_like_a_temporary_name(new_table):
    table = new_table('CREATE TABLE (k text PRIMARY KEY, "v.tmp" int)')
    keys = ["a.part", "b~", "sedentary", "tmp_users"]
    for key in keys:
        table.write(f"row/{key}/v.tmp", "1\n")
        table.shell('sed -i s/1/2/ "$1"', f"row/{key}.csv")
    table.shell("sed -i s/2/3/ row/b~/v.tmp")
    assert table.read() == "k,v.tmp\na.part,2\nb~,3\nsedentary,2\ntmp_users,2\n"


def test_the_past_of_a_row_is_read_only(fruit):
    with fruit.refusing(errno.EROFS, "read-only"):
        fruit.write("at/-0s/row/1/name", "fig\n")
    with fruit.refusing(errno.EROFS, "read-only"):
        (fruit / "at/-0s/row/1.csv").unlink()
    with fruit.refusing(errno.ENOENT, "outside the table's history"):
        fruit.read("at/2001-01-01/row/1.csv")


def test_compare_and_set_on_a_value_loses_no_increment(new_table):
    table = new_table("CREATE TABLE (id int PRIMARY KEY, n int)", "1,0\n")

    def add_ten(_):
        script = """for i in $(seq 10); do
            until read n < row/1/n && echo $((n + 1)) > where/n.eq.$n/row/1/n; do :; done
        done"""
        table.shell(script)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add_ten, range(3)))
    assert table.read("row/1/n") == "30\n"


def test_names_that_the_mount_has_let_go_of_still_work(fruit):
    """It keeps the inodes of 4,096 files and 4,096 directories of views, and of what is open."""
    with fruit.open("row/1/name", "r") as opened:
        place = os.open(fruit / "row/2", os.O_PATH)
        try:
            for key in range(10, 4200):
                (fruit / f"where/id.lt.{key}/count").stat()
            with refused(errno.ESTALE):
                os.stat("name", dir_fd=place)
        finally:
            os.close(place)
        assert (os.fstat(opened.fileno()).st_size, opened.read()) == (6, b"apple\n")
    assert fruit.read("row/2/name") == "pear\n"
