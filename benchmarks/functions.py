"""Whether the function that changed is named, in Python, in a C library and in a command, beside the peers.

python benchmarks/functions.py [--trials 7] [--minutes 4] [--quick] [--only python library command]

Each workload is three functions that repeat one loop, so the true shares are 65%, 25% and 10%. A planted
change doubles the smallest, which adds 10% to a run while two larger functions stay as they are.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import truetick
from table import print_table

SHARES = {"large": 0.65, "middle": 0.25, "small": 0.10}
CHANGED = "small"
#: The targets: of trials that name the right function first, of false blames, and in a share.
LEAST_RIGHT, MOST_BLAMED, MOST_OFF = 0.95, 0.05, 0.05
#: For each side. truetick samples for about as long in all.
PEER_SECONDS = 1.0
EXAMPLES = Path(__file__).parents[1] / "examples"
#: Regressions of ONNX Runtime on x86-64: the releases, and the operator.
REAL = {"lrn_cnn": ("1.20.1,1.21.0", "LRN"), "gemm_f16_mlp": ("1.28.0,1.29.0", "Gemm")}

PYTHON = (
    "".join(
        f"def {name}(n):\n    x = 1\n    for _ in range(n):\n        x = x * 3 % 1009\n\n" for name in SHARES
    )
    + "def run(extra=0):\n    large(26_000)\n    middle(10_000)\n    small(4_000 * (1 + extra))\n"
)
# The constants differ, or the compiler would fold the three into one.
C = (
    "".join(
        f"__attribute__((noinline)) double {name}(long n) "
        f"{{ double x = 1; while (n--) x = x * 0.999 + {number}; return x; }}\n"
        for number, name in enumerate(SHARES, 1)
    )
    + """
volatile long unit = 10000;
volatile double sink;
void work(long scale, int extra) {
    sink = large(65 * unit * scale);
    sink = middle(25 * unit * scale);
    sink = small(10 * unit * scale * (1 + extra));
}
int main(int count, char **words) { work(10, words[1][0] - '0'); return 0; }
"""
)
LIBRARY = """
import ctypes, pathlib
library = ctypes.CDLL(str(pathlib.Path(__file__).with_name("libwork.so")))
def run(extra=0):
    library.work(ctypes.c_long(1), extra)
