"""The comparison procedure, on the simulated device."""

from dataclasses import replace

import numpy as np
import pytest
from msgspec.structs import replace as changed

import truetick
from support.commands import codes
from truetick.analysis.compare.change import compared_times
from truetick.errors import Interrupted, WorkloadError
from truetick.measure.compare import compare
from truetick.measure.doctor import check_up
from truetick.measure.limits import Limits
from truetick.report.formats import render
from truetick.results.clock import Clock
from truetick.results.readings import pooled_samples
from truetick.results.values import Outputs
from truetick.targets.simulated import Noise, SimulatedDevice, Work

MS = 1e6


def run(old, new, seed=0, device=None, **limits):
    device = device or SimulatedDevice(seed)
    result = compare(device.launcher(old, "old"), device.launcher(new, "new"), Limits(seed=seed, **limits))
    assert device.open_runners == 0
    return result


def change_of(*arguments, **options):
    return run(*arguments, **options).summary.comparisons[0]


def test_sides_that_seem_to_differ_as_much_as_a_busy_machine_can_make_them_get_equal_turns():
    (sides,) = run(Work.taking(MS / 2), Work.taking(1.25 * MS)).sides
    old, new = (
        [(len(turn.ends), turn.lead_in) for process in side.processes for turn in process.turns]
        for side in (sides.baseline, sides.candidate)
    )
    assert old == new != []


@pytest.mark.parametrize(
    ("ratio", "verdict"), [(1, "same"), (1.03, "slower"), (2.3, "slower"), (0.5, "faster")]
)
def test_verdicts(ratio, verdict):
    result = run(Work.taking(MS), Work.taking(ratio * MS))
    (change,) = result.summary.comparisons
    assert change.verdict == verdict
    assert change.low < ratio < change.high
    assert result.findings == []


@pytest.mark.parametrize(("max_time", "is_in_doubt"), [(0.01, True), (30, False)])
def test_one_pair_does_not_blame_the_candidate_for_what_may_be_randomness(max_time, is_in_doubt):
    old, new = (replace(Work.taking(MS), outputs=Outputs({"y": np.array([y])})) for y in (1.0, 2.0))
    outputs = change_of(old, new, max_time=max_time).outputs
    assert (outputs.status, "randomness" in outputs.text) == ("differ", is_in_doubt)


@pytest.mark.parametrize("waited", [0, 0.75])
def test_medians_without_the_wait_for_a_core_say_so(waited, capsys):
    result = run(Work.taking(4 * MS), Work.taking(8 * MS), device=SimulatedDevice(0, Noise()))
    (change,), (sides,) = result.summary.comparisons, result.sides
    for side in (sides.baseline, sides.candidate):
        for process in side.processes:
            process.turns = [
                changed(turn, waited_ns=int(waited * sum(pooled_samples([turn], side.subject.clocks))))
                for turn in process.turns
            ]
    change.baseline_median, change.candidate_median = map(np.median, compared_times(sides))
    assert change.baseline_median == pytest.approx(4 * MS * (1 - waited), rel=0.05)
    truetick.show(result)
    assert ("exclude waits for a busy CPU" in capsys.readouterr().out) == bool(waited)


def test_undecided_keeps_to_the_budget_and_says_what_more_would_buy():
    device = SimulatedDevice(0, Noise(process_bias=0.04))
    change = change_of(Work.taking(MS), Work.taking(MS), device=device, max_time=4)
    assert change.verdict == "undecided"
    assert "--max-time" in change.outlook
    assert device.seconds <= 4.2


@pytest.mark.parametrize(
    ("noise", "work"),
    [
        (Noise(drift=0.3), {}),
        (Noise(bursts=0.3, burst_seconds=0.05), {}),
        (Noise(spikes=0.05), {}),
        (Noise(process_bias=0.015), {}),
        (Noise(), {"slow_runs": 0.35, "slow_factor": 1.4}),
    ],
    ids=["drift", "bursts", "heavy tails", "process bias", "two modes"],
)
@pytest.mark.slow
def test_the_interval_covers_the_truth(noise, work):
    covered = 0
    for seed in range(30):
        ratio = (1, 1.02, 1.05)[seed % 3]
        sides = Work.taking(5 * MS, **work), Work.taking(5 * MS * ratio, **work)
        change = change_of(*sides, seed, SimulatedDevice(seed, noise), explain=False, max_time=10)
        covered += change.low <= ratio <= change.high
    assert covered >= 29


@pytest.mark.slow
def test_the_interval_allows_for_a_slow_process_that_has_not_come_up_yet():
    truth = 1.08**0.1
    skewed = Work.taking(5 * MS, slow_processes=0.1, slow_process_factor=1.08)
    changes = [
        change_of(
            Work.taking(5 * MS), skewed, seed, SimulatedDevice(seed, Noise(process_bias=0.001)), explain=False
        )
        for seed in range(60)
    ]
    assert sum(change.low <= truth <= change.high for change in changes) >= 57


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize(
    ("ns", "factor"), [(5e3, 3), (MS, 3), (MS, 1.5), (8 * MS, 3), (50 * MS, 3), (2e9, 3)]
)
@pytest.mark.slow
def test_a_change_in_a_tenth_of_the_runs_is_never_same(ns, factor, periodic):
    tailed = Work.taking(ns, slow_runs=0.1, slow_factor=factor, slow_periodic=periodic)
    for seed in range(2 if ns < MS else 6):
        assert change_of(Work.taking(ns), tailed, seed, explain=False).verdict in ("slower", "undecided")


