"""The examples in the pages print what those say that they do, and the pages fit together."""

import os
import re

import pytest

from harness import peer, run
from mounting import PROJECT
from pages import DOCS, Reader, blocks, examples

PAGES = sorted(path.name for path in DOCS.glob("*.md"))
MARKDOWN = [
    path
    for pattern in ("*.md", "docs/*.md", "*/README.md", "cluster/*/README.md", "tests/*/README.md")
    for path in PROJECT.glob(pattern)
]

# Its recipes need a cluster, which test_operations_page.py gives them.
OPERATIONS = "operations.md"
# Their commands install software or run the tests.
NOT_RUN = {"install.md", "performance.md", "testing.md"}


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page) and page != OPERATIONS])
def test_the_examples_run_as_shown(own_mount, spawn, page):
    reader = Reader(own_mount, spawn)
    steps = [step for example in examples(page) for step in example]
    for word, program in [("duckdb", "duckdb"), ("polars", "python3")]:
        if any(word in step.command for step in steps):
            reader.provide(program, peer(program))
    for step in steps:
        assert not step.machine
        reader.enter(step.command, step.output)


def test_no_page_has_commands_in_a_block_that_is_not_run():
    unrun = {page for page in PAGES if blocks((DOCS / page).read_text(), "(?:sh|bash|shell|sql)")}
    assert unrun <= NOT_RUN


def test_the_commands_in_the_mounts_readme_run_in_order(own_mount, tmp_path):
    (tmp_path / "sales.csv").write_text("id,price\n7,4.50\n")
    (tmp_path / "new.csv").write_text("id,price,note\n2,3.00,new\n")
    lines = (own_mount.root / "README").read_text().split("\n\n")[1].splitlines()
    # The table is not five minutes old.
    script = "\n".join(line.split("  ")[1] for line in lines).replace("-5m", "$before")
    script = script.replace("cp ~/new.csv", "before=$(cat stock/version); cp ~/new.csv")
    run("bash", "-ec", script, cwd=own_mount.root, env={**os.environ, "HOME": tmp_path})
    assert (own_mount.root / "sales/rows.csv").read_text() == "id,price\n7,4.50\n"
    assert (own_mount.root / "stock/rows.csv").read_text() == "id,price,note\n1,19.90,\n"


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.M | re.S)


def links(path):
    """The file and the anchor of each link that stays in the project."""
    for target in re.findall(r"(?:\]\(|^\[\w+\]: )(?!https?:)([^)\s]+)", prose(path), re.M):
        name, _, anchor = target.partition("#")
        yield (path.parent / name).resolve() if name else path, anchor


def anchors(path):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)$", prose(path), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{path.relative_to(PROJECT)}: {target.name}#{anchor}"
        for path in MARKDOWN
        for target, anchor in links(path)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    linked = {target.name for target, _ in links(PROJECT / "README.md") if target.parent == DOCS}
    assert set(PAGES) - linked == set()


def test_the_tree_has_every_listed_name(mount, fruit):
    fruit.ctl("flush")
    words = set(re.findall(r"  ([\w.]+)", blocks((DOCS / "tree.md").read_text(), "")[0]))
    directories = [
        mount.root / ".cluster",
        fruit.path,
        fruit.tablet().path,
        fruit.rowsets()[0].path,
    ]
    assert {path.name for top in directories for path in top.iterdir()} - words == set()
