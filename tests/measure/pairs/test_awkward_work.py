"""Work that turns would misjudge. The truth is each side's mean in a long plain loop."""

import re

import numpy as np
import pytest

import truetick
from support.commands import codes
from truetick.measure.bench import bench
from truetick.measure.compare import compare
from truetick.measure.gate import gate
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.results.method import Method
from truetick.results.values import Outputs
from truetick.targets.simulated import Noise, SimulatedDevice, Work

MS = 1e6


def ms(time, **fields):
    return Work.taking(time * MS, **fields)


def run(old, new, seed=0, noise=None, limit=None, **limits):
    device = SimulatedDevice(seed, noise, has_cores=True)
    sides = (
        device.launcher(old, "old"),
        device.launcher(new, "new"),
        Limits(seed=seed, goals=Goals(fail_above={"latency": limit} if limit else {}), **limits),
    )
    result = gate(*sides) if limit else compare(*sides)
    assert device.open_runners == 0
    return result, result.summary.comparisons[0]


def printed(result, capsys):
    truetick.show(result)
    return " ".join(capsys.readouterr().out.split())


CASES = {
    "rate limit": (ms(35), ms(25, period=50 * MS), 50 / 35, "method-changed"),
    "rate limit of quick work": (ms(7), ms(5, period=10 * MS), 10 / 7, None),
    "rate limit on the baseline": (ms(25, period=50 * MS), ms(35), 35 / 50, "method-changed"),
    "rate limit after a burst": (ms(30), ms(25, period=45 * MS, burst=60), 1.5, "method-changed"),
    "a quota in each window": (ms(2), ms(2, quota=100, period=350 * MS), 1.75, "method-changed"),
    "a helper takes the core": (ms(20), ms(20, own_wait=20 * MS), 2, "method-changed"),
    "the same, for quick work": (ms(1), ms(1, own_wait=MS / 2), 1.5, "method-changed"),
    "slow after 200 calls": (ms(10), ms(10, young_runs=200), 2, "drifts-with-age"),
    "some runs slow after 200 calls": (
        ms(2),
        ms(2, slow_runs=0.3, slow_factor=2, slow_after=200),
        1.3,
        "method-changed",
    ),
    "quick at first": (ms(2), ms(1.5, young_runs=450), 1.5, "drifts-with-age"),
    "a JIT that pays off late": (
        ms(2),
        ms(3, kind="function", young_runs=300, aged_factor=1 / 3),
        0.5,
        "drifts-with-age",
    ),
    "a cache that expires": (ms(2), ms(2, stall_seconds=0.1, stall=25 * MS), 4 / 3, None),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("old", "new", "truth", "code"), CASES.values(), ids=CASES)
def test_the_verdict_is_that_of_a_plain_loop(old, new, truth, code, seed):
    result, change = run(old, new, seed, max_time=90)
    assert change.verdict == ("slower" if truth > 1 else "faster")
    assert change.ratio == pytest.approx(truth, rel=0.1)
    assert code is None or code in codes(result)


@pytest.mark.parametrize("has_cores", [True, False])
@pytest.mark.slow
def test_a_quota_is_found_wherever_its_pauses_happen_to_fall(has_cores):
    for seed in range(12):
        device = SimulatedDevice(seed, has_cores=has_cores)
        sides = map(device.launcher, CASES["a quota in each window"][:2])
        (change,) = compare(*sides, Limits(seed=seed, explain=False)).summary.comparisons
        assert (change.verdict, change.ratio) == ("slower", pytest.approx(1.75, rel=0.1))


@pytest.mark.parametrize("seed", range(3))
def test_slow_runs_that_come_late_are_found_on_a_busy_machine(seed):
    sides = CASES["some runs slow after 200 calls"][:2]
    _, change = run(*sides, seed, Noise(preemptions=50), max_time=90)
    assert (change.verdict, change.ratio) == ("slower", pytest.approx(1.3, rel=0.1))


