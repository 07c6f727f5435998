"""Tuning on the simulated device, where the best settings are known."""

import itertools
import json

import numpy as np
import pytest

import truetick
from support.races import entrant, race, taking
from truetick.errors import Interrupted, TargetError, UsageError, WorkloadError
from truetick.measure.goals import Goals
from truetick.measure.limits import Limits
from truetick.measure.tune.search import tune
from truetick.results.values import Outputs
from truetick.targets.simulated import Noise, SimulatedDevice

NOISY = Noise(process_bias=0.02)
TWELVE = {"defaults": taking(1.15), "best": taking(1)} | {f"n{n}": taking(1 + 0.03 * n) for n in range(1, 11)}


def statuses(result):
    return {candidate.label: candidate.status for candidate in result.summary.candidates}


def giving(factor, *values, dtype="float32"):
    return taking(factor, outputs=Outputs({"y": np.array(values, dtype)}))


def raising(label, error, from_process=1):
    """That side raises `error` in the first run of each process from that one on."""

    def prepare(entrants):
        make, count = entrants[label].new_launcher, itertools.count(1)

        def fail(_):
            raise error

        def new_launcher():
            launcher = make()
            open_runner = launcher.open

            def open_failing(seed):
                runner = open_runner(seed)
                if next(count) >= from_process:
                    runner.first_run = fail
                return runner

            launcher.open = open_failing
            return launcher

        entrants[label].new_launcher = new_launcher

    return prepare


def test_the_gain_is_that_of_a_fresh_comparison_and_far_losers_get_one_pair():
    result = race(TWELVE)
    summary, (change,) = result.summary, result.comparisons[0].summary.comparisons
    assert (summary.outcome, summary.best) == ("improved", {"arg.way": "best"})
    assert (summary.ratio, summary.low, summary.high) == (change.ratio, change.low, change.high)
    assert summary.low < 1 / 1.15 < summary.high
    assert (change.baseline, change.candidate) == ("defaults", "best")
    raced = {id(process) for match in result.matches for process in match.candidate.processes}
    assert not raced & set(map(id, result.comparisons[0].sides[0].candidate.processes))
    assert {candidate.pairs for candidate in summary.candidates[-5:]} == {1}


@pytest.mark.slow
def test_it_picks_the_best_of_twelve_in_half_the_processes_of_an_even_split():
    results = [race(TWELVE, seed, NOISY) for seed in range(40)]
    assert sum(result.winner.label == "best" for result in results) >= 38
    # An even split takes 154 to be as accurate.
    processes = [sum(candidate.pairs for candidate in result.summary.candidates) for result in results]
    assert np.mean(processes) <= 154 / 2


@pytest.mark.slow
def test_it_seldom_claims_a_gain_among_identical_settings():
    works = dict.fromkeys(TWELVE, taking(1))
    assert sum(bool(race(works, seed, NOISY).summary.best) for seed in range(20)) <= 1


def test_a_tie_keeps_the_defaults_and_says_so(capsys):
    result = race({"defaults": taking(1), "alike": taking(0.995), "slow": taking(1.5)})
    assert (result.summary.outcome, result.summary.best, result.summary.ratio) == ("defaults", {}, 1)
    assert statuses(result) == {"defaults": "best", "alike": "tied", "slow": "behind"}
    truetick.show(result)
    text = capsys.readouterr().out
    assert text.startswith("Keep the defaults")
    assert "alike led the race, but a fresh comparison found a tie" in text
    assert "As flags" not in text


def test_too_much_noise_is_not_called_a_tie(capsys):
    result = race({"defaults": taking(1), "maybe": taking(0.9)}, noise=Noise(process_bias=0.2), max_time=30)
    assert (result.summary.best, statuses(result)["maybe"]) == ({}, "undecided")
    truetick.show(result)
    assert capsys.readouterr().out.startswith("Undecided whether")


@pytest.mark.parametrize("from_process", [1, 2, 4])
def test_a_crash_rules_out_the_side_that_crashed_whenever_it_comes(from_process):
    works = {"defaults": taking(1.3), "sound": taking(1), "frail": taking(0.99)}
    result = race(works, prepare=raising("frail", WorkloadError("It died."), from_process), threshold=0.005)
    assert statuses(result) == {"defaults": "behind", "sound": "best", "frail": "failed"}
    assert result.summary.candidates[2].reason == "It died."


@pytest.mark.parametrize(("label", "error"), [("defaults", WorkloadError), ("fast", TargetError)])
def test_a_failure_of_the_defaults_or_the_target_ends_it_and_keeps_the_race(label, error):
    works = {"defaults": taking(1), "fast": taking(0.5)}
    with pytest.raises(error) as caught:
        race(works, prepare=raising(label, error("It died."), 3))
    assert caught.value.result.summary.outcome == "unconfirmed"


def test_defaults_are_not_said_to_win_when_nothing_else_ran():
    with pytest.raises(WorkloadError, match=r"(?s)No candidate could be measured.*typo: No such option"):
        race(
            {"defaults": taking(1), "typo": taking(1)}, prepare=raising("typo", UsageError("No such option."))
        )


