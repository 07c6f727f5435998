"""The arithmetic of a history, against dense linear algebra and known truths."""

import math

import numpy as np
import pytest

from truetick.analysis.history.levels import Links, solve_levels
from truetick.analysis.history.points import REACH, ratios_of
from truetick.measure.gate import gate
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.targets.simulated import SimulatedDevice, Work


@pytest.mark.parametrize("seed", range(10))
def test_levels_and_errors_are_those_of_least_squares(seed):
    random, size = np.random.default_rng(seed), 12
    extra = [sorted(random.choice(size, 2, replace=False)) for _ in range(8)]
    older, newer = np.array([*((n, n + 1) for n in range(size - 1)), *extra]).T
    changes, weights = random.normal(0, 0.02, (3, len(older))), random.uniform(1e3, 1e5, (3, len(older)))
    weights[1, size:] = 0
    origins = random.integers(size, size=3)
    for row, solved in enumerate(solve_levels(Links(older, newer, changes, weights), origins)):
        design = np.delete(np.eye(size)[newer] - np.eye(size)[older], origins[row], axis=1)
        covariance = np.linalg.inv(design.T * weights[row] @ design)
        levels = covariance @ (design.T * weights[row] @ changes[row])
        misfit = weights[row] @ (design @ levels - changes[row]) ** 2
        scale = max(1, misfit / (np.count_nonzero(weights[row]) - size + 1))
        assert np.delete(solved.levels, origins[row]) == pytest.approx(levels, abs=1e-9)
        assert np.delete(solved.errors, origins[row]) == pytest.approx(np.sqrt(scale * np.diag(covariance)))


def test_a_chain_gathers_error_and_an_anchor_takes_it_back():
    older, newer = np.array([*((n, n + 1) for n in range(25)), (0, 25)]).T
    weights = np.full((2, 26), 1e4)
    weights[0, -1] = 0
    chained, anchored = solve_levels(Links(older, newer, 0 * weights, weights), np.zeros(2, int))
    assert chained.errors[-1] == pytest.approx(0.05)
    assert anchored.errors[-1] == pytest.approx(0.01 * math.sqrt(25 / 26))


def test_what_is_recorded_does_not_depend_on_when_the_gate_stopped():
    def gated(limit):
        device = SimulatedDevice(seed=3)
        sides = [device.launcher(Work.taking(ns), name) for ns, name in ((1e8, "old"), (1.04e8, "new"))]
        goals = Goals(fail_above={"latency": limit})
        return gate(*sides, Limits(goals=goals, max_time=200, least_pairs=8, seed=1, explain=False)).sides[0]

    assert len(gated(0.5).candidate.processes) == 8
    sides = gated(0.042)
    assert len(sides.candidate.processes) > 8
    recorded = {each.metric: each for each in ratios_of(sides, 8)}
    sides.candidate.processes[8:] = sides.baseline.processes[8:]
    assert list(ratios_of(sides, 8)) == list(recorded.values())
    assert abs(math.log(recorded["latency"].ratio / 1.04)) < 2 * REACH * recorded["latency"].error
    assert recorded["throughput"].ratio == pytest.approx(1 / recorded["mean"].ratio)
