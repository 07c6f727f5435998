"""`truetick history`, on folders whose truth is known."""

import csv
import io
import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest

import truetick
from support.commands import codes
from support.histories import commit_id, simulate, write_ratios
from truetick.report.formats import render

FROZEN = Path(__file__).parents[2] / "data" / "history-1"
pytestmark = pytest.mark.usefixtures("folder")


def simulated(changes, commits=40, seed=0, name="h", **options):
    """`changes` has the ratio that each commit made."""
    truth = np.cumsum([math.log(changes.get(number, 1)) for number in range(commits)])
    simulate(name, truth, np.random.default_rng(seed), **options)
    return truetick.history(name).summary.series


def spans(series):
    return [(step.good, step.bad) for step in series.steps]


def at(*commits):
    return [(commit_id(number - 1), commit_id(number)) for number in commits]


def test_a_step_has_its_commit_size_and_command(cli):
    (series,) = simulated({20: 1.2})
    (step,) = series.steps
    assert (spans(series), step.subject, step.is_worse) == (at(20), "Change 20", True)
    assert step.low < 1.2 < step.high
    assert series.drift.low < 1.2 < series.drift.high
    assert step.bisect == f"truetick bisect model.onnx --repo . --good {step.good[:10]} --bad {step.bad[:10]}"
    assert step.bisect in cli("history", "h").out


@pytest.mark.parametrize("lasts", [1, 3])
def test_a_slowdown_that_was_reverted_is_two_steps_and_no_drift(lasts):
    (series,) = simulated({20: 1.3, 20 + lasts: 1 / 1.3})
    assert spans(series) == at(20, 20 + lasts)
    assert series.drift.low < 1 < series.drift.high


def test_a_creep_is_a_drift_with_no_commit_to_blame(cli):
    (series,) = simulated(dict.fromkeys(range(1, 61), 1.005), commits=61)
    assert not series.steps
    assert series.drift.low < 1.005**60 < series.drift.high
    failed = cli("history", "h", "--fail-above", "20%")
    assert (failed.status, "a little at a time" in failed.out) == (1, True)
    assert cli("history", "h", "--fail-above", "20%", "--since", commit_id(50)[:8], "--strict").status == 0


def test_steady_series_on_changing_runners_have_no_steps_and_honest_intervals():
    names = tuple(f"m{number}" for number in range(60))
    simulate("h", np.zeros((50, 60)), np.random.default_rng(0), runners=3, names=names)
    series = truetick.history("h").summary.series
    assert len(series) == 180
    assert sum(bool(each.steps) for each in series) <= 1
    assert 0.93 < np.mean([each.drift.low < 1 < each.drift.high for each in series]) < 1


def test_one_wild_ratio_is_neither_a_step_nor_a_drift():
    simulated({})
    write_ratios("h", 39, 40, [1.0], [0.01], machine="runner 0")
    write_ratios("h", 0, 40, [1.25], [0.01], machine="runner 0", is_anchor=True)
    result = truetick.history("h", fail_above="10%")
    assert (result.summary.series[0].steps, result.summary.outcome) == ([], "passed")
    assert codes(result) == ["ratios-disagree"]


def test_an_accepted_step_stops_failing_and_hides_no_later_one(cli):
    simulated({10: 1.3}, runners=2)
    assert cli("history", "h", "--fail-above", "10%").status == 1
    assert "--since" in cli("history", "h", "--accept", commit_id(30)).err
    assert cli("history", "h", "--accept", commit_id(10)[:7], "--reason", "A larger model").status == 0
    passed = cli("history", "h", "--fail-above", "10%", "--strict")
    assert (passed.status, "Accepted: A larger model" in passed.out) == (0, True)
    shutil.rmtree("h/ratios")
    simulated({10: 1.3, 30: 1.2}, runners=2)
    assert cli("history", "h", "--fail-above", "10%").status == 1


@pytest.mark.parametrize(("later", "fails", "drift"), [(1 / 1.3, True, 1.3), (0.85, False, 1.105)])
def test_an_accepted_step_that_was_reverted_excuses_nothing(later, fails, drift):
    simulated({10: 1.3, 20: later, 30: 1.3})
    (series,) = truetick.history("h", accept=commit_id(10), fail_above="20%").summary.series
    assert (series.gate.outcome == "regressed") == fails
    assert series.gate.low < drift < series.gate.high


def test_a_step_that_was_accepted_on_one_machine_excuses_nothing_on_another(cli):
    for machine, ratios in {"stepped": [1.3, 1, 1], "other": [1, 1, 1.2]}.items():
        for commit, ratio in enumerate(ratios):
            write_ratios("h", commit, commit + 1, [ratio], [0.002], machine=machine)
    result = truetick.history("h", accept=commit_id(1), fail_above="10%")
    gates = {s.machine: (s.gate.outcome, round(s.gate.ratio, 2)) for s in result.summary.series}
    assert gates == {"stepped": ("passed", 1), "other": ("regressed", 1.2)}
    assert cli("history", "h", "--fail-above", "10%").out.count("Without the accepted steps") == 1


