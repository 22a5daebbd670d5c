"""What is installed works away from the checkout, and agrees with the program."""

import gzip
import os
import re
import shlex
import shutil
from string import Template

import pytest

from harness import FRUIT, Table, peer, run
from mounting import PROJECT, TABLETFS
from pages import blocks

BUILD = TABLETFS.parent
pytestmark = pytest.mark.skipif(
    not (BUILD / "CPackConfig.cmake").exists(), reason="TABLETFS is not in a build directory"
)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    path = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", path)
    return path


def run_first_example(prefix, mount):
    """The README's first block that mounts, with the program found in PATH."""
    scripts = blocks((PROJECT / "README.md").read_text(), "sh")
    script = next(b for b in scripts if "tabletfs mount" in b).replace("build/tabletfs", "tabletfs")
    cut = script.index("\n", script.index("tabletfs mount"))
    environment = {**os.environ, "PATH": f"{prefix}/bin:/usr/bin:/bin:{peer('duckdb').parent}"}
    mount.root.rmdir()
    run("bash", "-ec", script[:cut], cwd=mount.root.parent, env=environment)
    mount.adopt()
    assert os.path.samefile(f"/proc/{mount.pid}/exe", prefix / "bin/tabletfs")
    output = run("bash", "-ec", script[cut:], cwd=mount.root.parent, env=environment).stdout
    assert "id,price\n1042,17.50\n" in output
    assert "25.5" in output
    assert not mount.is_attached()


def test_the_first_example_runs_from_a_prefix(prefix, new_mount):
    run_first_example(prefix, new_mount())


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this is not Debian")
def test_the_package_names_what_it_needs_and_runs_the_first_example(new_mount, tmp_path):
    config = BUILD / "CPackConfig.cmake"
    run("cpack", "--config", config, "-B", tmp_path, "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=zstd")
    (package,) = tmp_path.glob("tabletfs_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    for name in ("fuse3 (", "libfuse3", "libraft0 (>= 0.22.1", "liblmdb0", "libmicrohttpd12"):
        assert name in depends
    root = tmp_path / "root"
    run("dpkg-deb", "--raw-extract", package, root)
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/default/tabletfs\n"
    assert (root / "etc/default/tabletfs").is_file()
    unit = (root / "usr/lib/systemd/system/tabletfs.service").read_text()
    assert '\nExecStart="/usr/bin/tabletfs" serve ' in unit
    assert "\nEnvironmentFile=/etc/default/tabletfs\n" in unit
    run_first_example(root / "usr", new_mount())


def test_installing_again_keeps_the_settings(tmp_path):
    settings = tmp_path / "etc/default/tabletfs"
    settings.parent.mkdir(parents=True)
    settings.write_text("LISTEN=mine:7000\n")
    run("cmake", "--install", BUILD, "--prefix", tmp_path)
    assert settings.read_text() == "LISTEN=mine:7000\n"


def test_the_units_command_serves_with_the_defaults_file(prefix, new_cluster, tmp_path):
    cluster = new_cluster(1)
    (server,) = cluster.servers
    unit = (prefix / "lib/systemd/system/tabletfs.service").read_text()
    fields = dict(re.findall(r"^(\w+)=(.*)$", unit, re.M))
    with open(fields["EnvironmentFile"]) as file:
        text = file.read().replace("127.0.0.1:7000", server.address)
    settings = dict(re.findall(r"^(\w+)=(.*)$", text, re.M))
    assert settings["LISTEN"] == settings["MASTERS"] == server.address
    settings |= {"STATE_DIRECTORY": server.data, "CREDENTIALS_DIRECTORY": tmp_path}
    key = tmp_path / fields["LoadCredential"].split(":")[0]
    key.write_bytes(os.urandom(32))
    key.chmod(0o400)
    words = [Template(word).substitute(settings) for word in shlex.split(fields["ExecStart"])]
    server.command = lambda: words
    server.start()
    assert Table.create(cluster.mount(f"key_file={key}").root / "t", rows=FRUIT).count() == 3


def usages():
    """Each command's line in --help."""
    return dict(re.findall(r"^  tabletfs ([a-z]+) (.*)$", run(TABLETFS, "--help").stdout, re.M))


def options_in(heads):
    """Names, with the = of those that take a value."""
    return sorted(name for head in heads for name in re.findall(r"\b[a-z_]{2,}=?", head))


def options():
    text = run(TABLETFS, "mount", "--help").stdout.split("after -o")[1]
    names = options_in(re.findall(r"^  ([\w=:]+(?:, \w+)*)", text, re.M))
    assert {"memory=", "ro", "async"} <= set(names)
    return names, dict(re.findall(r"^  (\w+)=.*\(default (\w+)\)$", text, re.M))


def section(page, title):
    return page.split(f"\n# {title}\n")[1].split("\n# ")[0]


def test_the_manual_has_the_commands_options_and_defaults_of_the_program(prefix):
    assert b"flush_size" in gzip.decompress((prefix / "share/man/man1/tabletfs.1.gz").read_bytes())
    page = (PROJECT / "packaging/tabletfs.1.scd").read_text()
    commands = re.findall(r"^\*(\w+)\* (.*)$", section(page, "COMMANDS"), re.M)
    plain = {name: re.sub(r"\*|\b_|_\b", "", usage) for name, usage in commands}
    assert plain == usages()
    text = re.sub(
        r"\*|\b_|_\b", "", "\n".join(re.findall(r"^\*.*", section(page, "OPTIONS"), re.M))
    )
    defaults = dict(re.findall(r"^(\w+)=.*\(default (\w+)\)$", text, re.M))
    assert (options_in([re.sub(r"\(.*\)", "", text)]), defaults) == options()


def test_the_reference_has_the_commands_options_and_defaults_of_the_program():
    page = (PROJECT / "docs/commands.md").read_text()
    assert sorted(re.findall(r"^\| `tabletfs ([a-z]+) ", page, re.M)) == sorted(usages())
    table = page.split("| option | default |")[1].split("\n\n")[0]
    defaults = dict(re.findall(r"^\| `(\w+)=` \| `?(\w+)`? \|", table, re.M))
    assert (options_in(re.findall(r"^\| (`[^|]*)", table, re.M)), defaults) == options()


def test_the_manual_has_every_listed_file(mount, fruit):
    page = (PROJECT / "packaging/tabletfs.7.scd").read_text()
    names = os.listdir(fruit.path) + os.listdir(mount.root / ".cluster")
    assert [name for name in names if f"*{name}*" not in page] == []


def test_completion_offers_what_the_program_takes(prefix):
    def offers(*words):
        script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _tabletfs "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
        path = prefix / "share/bash-completion/completions/tabletfs"
        return sorted(run("bash", "-c", script, "bash", path, TABLETFS, *words).stdout.split())

    assert offers("") == sorted([*usages(), "--help", "--version"])
    assert offers("mount", "-o", "") == options()[0]
    assert offers("mount", "-o", "ro,mem") == ["ro,memory="]
    assert offers("serve", "--") == ["--help", "--key-file", "--listen", "--masters"]
    assert offers("load", "a.csv", "--u") == ["--upsert"]
    assert offers("mount", "da") == []