"""


def build(folder):
    (folder / "python.py").write_text(PYTHON)
    (folder / "library.py").write_text(LIBRARY)
    (folder / "work.c").write_text(C)
    for flags in (["-shared", "-fPIC", "-o", "libwork.so"], ["-o", "work"]):
        subprocess.run(["cc", "-O2", "work.c", *flags], cwd=folder, check=True)


def truetick_compare(kind, folder, extra):
    """The function that it lists first, those that it blames, and the seconds that sampling took."""
    # A change of 10% needs no finer threshold. Blame on identical sides is counted whatever their verdict.
    options = {"threshold": "5%", "max_time": "10s" if extra else "3s", "functions": True}
    if kind == "command":
        result = truetick.compare(cmd=[f"{folder}/work 0", f"{folder}/work {extra}"], **options)
    else:
        result = truetick.compare(
            f"{folder}/{kind}.py:run", side=["arg.extra=0", f"arg.extra={extra}"], **options
        )
    (change,) = result.summary.comparisons
    first = change.functions[0]
    # Stricter than the report, which blames nothing unless the verdict found a change.
    blamed = change.sampling.blamed or [first.name] * first.is_clear
    return first.name, blamed, change.sampling.seconds


def truetick_shares(kind, folder):
    workload = {"cmd": f"{folder}/work 0"} if kind == "command" else {"workload": f"{folder}/{kind}.py:run"}
    return {function.name: function.time for function in truetick.profile(**workload).summary.functions}


def in_a_loop(kind, folder, extra):
    """A command that does a fixed number of runs, as a profiler that wraps a process needs."""
    if kind == "command":
        return ["sh", "-c", f"for _ in $(seq {round(PEER_SECONDS / 0.025)}); do {folder}/work {extra}; done"]
    loop = f"import {kind}\nfor _ in range({round(PEER_SECONDS / 0.002)}): {kind}.run({extra})"
    return [sys.executable, "-c", loop]


def output(command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def py_spy_shares(kind, folder, extra=0):
    """Samples of each innermost frame."""
    spy = [
        program("py-spy"),
        "record",
        "--rate",
        "500",
        "--function",
        "--format",
        "raw",
        "--output",
        "spy.txt",
    ]
    (folder / "spy.txt").unlink(missing_ok=True)
    # It may report a failure as the process ends, after it has written its file.
    native = ["--native"] * (kind == "library")
    subprocess.run([*spy, *native, "--", *in_a_loop(kind, folder, extra)], cwd=folder, capture_output=True)
    counts = Counter()
    for line in (folder / "spy.txt").read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        counts[stack.rpartition(";")[2].partition(" (")[0]] += int(count)
    return counts


def py_spy_compare(kind, folder, extra):
    """It compares nothing itself, so two profiles of equally many runs are subtracted."""
    old, new = (py_spy_shares(kind, folder, each) for each in (0, extra))
    return max(old | new, key=lambda name: abs(new[name] - old[name])), None, None


def perf_record(kind, folder, extra, name):
    record = ["perf", "record", "--quiet", "--no-buildid-cache", "--event", "cpu-clock:u", "--output", name]
    output([*record, "--", *in_a_loop(kind, folder, extra)], folder)


def perf_shares(kind, folder):
    perf_record(kind, folder, 0, "old.data")
    report = output(["perf", "report", "--input", "old.data", "--stdio", "--sort", "symbol"], folder)
    return {name: float(share) for share, name in re.findall(r"([\d.]+)% +\[\.\] (\S+)", report)}


def perf_compare(kind, folder, extra):
    """With its defaults, it sorts by the change of share."""
    for name, each in (("old.data", 0), ("new.data", extra)):
        perf_record(kind, folder, each, name)
    report = output(["perf", "diff", "--sort", "symbol", "old.data", "new.data"], folder)
    return re.search(r"\[\.\] (\S+)", report)[1], None, None


def program(name):
    return shutil.which(name, path=str(Path(sys.executable).parent)) or shutil.which(name)


#: Each with the program that it needs, and the kinds of workload that it can see into.
TOOLS = {
    "truetick": (truetick_compare, truetick_shares, None, ("python", "library", "command")),
    "py-spy": (py_spy_compare, py_spy_shares, "py-spy", ("python", "library")),
    "perf diff": (perf_compare, perf_shares, "perf", ("python", "library", "command")),
}


def worst_error(times):
    """Among the three functions. None if the tool does not see them."""
    total = sum(times.get(name, 0) for name in SHARES)
    return max(abs(times.get(name, 0) / total - share) for name, share in SHARES.items()) if total else None


class Trials:
    """Of one tool on one kind of workload."""

    def __init__(self, tool, kind, folder):
        self.tool, self.kind, self._folder = tool, kind, folder
        self.planted, self.identical, self._errors, self._seconds = [], [], [], 0

    def add(self):
        compare, shares, *_ = TOOLS[self.tool]
        if len(self.planted) % 4 == 0:
            self._errors.append(worst_error(shares(self.kind, self._folder)))
        began = time.monotonic()
        self.planted.append(compare(self.kind, self._folder, 1))
        self._seconds += time.monotonic() - began
        if self.tool == "truetick":  # The others give no interval, and so blame nothing.
            self.identical.append(compare(self.kind, self._folder, 0))

    def counts(self):
        """Right answers, false blames, and the worst error in a share."""
        right = sum(first == CHANGED for first, _, _ in self.planted)
        false = sum(bool(blamed) for _, blamed, _ in self.identical)
        return right, false, None if None in self._errors else max(self._errors)

    def row(self):
        (right, false, off), count = self.counts(), len(self.planted)
        named = sum(blamed == [CHANGED] for _, blamed, _ in self.planted)
        return [
            self.tool,
            self.kind,
            f"{right}/{count}",
            *(f"{each}/{count}" if self.identical else "-" for each in (named, false)),
            "not seen" if off is None else f"{100 * off:.1f}",
            f"{self._seconds / count:.1f}",
            f"{median(spent for *_, spent in self.planted):.1f}" if self.identical else "-",
        ]


def run_trials(folder, kinds, most, deadline):
    """In rounds, so that every workload has had as many when the time is up."""
    chosen = []
    for tool, (_, _, needed, seen) in TOOLS.items():
        if needed and not program(needed):
            print(f"{tool} is left out, because {needed} is not installed.")
        else:
            chosen += [Trials(tool, kind, folder) for kind in seen if kind in kinds]
    for done in range(1, most + 1):
        began = time.monotonic()
        for trials in chosen:
            if trials.tool == "truetick" or done <= max(1, most // 3):
                trials.add()
        if done < most and time.monotonic() + (time.monotonic() - began) / 2 > deadline:
            print(f"The time was up after {done} of {most} trials. Raise --minutes for the rest.")
            break
    return chosen


def explain_real_regressions(folder):
    """Whether each is put down to new code in the right operator."""
    met = {}
    for name, (releases, operator) in REAL.items():
        path = folder / f"{name}.onnx"
        subprocess.run([sys.executable, EXAMPLES / "models.py", path], check=True)
        result = truetick.compare(path, vary=f"onnxruntime=={releases}", threads=1, runs=200, functions=True)
        (change,) = result.summary.comparisons
        print(f"{name}, onnxruntime {releases}: {change.sampling.text}\n")
        first = change.functions[0]
        met[f"{name} explained"] = first.within == operator and first.name in change.sampling.blamed
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=7, help="For each workload, changed and unchanged.")
    parser.add_argument("--quick", action="store_true", help="One trial each, and no real regressions.")
    parser.add_argument("--only", nargs="+", choices=TOOLS["truetick"][3], default=TOOLS["truetick"][3])
    parser.add_argument("--minutes", type=float, default=4, help="It stops after about this long.")
    arguments = parser.parse_args()
    deadline = time.monotonic() + 60 * arguments.minutes
    with tempfile.TemporaryDirectory() as name:
        build(folder := Path(name))
        real = {} if arguments.quick else explain_real_regressions(folder)
        chosen = run_trials(folder, arguments.only, 1 if arguments.quick else arguments.trials, deadline)
    rows, own = [trials.row() for trials in chosen], [each for each in chosen if each.tool == "truetick"]
    headings = (
        "right function first",
        "it alone blamed",
        "blamed on identical sides",
        "worst share, points off",
    )
    print_table(["tool", "workload", *headings, "s a comparison", "of which sampling"], rows)
    right, false, off = zip(*(trials.counts() for trials in own), strict=True)
    count = sum(len(trials.planted) for trials in own)
    met = {
        f"right function first: {sum(right)}/{count}": sum(right) >= LEAST_RIGHT * count,
        f"blamed on identical sides: {sum(false)}/{count}": sum(false) <= MOST_BLAMED * count,
        f"shares within {100 * MOST_OFF:.0f} points": None not in off and max(off) <= MOST_OFF,
    }
    met |= real
    for target, is_met in met.items():
        print(f"{'met' if is_met else 'MISSED'}: {target}")
    return int(not all(met.values()))


if __name__ == "__main__":
    sys.exit(main())
