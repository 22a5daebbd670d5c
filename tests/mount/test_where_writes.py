"""Writing under where/: delete by predicate, replace of the matching rows, compare-and-set."""

import contextlib
import errno
import shutil
import sys

import pytest

from harness import FRUIT, HEADER, SCHEMA, assert_same, bulk_rows, peer, race, run

CHEAP = "where/price.lt.1"
PLUM = "3,plum,1.20\n"


@pytest.fixture(params=["", " PARTITION BY HASH (id) PARTITIONS 3"], ids=["whole", "hashed"])
def stock(request, new_table):
    return new_table(SCHEMA + request.param, FRUIT)


def lines(table):
    return "".join(sorted(table.read().splitlines(keepends=True)[1:]))


def test_rm_deletes_the_matching_rows_in_one_commit(stock):
    before, commits = stock.version(), len(stock.records("commits.csv"))
    stock.shell(f"rm {CHEAP}/rows.csv")
    assert (lines(stock), stock.count()) == (PLUM, 1)
    assert len(stock.records("commits.csv")) == commits + 1
    assert stock.read(f"at/{before}/count") == "3\n"
    (stock / "where/name.eq.fig/rows.csv").unlink()
    assert stock.read("where/name.eq.fig/rows.csv") == HEADER
    assert lines(stock) == PLUM


def test_removing_a_view_does_not_let_rmdir_drop_the_table(fruit):
    fruit.shell(f"rm -rf {CHEAP} with/rowid; rmdir $PWD", check=False)
    assert lines(fruit) == PLUM


def test_a_replace_touches_only_the_matching_rows(stock):
    stock.write(f"{CHEAP}/rows.csv", HEADER + "2,pear,0.10\n4,fig,0.20\n")
    assert lines(stock) == "2,pear,0.10\n" + PLUM + "4,fig,0.20\n"
    stock.write(f"{CHEAP}/rows.csv", HEADER)
    assert lines(stock) == PLUM


def test_a_replace_refuses_lines_that_reach_outside_the_view(stock):
    with stock.refusing(errno.EINVAL, "line 3"):
        stock.write(f"{CHEAP}/rows.csv", HEADER + "4,fig,0.20\n5,kiwi,2\n")
    with stock.refusing(errno.EEXIST):
        stock.write(f"{CHEAP}/rows.csv", HEADER + "3,plum,0.20\n")


def test_appended_rows_must_match(stock):
    stock.write(f"{CHEAP}/rows.csv", "4,fig,0.20\n", "a")
    with stock.refusing(errno.EINVAL, "line 1"):
        stock.write(f"{CHEAP}/insert.csv", "5,kiwi,2\n")
    assert lines(stock) == FRUIT + "4,fig,0.20\n"


def test_update_is_a_compare_and_set(stock):
    with stock.refusing(errno.ECANCELED):
        stock.write(f"{CHEAP}/update.csv", "id,price\n1,5\n3,5\n")
    with stock.unchanged():
        assert stock.shell(f"echo 3,plum,5 > {CHEAP}/update.csv", check=False).returncode == 1
        assert stock.shell(f"echo 3 > {CHEAP}/delete.csv", check=False).returncode == 1
    stock.write(f"{CHEAP}/update.csv", "id,price\n1,5\n2,6\n")
    assert lines(stock) == "1,apple,5.00\n2,pear,6.00\n" + PLUM


def test_many_rows_are_replaced_and_deleted(stock):
    rows = bulk_rows()
    stock.append(rows)
    stock.write("where/id.gte.100/rows.csv", HEADER + bulk_rows(5000, "new"))
    assert stock.read("where/name.prefix.row/count") == "0\n"
    assert stock.count() == 3 + rows.count("\n")
    stock.shell("rm where/name.prefix.new/rows.csv")
    assert_same(lines(stock), FRUIT)


@pytest.mark.parametrize(
    "command",
    ['mv "$1/rows.csv" .', 'tar -C "$1" -c rows.csv | tar -x', 'rsync -I "$1/rows.csv" .'],
)
def test_tools_that_remove_their_target_first_lose_nothing(fruit, tmp_path, command):
    (tmp_path / "rows.csv").write_text(HEADER + "4,fig,cheap\n")
    with fruit.unchanged():
        assert fruit.shell(f"cd {CHEAP} && {command}", tmp_path, check=False).returncode != 0
    (tmp_path / "rows.csv").write_text(HEADER + "4,fig,0.20\n")
    fruit.shell(f"cd {CHEAP} && {command}", tmp_path)
    assert lines(fruit) == PLUM + "4,fig,0.20\n"


@pytest.mark.parametrize("name", [f"{CHEAP}/rows.csv", "row/2.csv", "row/2/price"])
def test_an_unlink_by_an_unknown_program_is_refused(fruit, tmp_path, name):
    """Under another name, install stands for any program that unlinks its target first."""
    shutil.copy(shutil.which("install"), tmp_path / "deploy")
    (tmp_path / "new").write_text("2,pear,cheap\n")
    with fruit.unchanged():
        assert run(tmp_path / "deploy", tmp_path / "new", fruit / name, check=False).returncode == 1
    assert "delete.csv" in fruit.errors()[-1]


def test_programs_that_remove_are_known_under_any_title(fruit, tmp_path):
    script = tmp_path / "tidy"
    script.write_text(f"#!{sys.executable} -S\nimport os\nos.unlink('row/1.csv')\n")
    script.chmod(0o755)
    fruit.shell('"$1" && unlink row/2.csv && find where/id.eq.3 -name rows.csv -delete', script)
    assert fruit.count() == 0