@pytest.mark.parametrize(
    "work",
    [
        {"slow_runs": 0.1, "slow_periodic": True, "slow_factor": 2.2, "slow_after": 220},
        {"young_runs": 225, "cycle": 250, "aged_factor": 2.2, "slow_by_thread": True},
    ],
    ids=["a few late slow runs", "a thread that wakes now and then"],
)
@pytest.mark.slow
def test_the_swings_of_a_machine_do_not_hide_what_a_long_run_shows(work):
    noise = Noise(bursts=0.3, burst_factor=1.5, burst_seconds=0.03)
    gates = [run(ms(2), ms(2, **work), seed, noise, limit=0.05, explain=False)[1].gate for seed in range(12)]
    assert "passed" not in [each.outcome for each in gates]


@pytest.mark.parametrize("order", [1, -1])
def test_slow_runs_that_read_as_two_signs_count_as_repeated(monkeypatch, order):
    signs = iter(["pauses", "stalls"][::order])
    monkeypatch.setattr("truetick.measure.pairs.ageing_watch.sign_in", lambda *_: next(signs, None))
    assert run(ms(2), ms(2))[1].method == Method(schedule="alone", aged=True, long=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_slow_stretch_in_the_middle_of_the_long_run_fails_a_gate(seed):
    _, change = run(ms(2), ms(2, young_runs=250, cycle=500), seed, limit=0.1, max_time=90)
    assert change.gate.outcome == "regressed"


@pytest.mark.parametrize("max_time", [1, 3, 8, 30])
@pytest.mark.parametrize("case", [name for name, case in CASES.items() if case[2] > 1])
def test_no_budget_lets_a_gate_pass_on_them(case, max_time):
    _, change = run(*CASES[case][:2], limit=0.05, max_time=max_time)
    assert change.gate.outcome != "passed"
    assert change.verdict in ("slower", "undecided")


@pytest.mark.parametrize("noise", [Noise(), Noise(preemptions=100), Noise(drift=0.2), Noise(bursts=0.3)])
@pytest.mark.slow
def test_plain_work_keeps_its_turns_whatever_the_machine_does(noise):
    methods = [run(ms(2), ms(2), seed, noise, explain=False)[1].method for seed in range(8)]
    assert set(methods) == {Method()}


@pytest.mark.parametrize(("time", "calls", "seconds"), [(1, 500, 0), (10, 0, 3), (700, 0, 3)])
def test_same_comes_only_after_a_long_run_which_the_report_names(time, calls, seconds, capsys):
    result, change = run(ms(time), ms(time))
    assert change.verdict == "same"
    assert len(change.long_runs) == 2
    assert all(each.runs >= calls and each.seconds >= seconds for each in change.long_runs)
    assert f"one process of each side did {min(each.runs for each in change.long_runs)} runs" in printed(
        result, capsys
    )


def test_nothing_is_cleared_while_a_sign_outlasts_every_remedy(monkeypatch):
    monkeypatch.setattr("truetick.measure.pairs.ageing_watch.sign_in", lambda *_: "stalls")
    _, change = run(ms(2), ms(2), limit=0.2, max_time=300)
    assert change.gate.outcome == "undecided"
    assert change.method == Method(schedule="alone", aged=True, long=True)
    assert "A long loop still behaves differently" in change.gate.outlook


def test_a_clear_slowdown_of_a_model_needs_no_long_run():
    _, change = run(ms(10), ms(20))
    assert (change.verdict, change.long_runs) == ("slower", [])
    assert change.seconds < 4


def test_a_soak_finds_what_comes_later_and_reports_growth(capsys):
    sides = ms(2), ms(2, young_runs=3000, leak=10_000)
    assert run(*sides)[1].verdict == "same"
    result, change = run(*sides, soak=10)
    assert (change.verdict, round(change.ratio, 1)) == ("slower", 2)
    assert re.search(
        r"new: Over [\d,]+ runs in 10.\d s, latency went from .* and memory from", printed(result, capsys)
    )
    assert any("memory of new grew" in finding.message for finding in result.findings)


@pytest.mark.parametrize(
    ("work", "said"),
    [
        ({}, []),
        ({"young_runs": 2000, "aged_factor": 4}, ["slower the longer it runs"]),
        ({"leak": 10_000}, ["memory of"]),
    ],
)
def test_a_soak_leaves_the_latency_of_bench_alone(work, said):
    result = bench(SimulatedDevice(noise=Noise(drift=0)).launcher(ms(2, **work)), Limits(soak=20))
    assert result.summary.median == pytest.approx(2 * MS, rel=0.02)
    assert result.summary.long_run.seconds >= 20
    assert len(result.findings) == len(said)
    assert all(text in finding.message for text, finding in zip(said, result.findings, strict=True))


def test_long_runs_that_only_compute_share_a_core():
    _, change = run(ms(100), ms(102), noise=Noise(drift=0.2, drift_seconds=0.1, jitter=0.005))
    assert (change.verdict, change.method.schedule) == ("slower", "together")
    assert change.low < 1.02 < change.high
    assert change.baseline_median == pytest.approx(100 * MS, rel=0.15)


@pytest.mark.parametrize("seed", range(3))
def test_they_take_turns_if_sharing_the_caches_changes_their_ratio(seed):
    _, change = run(ms(50), ms(50, crowding=1.1), seed, max_time=90)
    assert (change.verdict, change.method.schedule) == ("same", "turns")


def test_outputs_are_compared_on_every_input_and_the_worst_is_named():
    def giving(*values):
        return ms(
            1, outputs_by_input={f"{n}.npy": Outputs({"y": np.array([y])}) for n, y in enumerate(values)}
        )

    check = run(giving(1.0, 2.0, 3.0, 4.0), giving(1.0, 2.1, 9.0, 4.0))[1].outputs
    assert (check.status, check.inputs, check.differing, check.worst) == ("differ", 4, 2, "2.npy")
    assert "2 of the 4 inputs" in check.text
    assert "all 2 inputs" in run(giving(1.0, 2.0), giving(1.0, 2.0))[1].outputs.text


def test_a_profiler_that_fails_costs_only_the_explanation():
    result, change = run(ms(1), ms(1.5, profiler_error="No such signature."))
    assert (change.verdict, change.explanation, codes(result)) == ("slower", None, ["profiling-failed"])


@pytest.mark.parametrize("limit", [None, 0.05])
@pytest.mark.parametrize(
    ("work", "ratio", "max_time"),
    [
        ({"startup_seconds": 4}, 1, 8),
        ({}, 1, 1),
        ({}, 1.1, 0.5),
        ({}, 1.02, 2),
        ({"startup_seconds": 1}, 1, 12),
    ],
)
@pytest.mark.slow
def test_the_time_that_is_advised_decides_it(work, ratio, max_time, limit):
    decided = 0
    for seed in range(5):
        sides = ms(10, **work), ms(10 * ratio, **work)
        change = run(*sides, seed, limit=limit, max_time=max_time)[1]
        outlook = change.gate.outlook if limit else change.outlook
        advised = int(re.search(r"Try --max-time (\d+)s", outlook)[1])
        assert advised > max_time
        assert ("Loading took" in outlook) or work.get("startup_seconds") != 4
        change = run(*sides, seed + 10, limit=limit, max_time=advised)[1]
        decided += (change.gate.outcome if limit else change.verdict) != "undecided"
    assert decided == 5


def test_the_report_says_which_slow_processes_its_pairs_can_miss(capsys):
    result, change = run(ms(1), ms(2))
    assert change.pairs == 3
    assert "under 63% of freshly started processes" in printed(result, capsys)


def test_medians_that_contradict_the_headline_are_explained(capsys):
    result, change = run(*(ms(3, slow_runs=share, slow_factor=2) for share in (0.4, 0.6)))
    assert change.candidate_median / change.baseline_median > 1.5 > change.ratio
    assert "The medians differ by" in printed(result, capsys)


@pytest.mark.parametrize(
    ("noise", "least", "most"),
    [
        (Noise(drift=0, process_bias=0.02), 0, 1),
        (Noise(drift=0), 0, 1),
        (Noise(drift=0, heating=0.01, process_bias=0.002), 18, 20),
    ],
)
@pytest.mark.slow
def test_bench_warns_when_the_machine_drifts(noise, least, most):
    results = [bench(SimulatedDevice(seed, noise).launcher(ms(5)), Limits(seed=seed)) for seed in range(20)]
    assert (
        least
        <= sum(bool({"machine-drift", "no-steady-state"} & {*codes(result)}) for result in results)
        <= most
    )
