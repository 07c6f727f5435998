"""How often `tune` picks the best settings and at what cost, and whether its gain on MiniLM is real.

    python benchmarks/tuning.py [--trials N] [--model onnx/model.onnx]

The simulation has twelve settings, with 2% noise in each process and 5% from the machine. Without --model
it is all that runs. The tutorial says how to fetch MiniLM.
"""

import argparse
import math
import random
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from statistics import fmean, median

import truetick
from table import print_table
from truetick.measure.limits import Limits
from truetick.measure.pairs.pairing import Pairing
from truetick.measure.tune.entrant import Entrant
from truetick.measure.tune.search import tune
from truetick.targets.simulated import Noise, SimulatedDevice, Work

NOISE = Noise(process_bias=0.02, drift=0.05)
#: The defaults come first. The rest lie evenly from the runner-up to 30% behind.
FIELD = [1.15, 1, *(1.03 + 0.03 * step for step in range(11) if step != 4)]
#: Of each setting with the defaults, in the even splits.
EVEN_PAIRS = (2, 4, 7)
TOKENS = 128
NO_TELEMETRY = """
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = sys.modules["openvino.tools.ovc"] = None
"""
PLAIN_LOOP = """
import statistics, time
import numpy as np
inputs = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], np.ones((1, {tokens}), "int64"))
call = (lambda: session.run(None, inputs)) if "session" in dir() else (lambda: model(inputs))
times = []
for _ in range(80):
    began = time.perf_counter()
    call()
    times.append(time.perf_counter() - began)
print(statistics.median(times[20:]))
"""


def entrants(factors, seed):
    device, others = SimulatedDevice(seed, NOISE), factors[1:]
    random.Random(seed).shuffle(others)
    found = []
    for number, factor in enumerate([factors[0], *others]):
        settings = {"number": number} if number else {}
        work = Work.taking(20e6 * factor)
        found.append((factor, Entrant(str(number), settings, partial(device.launcher, work, str(number)))))
    return found


def raced(factors, seed):
    """The winner's true time, the processes in the race and in all, and the summary."""
    truth, (defaults, *others) = zip(*entrants(factors, seed), strict=True)
    result = tune([defaults], lambda *_: others, Limits(seed=seed))
    race = sum(2 * len(match.baseline.processes) for match in result.matches)
    fresh = sum(2 * part.summary.comparisons[0].pairs for part in result.comparisons)
    return truth[int(result.winner.label)], race, 1 + race + fresh, result.summary


def split_evenly(seed, pairs):
    truth, (defaults, *others) = zip(*entrants(FIELD, seed), strict=True)
    levels = [0]
    for other in others:
        with closing(Pairing(defaults.new_launcher(), other.new_launcher(), Limits(seed=seed))) as pairing:
            for _ in range(pairs):
                pairing.add_pair(runs=10)
        levels.append(fmean(pair.typical for pair in pairing.pairs))
    return truth[levels.index(min(levels))]


def simulation_rows(trials):
    runs = [raced(FIELD, seed) for seed in range(trials)]
    picked = sum(truth == 1 for truth, *_ in runs)
    yield (
        "tune",
        f"{picked} of {trials}",
        f"{fmean(r[1] for r in runs):.0f}",
        f"{fmean(r[2] for r in runs):.0f}",
    )
    for pairs in EVEN_PAIRS:
        picked = sum(split_evenly(seed, pairs) == 1 for seed in range(trials))
        yield f"an even split, {pairs} pairs each", f"{picked} of {trials}", 2 * pairs * (len(FIELD) - 1), ""
    covered = sum((s.low or 0) <= truth / FIELD[0] <= (s.high or math.inf) for truth, _, _, s in runs)
    print(f"The gain's interval held the truth in {covered} of {trials}.")


def false_gains(trials):
    return sum(bool(raced([1] * 12, seed)[3].best) for seed in range(trials))


def plain_loop(lines):
    code = "\n".join([NO_TELEMETRY, *lines, PLAIN_LOOP.format(tokens=TOKENS)])
    return float(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)


def model_row(model):
    began = time.monotonic()
    summary = truetick.tune(model, dim={"batch_size": 1, "sequence_length": TOKENS}).summary
    seconds = time.monotonic() - began
    usual = ["import onnxruntime as ort", f"session = ort.InferenceSession({model!r})"]
    ratios = sorted(plain_loop(summary.api) / plain_loop(usual) for _ in range(5))
    claimed = f"{summary.ratio:.3f} ({summary.low or math.nan:.3f} to {summary.high or math.nan:.3f})"
    looped = f"{median(ratios):.3f} ({ratios[0]:.3f} to {ratios[-1]:.3f})"
    return f"{seconds:.0f}", len(summary.candidates), summary.best or "the defaults", claimed, looped


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--model")
    given = parser.parse_args()
    if given.trials:
        headings = ["method", "picked the best", "processes in the race", "with the fresh comparison"]
        print_table(headings, list(simulation_rows(given.trials)))
        print(f"Gains claimed among identical settings: {false_gains(given.trials)} of {given.trials}.\n")
    if given.model:
        headings = ["seconds", "candidates", "best", "ratio (95% interval)", "in plain loops: median (range)"]
        print_table(headings, [model_row(given.model)])


if __name__ == "__main__":
    main()
