"""Load on the simulated device, where queueing theory gives the truth."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import truetick
from support.commands import codes
from support.results import LinearHistory, capacity
from truetick.analysis.samples.traffic import summarise_traffic
from truetick.errors import UsageError
from truetick.measure.bench import bench
from truetick.measure.bisect.run import BisectWorkload
from truetick.measure.bisect.saved_search import SavedSearch
from truetick.measure.bisect.search import bisect
from truetick.measure.compare import compare
from truetick.measure.gate import gate
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.measure.traffic.capacity import find_capacity
from truetick.measure.traffic.demand import Demand
from truetick.quantities import format_rate, parse_rate
from truetick.results.readings import Process
from truetick.results.subject import Settings
from truetick.targets.interfaces import StretchPlan
from truetick.targets.simulated import Noise, SimulatedDevice, Work

MS = 1e6
STILL = Noise(jitter=0, process_bias=0, drift=0)


def queue(rate=None, clients=None, ms=1, **fields):
    return Work.taking(ms * MS, settings=Settings(rate=rate, clients=clients), **fields)


def run(work, procedure=bench, budgets=None, **limits):
    """The result, and the seconds that it took."""
    device = SimulatedDevice(0, STILL)
    return procedure(
        device.launcher(work), Limits(goals=Goals(budgets=budgets or {}), **limits)
    ), device.seconds


def side_by_side(old, new, procedure=compare, **goals):
    device = SimulatedDevice(0, Noise(drift=0.01))
    return procedure(device.launcher(old, "old"), device.launcher(new, "new"), Limits(goals=Goals(**goals)))


def metric(record, name):
    return next(each for each in record.metrics if each.name == name)


@pytest.mark.parametrize(
    ("work", "mean"),
    [
        (queue(500, memoryless=True), 2),
        (queue(500), 1.5),
        (queue(1000, 2, memoryless=True), 4 / 3),
        (queue(500, slots=1), 1.5),
    ],
    ids=["M/M/1", "M/D/1", "M/M/2", "a server"],
)
def test_the_mean_is_that_of_queueing_theory(work, mean):
    result, _ = run(work, runs=8000)
    summary, found = result.summary, metric(result.summary, "mean")
    assert found.low < mean * MS < found.high
    assert summary.mean == pytest.approx(mean * MS, rel=0.08)
    assert summary.mean == pytest.approx(summary.traffic.wait.mean + summary.traffic.service.mean)
    assert (summary.count, summary.throughput, codes(result)) == (8000, work.settings.rate, [])


def test_clients_multiply_the_throughput():
    summary = run(queue(clients=4))[0].summary
    assert (summary.median, summary.throughput) == pytest.approx((MS, 4000), rel=0.01)
    assert metric(summary, "throughput").value == pytest.approx(4000, rel=0.01)


def test_arrivals_meet_the_stall_that_a_client_hides():
    stalls = {"ms": 4, "slow_runs": 1 / 400, "slow_factor": 100, "slow_periodic": True}
    closed, arrivals = (run(queue(*load, **stalls), runs=4000)[0].summary for load in ((None, 1), (100,)))
    assert closed.p99 == pytest.approx(4 * MS)
    assert 340 * MS < arrivals.p99 < 420 * MS


def test_arrivals_are_poisson_and_follow_their_seed():
    first, again, other = (Demand(200, 1, 0.001).stretch(3000, seed).arrivals for seed in (1, 1, 2))
    assert first == again != other
    assert stats.kstest(np.diff(first) / 1e9, stats.expon(scale=1 / 200).cdf).pvalue > 0.05


@pytest.mark.parametrize("slots", [None, 1])
@pytest.mark.parametrize("rate", [1200, 1e9])
def test_a_rate_that_is_not_held_is_overloaded_and_breaks_any_budget(rate, slots):
    result, seconds = run(queue(rate, slots=slots), budgets={"p99": "1000s"}, max_time=10)
    assert codes(result) == ["over-budget", "overloaded"]
    assert result.summary.throughput == pytest.approx(1000, rel=0.01)
    assert seconds < 10


@pytest.mark.parametrize("slots", [None, 1])
def test_a_queue_that_had_no_time_to_fill_keeps_no_budget(slots):
    result, _ = run(queue(9.9, ms=100, slots=slots), budgets={"latency": "1000s"}, runs=200)
    assert (codes(result), result.summary.budgets[0].outcome) == (["near-capacity"], "undecided")


@pytest.mark.parametrize(("rate", "outcomes"), [(25, {"passed"}), (48, {"undecided", "regressed"})])
def test_a_server_with_many_slots_keeps_a_budget_only_below_its_capacity(rate, outcomes):
    work, budgets = queue(rate, ms=200, slots=8), {"latency": "1000s"}
    results = [run(work, budgets=budgets, runs=350, seed=seed)[0] for seed in range(10)]
    assert {result.summary.budgets[0].outcome for result in results} <= outcomes


def test_a_few_slow_requests_do_not_prove_an_overload():
    work = queue(800, memoryless=True)
    results = [bench(SimulatedDevice(n, STILL).launcher(work), Limits(runs=15, seed=n)) for n in range(40)]
    assert sum(result.summary.traffic.overloaded for result in results) <= 1


def test_a_late_request_makes_those_behind_it_late():
    arrived, begun = [0, 100, 105, 110], [0, 150, 160, 170]
    stretch = StretchPlan(3, 1, rate=1, arrivals=arrived)
    series = stretch.series("wall", arrived, begun, [time + 10 for time in begun], [0, 50, 0, 0])
    traffic = summarise_traffic([Process(turns=[series])])
    assert (traffic.lateness.min, traffic.lateness.max, traffic.wait.max) == (50, 50, 60)


def test_the_highest_rate_is_that_of_queueing_theory(folder):
    result = capacity()
    found, truth = result.summary.traffic.capacity, 1000 - 1000 * math.log(100) / 20
    assert found.low < truth < found.high
    assert found.rate == pytest.approx(truth, rel=0.1)
    assert result.subject.settings.rate == found.low
    result.save("rates.json")
    assert truetick.load("rates.json").summary == result.summary


def test_no_rate_keeps_a_budget_below_the_service_time():
    result, _ = run(queue("max", ms=10), find_capacity, {"latency": "5ms"})
    assert (result.summary.traffic.capacity.rate, codes(result)) == (None, ["over-budget"])


def test_a_slow_server_is_searched_in_time_and_no_rate_past_its_capacity_counts():
    result, seconds = run(queue("max", ms=200, slots=8), find_capacity, {"load": "1s"}, max_time=120)
    found = result.summary.traffic.capacity
    assert found.saturated == pytest.approx(40, rel=0.05)
    assert 30 <= found.low < 40 < (found.high or math.inf)
    assert seconds < 140


def test_sides_meet_the_same_arrivals_in_whole_drained_stretches():
    result = side_by_side(queue(500), queue(500, ms=1.2))
    change, sides = result.summary.comparisons[0], result.sides[0]
    assert (change.verdict, metric(change, "service").ratio) == ("slower", pytest.approx(1.2, rel=0.02))
    old, new = (
        [turn for p in side.processes for turn in p.turns] for side in (sides.baseline, sides.candidate)
    )
    assert all(a.starts[1] - a.starts[0] == b.starts[1] - b.starts[0] for a, b in zip(old, new, strict=True))
    in_order = sorted(old + new, key=lambda turn: turn.starts[0])
    assert all(max(before.ends) <= after.starts[0] for before, after in pairwise(in_order))


def test_more_clients_are_compared_by_what_they_get_through():
    change = side_by_side(queue(), queue(clients=3), metric="throughput").summary.comparisons[0]
    found = metric(change, "throughput")
    assert (found.verdict, found.ratio) == ("better", pytest.approx(3, rel=0.05))


@pytest.mark.parametrize(
    ("old", "new", "outcome"),
    [(1, 1, "passed"), (1, 1.2, "regressed"), (1, 3, "regressed"), (3, 3, "undecided")],
)
def test_a_gate_under_load(old, new, outcome):
    result = side_by_side(queue(500, ms=old), queue(500, ms=new), gate, fail_above={"latency": 0.1})
    assert result.summary.comparisons[0].outcome == outcome


def test_a_bisection_finds_what_only_load_shows():
    device = SimulatedDevice(0, STILL)

    def launcher_at(revision):
        return device.launcher(queue(clients=4, ms=10, slots=1 if int(revision.id[1:]) >= 27 else 4))

    result = bisect([BisectWorkload("w", launcher_at)], LinearHistory("lock"), Limits(), False, SavedSearch())
    (culprit,) = result.summary.culprits
    assert (culprit.bad[-2:], culprit.ratio) == ("27", pytest.approx(4, rel=0.02))


@given(st.floats(0.01, 999))
def test_a_rate_reads_back_as_it_is_shown(rate):
    assert parse_rate(format_rate(rate).replace(",", ""), "--rate") == pytest.approx(rate, rel=0.006)
    assert parse_rate(f"{60 * rate:f}/min", "--rate") == pytest.approx(rate, rel=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": "0/s"}, "a rate such as"),
        ({"rate": "5ms"}, "a rate such as"),
        ({"clients": 1001}, "at most 1,000"),
        ({"rate": 5, "cold": True}, "cannot be combined with --cold"),
        ({"clients": 2, "soak": "1s"}, "plain loop"),
        ({"rate": "max"}, "--budget p99=20ms"),
    ],
)
def test_a_load_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        truetick.bench(lambda: None, **options)
