"""JUnit XML, and the files for Bencher and github-action-benchmark."""

import json
from xml.etree import ElementTree

import pytest

from support import results
from truetick.errors import UsageError
from truetick.report.formats import render
from truetick.results.suite import Entry


@pytest.fixture(scope="module")
def check():
    result = results.check(results.HOSTILE, passed=1)
    result.summary.check.entries.append(Entry(name="late", outcome="skipped", reason="The time ran out."))
    return result


def test_junit_has_each_outcome_with_its_reason(check):
    (suite,) = ElementTree.fromstring(render(check, "junit"))
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert [(case.get("name"), case[0].tag) for case in suite] == [
        (results.SHOWN, "failure"),
        ("model0", "system-out"),
        ("broken", "error"),
        ("late", "skipped"),
    ]
    failure = suite[0][0]
    assert "exceeds the limit of 5%" in failure.get("message")
    assert "of the change" in failure.text


def test_a_slowdown_with_no_limit_is_no_junit_failure():
    (suite,) = ElementTree.fromstring(render(results.comparisons(), "junit"))
    assert [case[0].tag for case in suite] == ["system-out"] * 3 + ["error"]
    assert len({case.get("name") for case in suite}) == 4


def test_bencher_gets_the_time_and_the_paired_ratio(check):
    change, benchmarks = check.results[0].summary.comparisons[0], json.loads(render(check, "bencher"))
    assert list(benchmarks) == [results.SHOWN, "model0"]
    measures = benchmarks[results.SHOWN]
    assert measures["latency"] == {"value": change.candidate_median}
    ratio = measures["latency-ratio"]
    assert ratio["lower_value"] < ratio["value"] < ratio["upper_value"]
    # A quarter of the time doubled.
    assert ratio["value"] == pytest.approx(1.25, rel=0.03)


def test_github_action_benchmark_gets_only_what_is_better_when_smaller(check):
    rows = json.loads(render(check, "github_benchmark"))
    assert [(row["name"], row["unit"]) for row in rows[2:]] == [
        ("model0: latency", "ns"),
        ("model0: latency ratio", "ratio"),
    ]


def test_show_exports_a_saved_measurement(cli, folder):
    (result := results.suite()).save("r.json")
    cli("show", "r.json", "--junit", "j.xml", "--bencher", "b.json", "--github-benchmark", "g.json")
    summary = result.results[1].summary
    figures = {"value": summary.median, "lower_value": summary.low, "upper_value": summary.high}
    assert json.loads((folder / "b.json").read_text())["large"]["latency"] == figures
    assert json.loads((folder / "g.json").read_text())[1]["value"] == summary.median
    assert ElementTree.parse("j.xml").getroot().get("errors") == "1"


def test_other_kinds_are_refused():
    with pytest.raises(UsageError, match="--junit is for the results of bench, compare and check"):
        render(results.profiled(), "junit")