def test_a_change_in_the_tail_alone_is_named_and_judged_by_the_mean():
    result = run(Work.taking(MS), Work.taking(MS, slow_runs=0.1, slow_factor=3))
    (change,) = result.summary.comparisons
    assert (change.verdict, change.basis, codes(result)) == (
        "slower",
        "mean",
        ["metric-changed", "tail-changed"],
    )
    assert change.low < 1.2 < change.high


@pytest.mark.parametrize("seed", range(4))
def test_a_faster_typical_run_is_not_faster_when_the_slow_runs_cost_more(seed):
    change = change_of(Work.taking(MS), Work.taking(0.9 * MS, slow_runs=0.1, slow_factor=10), seed)
    assert (change.verdict, change.basis) == ("slower", "mean")
    assert change.typical.ratio == pytest.approx(0.9, abs=0.015)
    assert change.mean.low > 1


def test_waiting_for_a_core_neither_hides_a_small_change_nor_a_slow_tail():
    def crowded(new):
        return run(Work.taking(MS), new, device=SimulatedDevice(0, Noise(preemptions=400)), max_time=15)

    result = crowded(Work.taking(1.03 * MS))
    (change,) = result.summary.comparisons
    assert 1 < change.low < 1.03 < change.high < 1.06
    assert change.baseline_median == pytest.approx(MS, rel=0.1)
    assert codes(result) == ["busy-machine"]
    assert "tail-changed" in codes(crowded(Work.taking(MS, slow_runs=0.1)))


def test_a_plain_change_is_sharpened_for_long_only_on_request():
    def change(**limits):
        device = SimulatedDevice(0, Noise(process_bias=0.1))
        return change_of(Work.taking(MS), Work.taking(2 * MS), device=device, **limits)

    soon, patient = change(), change(max_time=30)
    assert soon.low < 2 < soon.high
    assert soon.seconds < 9 < 20 < patient.seconds


def test_a_smaller_alpha_widens_the_interval():
    usual, strict = (change_of(Work.taking(MS), Work.taking(MS), runs=600, alpha=a) for a in (0.05, 0.001))
    assert (usual.confidence, strict.confidence) == (0.95, 0.999)
    assert strict.low < usual.low < usual.high < strict.high


def test_with_a_fixed_count_the_advice_is_to_drop_it():
    assert "Leave out --runs" in change_of(Work.taking(MS), Work.taking(MS), runs=2).outlook


def test_a_late_failure_keeps_the_pairs_before_it():
    device = SimulatedDevice(0, Noise(process_bias=0.05))
    advance = device.advance

    def advance_until_it_fails(seconds):
        if device.seconds > 3:
            raise WorkloadError("It crashed.")
        advance(seconds)

    device.advance = advance_until_it_fails
    with pytest.raises(WorkloadError) as caught:
        run(Work.taking(MS), Work.taking(MS), device=device)
    assert caught.value.result.summary.comparisons[0].pairs >= 3
    assert codes(caught.value.result) == ["workload-failed"]


def test_waking_up_and_warming_up_are_not_counted():
    assert change_of(Work.taking(MS), Work.taking(MS, wake=MS, cold_runs=15, cold_factor=3)).verdict == "same"


@pytest.mark.parametrize(
    ("ns", "ratio", "verdict", "most"),
    [(5e3, 1, "same", 8), (2e9, 1, "same", 400), (2e9, 1.5, "slower", 240)],
)
def test_default_budgets_suit_quick_and_slow_work(ns, ratio, verdict, most):
    device = SimulatedDevice(0, Noise(drift=0.005, jitter=0.005, process_bias=0.002))
    assert change_of(Work.taking(ns), Work.taking(ns * ratio), device=device).verdict == verdict
    assert device.seconds < most


def test_pairs_get_longer_when_the_noise_is_within_them_and_shorter_when_it_is_between():
    def runs_in_the_last_pair(noise):
        side = run(Work.taking(MS), Work.taking(MS), device=SimulatedDevice(0, noise)).sides[0].baseline
        return len(pooled_samples(side.processes[-1].turns, side.subject.clocks))

    within = runs_in_the_last_pair(Noise(jitter=0.15, process_bias=0))
    assert within > 3 * runs_in_the_last_pair(Noise(jitter=0.01, process_bias=0.02))


def test_a_fixed_count_is_exact():
    (sides,) = run(Work.taking(MS), Work.taking(7 * MS), runs=100).sides
    for side in (sides.baseline, sides.candidate):
        assert sum(len(pooled_samples(p.turns, side.subject.clocks)) for p in side.processes) == 100


