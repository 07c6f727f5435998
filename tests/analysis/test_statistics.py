import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from truetick.analysis.compare.outlook import outlook
from truetick.analysis.compare.rounds import own_times
from truetick.analysis.compare.verdict import Pair, judge, summarise_pair
from truetick.analysis.intervals import sequential_half_width, t_quantile, trimmed_mean
from truetick.analysis.samples.fitness import resolution
from truetick.analysis.samples.latency import two_modes
from truetick.analysis.samples.steadiness import find_drift
from truetick.results.clock import Clock
from truetick.results.readings import Process, Series

logs = st.lists(st.floats(-1, 1), min_size=1, max_size=12)


def pairs_of(typical, mean=None, runs=100, error=0.0):
    return [Pair(t, error, m, runs) for t, m in zip(typical, mean or typical, strict=True)]


@pytest.mark.parametrize("degrees", [*range(1, 15), 30, 200])
def test_t_quantiles_agree_with_scipy(degrees):
    assert t_quantile(degrees) == pytest.approx(stats.t.ppf(0.975, degrees), rel=2e-4)


@given(st.lists(st.floats(-1e6, 1e6), min_size=10, max_size=10))
def test_the_trimmed_mean_agrees_with_scipy(values):
    assert trimmed_mean(values)[0] == pytest.approx(stats.trim_mean(values, 0.2), abs=1e-6)


def test_the_sequence_holds_however_often_it_is_looked_at():
    values = np.random.default_rng(0).standard_normal((4000, 100))
    missed = np.zeros(len(values), bool)
    for count in range(3, 101):
        seen = values[:, :count]
        missed |= abs(seen.mean(axis=1)) > sequential_half_width(count, 1) * seen.std(axis=1, ddof=1)
    assert 0.01 < missed.mean() <= 0.05


@given(logs)
def test_swapping_the_sides_mirrors_the_verdict(values):
    forward, backward = (judge(pairs_of([sign * v for v in values]), 0.02) for sign in (1, -1))
    mirror = {"slower": "faster", "faster": "slower"}
    assert backward.verdict == mirror.get(forward.verdict, forward.verdict)
    assert backward.interval.half_width == pytest.approx(forward.interval.half_width)


@given(logs, st.floats(0.001, 0.5))
def test_a_verdict_always_follows_from_its_interval(values, threshold):
    judgement = judge(pairs_of(values), threshold)
    interval, limit = judgement.interval, math.log1p(threshold)
    assert {
        "slower": interval.low > 0,
        "faster": interval.high < 0,
        "same": interval.within(limit),
        "undecided": not judgement.settled and outlook(pairs_of(values), threshold, 0.05)[1] > len(values),
    }[judgement.verdict]


def test_two_pairs_decide_nothing_however_clear():
    assert judge(pairs_of([1.0, 1.0]), 0.02).verdict == "undecided"


def test_pairs_that_agree_by_luck_do_not_beat_their_own_noise():
    assert judge(pairs_of([0.03, 0.03, 0.03]), 0.02).verdict == "slower"
    assert judge(pairs_of([0.03, 0.03, 0.03], error=0.02), 0.02).verdict == "undecided"


def test_same_needs_enough_runs_to_have_seen_a_tail():
    few = pairs_of([0.0] * 5, runs=3)
    assert judge(few, 0.02).verdict == "undecided"
    assert "15 runs a side are too few" in outlook(few, 0.02, 0.05)[0]
    assert judge(pairs_of([0.0] * 5, runs=10), 0.02).verdict == "same"


def test_same_needs_the_mean_too():
    assert judge(pairs_of([0.0] * 5, mean=[0.3, 0, 0.2, -0.1, 0.1]), 0.02).verdict == "undecided"


def test_two_modes_are_told_from_one_with_a_tail():
    random = np.random.default_rng(0)
    noise = random.lognormal(0, 0.02, 2000)
    fast, slow = two_modes(1000 * noise * np.where(random.random(2000) < 0.3, 1.5, 1))
    assert (fast.median, slow.median, slow.share) == pytest.approx((1000, 1500, 0.3), rel=0.06)
    assert two_modes(random.lognormal(0, 0.4, 2000)) == []
    assert two_modes(noise * (1 + random.pareto(2, 2000))) == []
    assert two_modes(random.uniform(1, 2, 2000)) == []


@pytest.mark.parametrize(("tick", "expected"), [(1, 1), (100, 100), (125 / 3, 41)])
def test_resolution_is_read_from_the_durations(tick, expected):
    spans = [
        round((start + ticks) * tick) - round(start * tick) for start in range(3) for ticks in range(50, 90)
    ]
    assert resolution(spans) == expected


def test_inputs_of_unequal_cost_are_no_drift():
    clock = Clock(name="c")
    rising = Series(clock="c", starts=[0] * 20, ends=[1000 * (1 + index) for index in range(20)])
    processes = [Process(first_run=rising, turns=[rising]) for _ in range(5)]
    assert find_drift(processes, [clock])
    assert not find_drift(processes, [clock], input_sets=20)


@given(st.lists(st.integers(1000, 10**7), min_size=1, max_size=9), st.floats(0, 0.9))
def test_a_wait_comes_off_the_slowest_samples_and_no_more_than_it(times, share):
    waited = int(share * sum(times))
    own = own_times(
        Series(clock="c", starts=[0] * len(times), ends=times, waited_ns=waited), [Clock(name="c")]
    )
    assert sum(own) == pytest.approx(sum(times) - waited)
    assert own == [min(time, max(own)) for time in times]


@pytest.mark.parametrize(("other_wait", "ratio"), [(None, 1), (0, 5)])
def test_a_wait_is_taken_off_only_where_both_sides_know_theirs(other_wait, ratio):
    sides = [
        Process(turns=[Series(clock="c", starts=[0], ends=[5000], waited_ns=w)]) for w in (4000, other_wait)
    ]
    pair = summarise_pair(*(side.turns for side in sides), [[Clock(name="c")]] * 2)
    assert np.exp([pair.typical, pair.mean]) == pytest.approx(ratio)
