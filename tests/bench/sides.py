"""The two sides of the benchmark, each with one table, and the input that they share."""

import hashlib
import itertools
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from figure import timed
from mounting import PEERS, TABLETFS, Mount
from serving import Cluster

MOUNT_LIMIT_SECONDS = 600
FULL_ROWS = 3_000_000
IDLE_SECONDS = 5
SHORTEST_WAIT_SECONDS = 0.3


@dataclass(frozen=True)
class Shape:
    """A kind of table. NAME.sql is its schema, and gen_NAME.c writes its rows."""

    name: str
    key: str
    share: float = 1  # of the benchmark's count of rows

    @property
    def schema(self) -> str:
        return Path(__file__).with_name(f"{self.name}.sql").read_text()

    @property
    def generator(self) -> Path:
        return TABLETFS.parent / f"tests/bench/gen_{self.name}"


LINEITEM = Shape("lineitem", "l_orderkey, l_linenumber")
SERIES = Shape("series", "sensor, taken")
LOGS = Shape("logs", "id", share=1 / 3)


def duckdb(*arguments: str | Path) -> str:
    command = [PEERS / "bin/duckdb", "-bail", "-list", "-noheader", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def query(sql: str, *database: Path) -> tuple[str, float]:
    """The answer, and DuckDB's own time for the statement, without starting or stopping."""
    output = duckdb(*database, "-c", ".timer on", "-c", sql)
    answer, timer = output.split("Run Time (s): real ")
    return answer, max(float(timer.split()[0]), 0.001)


def seconds_of(*command: str | Path, into: Path = Path(os.devnull)) -> float:
    with into.open("wb") as output:
        began = time.perf_counter()
        subprocess.run(command, check=True, stdout=output)
        return time.perf_counter() - began


def time_both(
    source: Path, ours: Callable[[Path], float], theirs: Callable[[Path], float]
) -> tuple[float, float]:
    """Both find the input in the page cache. The other side goes first, since the maintenance that
    follows our write would take a core from it."""
    seconds_of("cat", source)
    their_seconds = timed(lambda: theirs(source))
    return timed(lambda: ours(source)), their_seconds


def check_equal(first: object, *others: object) -> None:
    if any(other != first for other in others):
        raise SystemExit("the answers of the two sides differ")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class DuckDB:
    def __init__(self, path: Path, shape: Shape = LINEITEM) -> None:
        self.path = path
        self.shape = shape
        if not path.exists():
            self.run(shape.schema)

    def run(self, sql: str) -> float:
        return query(sql, self.path)[1]

    def load(self, source: Path) -> float:
        return self.run(f"COPY {self.shape.name} FROM '{source}' (HEADER)")

    def upsert(self, source: Path) -> float:
        return self.run(f"INSERT OR REPLACE INTO {self.shape.name} FROM read_csv('{source}')")

    def overlay(self, source: Path) -> None:
        """Gives the rows that `upsert` would, in a table with no key, which is far quicker."""
        name = self.shape.name
        duckdb(
            self.path,
            f"""CREATE TABLE newer AS FROM {name} LIMIT 0;
            COPY newer FROM '{source}' (HEADER);
            INSERT INTO newer SELECT * FROM {name} ANTI JOIN newer USING ({self.shape.key});
            DROP TABLE {name};
            ALTER TABLE newer RENAME TO {name}""",
        )

    def print_csv(self, sql: str, target: Path) -> float:
        """Seconds for the whole command."""
        return seconds_of(PEERS / "bin/duckdb", "-readonly", "-csv", self.path, sql, into=target)

    def export_in_key_order(self, target: Path) -> None:
        self.run(f"COPY (FROM {self.shape.name} ORDER BY {self.shape.key}) TO '{target}' (HEADER)")


class Tabletfs:
    def __init__(self, mount: Mount, settings: str, shape: Shape = LINEITEM) -> None:
        self.mount = mount
        self.table = mount.root / shape.name
        self.table.mkdir()
        (self.table / "schema.sql").write_text(shape.schema.rstrip(";\n") + settings)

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

    def wait_for_maintenance(self, seconds: float) -> None:
        """Until the stored parts have not changed for that long."""
        parts = None
        find: list[str | Path] = ["find", self.table / "tablets", "-name", "*.cfile"]
        while parts != (parts := subprocess.run(find, capture_output=True, check=False).stdout):
            time.sleep(seconds)

    @staticmethod
    def _cat(source: Path, target: Path) -> float:
        return seconds_of("sh", "-c", 'exec cat "$0" >> "$1"', source, target)


@dataclass
class Bench:
    """What a case works with. Each side starts empty, and is removed afterwards."""

    directory: Path
    rows: int
    steady_seconds: float = 0  # how long the case of steady upserts lasts
    peak_memory: int = 0
    answer: str | None = None  # a digest of the table that the present case should end with
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def input(self, *options: str, first: int | None = None, shape: Shape = LINEITEM) -> Path:
        """The generator's output with these options, or only its first rows. Made once."""
        path = (
            self.directory / f"{shape.name}{''.join(options)}{'' if first is None else first}.csv"
        )
        if not path.exists():
            with path.open("wb") as file:
                if first is None:
                    rows = str(round(self.rows * shape.share))
                    subprocess.run([shape.generator, rows, *options], stdout=file, check=True)
                else:
                    with self.input(*options, shape=shape).open("rb") as whole:
                        file.writelines(itertools.islice(whole, 1 + first))
        return path

    def scaled(self, seconds: float = IDLE_SECONDS) -> float:
        """A wait that is shorter for fewer rows, since no target is judged then."""
        return max(seconds * min(self.rows / FULL_ROWS, 1), SHORTEST_WAIT_SECONDS)

    def upserts(self) -> Path:
        """New values for a random tenth of the keys."""
        return self.input("--shuffle", "--seed", "2", first=self.rows // 10)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        path = self.directory / str(next(self._numbers))
        path.mkdir()
        try:
            yield path
        finally:
            shutil.rmtree(path)

    @contextmanager
    def tabletfs(
        self, options: str = "", settings: str = "", shape: Shape = LINEITEM
    ) -> Iterator[Tabletfs]:
        with self.scratch() as home:
            mount = Mount(home, MOUNT_LIMIT_SECONDS)
            try:
                yield Tabletfs(mount.start(options), settings, shape)
                self.peak_memory = max(self.peak_memory, mount.peak_memory())
                mount.stop()
            finally:
                mount.kill()

    @contextmanager
    def cluster(self) -> Iterator[Cluster]:
        with self.scratch() as home, ExitStack() as stack:
            cluster = Cluster(home, MOUNT_LIMIT_SECONDS, masters=3, others=0, options="")
            for server in cluster.servers:
                stack.callback(server.close)
            try:
                yield cluster.start()
            finally:
                for mount in cluster.mounts:
                    mount.kill()

    @contextmanager
    def duckdb(self, shape: Shape = LINEITEM) -> Iterator[DuckDB]:
        with self.scratch() as home:
            yield DuckDB(home / "bench.duckdb", shape)

    @contextmanager
    def loaded_duckdb(self, shape: Shape = LINEITEM) -> Iterator[DuckDB]:
        """A copy of the database that loading the sorted input gives, which is made once."""
        original = self.directory / f"loaded-{shape.name}.duckdb"
        if not original.exists():
            DuckDB(original, shape).load(self.input(shape=shape))
        with self.scratch() as home:
            yield DuckDB(shutil.copyfile(original, home / "bench.duckdb"), shape)

    @contextmanager
    def loaded(self, shape: Shape = LINEITEM) -> Iterator[tuple[Tabletfs, DuckDB]]:
        with self.loaded_duckdb(shape) as theirs, self.tabletfs(shape=shape) as ours:
            ours.load(self.input(shape=shape))
            yield ours, theirs

    def warm_memory(self, like: Path) -> None:
        """Uses and frees page cache for twice that file. A virtual machine may give idle memory
        back to its host, and whoever writes a file next then pays to fault it in."""
        with self.scratch() as home:
            for name in "first", "second":
                seconds_of("dd", "status=none", "bs=1M", f"if={like}", f"of={home / name}")

    def check_same(self, ours: Path, theirs: Path) -> None:
        check_equal(digest(ours), digest(theirs))

    def check_agree(self, ours: Tabletfs, theirs: DuckDB) -> None:
        """Both print values alike, so equal tables give equal bytes. A case calls this once, and
        its repeats must all give the answer that DuckDB gave in the first."""
        if self.answer is None:
            with self.scratch() as home:
                theirs.export_in_key_order(home / "duckdb.csv")
                self.answer = digest(home / "duckdb.csv")
        check_equal(digest(ours.table / "rows.csv"), self.answer)
