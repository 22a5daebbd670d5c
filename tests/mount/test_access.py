"""What a second user may do under allow_other."""

import errno
import os

import pytest

from harness import FRUIT, HEADER, SCHEMA, Table, refused, run, start
from users import OTHER, as_other, may, ownership

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")

WRITES = [
    "echo 4,fig,2.00 >> rows.csv",
    "echo id,name,price > rows.csv",
    "echo 1 > delete.csv",
    "echo flush > ctl",
    "sed -i /pear/d rows.csv",
    "rm rows.csv",
]
VIEWS = ["where/id.gt.0/", "select/name/", "limit/9/", "at/-0s/", "with/rowid/"]
UNLISTED = [
    *(f"t/{view}rows.{syntax}" for view in VIEWS for syntax in ("csv", "parquet")),
    *("t/row/2.csv", "t/row/2.json", "t/row/2/name", "t.csv", "t.tsv", "t.jsonl"),
]


@pytest.fixture
def table_of_mode(new_mount):
    def make(mode):
        table = Table(new_mount().start("allow_other").root / "t")
        run("sh", "-c", f'umask {0o777 & ~mode:03o}; mkdir "$0"', table.path)
        table.write("schema.sql", SCHEMA)
        table.append(FRUIT)
        return table

    return make


def test_a_user_who_may_only_read_is_told_that_writing_is_refused(table_of_mode):
    table = table_of_mode(0o755)
    assert as_other(table, "cat rows.csv").stdout == HEADER + FRUIT
    for script in WRITES:
        known = len(table.errors())
        with table.unchanged():
            assert "Permission denied" in as_other(table, script).stderr, script
        assert f"does not let user {OTHER} write" in table.errors()[known]


def test_no_path_shows_another_user_a_row_of_a_table_with_mode_600(table_of_mode):
    table = table_of_mode(0o755)
    root, since = table.path.parent, f"t/since/{table.version()}/changes.csv"
    table.ctl("flush")
    table.append("4,pear,1\n")
    table.write("update.csv", "id,name\n1,pear\n")
    table.write("rows.tmp", "pear")
    with refused(errno.EINVAL):
        table.append("pear,,\n")
    listed = [str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()]
    paths = [*listed, *UNLISTED, since]

    def readable():
        script = 'for path; do if true < "$path"; then echo "$path"; fi; done'
        return set(as_other(table, script, *paths, cwd=root).stdout.split())

    raw = {p for p in paths if p.endswith((".cfile", ".data")) or "/servers/" in p}
    assert len(raw) > 5
    assert set(paths) - readable() == raw | {".errors", ".cluster/ctl"}
    with table.open("rows.parquet", "r") as cached:
        cached.read()
        table.path.chmod(0o600)
        public = readable()
    assert {path for path in public if not path.startswith(".cluster/")} == {"README"}
    assert not public & raw
    assert not any(b"pear" in (root / path).read_bytes() for path in public)
    for inside in ("", "row/2", "where/id.gt.0", table.tablet().path):
        assert as_other(table, "ls; cat name rows.csv", cwd=table / inside).stdout == ""
    assert not may(table, "mv t.csv stolen.tmp", cwd=root)


def test_a_copy_in_the_root_is_for_the_tables_group_and_not_its_makers(table_of_mode):
    table = table_of_mode(0o750)
    root = table.path.parent
    os.chown(table.path, 0, 8)
    run("sh", "-ec", "cp -p t.csv a.tmp; mv t.csv b.tmp", cwd=root, group=OTHER)
    for name in ("a.tmp", "b.tmp"):
        assert not may(table, f"cat {name}", cwd=root)
        assert may(table, f"cat {name}", cwd=root, groups=[8])


def test_a_mode_without_x_is_read_as_a_files(table_of_mode):
    table = table_of_mode(0o700)
    for owner, mode, expected in [
        (OTHER, 0o600, (True, True)),
        (OTHER, 0o400, (True, False)),
        (OTHER, 0o066, (False, False)),
        (0, 0o644, (True, False)),
        (0, 0o622, (False, True)),
        (0, 0o776, (False, False)),
        (0, 0o711, (False, False)),
    ]:
        os.chown(table.path, owner, 0)
        table.path.chmod(mode)
        assert ownership(table.path) == (owner, 0, mode)
        found = may(table, "cat rows.csv"), may(table, "echo 1,fig,1 > upsert.csv")
        assert found == expected, oct(mode)


def test_a_user_who_may_only_write_learns_nothing_of_the_rows(table_of_mode):
    table = table_of_mode(0o733)
    assert may(table, "echo '4;fig;2' >> with/delimiter.semicolon/rows.csv")
    for script in [
        "stat row/2.csv",
        "stat row/9.csv",
        "echo 2,x,1 > where/name.eq.pear/update.csv",
        "true > schema.sql",
        "mv rows.csv copy.tmp",
        "cat errors",
        # A name that is unlinked is created again, and with this flag nothing empties it.
        """perl -MFcntl -e 'unlink "rows.csv"; sysopen F, "rows.csv", O_CREAT or die $!'""",
    ]:
        assert not may(table, script), script


