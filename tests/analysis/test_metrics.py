"""The statistics of metrics: percentiles' intervals, directions, and bounds with units."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetick.analysis.compare.accuracy import accuracy_of
from truetick.analysis.metrics.limits import bound_in
from truetick.analysis.metrics.percentiles import fewest_runs, percentile_ends, ratio_ends
from truetick.analysis.metrics.shifts import worse_by
from truetick.errors import UsageError
from truetick.results.values import Outputs


def processes(random, streak, count=10, runs=400):
    """Three runs in a hundred are slow, in streaks that share their size."""
    times = random.lognormal(0, 0.05, (count, runs // streak, streak))
    slow = random.random((count, runs // streak, 1)) < 0.03
    return list((times * np.where(slow, random.uniform(2, 5, slow.shape), 1)).reshape(count, -1))


@pytest.mark.parametrize("streak", [1, 10])
def test_the_interval_of_a_p99_covers_it_also_when_slow_runs_come_in_bursts(streak):
    random = np.random.default_rng(streak)
    truth = np.quantile(np.concatenate(processes(random, streak, runs=100_000)), 0.99)
    ends = [percentile_ends(processes(random, streak), 0.99, 0.05) for _ in range(100)]
    assert sum(low <= truth <= high for low, high in ends) >= 93
    assert np.median([high / low for low, high in ends]) < (1.5 if streak == 1 else 6)


@pytest.mark.parametrize("streak", [1, 10])
def test_the_interval_of_a_ratio_of_p99s_covers_it(streak):
    random = np.random.default_rng(streak)
    sides = ((processes(random, streak), [1.5 * p for p in processes(random, streak)]) for _ in range(100))
    ends = [ratio_ends(old, new, 0.99, 0.05) for old, new in sides]
    assert sum(low <= 1.5 <= high for low, high in ends) >= 95
    assert streak > 1 or sum(low > 1 for low, _ in ends) >= 80


@pytest.mark.parametrize(("runs", "is_bounded"), [(80, False), (100, True)])
def test_too_few_runs_give_a_p99_no_upper_end(runs, is_bounded):
    _, high = percentile_ends(processes(np.random.default_rng(0), 1, 5, runs), 0.99, 0.05)
    assert (math.isfinite(high), 5 * runs >= fewest_runs(0.99, 0.05)) == (is_bounded, is_bounded)


def test_an_emulator_whose_runs_are_all_equal_gets_a_point():
    old, new = ([np.full(300, time)] * 6 for time in (4.0, 5.0))
    assert (percentile_ends(old, 0.99, 0.05), ratio_ends(old, new, 0.99, 0.05)) == ((4, 4), (1.25, 1.25))


@given(
    st.lists(st.lists(st.floats(1, 1e9), min_size=1, max_size=60), min_size=1, max_size=6), st.floats(0.1, 10)
)
def test_any_runs_give_ordered_ends_that_scale_with_them(times, factor):
    old = [np.array(process) for process in times]
    low, high = percentile_ends(old, 0.9, 0.05)
    assert 0 <= low <= high
    low, high = ratio_ends(old, [factor * process for process in old], 0.9, 0.05)
    assert low / 1.000001 <= factor <= high * 1.000001


@given(st.floats(-1e9, 1e9), st.floats(-1e9, 1e9))
def test_worse_has_the_sign_of_the_direction_whatever_the_values(old, new):
    lower, higher = worse_by(old, new, "lower"), worse_by(old, new, "higher")
    assert lower == -higher == pytest.approx(-worse_by(new, old, "lower"))
    assert lower * (new - old) >= 0


@pytest.mark.parametrize(
    ("text", "unit", "number"),
    [
        ("20ms", "ns", 2e7),
        ("1.5 s", "ns", 1.5e9),
        ("500us", "ms", 0.5),
        ("200MB", "bytes", 2e8),
        ("1MiB", "bytes", 2**20),
        ("200/s", "1/s", 200),
        ("200", "1/s", 200),
        ("200 items/s", "1/s", 200),
        ("90%", "", 0.9),
        ("-1.5", "", -1.5),
        ("3 J", "J", 3),
    ],
)
def test_a_budget_is_read_in_the_unit_of_its_metric(text, unit, number):
    assert bound_in(text, "x", unit) == pytest.approx(number)


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("20", "ns"),
        ("20MB", "ns"),
        ("20ms", "bytes"),
        ("20", "bytes"),
        ("5%", "ns"),
        ("1ms", ""),
        ("3W", "J"),
        ("5k/s", "1/s"),
        ("5 ktokens/s", "1/s"),
        ("", None),
    ],
)
def test_a_budget_in_another_unit_is_refused(text, unit):
    with pytest.raises(UsageError, match="--budget x takes"):
        bound_in(text, "x", unit)


def test_accuracy_is_over_all_inputs_with_top_1_only_for_class_scores():
    def outputs(logits):
        return Outputs({"logits": np.array([logits], float), "embedding": np.array([[1.0, 0.0]])})

    runs = [(outputs([3, 4]), outputs([4, 3])), *[(outputs([1, 0]), outputs([1, 0]))] * 3]
    found = [(each.name, each.max_error, each.cosine, each.top1) for each in accuracy_of(runs)]
    assert found == [("logits", 1, pytest.approx(24 / 25), 0.75), ("embedding", 0, 1, None)]