def test_a_few_milliseconds_of_loading_are_shown_only_on_request(cli):
    write_ratios("h", 0, 1, [1.0, 1.3, 1.3], [0.002] * 3, metrics=("latency", "load", "memory"))
    shown = cli("history", "h").out
    assert ("model, peak memory" in shown, "model, load" in shown) == (True, False)
    assert "model, load" in cli("history", "h", "--metric", "load").out


def test_a_falling_rate_is_worse():
    write_ratios("h", 0, 1, [1.0, 0.8], [0.002] * 2, metrics=("latency", "throughput"))
    result = truetick.history("h", fail_above={"latency": "5%", "throughput": "15%"})
    assert [(s.metric, s.gate.outcome) for s in result.summary.series] == [
        ("throughput", "regressed"),
        ("latency", "passed"),
    ]
    assert result.summary.series[0].steps[0].is_worse
    assert truetick.history("h", metric="throughput", fail_above="25%").summary.outcome == "passed"


def test_a_machine_that_is_gone_has_no_gate_and_an_entry_that_fell_silent_cannot_pass():
    write_ratios("h", 0, 1, [1.5, 1.0], [0.002] * 2, names=("model", "silent"), machine="old")
    path = write_ratios("h", 1, 50, [1.0], [0.002], machine="new")
    path.write_text(path.read_text().replace('"suite":["model"]', '"suite":["model","silent"]'))
    series = truetick.history("h", fail_above="5%").summary.series
    assert {(s.name, s.machine): s.gate and s.gate.outcome for s in series} == {
        ("model", "old"): None,
        ("model", "new"): "passed",
        ("silent", "old"): "undecided",
    }


def test_a_gap_that_nothing_bridges_cannot_pass(cli):
    write_ratios("h", 0, 1, [1.0], [0.002])
    write_ratios("h", 1, 4, [1.0], [0.002], names=("other",))
    write_ratios("h", 4, 5, [1.01], [0.002])
    result = truetick.history("h", fail_above="5%")
    series, retired = result.summary.series
    assert [point.commit for point in series.points] == [commit_id(4), commit_id(5)]
    assert (result.summary.outcome, codes(result)) == ("undecided", ["history-gap"])
    assert (retired.retired, retired.gate) == (True, None)
    assert cli("history", "h", "--fail-above", "5%", "--strict").status == 4
    assert "a gap hides" in cli("history", "h").out
    write_ratios("h", 0, 5, [1.3], [0.002], is_anchor=True)
    assert spans(truetick.history("h").summary.series[0]) == [(commit_id(1), commit_id(4))]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "",
        lambda text: "{}",
        lambda text: text.replace('"ratios":[1.0]', '"ratios":[0]'),
        lambda text: text.replace('"ratios":[1.0]', '"ratios":[1,1]'),
        lambda text: text.replace('"machine"', '"other"'),
        lambda text: text.replace(commit_id(2), "; rm -r ~"),
    ],
)
def test_a_damaged_file_is_named_and_costs_only_itself(damage):
    write_ratios("h", 0, 1, [1.0], [0.01])
    path = write_ratios("h", 1, 2, [1.0], [0.01])
    path.write_text(damage(path.read_text()))
    result = truetick.history("h")
    assert (result.summary.series[0].count, codes(result)) == (2, ["history-damaged"])
    assert path.name in result.findings[0].message


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("nowhere", "--record nowhere"),
        ("h --metric latancy", "'latency'"),
        ("h --fail-above memory=5%", "Unknown metric"),
        ("h --only modle", "'model'"),
        ("h --since v9", "no commit of this history"),
        (f"h --since {commit_id(1)}", "Check --since"),
        ("h --reason why", "--accept"),
        ("newer", "Upgrade truetick"),
    ],
)
def test_bad_input_gets_the_next_step(cli, arguments, words):
    write_ratios("h", 0, 1, [1.0], [0.01])
    write_ratios("newer", 0, 1, [1.0], [0.01]).write_text('{"version": 2}')
    result = cli("history", *arguments.split())
    assert (result.status, words in result.err) == (2, True), result.err


def test_every_form_keeps_a_name_as_text(cli):
    name = "=<b>x"
    simulated({5: 1.3}, commits=9, names=(name,))
    assert cli("history", "h", "-o", "saved.json").status == 0
    result = truetick.load("saved.json")
    page = render(result, "html").decode()
    assert ("<svg" in page, name in page, "=&lt;b&gt;x" in page) == (True, False, True)
    rows = list(csv.DictReader(io.StringIO(render(result, "csv").decode())))
    assert [(row["name"], row["commit"]) for row in rows] == [(f"'{name}", commit_id(n)) for n in range(9)]


def test_the_first_format_still_opens(cli, snapshot):
    """tests/data/history-1 was recorded on a real repository, and is never rewritten."""
    result = cli("history", FROZEN, "--fail-above", "10%", "--json")
    (series,) = (s for s in json.loads(result.out)["summary"]["series"] if s["metric"] == "latency")
    (step,) = series["steps"]
    assert (result.status, series["name"], series["former_names"]) == (0, "network", ["net"])
    assert (step["subject"], step["operators"][0]["name"], step["accepted"]) == ("Merge feat", "encode", True)
    assert series["drift"]["ratio"] == pytest.approx(1.24, abs=0.01)
    assert cli("history", FROZEN).out == snapshot
