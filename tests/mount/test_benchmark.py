"""The benchmark's frame, with cases that stand in for real ones."""

import os
import subprocess
import sys

from mounting import PROJECT


def run_with_benchmark(program, *arguments):
    path = os.pathsep.join(str(PROJECT / "tests" / name) for name in ("bench", "support"))
    return subprocess.run(
        [sys.executable, "-c", program, *arguments],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=False,
    )


def test_a_case_that_fails_costs_the_run_its_success_and_no_other_figure(tmp_path):
    program = """
import bench, figure, sides
bench.duckdb = lambda option: "v0"
bench.CASES = {
    "wrong": lambda _: sides.check_equal(1, 2),
    "broken": lambda _: sides.seconds_of("false"),
    "sound": lambda _: [figure.Figure("the last figure", "s", 1, 5, speedup=4)],
}
bench.main()
"""
    chart = tmp_path / "chart.svg"
    result = run_with_benchmark(program, "--directory", tmp_path, "--chart", chart)
    assert result.returncode == 1
    assert "These cases failed: wrong, broken." in result.stderr
    assert result.stdout.count("FAILED") == 2
    assert "5.00x as fast" in result.stdout
    assert "answers agree" not in result.stdout
    assert "the last figure" in chart.read_text()


def test_the_other_side_is_timed_before_our_maintenance_can_begin():
    program = """
import os, sides
os.sync = lambda: None
print(sides.time_both(os.devnull, lambda _: print("ours") or 1, lambda _: print("theirs") or 2))
"""
    assert run_with_benchmark(program).stdout.splitlines() == ["theirs", "ours", "(1, 2)"]


def test_steps_that_fall_behind_do_not_outlast_the_steady_upserts():
    program = """
import time, steady
print(sum(time.sleep(0.02) or 1 for _ in steady.paced(5, 0.01)))
"""
    assert run_with_benchmark(program).stdout == "1\n"
