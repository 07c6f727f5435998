"""`truetick tune` on real workloads. No test rests on which candidate is faster."""

import shlex
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick
from support.commands import write
from truetick.measure.limits import Limits
from truetick.plan.choices import flatten
from truetick.plan.tuning import _SettingsSpace
from truetick.report.views.tuning import as_flags, as_toml
from truetick.results.subject import Subject, Workload
from truetick.suite.file import parse_suite

COSTLY = """
import truetick
def run(block):
    if block == 13:
        raise ValueError("unlucky")
    truetick.record("cost", 1 + abs(block - 32))
    return float(block == 33)
"""


@pytest.mark.slow
def test_a_function_with_no_default_for_what_is_varied(folder, cli):
    write("work.py", COSTLY)
    outcome = cli("tune", "work.py:run", "--vary", "arg.block=8,13,30,33", "--metric", "cost", "-o", "t.json")
    summary = truetick.load("t.json").summary
    assert (outcome.status, summary.best, summary.ratio) == (0, {"arg.block": 30}, pytest.approx(3 / 25))
    assert [each.status for each in summary.candidates] == ["behind", "failed", "best", "outputs-differ"]
    assert all(text in outcome.out for text in ("--arg block=30", "unlucky", "block=8 stands in"))
    assert cli("show", "t.json").out == outcome.out


@pytest.mark.slow
def test_a_command_that_cannot_keep_its_budget_exits_with_1(cli):
    outcome = cli("tune", "--cmd", "true", "--vary", "env.MODE=a", "--budget", "latency=1us")
    assert (outcome.status, outcome.out.startswith("No settings")) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give a workload"),
        ("--cmd true", "List it with --vary"),
        ("--cmd true --cmd false --vary threads=1", "one workload"),
        ("--cmd true --vary threads=", "no values"),
        ("--cmd true --vary threads=1,many", "--threads"),
        ("--cmd true --vary thread=1", "Did you mean 'threads'"),
        ("--cmd true --vary git=a,b", "not revisions"),
        ("--cmd true --vary arg.n=1", "does not apply"),
        ("--cmd true --vary threads=1 --metric size", "cannot be measured"),
        ("missing.onnx", "no such file"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(arguments, message, cli):
    outcome = cli("tune", *arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_models_candidates_suit_the_machine_and_leave_given_settings_alone(lrn_cnn, bare_python):
    subject = Subject(workload=Workload(kind="model", name=lrn_cnn), label="defaults", threads=6)
    subject.environment.machine.cpus = list(range(12))

    def tried(**settings):
        space = _SettingsSpace(lrn_cnn, flatten({"python": bare_python, **settings}), Limits(), 20)
        return space.around(space.defaults, subject)

    assert [e.settings["threads"] for e in tried() if "threads" in e.settings] == [1, 2, 4, 8, 12]
    assert [e.label for e in tried() if e.changes_precision] == ["session.set_denormal_as_zero=1"]
    assert not any("runtime" in each.settings for each in tried())
    keys = {key for each in tried(threads=2, option={"optimization": "all"}) for key in each.settings}
    assert "option.enable_cpu_mem_arena" in keys
    assert not keys & {"threads", "option.optimization"}


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"])))
def test_any_value_survives_a_shell_and_toml(value):
    assert shlex.split(as_flags({"env.A": value})) == ["--env", f"A={value}"]
    assert tomllib.loads(as_toml({"option.a.b": value})[0]) == {"option": {"a.b": value}}


def test_the_toml_is_what_check_reads():
    best = {"threads": 2, "option.session.x": "0", "with.numpy": "numpy==2.0", "cold": True, "cpus": "0,1"}
    text = "\n".join(["[[entry]]", 'workload = "m.onnx"', *as_toml(best)])
    (entry,) = parse_suite(text.encode(), "truetick.toml", check_files=False)
    assert entry.values == best | {"cold": "true"}
    assert as_flags(best) == "--threads 2 --option session.x=0 --with numpy==2.0 --cold --cpus 0,1"