@pytest.mark.parametrize("spare", ["tmp_rows.csv", "rows.csv.tmp", ".rows.csv.x1"])
def test_unlinking_a_target_to_rename_a_file_over_it_loses_nothing(fruit, spare):
    target = fruit / CHEAP / "rows.csv"
    fruit.write(f"{CHEAP}/{spare}", HEADER + "4,fig,cheap\n")
    with fruit.refusing(errno.EINVAL, "cheap"):
        target.unlink()
        target.with_name(spare).rename(target)
    fruit.write(f"{CHEAP}/{spare}", HEADER + "4,fig,0.20\n")
    target.with_name(spare).rename(target)
    assert lines(fruit) == PLUM + "4,fig,0.20\n"
    target.unlink()
    assert lines(fruit) == PLUM


def test_a_view_is_edited_through_a_temporary_file_of_its_own(stock):
    stock.shell(f"sed -i s/pear/fig/ {CHEAP}/rows.csv && touch {CHEAP}/a.tmp")
    assert lines(stock) == FRUIT.replace("pear", "fig")
    assert [(stock / view / "a.tmp").exists() for view in (CHEAP, "", "where/id.eq.1")] == [
        True,
        False,
        False,
    ]


def test_duckdb_copies_over_a_view(fruit):
    view = fruit / CHEAP / "rows.csv"
    with fruit.unchanged():
        outside = f"COPY (SELECT 4 AS id, 'fig' AS name, 9 AS price) TO '{view}'"
        assert run(peer("duckdb"), "-c", outside, check=False).returncode != 0
    run(peer("duckdb"), "-c", f"COPY (SELECT * FROM '{view}' WHERE id = 2) TO '{view}'")
    assert lines(fruit) == "2,pear,0.75\n" + PLUM


def test_a_pruned_read_guards_a_replace_as_any_other_does(stock):
    for name in ("a", "b", "c"):
        stock.shell(f"echo {name} | tee row/2/name > row/3/name")
        stock.write("where/id.eq.1/rows.csv", stock.read("where/id.eq.1/rows.csv"))
    seen = stock.read("where/id.eq.1/rows.csv")
    stock.shell("echo 9 > row/1/price")
    with pytest.raises(OSError, match="canceled"):
        stock.write("where/id.eq.1/rows.csv", seen)


@pytest.mark.parametrize(
    "script",
    [
        "echo 1,{n},0.50 > where/name.eq.apple/update.csv",
        "echo {n} > where/name.eq.apple/row/1/name",
    ],
)
def test_exactly_one_of_rival_compare_and_sets_succeeds(stock, spawn, script):
    statuses = race(spawn, stock, [script.format(n=n) for n in range(16)])
    assert statuses.count(0) == 1
    assert stock.read("row/1/name") == f"{statuses.index(0)}\n"


def test_a_delete_beside_other_writers_takes_just_what_matches_as_it_commits(stock, spawn):
    """Each row is added cheap. An update that finds it and makes it dear must save it."""
    writer = """for id in {%d..%d}; do
        echo $id,new,0 >> rows.csv || exit
        echo $id,dear,5 2>/dev/null > update.csv && echo $id
    done > "$1"; exit 0"""
    saved = [stock / f"{n}.tmp" for n in range(3)]
    scripts = [
        f"set {path}; " + writer % (n * 100 + 100, n * 100 + 129) for n, path in enumerate(saved)
    ]
    remover = f"for _ in {{1..15}}; do rm {CHEAP}/rows.csv || exit; done"
    assert race(spawn, stock, [*scripts, remover]) == [0] * 4
    kept = [int(word) for path in saved for word in path.read_text().split()]
    assert sorted(stock.ids()) == [3, *kept]
    deletes = [each for each in stock.records("commits.csv") if each["operation"] == "delete"]
    assert deletes
    for commit in deletes:
        assert stock.read(f"at/{commit['version']}/{CHEAP}/count") == "0\n"


def test_rival_replaces_of_a_view_leave_the_rows_of_one(stock, spawn):
    scripts = [
        f"printf 'id,price\\n{n}1,0\\n{n}2,0\\n' | cat > {CHEAP}/rows.csv" for n in range(1, 7)
    ]
    assert race(spawn, stock, scripts) == [0] * 6
    assert sorted(stock.ids()) in [[3, n * 10 + 1, n * 10 + 2] for n in range(1, 7)]


def test_a_process_is_not_its_own_rival(fruit):
    seen = fruit.read(f"{CHEAP}/rows.csv")
    fruit.write("row/3/name", "fig\n")
    (fruit / "row/1.csv").unlink()
    (fruit / CHEAP / "rows.csv").unlink()
    fruit.write(f"{CHEAP}/rows.csv", seen)
    assert lines(fruit) == FRUIT.replace("plum", "fig")


def test_replacing_a_part_does_not_count_as_reading_the_rest(new_table):
    ranges = " PARTITION BY RANGE (id) (PARTITION VALUES < 10, PARTITION 10 <= VALUES)"
    table = new_table(SCHEMA + ranges, FRUIT)
    seen = table.read()
    table.shell("echo 20,fig,1 >> rows.csv")
    with contextlib.suppress(OSError):
        table.write("where/id.lt.10/rows.csv", seen)
    with pytest.raises(OSError, match="canceled"):
        table.write("rows.csv", seen)
    assert table.ids() == [1, 2, 3, 20]
