"""Metrics through the procedures, on the simulated device."""

import math

import pytest

from support.commands import codes
from support.results import LinearHistory
from truetick import UsageError
from truetick.measure.bench import bench
from truetick.measure.bisect.run import BisectWorkload
from truetick.measure.bisect.saved_search import SavedSearch
from truetick.measure.bisect.search import bisect
from truetick.measure.compare import compare
from truetick.measure.gate import gate
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.report.formats import render
from truetick.targets.simulated import Noise, SimulatedDevice, Work

MS = 1e6


def work(ms=2, **values):
    return Work.taking(ms * MS, values=values)


def compared(old, new, seed=1, limits=None, **goals):
    device = SimulatedDevice(seed)
    chosen = Limits(seed=seed, explain=False, goals=Goals(**goals), **limits or {})
    result = (gate if chosen.goals.is_gate else compare)(
        device.launcher(old, "old"), device.launcher(new, "new"), chosen
    )
    (change,) = result.summary.comparisons
    return result, change, {metric.name: metric for metric in change.metrics}


def text_of(result):
    return render(result, "markdown").decode().replace("\\", "")


def test_memory_that_grew_is_named_beside_a_latency_that_is_the_same_and_the_gate_still_passes():
    result, change, metrics = compared(work(memory=11e6), work(memory=430e6), fail_above={"latency": 0.05})
    assert (change.outcome, codes(result), metrics["memory"].verdict) == (
        "passed",
        ["metric-changed"],
        "worse",
    )
    assert metrics["memory"].low < 430 / 11 < metrics["memory"].high
    assert "But peak memory got worse." in text_of(result)


def test_a_healthy_comparison_names_nothing_and_takes_no_further_pair():
    for seed in range(5):
        result, change, _ = compared(work(memory=5e7), work(memory=5e7), seed)
        assert (codes(result), change.verdict) == ([], "same")
    assert "latency is the same" in text_of(result)


def test_times_that_only_follow_the_latency_are_no_news():
    result, _, metrics = compared(work(100), work(300))
    assert (metrics["first-run"].verdict, codes(result)) == ("worse", [])


@pytest.mark.parametrize(
    ("name", "old", "new", "verdict", "outcome"),
    [
        ("memory", 100, 120, "worse", "regressed"),
        ("memory", 100, 80, "better", "passed"),
        ("score", 1, 0.8, "worse", "regressed"),
        ("score", 1, 1.2, "better", "passed"),
        ("score", 1, 0.95, "worse", "passed"),
        ("score", 0.9, 0, "worse", "regressed"),
        ("score", -2, -3, "worse", "regressed"),
        ("score", -2, -1, "better", "passed"),
        ("score", 0.5, -0.2, "worse", "regressed"),
        ("score", 0, 0, "same", "passed"),
        ("size", 0, 5, "worse", "regressed"),
    ],
)
def test_each_is_judged_in_its_own_direction(name, old, new, verdict, outcome):
    result, change, metrics = compared(
        work(**{name: old}), work(**{name: new}), metric=name, fail_above={name: 0.1}
    )
    assert (metrics[name].verdict, change.outcome) == (verdict, outcome)
    assert not old or metrics[name].ratio == pytest.approx(new / old, rel=0.02)
    assert ("from 0" in text_of(result)) == (old == 0 != new)
    assert all(name.encode() in render(result, form) for form in ("html", "csv"))


def test_the_limit_that_fares_worst_decides_and_all_are_kept():
    _, change, _ = compared(
        work(2, memory=5e7), work(4, memory=5e7), fail_above={"memory": 0.1, "latency": 0.05}
    )
    assert (change.outcome, bool(change.gate.metric), len(change.gates)) == ("regressed", False, 2)


def test_a_metric_that_the_baseline_lacks_is_undecided_and_one_that_the_candidate_lacks_is_refused():
    result, change, _ = compared(work(), work(memory=5e7), fail_above={"memory": 0.1})
    assert (change.outcome, "The baseline has no reading" in text_of(result)) == ("undecided", True)
    with pytest.raises(UsageError, match="no reading of the metric 'memory'"):
        compared(work(memory=5e7), work(), fail_above={"memory": 0.1})


@pytest.mark.parametrize("name", ["p99", "mean"])
def test_a_change_in_the_tail_fails_a_limit_on_it(name):
    tail = Work.taking(20 * MS, slow_runs=0.1)
    assert {compared(work(20), tail, seed, fail_above={name: 0.05})[1].outcome for seed in range(4)} == {
        "regressed"
    }
    assert compared(work(20), work(20), fail_above={name: 0.2})[1].outcome == "passed"


def test_a_new_tail_is_named_unasked_under_a_gate_on_latency():
    old, new = (
        Work.taking(10 * MS, slow_runs=0.02, slow_periodic=True, slow_factor=factor) for factor in (1.4, 4)
    )
    for seed in range(3):
        result, _, metrics = compared(old, new, seed, fail_above={"latency": 0.2})
        (message,) = (finding.message for finding in result.findings if finding.code == "metric-changed")
        assert ("p99 latency went" if metrics["p99"].notable else "p99 latency seems") in message


