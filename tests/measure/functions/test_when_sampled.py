"""When functions are sampled, on the simulated device, and what is made of the result."""

import json

import pytest
from msgspec import UNSET
from msgspec.structs import replace

import truetick
from support.commands import codes
from support.results import HOSTILE, SHOWN
from support.sampling import Sampleable
from truetick.errors import Interrupted, UsageError, WorkloadError
from truetick.measure.compare import compare
from truetick.measure.functions.compare import add_functions
from truetick.measure.functions.sampler import SideSampler
from truetick.measure.limits import Limits
from truetick.measure.profile import profile
from truetick.report.formats import render
from truetick.targets.interfaces import Turn
from truetick.targets.simulated import SimulatedDevice, Work

MS = 1e6


def compared(factor=2, name="small", limits=None, **work):
    device, limits = SimulatedDevice(1), Limits(seed=1, **limits or {})
    old, new = (
        Sampleable(device, {"large": 8 * MS, name: time}, label, **work)
        for label, time in (("old", 2 * MS), ("new", 2 * MS * factor))
    )
    result = compare(old, new, limits)
    (change,), began = result.summary.comparisons, device.seconds
    before = replace(change)
    add_functions(result, old, new, limits)
    assert replace(change, functions=UNSET, sampling=UNSET) == before
    assert device.open_runners == 0
    return result, change, device.seconds - began


def test_a_change_without_operators_is_explained_in_few_pairs():
    _, change, _ = compared()
    assert (change.sampling.blamed, change.sampling.pairs) == (["small"], 4)
    assert change.functions[0].low < 2 * MS < change.functions[0].high


@pytest.mark.parametrize(
    "case",
    [
        {"factor": 1},
        {"limits": {"functions": False}},
        {"limits": {"explain": False}},
        {"with_operators": True, "startup_seconds": 0.6},
    ],
)
def test_no_time_is_spent_where_it_is_not_wanted_or_not_cheap(case):
    _, change, seconds = compared(**case)
    assert (bool(change.sampling), seconds) == (False, 0)


def test_beside_operators_it_adds_at_most_two_seconds():
    _, change, seconds = compared(with_operators=True, startup_seconds=0.02)
    assert change.sampling
    assert seconds <= 2


def test_it_gives_up_early_where_its_pairs_prove_slower_than_the_timed_ones(monkeypatch):
    start = SideSampler.begin

    def slowly(self, live):
        start(self, live)
        live.runner.time(Turn(50, 1, 0, 0))

    monkeypatch.setattr(SideSampler, "begin", slowly)
    result, change, seconds = compared(with_operators=True, startup_seconds=0.02)
    assert 0 < seconds <= 2
    assert [change.sampling, change.functions, result.sides[0].baseline.samples] == [UNSET] * 3
    assert "functions-not-sampled" in codes(result)


def test_a_time_limit_that_leaves_no_room_is_kept_and_the_flag_is_named():
    result, _, seconds = compared(limits={"max_time": 15}, startup_seconds=1)
    assert seconds == 0
    assert "Add --functions" in result.findings[-1].message


def test_when_asked_it_samples_identical_sides_and_blames_nothing():
    _, change, _ = compared(1, limits={"functions": True})
    assert (len(change.functions), change.sampling.blamed) == (2, [])


def test_a_failure_or_ctrl_c_costs_only_the_functions():
    result, change, _ = compared(failure=WorkloadError("It crashed."))
    assert (change.verdict, codes(result)[-1]) == ("slower", "sampling-failed")
    with pytest.raises(Interrupted) as raised:
        compared(failure=KeyboardInterrupt())
    assert raised.value.result.summary.comparisons[0].verdict == "slower"


def test_a_target_that_cannot_be_sampled_says_so_only_when_asked():
    launcher = SimulatedDevice().launcher(Work())
    found = [codes(profile(launcher, Limits(functions=asked))) for asked in (None, True)]
    assert ["functions-not-sampled" in each for each in found] == [False, True]


def test_a_profile_without_operators_is_its_functions(folder):
    launcher = Sampleable(SimulatedDevice(), {"large": 8 * MS, HOSTILE + ";": 2 * MS}, "app")
    profile(launcher, Limits()).save("profile.json")
    result = truetick.load("profile.json")
    assert "80% of the sampled time is in large (app.py)." in render(result, "markdown").decode()
    lines = dict(line.rsplit(" ", 1) for line in render(result, "collapsed").decode().splitlines())
    assert int(lines[f"{SHOWN.replace(';', ',')}, (app.py)"]) == pytest.approx(
        0.2 * result.summary.total, 0.01
    )
    with pytest.raises(UsageError, match="Leave out --no-functions"):
        profile(launcher, Limits(functions=False))


def test_a_refused_workload_that_signals_disturb_gets_turns_long_enough_for_the_cpu_timer(monkeypatch):
    lengths, take = {False: [], True: []}, SideSampler.take

    def noting(self, turn, period, gentle):
        lengths[gentle].append(turn.runs * turn.batch)
        take(self, turn, period, gentle)

    monkeypatch.setattr(SideSampler, "take", noting)
    monkeypatch.setattr(SideSampler, "is_cut_short", lambda _: True)
    profile(Sampleable(SimulatedDevice(), {"large": 10 * MS}, "app"), Limits())
    assert max(lengths[False]) <= 3 < 30 <= min(lengths[True])


def test_the_exports_of_a_comparison_have_both_sides(folder):
    result, change, _ = compared()
    result.save("result.json")
    exported = json.loads(render(truetick.load("result.json"), "speedscope"))
    names = [frame["name"] for frame in exported["shared"]["frames"]]
    small = [
        dict(zip((names[stack[-1]] for stack in side["samples"]), side["weights"], strict=True))[
            "small (app.py)"
        ]
        for side in exported["profiles"]
    ]
    assert small == pytest.approx([change.functions[0].baseline, change.functions[0].candidate], rel=0.1)
    assert ": old (baseline);small (app.py) " in render(result, "collapsed").decode()
    assert render(result, "csv").decode().count("\nfunction,") == 2
    with pytest.raises(UsageError, match="Measure with --functions"):
        render(compared(1)[0], "speedscope")


@pytest.mark.parametrize(
    ("asked", "sees_python", "levels"),
    [(None, False, []), (None, True, ["info"]), (True, False, ["warning"]), (True, True, ["warning"])],
)
def test_beside_operators_a_refusal_is_a_warning_only_if_functions_were_asked_for(
    monkeypatch, asked, sees_python, levels
):
    monkeypatch.setattr(SideSampler, "saw_nothing", not sees_python)
    launcher = Sampleable(SimulatedDevice(), {"large": 2 * MS}, "app", with_operators=True)
    profiled = profile(launcher, Limits(functions=asked))
    result, change, _ = compared(limits={"functions": asked}, with_operators=True, startup_seconds=0.02)
    for each in (profiled, result):
        assert [finding.severity for finding in each.findings if finding.code == "sampling-refused"] == levels
    assert bool(profiled.summary.sampling) == bool(change.sampling) == bool(levels)


@pytest.mark.parametrize(("queued", "is_busy"), [(0.7, True), (0, False)])
def test_waits_for_a_core_that_only_the_samples_show_make_a_busy_machine(queued, is_busy):
    launcher = Sampleable(SimulatedDevice(), {"large": 2 * MS}, "app", queued=queued)
    assert ("busy-machine" in codes(profile(launcher, Limits()))) == is_busy
