"""The two sides of the benchmark, each with one lineitem table, and the input that they share."""

import hashlib
import itertools
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mounting import PEERS, TABLETFS, Mount

GENERATOR = TABLETFS.parent / "tests/bench/gen_lineitem"
SCHEMA = Path(__file__).with_name("lineitem.sql").read_text()
MOUNT_LIMIT_SECONDS = 1800


def duckdb(*arguments: str | Path) -> str:
    command = [PEERS / "bin/duckdb", "-bail", "-list", "-noheader", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class DuckDB:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.run(SCHEMA)

    def run(self, sql: str) -> float:
        """Seconds for the statement and its commit, without opening or closing the database."""
        output = duckdb(self.path, "-c", ".timer on", "-c", sql)
        (seconds,) = re.findall(r"Run Time \(s\): real ([\d.]+)", output)
        return max(float(seconds), 0.001)

    def load(self, source: Path) -> float:
        return self.run(f"COPY lineitem FROM '{source}' (HEADER)")

    def export_in_key_order(self, target: Path) -> None:
        self.run(f"COPY (FROM lineitem ORDER BY l_orderkey, l_linenumber) TO '{target}' (HEADER)")


class Tabletfs:
    def __init__(self, mount: Mount, settings: str) -> None:
        self.mount = mount
        self.table = mount.root / "lineitem"
        self.table.mkdir()
        (self.table / "schema.sql").write_text(SCHEMA.rstrip(";\n") + settings)

    def write(self, name: str, source: Path) -> float:
        """Seconds until the batch is durable, which is when `cat` has closed the file."""
        return self._cat(source, self.table / name)

    def load(self, source: Path) -> float:
        return self.write("rows.csv", source)

    def export(self, target: Path) -> float:
        target.unlink(missing_ok=True)
        return self._cat(self.table / "rows.csv", target)

    def ctl(self, command: str) -> None:
        (self.table / "ctl").write_text(command + "\n")

    def rowsets(self) -> list[Path]:
        return list(self.table.glob("tablets/*/rowsets/*"))

    @staticmethod
    def _cat(source: Path, target: Path) -> float:
        began = time.perf_counter()
        subprocess.run(["sh", "-c", 'exec cat "$0" >> "$1"', source, target], check=True)
        return time.perf_counter() - began


@dataclass
class Bench:
    """What a case works with. Each side starts empty, and is removed afterwards."""

    directory: Path
    rows: int
    peak_memory: int = 0
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def input(self, *options: str, first: int | None = None) -> Path:
        """The generator's output with these options, or only its first rows. Made once."""
        path = self.directory / f"input{''.join(options)}{'' if first is None else first}.csv"
        if not path.exists():
            with path.open("wb") as file:
                if first is None:
                    subprocess.run([GENERATOR, str(self.rows), *options], stdout=file, check=True)
                else:
                    with self.input(*options).open("rb") as whole:
                        file.writelines(itertools.islice(whole, 1 + first))
        return path

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        path = self.directory / str(next(self._numbers))
        path.mkdir()
        try:
            yield path
        finally:
            shutil.rmtree(path)

    @contextmanager
    def tabletfs(self, options: str = "", settings: str = "") -> Iterator[Tabletfs]:
        with self.scratch() as home:
            mount = Mount(home, MOUNT_LIMIT_SECONDS)
            try:
                yield Tabletfs(mount.start(options), settings)
                self.peak_memory = max(self.peak_memory, mount.peak_memory())
                mount.stop()
            finally:
                mount.kill()

    @contextmanager
    def duckdb(self) -> Iterator[DuckDB]:
        with self.scratch() as home:
            yield DuckDB(home / "lineitem.duckdb")

    def check_same(self, ours: Path, theirs: Path) -> None:
        if digest(ours) != digest(theirs):
            raise SystemExit("the answers of tabletfs and DuckDB differ")

    def check_agree(self, ours: Tabletfs, theirs: DuckDB) -> None:
        """Both print values alike, so equal tables give equal bytes."""
        with self.scratch() as home:
            theirs.export_in_key_order(home / "duckdb.csv")
            self.check_same(ours.table / "rows.csv", home / "duckdb.csv")