def test_wrong_outputs_are_out_and_another_precision_is_offered_apart(capsys):
    works = {
        "defaults": giving(1, 1.1, 2.2),
        "right": giving(0.8, 1.1, 2.2),
        "wrong": giving(0.2, 1.1, 9),
        "half": giving(0.5, 1.1, 2.2, dtype="float16"),
        "half and wrong": giving(0.3, 1.1, 9, dtype="float16"),
        "overflowing": giving(0.1, 1.1, np.inf, dtype="float16"),
    }
    result = race(works)
    apart, out = "other-precision", "outputs-differ"
    assert list(statuses(result).values()) == ["behind", "best", out, apart, apart, out]
    assert result.summary.offer == 3
    truetick.show(result)
    text = capsys.readouterr().out
    assert "If you can accept another precision, half gives latency -50" in text
    assert "largest error" in text
    assert race(works, tolerance="off").winner.label == "overflowing"


def test_another_precision_that_gains_nothing_is_not_offered():
    works = {"defaults": taking(1), "fast": taking(0.5), "coarse": taking(0.7)}
    result = race(works, prepare=lambda entrants: setattr(entrants["coarse"], "changes_precision", True))
    assert (statuses(result)["coarse"], result.summary.offer) == ("other-precision", None)


SIZED = {
    "defaults": taking(1, values={"memory": 300e6}),
    "hungry": taking(0.5, values={"memory": 900e6}),
    "brisk": taking(0.8, values={"memory": 400e6}),
    "lean": taking(1.5, values={"memory": 100e6}),
}


@pytest.mark.parametrize(
    ("goals", "outcome", "winner"),
    [
        (Goals(budgets={"memory": "500MB"}), "improved", "brisk"),
        (Goals(budgets={"memory": "350MB"}), "defaults", "defaults"),
        (Goals(budgets={"memory": "200MB"}), "fits", "lean"),
        (Goals(budgets={"memory": "50MB"}), "none-fits", None),
        (Goals("memory"), "improved", "lean"),
        (Goals("memory", budgets={"latency": "36ms"}), "fits", "brisk"),
        (Goals("throughput"), "improved", "hungry"),
    ],
)
def test_the_metric_is_the_goal_and_budgets_are_bounds(goals, outcome, winner, capsys):
    result = race(SIZED, noise=Noise(drift=0), goals=goals)
    assert (result.summary.outcome, result.winner and result.winner.label) == (outcome, winner)
    assert [budget.outcome for budget in result.summary.budgets] == ["passed"] * len(
        (winner and goals.budgets) or ()
    )
    if goals.metric == "throughput":
        assert (result.summary.ratio, result.winner.ratio) == pytest.approx((2, 2), rel=0.05)
    truetick.show(result)
    assert (winner or "No settings") in capsys.readouterr().out.splitlines()[0]


def test_the_trade_off_is_free_of_the_machines_drift():
    result = race(SIZED, noise=Noise(drift=0.3))
    figures = [{m.name: m.value for m in candidate.metrics} for candidate in result.summary.candidates]
    for name, truth in (("latency", [1, 0.5, 0.8, 1.5]), ("memory", [1, 3, 4 / 3, 1 / 3])):
        assert [each[name] / figures[0][name] for each in figures] == pytest.approx(truth, rel=0.12)


def test_ctrl_c_keeps_the_best_so_far_without_an_interval(folder, cli):
    works = {"defaults": taking(1), "fast": taking(0.5), "late": taking(0.1)}
    with pytest.raises(Interrupted) as caught:
        race(works, prepare=raising("late", KeyboardInterrupt()))
    result = caught.value.result
    assert (result.interrupted, result.summary.best, result.summary.low) == (True, {"arg.way": "fast"}, None)
    assert statuses(result)["late"] == "untried"
    result.save("kept.json")
    assert "is fast, but it is not confirmed" in cli("show", "kept.json").out


def test_max_time_bounds_the_whole_search_and_names_what_it_left_out():
    result = race({"defaults": taking(1)} | {f"n{n}": taking(0.5) for n in range(60)}, max_time=20)
    assert result.summary.seconds <= 21
    # The gain is plain, but there was no time to see that it lasts.
    assert (result.summary.outcome, result.summary.high < 0.6) == ("unconfirmed", True)
    assert "untried" in statuses(result).values()


def test_changes_that_help_are_combined_and_others_are_not_tried_again():
    device, factors = SimulatedDevice(), {"a": 0.7, "b": 0.85, "idle": 1, "bad": 1.3}

    def space(leader, _):
        for step in [step for step in factors if step not in leader.settings]:
            settings = leader.settings | {step: 1}
            work = taking(np.prod([factors[name] for name in settings]))
            made = entrant(device, "+".join(settings), work, step=step, parent=leader)
            made.settings = settings
            yield made

    result = tune([entrant(device, "defaults", taking(1))], space, Limits(), combines=True)
    assert result.summary.best == {"a": 1, "b": 1}
    assert list(statuses(result)) == ["defaults", *factors, "a+b"]


@pytest.mark.parametrize(
    "edit", [{"ratio": 0.1}, {"best": {"threads": 64}}, {"offer": 7}, {"candidates": []}], ids=str
)
def test_an_edited_result_is_refused(edit, folder, cli):
    saved = json.loads(race({"defaults": taking(1), "fast": taking(0.5)}).to_json())
    saved["summary"] |= edit
    (folder / "edited.json").write_text(json.dumps(saved))
    outcome = cli("show", "edited.json")
    assert (outcome.status, "contradicts itself" in outcome.err) == (2, True)
