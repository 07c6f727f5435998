"""A metric of which each process gives one value, on the simulated device."""

import pytest

from truetick.catalog.metrics import METRICS, Metric
from truetick.measure.gate import gate
from truetick.measure.limits import Limits
from truetick.targets.simulated import SimulatedDevice, Work


@pytest.fixture
def gated(monkeypatch):
    def change(better, old, new, slowdown=1):
        monkeypatch.setitem(METRICS, "score", Metric("score", "", better, threshold=0.02))
        device = SimulatedDevice(1)
        sides = (
            device.launcher(Work.taking(ns, values={"score": v}))
            for ns, v in ((1e6, old), (1e6 * slowdown, new))
        )
        result = gate(*sides, Limits(seed=1, max_time=10, explain=False), {"latency": 0.05, "score": 0.1})
        return result.summary.comparisons[0]

    return change


@pytest.mark.parametrize(
    ("better", "new", "verdict", "outcome"),
    [
        ("lower", 1.2, "worse", "regressed"),
        ("lower", 0.8, "better", "passed"),
        ("higher", 0.8, "worse", "regressed"),
        ("higher", 1.2, "better", "passed"),
        ("higher", 0.95, "worse", "passed"),
    ],
)
def test_it_is_judged_in_its_own_direction(gated, better, new, verdict, outcome):
    change = gated(better, 1, new)
    (metric,) = change.metrics
    assert (metric.verdict, change.gate.outcome) == (verdict, outcome)
    assert metric.low < new < metric.high


def test_the_gate_that_fares_worst_decides(gated):
    assert (gated("lower", 1, 1, slowdown=2).gate.outcome, gated("lower", 1, 1).gate.outcome) == (
        "regressed",
        "passed",
    )


def test_a_metric_that_has_no_ratio_does_not_pass(gated):
    found = gated("lower", 0, 0).gate
    assert (found.outcome, found.outlook) == ("undecided", "The sides gave no score above zero to compare.")
