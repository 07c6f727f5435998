"""What truetick itself costs: starting, the demo, and the timing loop."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from table import print_table
from truetick.worker.loop import time_runs

COMMAND = str(Path(sys.executable).with_name("truetick"))
DEMO = [COMMAND, "compare", "lrn_cnn.onnx", "--vary", "onnxruntime==1.20.1,1.21.0", "--threads", "1"]
SAMPLES = 20_000


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def in_turns(first, second, rounds):
    times = [(first(), second()) for _ in range(rounds)]
    return median(a for a, _ in times), median(b for _, b in times), median(a / b for a, b in times)


def process(*command, folder=None):
    return lambda: seconds(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))


def nothing():
    pass


def bare_loop(call, count):
    clock, times = time.perf_counter_ns, []
    for _ in range(count):
        start = clock()
        call()
        times.append(clock() - start)
    return times


def worker_reading():
    starts, ends = time_runs(nothing, SAMPLES)
    return median(end - start for start, end in zip(starts, ends, strict=True))


def main():
    rows = []
    ours, theirs, ratio = in_turns(
        process(COMMAND, "--help"), process(sys.executable, "-c", "import click"), 21
    )
    rows.append(
        ["`truetick --help`", f"{ours:.3f} s", f"importing click, {theirs:.3f} s", f"{ratio:.2f}", "0.25 s"]
    )
    ours, theirs, ratio = in_turns(worker_reading, lambda: median(bare_loop(nothing, SAMPLES)), 41)
    rows.append(
        ["an empty call reads as", f"{ours:.0f} ns", f"a bare loop, {theirs:.0f} ns", f"{ratio:.2f}", "1.5x"]
    )
    ours, theirs, ratio = in_turns(
        lambda: seconds(lambda: time_runs(nothing, SAMPLES)) * 1e9 / SAMPLES,
        lambda: seconds(lambda: bare_loop(nothing, SAMPLES)) * 1e9 / SAMPLES,
        41,
    )
    rows.append(
        ["a whole sample costs", f"{ours:.0f} ns", f"a bare loop, {theirs:.0f} ns", f"{ratio:.2f}", "1.5x"]
    )
    with tempfile.TemporaryDirectory() as folder:
        process(sys.executable, str(Path(__file__).parents[1] / "examples/models.py"), folder=folder)()
        process(*DEMO, folder=folder)()  # Fills the cache.
        times = [process(*DEMO, folder=folder)() for _ in range(7)]
    rows.append(["the demo", f"{median(times):.1f} s (longest of 7: {max(times):.1f} s)", "", "", "10 s"])
    print_table(["what", "truetick", "beside", "ratio", "target"], rows)


if __name__ == "__main__":
    main()
