"""A saved summary is held against its readings: every honest one opens, and no edited one does."""

import dataclasses
import json
import random
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

import truetick
from support.results import KINDS, sample
from truetick.analysis.consistency import require_consistent
from truetick.measure.bench import bench
from truetick.measure.gate import gate
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.results.file import decode_result
from truetick.targets.simulated import Noise, SimulatedDevice, Work

CHANGE = "summary.comparisons.0."
RATIOS = "ratio low high"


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
        ("measurement", "summary.", "unit", "ticks", "no valid reading in ticks"),
        ("measurement", "summary.", "low high", times(0.5), "outside its interval"),
        ("suite", "results.1.summary.", "mean", times(1.02), "the mean of large"),
        ("profile", "summary.", "total", times(2), "total time"),
        ("profile", "summary.", "operators.0.time", times(0.5), "time of conv1"),
        ("comparison", CHANGE, "verdict", "faster", "is `faster`"),
        ("comparison", CHANGE, "verdict", "same", "is `same`"),
        ("comparisons", CHANGE, "verdict", "slower", "is `slower`"),
        ("comparison", CHANGE, RATIOS, times(3), "the readings rule out"),
        ("comparison", CHANGE, "candidate_median", times(0.1), "but the readings give"),
        ("check", "results.0." + CHANGE, "gate.outcome", "passed", "the gate on"),
        ("check", "summary.check.", "entries.0.outcome", "passed", "its gate is not"),
        ("check", "summary.check.", "entries.0.result", 9, "is missing"),
        ("check", "summary.check.", "outcome", "passed", "the check is `passed`"),
        ("bisection", "summary.", "culprits.0.ratio", times(2), "the ratio of"),
        ("bisection", "summary.", "culprits.0.comparison", 9, "is missing"),
        ("bisection", "searches.0.", "ends.verdict", "same", "is `same`"),
    ],
)
def test_an_edited_one_is_refused(cli, folder, kind, prefix, paths, edit, message):
    outcome = cli("show", edited(kind, prefix, paths, edit))
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize(
    ("verdict", "interval"),
    [
        *((verdict, (0.89, 1.04, 1.2)) for verdict in ("slower", "faster", "same")),
        *((verdict, (0.9999, 1, 1.0001)) for verdict in ("slower", "faster")),
        ("same", (1, 1.01, 1.025)),
    ],
)
def test_a_verdict_must_follow_from_its_interval(verdict, interval):
    result = decode_result(sample("comparison").to_json().encode(), "r.json")
    (change,) = result.summary.comparisons
    change.verdict, (change.low, change.ratio, change.high) = verdict, interval
    with pytest.raises(truetick.UsageError, match="its interval does not support"):
        require_consistent(result, "r.json")


def test_a_later_releases_file_opens_with_a_warning(cli, folder):
    path = Path(edited("measurement", "summary.", "mean", times(0.9)))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"truetick": "99.0"}))
    assert truetick.load(path).findings[0].code == "unconfirmed-summary"
    assert "cannot be confirmed" in cli("show", path).out


def test_an_edited_one_is_not_compared(cli, folder):
    sample("measurement").save("honest.json")
    assert cli("compare", "honest.json", edited("measurement", "summary.", "mean", times(1.02))).status == 2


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
@pytest.mark.parametrize("seed", range(60))
def test_no_noise_makes_an_honest_result_look_edited(folder, seed):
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
    for result in (
        gate(old, new, dataclasses.replace(limits, goals=Goals(fail_above={"latency": 0.05}))),
        bench(old, limits),
    ):
        result.save("r.json")
        assert truetick.load("r.json").summary == result.summary
