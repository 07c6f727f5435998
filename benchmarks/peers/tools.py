"""Each tool, run as its users run it. Each returns a verdict, any interval, and any other metrics."""

import json
import os
import shlex
import subprocess
import sys

import numpy as np
from scipy import stats

from peers.workloads import LAYERS_FILE

_ENV = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
_IMPORT = f"import sys; sys.path.insert(0, {str(LAYERS_FILE.parent)!r}); import layers"


def _output(*command, folder):
    return subprocess.run(command, cwd=folder, env=_ENV, capture_output=True, text=True, check=True).stdout


def _welch(old, new):
    test = stats.ttest_ind(new, old, equal_var=False)
    low, high = (1 + bound / np.mean(old) for bound in test.confidence_interval())
    return "slower" if low > 1 else "faster" if high < 1 else "same", (low, high)


def truetick(case, percent, folder):
    flags = ()
    if 0 < percent < 2:
        flags += ("--threshold", f"{percent}%")
    if 0 < percent < 1:
        flags += ("--max-time", "10s")
    result = _output(
        sys.executable, "-m", "truetick", "compare", *case.arguments, *flags, "--json", folder=folder
    )
    (change,) = json.loads(result)["summary"]["comparisons"]
    metrics = {metric["name"]: (metric["verdict"], metric["notable"]) for metric in change["metrics"]}
    return change["verdict"], change["low"] and (change["low"], change["high"]), metrics


def pyperf(case, percent, folder):
    run = sys.executable, "-m", "pyperf"
    for side, name in enumerate(("old.json", "new.json")):
        (folder / name).unlink(missing_ok=True)
        shared = "--quiet", "--name", "work", "--output", name
        if case.commands:
            _output(*run, "command", *shared, "--", *case.commands[side], folder=folder)
        else:
            _output(
                *run,
                "timeit",
                *shared,
                "-s",
                f"{_IMPORT}; call = {case.calls[side]}",
                "call()",
                folder=folder,
            )
    answer = _output(*run, "compare_to", "old.json", "new.json", folder=folder)
    if "not significant" in answer.lower():
        return "same", None
    return next((word for word in ("slower", "faster") if word in answer), "same"), None


def pytest_benchmark(case, percent, folder):
    """It has no test, only a gate on a statistic. This is that gate, at half of the change sought."""
    medians = []
    for call in case.calls:
        (folder / "test_work.py").write_text(f"{_IMPORT}\ndef test_work(benchmark):\n    benchmark({call})\n")
        flags = "-p", "pytest_benchmark.plugin", "--disable-plugin-autoload", "--benchmark-json", "run.json"
        _output(sys.executable, "-B", "-m", "pytest", "test_work.py", *flags, folder=folder)
        medians.append(json.loads((folder / "run.json").read_text())["benchmarks"][0]["stats"]["median"])
    change, gate = medians[1] / medians[0] - 1, min(percent or 2, 2) / 200
    return "slower" if change > gate else "faster" if change < -gate else "same", None


def hyperfine(case, percent, folder):
    """With the Welch test that its own scripts apply to its export."""
    _output("hyperfine", "-N", "--export-json", "run.json", *map(shlex.join, case.commands), folder=folder)
    return _welch(*(result["times"] for result in json.loads((folder / "run.json").read_text())["results"]))


def ten_by_ten(case, percent, folder):
    """One side and then the other in one process: a warm-up run, then ten means of ten runs."""
    script = f"""{_IMPORT}
import json, timeit
def times(call):
    call()
    return timeit.repeat(call, number=10, repeat=10)
print(json.dumps([times({case.calls[0]}), times({case.calls[1]})]))
"""
    return _welch(*json.loads(_output(sys.executable, "-c", script, folder=folder)))


TOOLS = {
    "truetick": truetick,
    "pyperf": pyperf,
    "pytest-benchmark": pytest_benchmark,
    "hyperfine": hyperfine,
    "10 x 10, Welch": ten_by_ten,
}