def test_sides_that_cannot_coexist_alternate_whole_launches():
    device = SimulatedDevice(0, Noise(drift=0.005), can_coexist=False)
    change = change_of(Work.taking(MS), Work.taking(1.1 * MS), device=device)
    assert (change.verdict, device.most_open_runners) == ("slower", 1)
    assert change.low < 1.1 < change.high


def test_sides_that_cannot_restart_say_so():
    result = run(Work.taking(MS), Work.taking(1.1 * MS), device=SimulatedDevice(can_restart=False))
    assert codes(result) == ["shared-process"]


def test_a_narrow_down_counter_gives_the_same_answer():
    clock = Clock(name="narrow", rate=(25_000_000, 1), modulus=2**16, direction="down")
    change = change_of(Work.taking(0.5 * MS), Work.taking(MS), device=SimulatedDevice(0, clock=clock))
    assert change.low < 2 < change.high


def test_the_operator_and_its_kernel_are_named():
    times = {"Conv1": 4e5, "Pool1": 1e5, "Conv2": 3e5}
    old = Work(operators=times, kernels={"Conv2": "direct"}, unattributed=5e4)
    new = Work(
        operators=times | {"Conv2": 9e5},
        kernels={"Conv2": "winograd"},
        unattributed=5e4,
        log="falling back\n",
    )
    result = run(old, new, device=SimulatedDevice(0, Noise(drift=0.01)))
    (change,) = result.summary.comparisons
    first, explanation = change.operators[0], change.explanation
    assert (first.name, first.type) == ("Conv2", "Conv")
    assert first.low > 0
    assert first.delta == pytest.approx(6e5, rel=0.05)
    assert explanation.text.startswith("Conv (Conv2) accounts for")
    assert sum(row.delta for row in change.operators) + explanation.remainder.delta == pytest.approx(
        explanation.total.delta
    )
    assert codes(result) == ["kernel-changed", "new-log-messages"]
    assert "from direct to winograd" in result.findings[0].message
    text = render(result, "markdown").decode()
    assert text.index("What the runtime runs differently") < text.index("Conv2: direct")


@pytest.mark.parametrize("count", [5, 40])
def test_many_small_changes_blame_no_operator(count):
    times = {f"{('Add', 'Mul', 'Exp', 'Log', 'Sin')[index % 5]}{index}": 2e4 for index in range(count)}
    explanation = change_of(
        Work(operators=times), Work(operators={k: 1.2 * v for k, v in times.items()})
    ).explanation
    assert explanation.spread
    assert explanation.text.startswith(f"The change is spread over {count} operators")
    assert "By type" not in explanation.text


def test_time_outside_the_operators_is_blamed_on_none_of_them():
    explanation = change_of(Work(unattributed=1e4), Work(unattributed=5e5)).explanation
    assert explanation.text.endswith("is outside the operators.")


def test_outputs_are_checked_unless_that_is_off():
    old, new = (Work(outputs=Outputs({"y": np.float32([1, value])})) for value in (2, 3))
    assert codes(run(old, new)) == ["outputs-differ"]
    assert change_of(old, new, tolerance="off").outputs.status == "not-compared"
    assert change_of(old, new, tolerance=0.5).outputs.status == "agree"


@pytest.mark.parametrize("at", np.linspace(0.05, 3, 25))
def test_ctrl_c_at_any_moment_keeps_what_was_measured(at):
    device = SimulatedDevice(0, Noise(process_bias=0.05))
    advance = device.advance

    def advance_until_interrupted(seconds):
        if device.seconds >= at:
            raise KeyboardInterrupt
        advance(seconds)

    device.advance = advance_until_interrupted
    with pytest.raises(Interrupted) as caught:
        run(Work.taking(MS), Work.taking(MS), device=device)
    result = caught.value.result
    assert device.open_runners == 0
    if at > 0.6:
        assert result.interrupted
        assert result.summary.comparisons[0].pairs >= at // 1.5


def checkup(noise, seconds, seed=0):
    return check_up(SimulatedDevice(seed, noise).launcher(Work.taking(MS)), Limits(seconds, seed=seed))


@pytest.mark.slow
def test_doctor_measures_the_noise_that_is_there():
    results = [checkup(Noise(jitter=0.03, process_bias=0.01), 30, seed) for seed in range(10)]
    for result in results:
        assert result.summary.run_noise == pytest.approx(0.03, rel=0.15)
        assert 0 < result.summary.smallest_change[30] < result.summary.smallest_change[5]
        assert result.findings == []
    # The error within a pair adds about a tenth to the two processes' biases. One checkup is good to 11%.
    biases = 0.01 * 2**0.5
    assert 0.95 * biases < np.mean([result.summary.pair_noise for result in results]) < 1.25 * biases


def test_doctor_repeats_itself_given_a_seed():
    assert checkup(Noise(), 2, seed=1).summary == checkup(Noise(), 2, seed=1).summary


def test_doctor_objects_where_the_default_threshold_is_out_of_reach():
    assert codes(checkup(Noise(process_bias=0.08), 10)) == ["noisy-machine"]


def test_a_test_that_gives_no_seed_repeats_too():
    def unseeded():
        device = SimulatedDevice()
        return compare(device.launcher(Work()), device.launcher(Work()), Limits()).summary

    assert unseeded() == unseeded()