def test_a_p99_with_too_little_time_says_how_many_runs_it_needs_and_the_advice_is_right():
    _, change, _ = compared(work(20), work(20), limits={"max_time": 10}, fail_above={"p99": 0.2})
    assert (change.outcome, "needs about 880 runs of each side" in change.gate.outlook) == ("undecided", True)
    seconds = float(change.gate.outlook.rpartition(" ")[2].removesuffix("s."))
    assert (
        compared(work(20), work(20), limits={"max_time": seconds}, fail_above={"p99": 0.2})[1].outcome
        == "passed"
    )


def test_the_p99_of_batches_is_refused():
    with pytest.raises(UsageError, match="one time for many runs"):
        compared(Work.taking(100), Work.taking(100), limits={"runs": 1}, fail_above={"p99": 0.1})


@pytest.mark.parametrize(
    ("budgets", "outcome"),
    [
        ({"p99": "20ms"}, "regressed"),
        ({"p99": "50ms"}, "passed"),
        ({"latency": "15ms", "memory": "1GB"}, "passed"),
        ({"latency": "15ms", "memory": "1MB"}, "regressed"),
        ({"throughput": "50/s"}, "passed"),
        ({"throughput": "200/s"}, "regressed"),
    ],
)
def test_a_budget_holds_in_bench_and_in_compare(budgets, outcome):
    tail = Work.taking(10 * MS, slow_runs=0.05, values={"memory": 5e7})
    measured = bench(SimulatedDevice(1).launcher(tail), Limits(seed=1, goals=Goals(budgets=budgets)))
    result, change, _ = compared(tail, tail, budgets=budgets)
    assert (measured.summary.budgets[-1].outcome, change.outcome) == (outcome, outcome)
    assert ("over-budget" in codes(measured), "Over budget" in text_of(result)) == (
        outcome == "regressed",
    ) * 2


def test_a_budget_on_a_p99_never_passes_on_too_few_runs():
    limits = Limits(seed=1, runs=100, goals=Goals(budgets={"p99": "1s"}))
    (budget,) = bench(SimulatedDevice(1).launcher(work()), limits).summary.budgets
    assert (budget.outcome, budget.outlook) == (
        "undecided",
        "The p99 needs at least 439 runs, and had 100. Raise --runs.",
    )


def test_the_p99_of_a_bench_is_covered_when_processes_differ_more_than_runs():
    noise, covered = Noise(jitter=0.002, process_bias=0.03, drift=0), 0
    for seed in range(20):
        metrics = bench(
            SimulatedDevice(seed, noise).launcher(work()), Limits(seed=seed, runs=600)
        ).summary.metrics
        (p99,) = (metric for metric in metrics if metric.name == "p99")
        covered += p99.low <= 2 * MS * math.exp(2.326 * 0.03) <= p99.high
    assert covered >= 18


@pytest.mark.parametrize(
    ("name", "old", "new"), [("memory", 5e7, 9e7), ("score", 0.9, 0.6), ("score", 0.9, 0)]
)
def test_a_bisection_follows_the_metric_past_a_change_of_latency(name, old, new):
    device = SimulatedDevice(4)

    def launcher_at(revision):
        place = int(revision.id[1:])
        return device.launcher(
            work(6 if place >= 9 else 2, **{name: new if place >= 27 else old}), revision.label
        )

    limits = Limits(seed=4, explain=False, goals=Goals(name, 0.05, fail_above={name: 0.1}))
    result = bisect([BisectWorkload("net", launcher_at)], LinearHistory("net"), limits, False, SavedSearch())
    (culprit,) = result.summary.culprits
    assert (culprit.bad, culprit.ratio, result.summary.fixes) == (
        "c27",
        pytest.approx(new / old, rel=0.02),
        [],
    )
    assert (result.summary.metric, result.searches[0].ends.outcome) == (name, "regressed")
    assert 'Found: c27 "Rewrite net"' in text_of(result)
    assert b"over revisions" in render(result, "html")


@pytest.mark.parametrize(("memory", "said"), [(430e6, True), (12e6, False)])
def test_memory_that_leapt_is_named_even_with_too_few_pairs_for_an_interval(memory, said):
    old, new = (Work.taking(2 * MS, values={"memory": each}, startup_seconds=3) for each in (11e6, memory))
    result, change, _ = compared(old, new, limits={"max_time": 3})
    assert change.pairs < 3
    assert ("peak memory seems to have gone from 11" in text_of(result)) == said


def test_more_time_is_not_advised_for_a_limit_that_another_ones_failure_left_open():
    _, change, _ = compared(work(size=100), work(size=200), fail_above={"size": 0.1, "latency": 0.001})
    size, latency = change.gates
    assert (size.outcome, latency.outcome) == ("regressed", "undecided")
    assert latency.outlook == "Measuring stopped once another part of the gate had failed."
