"""Metrics of real processes, through the command and the API. No assertion rests on elapsed time."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import truetick
from support.commands import require_program, write
from support.suites import commit, git, write_suite

MIB = 2**20
WORK = """
    import os, subprocess, sys
    from truetick import record

    held = []
    SIZE, QUALITY = 0, 1.0

    def hold(mib=0):
        if not held:
            held.append(b"x" * ((mib or SIZE) << 20))

    def forks():
        if not held:
            hold(60)
            ready, told = os.pipe()
            for _ in range(2):
                if not os.fork():
                    own = b"y" * (40 << 20)
                    os.write(told, b"!")
                    sys.stdin.read(), os.read(os.pipe()[0], 1)
                os.read(ready, 1)

    def counts(boxes=3):
        record("boxes", boxes, better="higher")
        record("nms", 2.0, unit="ms")

    def clashes():
        record("memory", 1)

    def classify(x, flip=False):
        return {"logits": (-x if flip and x[0] > 1 else x) * QUALITY}

    def top1(inputs, outputs, name):
        print("scoring")
        return outputs["logits"].argmax() == int(name.endswith("1.npy"))

    def total(inputs, outputs):
        return outputs["logits"].sum() / inputs["x"].sum()
"""
HOLDER = "import time; held = b'x' * (60 << 20); time.sleep(0.5)"


@pytest.fixture(autouse=True)
def work(folder):
    write("work.py", WORK)
    Path("inputs").mkdir()
    for number, values in enumerate(([2.0, 1.0], [0.0, 1.0], [1.0, 0.0], [0.5, 0.1])):
        np.save(f"inputs/{number}", values)


def figures(*workloads, **options):
    return {m.name: m.value for m in truetick.bench(*workloads, runs=1, **options).summary.metrics}


def test_a_known_allocation_is_the_workloads_share_of_memory():
    found = figures("work.py:hold", arg={"mib": 100})
    assert found["model-memory"] == pytest.approx(100 * MIB, rel=0.05)
    assert 5e6 < found["memory"] - found["model-memory"] < 30e6


def test_helper_processes_count_and_the_pages_that_they_share_count_once():
    assert figures("work.py:forks")["model-memory"] == pytest.approx((60 + 2 * 40) * MIB, rel=0.05)


@pytest.mark.slow
def test_a_command_agrees_with_gnu_time_and_a_pipeline_is_the_sum_of_its_parts():
    require_program("/usr/bin/time", "time")
    words = [sys.executable, "-c", HOLDER]
    peak = 1024 * int(subprocess.run(["/usr/bin/time", "-f", "%M", *words], capture_output=True).stderr)
    assert figures(cmd=shlex.join(words))["memory"] == pytest.approx(peak, rel=0.05)
    assert figures(cmd=" | ".join([shlex.join(words)] * 2))["memory"] == pytest.approx(2 * peak, rel=0.07)


def test_a_limit_on_memory_sets_the_exit_status(cli):
    asked = "compare", "work.py:hold", "--vary", "arg.mib=1,60", "--runs", 4, "--no-explain"
    shown = cli(*asked, "--metric", "memory", "--fail-above", "10%", "-o", "a.json")
    assert shown.status == 1
    assert "mib=60 is worse than mib=1: peak memory +" in shown.out.splitlines()[0]
    assert cli("show", "a.json").out == shown.out


def test_a_workloads_own_metrics_are_gated_and_budgeted_in_their_units(cli):
    asked = "compare", "work.py:counts", "--vary", "arg.boxes=4,3", "--runs", 3, "--json"
    shown = cli(*asked, "--fail-above", "boxes=10%", "--budget", "nms=2500us")
    (change,) = json.loads(shown.out)["summary"]["comparisons"]
    assert (shown.status, change["gate"]["ratio"]) == (1, pytest.approx(0.75))
    assert [(b["outcome"], b["limit"], b["value"]) for b in change["budgets"]] == [("passed", 2.5, 2)]


def test_callables_record_apart_and_record_does_nothing_to_a_later_measurement():
    truetick.record("boxes", 99, unit="other")
    result = truetick.compare(
        lambda: truetick.record("boxes", 2), lambda: truetick.record("boxes", 3), runs=3
    )
    found = [(m.baseline, m.candidate) for m in result.summary.comparisons[0].metrics if m.name == "boxes"]
    assert found == [(2, 3)]


@pytest.mark.slow
def test_the_score_and_the_accuracy_cover_every_input_and_differing_outputs_can_fail_a_gate(cli):
    asked = "compare", "work.py:classify", "--vary", "arg.flip=False,True", "--input", "x=inputs", "--runs", 3
    shown = cli(*asked, "--score", "work.py:top1", "--fail-if-outputs-differ", "--json")
    (change,) = json.loads(shown.out)["summary"]["comparisons"]
    (score,) = (metric for metric in change["metrics"] if metric["name"] == "score")
    assert (shown.status, score["baseline"], score["candidate"], score["verdict"]) == (1, 1, 0.75, "worse")
    assert change["outputs"]["accuracy"] == [
        {"name": "logits", "max_error": 4, "cosine": pytest.approx(-1), "top1": 0.75}
    ]


def test_throughput_counts_items():
    result = truetick.bench("work.py:counts", arg={"boxes": 8}, items="boxes", runs=1)
    (rate,) = (metric for metric in result.summary.metrics if metric.name == "throughput")
    assert (rate.value, rate.unit) == (pytest.approx(8 * result.summary.throughput), "1/s")


def test_a_suites_table_says_that_the_outputs_failed_and_not_the_latency(cli):
    write("answer.py", "def run(): return 1")
    write_suite(
        {"workload": "answer.py:run", "runs": 2, "explain": False, "fail_if_outputs_differ": True},
        fail_above="100000%",
    )
    commit()
    write("answer.py", "def run(): return 20")
    checked = cli("check", "--against", "main")
    assert (checked.status, "regressed (outputs)" in checked.out) == (1, True)


@pytest.mark.slow
def test_a_suite_gates_memory_and_a_budget_needs_no_baseline(cli):
    entry = {"workload": "work.py:hold", "runs": 4, "explain": False, "budget.memory": "50MB"}
    write_suite(entry, **{"fail_above.latency": "100000%", "fail_above.memory": "10%"})
    commit()
    write("work.py", WORK.replace("0, 1.0", "90, 1.0"))
    checked = cli("check", "--against", "main")
    assert (checked.status, "Peak memory +" in checked.out, "Over budget" in checked.out) == (1, True, True)
    alone = cli("check")
    assert (alone.status, alone.out.startswith("FAIL: a budget is broken")) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "culprit"),
    [
        ("work.py:hold --metric memory --threshold 20%", 2),
        ("work.py:hold --budget memory=50MB --on exec:sh --threshold 20%", 2),
        ("work.py:classify --metric score --score work.py:total --input x=inputs", 4),
    ],
)
def test_a_bisection_names_the_commit_that_changed_the_metric(cli, options, culprit):
    commits = []
    for number in range(6):
        write("work.py", WORK.replace("0, 1.0", f"{90 * (number >= 2)}, {0.5 if number >= 4 else 1}"))
        commit()
        commits.append(git("rev-parse", "HEAD"))
    shown = cli("bisect", *options.split(), "--good", commits[0], "--bad", "main", "--json")
    assert [step["bad"] for step in json.loads(shown.out)["summary"]["culprits"]] == [commits[culprit]]
    assert shown.status == ("--budget" in options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bench work.py:hold --metric memroy", "Did you mean 'memory'?"),
        ("bench --cmd ./never --metric boxes", "Unknown metric 'boxes'. Choose from: cpu, first-run"),
        ("bench --cmd ./never --budget load=1s", "load cannot be measured for the command"),
        ("bench work.py:hold --budget p99=20MB", "--budget p99 takes a duration"),
        ("bench work.py:hold --budget memory=20ms", "--budget memory takes a size"),
        ("bench work.py:hold --metric score", "score needs --score"),
        ("bench work.py:hold --metric cpu --cold", "cpu cannot be measured with --cold"),
        ("bench work.py:hold --fail-above 5%", "use --budget"),
        ("bench work.py:hold --items many", "--items takes a number"),
        ("bench work.py:hold --score work.py:forks", "Have it take (inputs, outputs)"),
        ("bench work.py:hold --score work.py:total --runs 1", "--score has no outputs to score"),
        ("bench work.py:counts --metric box --runs 1", "no reading of the metric 'box'"),
        ("bench net.tflite --on adb:x --metric memory", "memory cannot be measured on adb:x"),
        ("compare work.py:hold --vary metric=latency,memory", "The metric is the same for every side"),
        ("compare work.py:hold work.py:forks --fail-above device=5%", "needs --metric device"),
        ("compare work.py:hold work.py:forks --fail-above memory=10MB", "takes a percentage"),
        ("profile work.py:hold --metric memory", "A profile is of time"),
    ],
)
def test_what_cannot_be_measured_is_refused(cli, arguments, message):
    refused = cli(*arguments.split())
    assert (refused.status, message in refused.err) == (2, True), refused.err


def test_a_mistake_in_a_suite_is_refused_before_anything_runs(cli):
    write_suite({"cmd": "touch ran"}, {"cmd": "true", "budget.load": "1s"})
    refused = cli("check")
    assert (refused.status, "[[entry]] 2" in refused.err, Path("ran").exists()) == (2, True, False)


def test_a_workload_cannot_record_one_of_trueticks_own(cli):
    assert "truetick measures 'memory' itself" in cli("bench", "work.py:clashes").err


def test_a_comparison_of_format_1_shows_the_metrics_that_it_holds(cli):
    shown = cli("show", Path(__file__).parents[1] / "data/v1/comparison.json.gz")
    assert "first run" in shown.out
