"""bench and profile, on the simulated device."""

import pytest

from support.commands import codes
from truetick.errors import WorkloadError
from truetick.measure.bench import bench
from truetick.measure.limits import Limits
from truetick.measure.profile import profile
from truetick.results.clock import Clock
from truetick.targets.simulated import Noise, SimulatedDevice, Work

MS = 1e6
STILL = Noise(jitter=0, process_bias=0, drift=0)


def run(work, noise=None, seed=0, clock=None, counts_wraps=False, **limits):
    device = SimulatedDevice(seed, noise, clock, counts_wraps=counts_wraps)
    return bench(device.launcher(work), Limits(seed=seed, **limits))


def test_every_figure_of_a_noiseless_device():
    summary = run(Work.taking(2 * MS, cold_factor=5, startup_seconds=0.25), STILL).summary
    times = (
        summary.median,
        summary.mean,
        summary.min,
        summary.max,
        summary.p90,
        summary.p99,
        summary.low,
        summary.high,
    )
    assert times == pytest.approx([2 * MS] * 8, abs=2)
    assert (summary.first_run, summary.load, summary.throughput) == pytest.approx((10 * MS, 250 * MS, 500))
    assert (summary.unit, summary.batch, summary.processes) == ("ns", 1, 5)


@pytest.mark.slow
def test_healthy_runs_have_no_findings_and_an_interval_that_covers():
    noise = Noise(process_bias=0.02, drift=0.02, drift_seconds=0.3)
    results = [run(Work.taking(20 * MS), noise, seed) for seed in range(100)]
    assert sum(result.summary.low <= 20 * MS <= result.summary.high for result in results) >= 95
    assert [codes(result) for result in results if result.findings or result.summary.modes] == []


@pytest.mark.parametrize("runs", [1, 2, 7, 1000])
def test_a_fixed_count_is_exact(runs):
    summary = run(Work.taking(MS), runs=runs).summary
    assert summary.count == runs
    assert (summary.low is None) == (runs < 3)


def test_work_too_short_for_the_clock_is_batched():
    clock = Clock(name="coarse", rate=(1_000_000, 1))
    summary = run(Work.taking(300), STILL, clock=clock, runs=20).summary
    assert summary.batch >= 400
    assert summary.median == pytest.approx(300, rel=0.01)


@pytest.mark.parametrize("direction", ["up", "down"])
@pytest.mark.parametrize(("modulus", "counts_wraps"), [(2**16, False), (60_000, False), (2**8, True)])
def test_wraps_never_show(modulus, direction, counts_wraps):
    clock = Clock(name="narrow", rate=(25_000_000, 1), modulus=modulus, direction=direction)
    summary = run(Work.taking(2 * MS), STILL, clock=clock, counts_wraps=counts_wraps, runs=500).summary
    assert (summary.min, summary.max) == pytest.approx((2 * MS, 2 * MS), abs=41)


def test_a_counter_that_stands_still_is_an_error():
    with pytest.raises(WorkloadError, match="dead-clock"):
        run(Work.taking(MS), clock=Clock(name="dwt", modulus=1))


@pytest.mark.parametrize("cold_runs", [3, 20, 150, 200])
def test_warm_up_lasts_until_the_times_settle(cold_runs):
    result = run(Work.taking(MS, cold_runs=cold_runs, cold_factor=1.5), Noise(drift=0.002))
    assert result.summary.p90 < 1.1 * MS
    assert result.findings == []


def test_heat_gives_burst_and_sustained_figures():
    result = run(Work.taking(20 * MS), Noise(heating=0.02, drift=0.01), min_time=20)
    assert codes(result) == ["no-steady-state"]
    assert "(burst)" in result.findings[0].message
    assert "(sustained)" in result.findings[0].message


def test_two_modes_are_shown_as_two():
    modes = run(Work.taking(MS, slow_runs=0.4, slow_factor=2), Noise(drift=0.01)).summary.modes
    assert [mode.median for mode in modes] == pytest.approx([MS, 2 * MS], rel=0.05)


def test_a_real_spike_stays_in_the_statistics():
    summary = run(
        Work.taking(2 * MS, slow_runs=0.002, slow_factor=35, slow_periodic=True), STILL, runs=3000
    ).summary
    assert (summary.median, summary.max) == pytest.approx((2 * MS, 70 * MS), rel=1e-3)


@pytest.mark.parametrize(("ns", "max_time", "most"), [(2e9, None, 40), (MS, 1, 1.1), (0.3e9, 5, 5.3)])
def test_budgets(ns, max_time, most):
    device = SimulatedDevice(0, Noise(process_bias=0.1))
    summary = bench(device.launcher(Work.taking(ns)), Limits(max_time=max_time, seed=0)).summary
    assert device.seconds <= most
    assert summary.processes >= 3


@pytest.mark.parametrize("can_coexist", [True, False])
def test_a_profile_adds_up_and_states_its_own_cost(can_coexist):
    work = Work(operators={"Conv1": 6e5, "Conv2": 3e5, "Relu1": 5e4}, unattributed=5e4, profiler_cost=MS)
    device = SimulatedDevice(0, STILL, can_coexist=can_coexist)
    result = profile(device.launcher(work), Limits(seed=0, runs=25))
    summary = result.summary
    assert [(row.name, round(row.time, -1)) for row in summary.operators] == list(work.operators.items())
    assert sum(row.time for row in summary.operators) + summary.unattributed == pytest.approx(summary.total)
    assert (summary.runs, summary.latency, summary.overhead) == pytest.approx((25, MS, 2), rel=1e-3)
    assert [(row.type, row.nodes) for row in summary.types] == [("Conv", 2), ("Relu", 1)]
    assert codes(result) == ["profiler-overhead", "unattributed-time"]
    assert f"overhead is +{100 * (result.summary.overhead - 1):,.0f}%" in result.findings[0].message
    assert device.open_runners == 0