def test_creating_a_name_in_the_root_only_to_read_it_makes_an_empty_table(mount, new_path):
    path = new_path()
    os.close(os.open(path.with_suffix(".csv"), os.O_CREAT | os.O_RDONLY))
    assert Table(path).read() == ""


def test_who_may_change_an_owner_a_group_and_a_mode(table_of_mode):
    table = table_of_mode(0o777)
    many = list(range(1000, 1400))
    assert not may(table, "chmod 700 .")
    assert not may(table, f"chown {OTHER} .")
    os.chown(table.path, OTHER, -1)
    assert not may(table, "chown 0 .")
    assert not may(table, "chgrp 1399 .")
    assert may(table, "chgrp 1399 . && chmod 0 .", groups=many)
    assert may(table, "chmod 640 t", cwd=table.path.parent)
    assert ownership(table.path) == (OTHER, 1399, 0o640)
    os.chown(table.path, 0, -1)
    assert may(table, "cat rows.csv", groups=many)
    assert not may(table, "cat rows.csv", groups=many[:-1])


def test_a_change_holds_at_once_on_another_mount_and_outlasts_a_restart(new_cluster):
    cluster = new_cluster(masters=1).start()
    here = Table.create(cluster.mount().root / "t", rows=FRUIT)
    there = Table(cluster.mount("allow_other").root / "t")
    here.path.chmod(0o666)
    # The shell is inside the table before the change, so it passes no name that is looked up anew.
    identity = {"user": OTHER, "group": OTHER, "extra_groups": []}
    script = "ls 2.csv; read go; ls 2.csv || rm 3.csv"
    with start("sh", "-c", script, cwd=there / "row", **identity) as shell:
        assert shell.stdout.readline() == "2.csv\n"
        run("sh", "-c", 'chown 7:8 "$0"; chmod 600 "$0"', here.path)
        assert shell.communicate("\n")[1].count("Permission denied") == 2
    cluster.servers[0].kill()
    cluster.start()
    assert ownership(cluster.mount().root / "t") == (7, 8, 0o600)


def test_tools_that_set_a_files_mode_leave_the_tables_alone(fruit, tmp_path):
    source = tmp_path / "rows.csv"
    source.write_text(HEADER + FRUIT)
    os.chown(source, 7, 8)
    source.chmod(0o606)
    fruit.path.chmod(0o750)
    for script in [
        "sed -i s/pear/fig/ rows.csv",
        'cp -p "$1/rows.csv" .',
        'cp -p "$1/rows.csv" "$PWD.csv"',
        'rsync -a "$1/rows.csv" .',
        'tar c -C "$1" rows.csv | tar x',
        "chmod -R o-rwx .",
    ]:
        fruit.shell(script, tmp_path)
        assert (ownership(fruit.path), fruit.errors()) == ((0, 0, 0o750), []), script
    fruit.shell("chmod 600 rows.csv")
    assert ownership(fruit.path) == (0, 0, 0o750)
    assert "chmod the table's directory" in fruit.errors()[-1]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('umask 027; mkdir "$2"', (0, 0, 0o750)),
        ('umask 077; cp "$1" "$2.csv"', (0, 0, 0o700)),
        ('umask 002; cat "$1" > "$2.csv"', (0, 0, 0o775)),
        ('cp -p "$1" "$2.csv"', (7, 8, 0o750)),
        ('mv "$1" "$2.csv"', (7, 8, 0o750)),
    ],
)
def test_a_new_table_takes_the_umask_or_its_files_ownership(new_path, tmp_path, script, expected):
    source, path = tmp_path / "source", new_path()
    source.write_text(HEADER + FRUIT)
    os.chown(source, 7, 8)
    source.chmod(0o440)
    run("sh", "-ec", script, "sh", source, path)
    assert ownership(path) == expected


def test_a_user_who_may_write_cannot_drop_the_table(table_of_mode):
    table = table_of_mode(0o777)
    assert as_other(table, "echo 4,fig,2.00 >> rows.csv").returncode == 0
    assert "Permission denied" in as_other(table, "rm -r ../t").stderr
    assert table.ids() == [1, 2, 3, 4]


def test_the_roots_names_give_another_user_no_way_round_a_tables_mode(table_of_mode):
    table = table_of_mode(0o755)
    draft = table.path.with_name("draft.tmp")
    draft.write_text("mine")
    for script in [
        "echo id > ../t.csv",
        "echo id > ../own.tmp; mv -f ../own.tmp ../t.csv",
        "rm -f ../draft.tmp",
        "echo id > ../own.tmp; mv -f ../own.tmp ../draft.tmp",
    ]:
        with table.unchanged():
            assert "Permission denied" in as_other(table, script).stderr, script
    assert draft.read_text() == "mine"
    assert as_other(table, "echo id > ../theirs.csv").returncode == 0
    assert table.path.with_name("theirs").stat().st_uid == OTHER
