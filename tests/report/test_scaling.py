"""The table and charts of how a workload scales, on the simulated device."""

import pytest

from truetick.analysis.compare.scaling import scalings
from truetick.measure.compare import compare
from truetick.measure.limits import Limits
from truetick.plan.batch import merge_comparisons
from truetick.report.render.html.page import as_html
from truetick.results.subject import Settings, Workload
from truetick.targets.simulated import SimulatedDevice, Work


def varied(values, settings):
    """A run takes 1 ms, and another for each unit of the value."""
    device, parts = SimulatedDevice(0), []
    for value in values[1:]:
        both = values[0], value
        launchers = (device.launcher(Work.taking(1e6 * (1 + each)), f"n={each}") for each in both)
        part = compare(*launchers, Limits(seed=0, explain=False))
        for side, each in zip((part.sides[0].baseline, part.sides[0].candidate), both, strict=True):
            side.subject.settings, side.subject.workload = settings(each), Workload(kind="model", name="net")
        part.summary.comparisons[0].workload = "net"
        parts.append(part)
    return merge_comparisons(parts, [], several=True)


def test_a_batch_size_gives_latency_and_items_a_second_in_order(cli, folder):
    result = varied([4, 1, 9], lambda value: Settings(dim={"batch": value}))
    (scaling,) = scalings(result)
    assert [point.value for point in scaling.points] == [1, 4, 9]
    assert [point.latency for point in scaling.points] == pytest.approx([2e6, 5e6, 10e6], rel=0.15)
    assert [point.items_a_second for point in scaling.points] == pytest.approx([500, 800, 900], rel=0.15)
    result.save("result.json")
    shown = " ".join(cli("show", "result.json").out.split())
    assert "How net scales with batch: batch median change 95% interval runs/s items/s" in shown
    assert "Items a second take batch for the items in a run" in shown
    assert "Throughput by batch" in as_html(result)


def test_another_number_counts_no_items():
    (scaling,) = scalings(varied([1, 2, 4], lambda value: Settings(threads=value)))
    assert [point.items_a_second for point in scaling.points] == [None] * 3
    assert [point.runs_a_second for point in scaling.points] == pytest.approx([500, 333, 200], rel=0.15)


@pytest.mark.parametrize(
    ("values", "settings"),
    [
        ([1, 2], lambda value: Settings(threads=value)),
        ([1, 2, 4], lambda value: Settings(threads=value, dim={"batch": value})),
        ([1, 2, 4], lambda value: Settings(arg={"mode": f"m{value}"})),
    ],
    ids=["two points", "two settings", "not a number"],
)
def test_other_comparisons_have_no_curve(values, settings):
    assert list(scalings(varied(values, settings))) == []
