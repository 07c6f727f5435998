"""Whether truetick's figures hold on real work: threads, tails, budgets, and bench's interval."""

import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

import onnx

import models
import truetick
from peers.layers import onnx_call
from table import print_table

WORK = """
import itertools
calls = itertools.count()

def tail(every=0):
    slow = every and next(calls) % every == 0
    return sum(range(60_000 if slow else 20_000)) and None

def quick():
    return sum(range(300))
"""


def alone(path):
    """The median of a bare loop, in a session that is gone before anything else is timed."""
    call, times = onnx_call(path, 2), []
    for _ in range(120):
        start = time.perf_counter_ns()
        call()
        times.append(time.perf_counter_ns() - start)
    return median(times[20:])


def only_change(*workloads, **options):
    (change,) = truetick.compare(*workloads, explain=False, **options).summary.comparisons
    return change


def threads_row(folder):
    path = str(folder / "threads.onnx")
    onnx.save(models.equal_layers(100, 64, 256), path)
    ratios = sorted(
        only_change(path, path, threads=2, max_time=1.5).baseline_median / alone(path) for _ in range(9)
    )
    return [
        "a 2-thread model in a comparison, over a bare loop alone",
        f"{ratios[4]:.3f} (9 times: {ratios[0]:.2f} to {ratios[-1]:.2f})",
    ]


def tail_row(work):
    verdicts = [only_change(f"{work}:tail", vary="arg.every=0,10").verdict for _ in range(10)]
    return ["every tenth run 3x slower", ", ".join(f"`{v}` {verdicts.count(v)} of 10" for v in set(verdicts))]


def budget_row(work):
    change = only_change(f"{work}:quick", f"{work}:quick")
    return [
        f"a {change.baseline_median / 1000:.0f} us function against itself",
        f"`{change.verdict}` in {change.seconds:.1f} s",
    ]


def interval_rows(folder):
    path = folder / "small.onnx"
    onnx.save(models.equal_layers(100), path)
    results = [truetick.bench(path, threads=1).summary for _ in range(12)]
    overall = median(result.median for result in results)
    covered = sum(result.low <= overall <= result.high for result in results)
    overlapping = sum(a.low <= b.high and b.low <= a.high for a, b in pairwise(results))
    width = median((result.high - result.low) / 2 / result.median for result in results)
    return [
        [
            "`bench` intervals that hold the median of all 12 invocations",
            f"{covered} of 12 (median half-width {width:.1%})",
        ],
        ["`bench` intervals that overlap the next invocation's", f"{overlapping} of 11"],
    ]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        work = folder / "work.py"
        work.write_text(WORK)
        print_table(
            ["check", "result"],
            [threads_row(folder), tail_row(work), budget_row(work), *interval_rows(folder)],
        )


if __name__ == "__main__":
    main()
