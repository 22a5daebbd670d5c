"""One line of the benchmark's result."""

import os
from collections.abc import Callable
from dataclasses import dataclass

DIGITS = {"s": 2, "MB": 1, "ms": 1, "% of a core": 1}


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    ours: float
    theirs: float | None = None
    peer: str = "DuckDB"
    speedup: float | None = None  # the targets: at least this many times as fast as the peer,
    slowdown: float | None = None  # at most this many times its time,
    at_most: float | None = None  # or a bound on our own figure
    at_least: float | None = None
    judged: bool = True  # false to show the ratio without its target

    def show(self, value: float) -> str:
        return f"{value:.{DIGITS.get(self.unit, 0)}f} {self.unit}".strip()

    def comparison(self) -> tuple[str, str]:
        """The peer's figure, and the ratio in the terms of the target."""
        if self.theirs is None:
            return "", ""
        theirs = f"{self.show(self.theirs)}, {self.peer}"
        if self.speedup is not None:
            return theirs, f"{self.theirs / self.ours:.2f}x as fast"
        what = "the size" if self.unit == "MB" else "the time"
        return theirs, f"{self.ours / self.theirs:.2f}x {what}"

    def verdict(self) -> tuple[str, str]:
        theirs = self.theirs or 0
        if not self.judged:
            return "", ""
        if self.speedup is not None:
            target, met = f"at least {self.speedup}x", theirs >= self.speedup * self.ours
        elif self.slowdown is not None:
            target, met = f"at most {self.slowdown}x", self.ours <= self.slowdown * theirs
        elif self.at_most is not None:
            target, met = f"at most {self.at_most:g} {self.unit}", self.ours <= self.at_most
        elif self.at_least is not None:
            target, met = f"at least {self.at_least:g} {self.unit}", self.ours >= self.at_least
        else:
            return "", ""
        return target.strip(), "met" if met else "MISSED"


def timed(step: Callable[[], float]) -> float:
    """Neither side pays for writing back what ran before it."""
    os.sync()
    return step()
