"""How well `truetick history` places a step, beside asv's detector, and how soon a long history opens.

Needs asv. The histories are simulated and seeded, written as files and read as the command reads them.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from asv.step_detect import detect_steps

import truetick
from table import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.histories import commit_id, simulate

COMMITS, STEP, NOISE = 100, math.log(1.05), 0.01
PLACES = {commit_id(number): number for number in range(COMMITS)}
#: Kinds of runner, and the share of ratios that are 22% high.
CASES = {
    "one kind of runner": (1, 0),
    "three kinds of runner": (3, 0),
    "one kind, 1 ratio in 20 is 22% high": (1, 0.05),
}
METRICS = ("latency", "mean", "p90", "throughput", "cpu", "load", "first-run", "memory")


def series_of(truth, random, runners, outliers):
    with tempfile.TemporaryDirectory() as folder:
        simulate(folder, truth, random, runners, NOISE, outliers)
        return truetick.history(folder).summary.series


def asv_steps(truth, random, runners, outliers, paired):
    """Paired, it gets a ratio to the anchor at every commit. Else it gets times, as it would from CI."""
    noise = random.normal(0, NOISE if paired else 0.03, COMMITS)
    speeds = 1 if paired else np.array([1, 1.15, 1.35])[random.integers(runners, size=COMMITS)]
    values = np.exp(truth + noise) * speeds * np.where(random.random(COMMITS) < outliers, 1.22, 1)
    return [start for start, *_ in detect_steps(values.tolist())[1:]]


def detection(trials):
    rows = []
    for seed, (name, case) in enumerate(CASES.items()):
        random, counts = np.random.default_rng(seed), np.zeros(6, int)
        covered = []
        for _ in range(trials):
            place = random.integers(10, COMMITS - 10)
            truth, flat = STEP * (np.arange(COMMITS) >= place), np.zeros(COMMITS)
            stepped, steady = series_of(truth, random, *case), series_of(flat, random, *case)
            spans = [(PLACES[step.good] + 1, PLACES[step.bad]) for each in stepped for step in each.steps]
            scores = [any(place - 2 <= a and b <= place + 2 for a, b in spans), any(s.steps for s in steady)]
            for paired in (False, True):
                scores.append(any(abs(at - place) <= 2 for at in asv_steps(truth, random, *case, paired)))
                scores.append(bool(asv_steps(flat, random, *case, paired)))
            counts += scores
            for each in stepped:
                first, last = (truth[PLACES[each.points[end].commit]] for end in (0, -1))
                covered.append(each.drift.low <= math.exp(last - first) <= each.drift.high)
        cells = [f"{found} / {false}" for found, false in counts.reshape(3, 2)]
        rows.append([name, *cells, f"{np.mean(covered):.0%}"])
    print_table(["case", "truetick", "asv, times", "asv, ratios", "drift covered"], rows)


def creep(trials):
    """A tenth of a percent at every commit is a drift, and no commit is to blame."""
    random, truth = np.random.default_rng(9), 0.001 * np.arange(COMMITS)
    found = [series_of(truth, random, 1, 0)[0] for _ in range(trials)]
    ours = [sum(each.drift.low > 1.05 for each in found), sum(bool(each.steps) for each in found)]
    theirs = sum(bool(asv_steps(truth, random, 1, 0, True)) for _ in range(trials))
    print_table(["creep: drift shown over 5%", "truetick named a step", "asv, ratios"], [[*ours, theirs]])


def opening(commits):
    rows, names = [], tuple(f"model{number}" for number in range(50))
    for metrics in (METRICS[:1], METRICS):
        random = np.random.default_rng(0)
        # Three steps in each entry, which all its metrics share.
        steps = STEP * (random.random((commits, len(names))) < 3 / commits)
        with tempfile.TemporaryDirectory() as folder:
            simulate(folder, steps.cumsum(0).repeat(len(metrics), 1), random, names=names, metrics=metrics)
            files = list(Path(folder).rglob("*.json"))
            began = os.times()
            subprocess.run(
                [sys.executable, "-m", "truetick", "history", folder], check=True, capture_output=True
            )
            _, _, user, system, wall = np.subtract(os.times(), began)
            size = sum(file.stat().st_size for file in files)
        values = np.exp(steps[:, 0].cumsum() + random.normal(0, NOISE, commits)).tolist()
        start = time.process_time()
        detect_steps(values)
        each = time.process_time() - start
        rows.append(
            [
                len(names) * len(metrics),
                len(files),
                f"{size / 1e6:.0f}",
                f"{wall:.1f}",
                f"{user + system:.1f}",
                f"{each:.2f}",
            ]
        )
    print_table(
        ["series", "files", "MB", "truetick history, s", "its CPU s", "asv's detector, CPU s a series"], rows
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--commits", type=int, default=5000, help="Of the long history. 0 leaves it out.")
    arguments = parser.parse_args()
    if arguments.trials:
        detection(arguments.trials)
        creep(arguments.trials)
    if arguments.commits:
        opening(arguments.commits)
