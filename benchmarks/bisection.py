"""Bisection beside plain binary search, on simulated histories and on ONNX Runtime's releases.

python benchmarks/bisection.py [--trials 100] [--only simulated|real] [--quick]

The simulated figures are the same on every machine. The real ones need the package index.
"""

import argparse
import math
import random
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass, field
from multiprocessing import Pool
from pathlib import Path
from statistics import median

import truetick
from table import print_table
from truetick.builds.python.releases import Releases
from truetick.measure.bisect.run import BisectWorkload
from truetick.measure.bisect.saved_search import SavedSearch
from truetick.measure.bisect.search import bisect
from truetick.measure.limits import Limits
from truetick.measure.pairs.pairing import Pairing
from truetick.plan.choices import make_request, package_choice
from truetick.results.readings import samples
from truetick.results.searches.bisection import Revision
from truetick.targets.interfaces import Turn
from truetick.targets.registry import launcher_for
from truetick.targets.simulated import Noise, SimulatedDevice, Work
from truetick.workloads.resolve import resolve

COMMITS, STEP = 1000, 1.05
#: A shared virtual machine: its speed swings by a factor of two within seconds, and the ratio of two
#: processes has a spread of 0.6% for a small CNN and of 1.9% for pure Python.
NOISES = {
    "model": Noise(drift=0.1, bursts=0.2, burst_seconds=1, spikes=0.01, process_bias=0.006 / math.sqrt(2)),
    "Python": Noise(drift=0.1, bursts=0.2, burst_seconds=1, spikes=0.01, process_bias=0.019 / math.sqrt(2)),
}
RELEASES = {"package": "onnxruntime", "good": "1.17.3", "bad": "1.23.2"}


@dataclass
class History:
    """Every commit from `culprit` on is slower."""

    device: SimulatedDevice
    culprit: int | None
    line: list = field(default_factory=lambda: [Revision(str(i), str(i)) for i in range(COMMITS)])
    built: set = field(default_factory=set)
    package = None
    findings = ()

    def launcher_at(self, revision):
        self.built.add(revision)
        slower = self.culprit is not None and int(revision.id) >= self.culprit
        return self.device.launcher(Work.taking(4e6 * (STEP if slower else 1)), revision.label)

    def branches(self, older, newer):
        return []

    def describe(self, older, newer):
        return None, []


def ours(history, seed):
    limits = Limits(seed=seed, explain=False)
    result = bisect([BisectWorkload("simulated", history.launcher_at)], history, limits, False, SavedSearch())
    return [int(culprit.bad) for culprit in result.summary.culprits]


def halve(line, level_of):
    """As `git bisect run` with a limit halfway between the ends. No answer is looked at again."""
    low, high = 0, len(line) - 1
    limit = (level_of(line[low]) + level_of(line[high])) / 2
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if level_of(line[middle]) > limit else (middle, high)
    return high


def timed_alone(launcher):
    """The log of the median of 100 runs in one process, after 10 to warm up."""
    with closing(launcher), closing(launcher.open(0)) as runner:
        clocks = runner.wait().clocks
        runner.first_run(False)
        return math.log(median(samples(runner.time(Turn(100, lead_in=10)), clocks)))


def plain(history, seed):
    return [halve(history.line, lambda revision: timed_alone(history.launcher_at(revision)))]


def plain_paired(history, seed):
    def against_good(revision):
        sides = history.launcher_at(history.line[0]), history.launcher_at(revision)
        with closing(Pairing(*sides, Limits(seed=seed, explain=False))) as pairing:
            pairing.add_pair()
        return pairing.pairs[0].typical

    return [halve(history.line, against_good)]


METHODS = {"truetick": ours, "binary search": plain, "binary search, one pair a step": plain_paired}


def trial(method, noise, has_step, seed):
    culprit = random.Random(seed).randrange(1, COMMITS) if has_step else None
    history = History(SimulatedDevice(seed, NOISES[noise]), culprit)
    named = METHODS[method](history, seed)
    return named == [culprit], bool(named), len(history.built), history.device.seconds


def simulated(trials, first_seed):
    rows, seeds = [], range(first_seed, first_seed + trials)
    with Pool() as pool:
        for noise in NOISES:
            for method in METHODS:
                right, named, builds, seconds = zip(
                    *pool.starmap(trial, [(method, noise, True, seed) for seed in seeds]), strict=True
                )
                alarms = [t[1] for t in pool.starmap(trial, [(method, noise, False, seed) for seed in seeds])]
                counts = sum(right), sum(named) - sum(right), f"{median(builds):.0f} ({max(builds)})"
                rows.append([noise, method, *counts, f"{median(seconds):.0f} s", sum(alarms)])
    print(f"{COMMITS:,} commits, one {STEP - 1:.0%} step; twice log2(n) is {2 * math.log2(COMMITS):.1f}.\n")
    headings = ["noise", "method", f"right of {trials}", "wrong", "builds (most)", "virtual time"]
    print_table([*headings, "named with no step"], rows)


def real():
    with tempfile.TemporaryDirectory() as folder:
        model = str(Path(folder, "lrn_cnn.onnx"))
        subprocess.run([sys.executable, Path(__file__).parents[1] / "examples/models.py", model], check=True)

        def launcher_at(revision):
            choices = {"threads": 1, **package_choice(revision.label)}
            return launcher_for(resolve(make_request(model, choices, revision.label), 60))

        for revision in Releases(**RELEASES).line:
            launcher_at(revision).close()  # Installs it, which is not to be timed.
        start = time.monotonic()
        culprits = truetick.bisect(model, threads=1, restart=True, **RELEASES).summary.culprits
        answer = "; ".join(f"{c.good} to {c.bad}, {c.ratio:.2f}x, {c.operators[0].type}" for c in culprits)
        rows = [("truetick", answer or "none", time.monotonic() - start)]
        start = time.monotonic()
        line = Releases(**RELEASES).line
        place = halve(line, lambda revision: timed_alone(launcher_at(revision)))
        answer = f"{line[place - 1].id} to {line[place].id}"
        rows.append(("binary search", answer, time.monotonic() - start))
    print("lrn_cnn.onnx on onnxruntime {good} to {bad}, with environments cached.\n".format(**RELEASES))
    cells = [
        [method, answer, f"{spent:.0f} s", f"{spent / rows[-1][2]:.1f}x"] for method, answer, spent in rows
    ]
    print_table(["method", "answer", "time", "against binary search"], cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="That of the first trial.")
    parser.add_argument("--only", choices=["simulated", "real"])
    parser.add_argument("--quick", action="store_true", help="Three simulated trials, to see that it runs.")
    given = parser.parse_args()
    if given.quick:
        given.trials, given.only = 3, "simulated"
    if given.only != "real":
        simulated(given.trials, given.seed)
    if given.only != "simulated":
        real()


if __name__ == "__main__":
    main()
