import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetick.analysis.compare.gate import alpha_for, judge_gate
from truetick.analysis.compare.verdict import Pair, judge
from truetick.measure.gate import gate
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.report.views.common.change import gate_figures
from truetick.targets.simulated import SimulatedDevice, Work


def gated(candidate, seed=0, baseline=None, **limits):
    device = SimulatedDevice(seed)
    sides = device.launcher(baseline or Work.taking(5e6)), device.launcher(candidate)
    return gate(
        *sides, Limits(seed=seed, explain=False, goals=Goals(fail_above={"latency": 0.05}), **limits)
    ).summary.comparisons[0]


def outcome_of(pairs, limit=0.05, alpha=0.05):
    return judge_gate(judge(pairs, 0.02, alpha), pairs, limit, alpha)


@pytest.mark.parametrize(
    ("ratio", "outcome"),
    [(0.5, "passed"), (1, "passed"), (1.03, "passed"), (1.07, "regressed"), (3, "regressed")],
)
def test_it_samples_until_the_interval_clears_the_limit(ratio, outcome):
    found = gated(Work.taking(5e6 * ratio)).gate
    assert found.outcome == outcome
    assert found.low <= ratio <= found.high
    assert found.high <= 1.05 if outcome == "passed" else found.low > 1.05


def test_a_change_at_the_limit_is_undecided():
    found = gated(Work.taking(5e6 * 1.05), max_time=5).gate
    assert found.outcome == "undecided"
    assert "could be under the limit, or over it" in gate_figures(found)


@pytest.mark.parametrize("typical", [1, 0.93])
def test_a_change_in_the_slow_runs_alone_is_a_regression(typical):
    found = gated(Work.taking(5e6 * typical, slow_runs=0.1)).gate
    assert (found.outcome, found.basis) == ("regressed", "mean")
    assert found.low <= 1.2 * typical <= found.high


def test_few_runs_pass_only_with_room_for_slow_ones_unseen():
    def after_24_runs(ratio):
        return outcome_of([Pair(math.log(ratio), 0.001, math.log(ratio), 3)] * 8)

    assert after_24_runs(0.5).outcome == "passed"
    assert after_24_runs(0.95).outcome == "undecided"
    assert "24 runs a side cannot rule out" in after_24_runs(1).outlook


def test_a_suite_at_its_limits_seldom_fails_where_lone_gates_would():
    def fails(generator, alpha):
        values = [generator.gauss(math.log(1.05), 0.05) for _ in range(12)]
        pairs = [Pair(value, 0, value, 100) for value in values]
        return any(outcome_of(pairs[:count], alpha=alpha).outcome == "regressed" for count in range(3, 13))

    def failing_suites(alpha):
        generator = random.Random(1)
        return sum(any(fails(generator, alpha) for _ in range(25)) for _ in range(30))

    assert failing_suites(alpha_for(25)) <= 1 < 5 <= failing_suites(0.05)


@given(
    st.lists(st.tuples(st.floats(-2, 2), st.floats(-2, 2)), min_size=1, max_size=12),
    st.floats(0, 1),
    st.integers(1, 5000),
)
def test_an_outcome_always_agrees_with_its_interval(values, limit, entries):
    found = outcome_of(
        [Pair(typical, 0.01, mean, 100) for typical, mean in values], limit, alpha_for(entries)
    )
    if found.outcome == "undecided":
        assert found.outlook
    else:
        assert found.low > 1 + limit if found.outcome == "regressed" else found.high <= 1 + limit
    assert "100%" not in gate_figures(found).partition(";")[2].partition("interval")[0]


def write_times(name, level, slow_every=None, count=200):
    generator = random.Random(name)
    slow = (3 if slow_every and run % slow_every == 0 else 1 for run in range(count))
    with open(name, "w") as file:
        file.writelines(f"{level * factor * generator.uniform(0.99, 1.01):.4f} ms\n" for factor in slow)


@pytest.mark.parametrize(
    ("candidate", "status", "strict_status", "said"),
    [
        ({"level": 10.3}, 0, 0, "is within the limit of 5%"),
        ({"level": 11}, 1, 1, "exceeds the limit of 5%"),
        ({"level": 10, "slow_every": 10}, 1, 1, "Regressed: mean latency +"),
        ({"level": 10, "slow_every": 200 // 6}, None, None, "mean"),
        ({"level": 20, "count": 1}, 0, 4, "may or may not exceed the limit of 5%"),
    ],
)
def test_exit_statuses_on_files(cli, folder, candidate, status, strict_status, said):
    write_times("old.txt", 10)
    write_times("new.txt", **candidate)
    plain, strict = (
        cli("compare", "old.txt", "new.txt", "--fail-above", "5%", *s) for s in ([], ["--strict"])
    )
    assert said in plain.out
    if status is None:
        assert strict.status in (1, 4)
    else:
        assert (plain.status, strict.status) == (status, strict_status)


@pytest.mark.parametrize("options", [["--strict"], ["--fail-above", "5"], ["--fail-above", "-1%"]])
def test_a_gate_that_makes_no_sense_is_refused(cli, options):
    refused = cli("compare", "--cmd", "true", "--cmd", "true", *options)
    assert refused.status == 2
    assert "--fail-above" in refused.err
