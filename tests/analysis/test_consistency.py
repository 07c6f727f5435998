"""A saved summary is held against its readings: every honest one opens, and no edited one does."""

import json
import random
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

import truetick
from support.results import KINDS, sample
from truetick.analysis.consistency.saved import require_consistent
from truetick.measure.bench import bench
from truetick.measure.gate import gate
from truetick.measure.limits import Limits
from truetick.targets.simulated import Noise, SimulatedDevice, Work

CHANGE = "summary.comparisons.0."
RATIOS = "ratio low high typical.ratio typical.low typical.high"


def edited(kind, prefix, paths, edit):
    document = json.loads(sample(kind).to_json())
    for path in paths.split():
        *above, last = (int(key) if key.isdigit() else key for key in (prefix + path).split("."))
        holder = reduce(getitem, above, document)
        holder[last] = edit(holder[last]) if callable(edit) else edit
    Path("r.json").write_text(json.dumps(document))
    return "r.json"


def times(factor):
    return lambda value: value * factor


@pytest.mark.parametrize("kind", KINDS)
def test_an_honest_result_opens_even_with_its_numbers_rounded(folder, kind):
    rounded = json.loads(sample(kind).to_json(), parse_float=lambda text: float(f"{float(text):.5g}"))
    Path("r.json").write_text(json.dumps(rounded))
    assert truetick.load("r.json").kind == sample(kind).kind


@pytest.mark.parametrize(
    ("kind", "prefix", "paths", "edit", "message"),
    [
        ("measurement", "summary.", "median mean min max low high p90 p99", times(0.1), "the median of"),
        ("measurement", "summary.", "p99", times(0.9), "the p99 of"),
        ("measurement", "summary.", "count", times(2), "count of samples"),
        ("measurement", "summary.", "throughput", times(2), "throughput"),
        ("measurement", "summary.", "unit", "ticks", "no valid reading in ticks"),
        ("measurement", "summary.", "low high", times(0.5), "does not hold its median"),
        ("device", "summary.", "device.device", times(0.5), "device time"),
        ("suite", "results.1.summary.", "mean", times(1.01), "the mean of large"),
        ("profile", "summary.", "total", times(2), "total time"),
        ("profile", "summary.", "operators.0.time", times(0.5), "time of conv1"),
        ("profile", "summary.", "latency", times(0.5), "latency"),
        ("comparison", CHANGE, "verdict", "faster", "is `faster`"),
        ("comparison", CHANGE, "verdict", "same", "is `same`"),
        ("comparisons", CHANGE, "verdict", "slower", "is `slower`"),
        ("comparison", CHANGE, "ratio low high", times(1.1), "two different estimates"),
        ("comparison", CHANGE, RATIOS, times(0.7), "its readings rule out"),
        ("comparison", CHANGE, "candidate_median", times(0.5), "it read about"),
        ("check", "results.0." + CHANGE, "gate.outcome", "passed", "its limit do not show"),
        ("check", "summary.check.", "entries.0.outcome", "passed", "its gate does not say"),
        ("check", "summary.check.", "entries.0.result", 9, "is not there"),
        ("check", "summary.check.", "outcome", "passed", "worst entry"),
        ("bisection", "summary.", "culprits.0.ratio", times(2), "the ratio of"),
        ("checkup", "summary.", "run_noise", times(0.1), "noise of runs"),
        ("bisection", "summary.", "outcome", "none", "culprits"),
        ("bisection", "searches.0.", "ends.verdict", "same", "is `same`"),
    ],
)
def test_an_edited_one_is_refused(cli, folder, kind, prefix, paths, edit, message):
    outcome = cli("show", edited(kind, prefix, paths, edit))
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_an_interval_that_was_narrowed_is_refused(cli, folder):
    path = edited("measurement", "summary.", "low high", sample("measurement").summary.median)
    assert "narrower than" in cli("show", path).err


def test_nor_is_it_compared(cli, folder):
    sample("measurement").save("honest.json")
    assert cli("compare", "honest.json", edited("measurement", "summary.", "mean", times(1.01))).status == 2


def test_a_verdict_may_be_undecided_whatever_its_interval(folder):
    assert truetick.load(edited("comparison", CHANGE, "verdict", "undecided"))


@pytest.mark.parametrize(
    "pair", [("measurement", "device"), ("measurement", "profile"), ("profile", "profile")]
)
def test_a_comparison_of_files_opens(folder, pair):
    for name, kind in zip("ab", pair, strict=True):
        sample(kind).save(name)
    truetick.compare("a", "b", fail_above="5%").save("r.json")
    assert truetick.load("r.json")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(150))
def test_no_noise_makes_an_honest_result_look_edited(seed):
    pick = random.Random(seed).choice
    noise = Noise(
        jitter=pick([0, 0.02, 0.6]),
        process_bias=pick([0, 0.3]),
        drift=pick([0, 0.5]),
        bursts=pick([0, 0.4]),
        spikes=pick([0, 0.3]),
        preemptions=pick([0, 30, 400]),
    )
    device = SimulatedDevice(seed, noise, can_coexist=pick([True, True, False]))
    works = [
        Work.taking(pick([1e5, 1e6, 3e7]), slow_runs=pick([0, 0.02, 0.5]), slow_factor=pick([3, 100]))
        for _ in range(2)
    ]
    old, new = device.launcher(works[0], "old"), device.launcher(pick(works), "new")
    limits = Limits(seed=seed, explain=False, max_time=pick([0.5, 3]), runs=pick([None, 1, 6, 40]))
    require_consistent(gate(old, new, limits, {"latency": 0.05}), "It")
    require_consistent(bench(old, limits), "It")
