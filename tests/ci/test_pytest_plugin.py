"""`pytest --truetick-against`. The gates go by a recorded metric, so that no outcome rests on real time."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest

import truetick
from support.repositories import Repo
from truetick.ci.pytest_entries import _options_for_workers

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
PLUGIN = PROJECT["entry-points"]["pytest11"]["truetick"]
WITH_ITS_OWN = ["-p", "benchmark", "-p", "xdist", "-n", "2"]
TESTS = """
import pytest
from lib import detect

@pytest.mark.parametrize("model", ["small", "large"])
def test_detect(benchmark, model, pytestconfig):
    assert pytestconfig.getoption("--run-slow")
    assert benchmark(detect, model) == model

def test_async(benchmark):
    async def work():
        return detect("small")
    assert benchmark.pedantic(work, rounds=3) == "small"

def test_wrong(benchmark):
    assert benchmark(detect, "small") == "large"

def test_twice(benchmark):
    benchmark(int), benchmark(int)

def test_unused(benchmark): ...
def test_plain(): ...
"""
LIB = """
from truetick import record

def detect(model):
    record("boxes", {large} if model == "large" else 10)
    return model
"""


@pytest.fixture
def repo(folder):
    repo = Repo(folder)
    conftest = "def pytest_addoption(parser): parser.addoption('--run-slow', action='store_true')"
    repo.commit("Start", {"test_speed.py": TESTS, "lib.py": LIB.format(large=10), "conftest.py": conftest})
    repo.git("checkout", "-b", "change")
    repo.commit("Find more", {"lib.py": LIB.format(large=20)})
    return repo


def run_pytest(*arguments):
    """As in CI, where pytest cuts no message short, and with no plugins but those that are named."""
    env = os.environ | {"CI": "true", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", PLUGIN, "--junitxml=tests.xml", *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def outcomes():
    cases = ElementTree.parse("tests.xml").iter("testcase")
    tags = {case.get("name"): [part.tag for part in case if part.tag != "properties"] for case in cases}
    return {name: "".join(found) or "passed" for name, found in tags.items()}


def test_without_its_flags_it_adds_no_fixture_and_imports_nothing(folder):
    Path("test_it.py").write_text(
        "import sys\ndef test_it(request):\n"
        f"    assert [m for m in sys.modules if 'truetick' in m] == ['truetick', 'truetick.ci', {PLUGIN!r}]\n"
        "def test_fixture(benchmark): ..."
    )
    _, said = run_pytest()
    assert outcomes() == {"test_it": "passed", "test_fixture": "error"}, said


@pytest.mark.slow
@pytest.mark.parametrize(("plugins", "chosen"), [([], "not small"), (WITH_ITS_OWN, "large")])
def test_a_regression_fails_its_own_test(repo, plugins, chosen):
    gate = ["--truetick-against", "main", "--truetick-fail-above=50%", "--truetick-set", "metric=boxes"]
    status, said = run_pytest(*plugins, *gate, "--run-slow", "-k", chosen, "--truetick-output=r.json")
    others = {
        "test_async": "passed",
        "test_wrong": "failure",
        "test_twice": "failure",
        "test_unused": "passed",
        "test_plain": "passed",
    }
    assert (status, outcomes()) == (1, {"test_detect[large]": "failure"} | ({} if plugins else others)), said
    assert "Boxes +100.0%" in said
    assert "exceeds the limit of 50%" in said
    assert said.count("Measured in") == 1
    summary = next(line for line in said.splitlines() if line.startswith("FAILED") and "[large]" in line)
    assert "+100.0%" in summary
    assert "To find the commit" in Path("tests.xml").read_text()
    command = next(
        line for line in said.splitlines() if "truetick bisect 'test_speed.py::test_detect[large]'" in line
    )
    assert all(part in command for part in ("--run-slow", "--repo . --good", "--metric boxes")), command
    assert plugins or "had no comparison: test_speed.py::test_unused" in said
    entries = truetick.load("r.json").summary.check.entries
    assert [entry.outcome for entry in entries] == ["regressed"] + ["passed"] * (not plugins)


@pytest.mark.slow
def test_a_test_that_the_baseline_lacks_is_new_also_from_a_subfolder(repo, monkeypatch):
    repo.commit("Add one", {"speed/test_more.py": "def test_old(): ...", "pytest.ini": ""})
    repo.write({"speed/test_more.py": "import lib\ndef test_new(benchmark): benchmark(int)"})
    monkeypatch.chdir("speed")
    status, said = run_pytest(
        "--truetick-against=HEAD", "--truetick-set=runs=1", "--import-mode=importlib", "-o", "pythonpath=."
    )
    assert (status, "(1 new)" in said, "has no test 'test_new'" in said) == (0, True, True), said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "status", "expected"),
    [
        (["-k", "async", "--truetick-total-time=1ms"], 0, {"test_async": "skipped"}),
        (["-k", "async", "--truetick-total-time=1ms", "--truetick-strict"], 1, {"test_async": "failure"}),
        (["-k", "async or wrong", "-x"], 1, {"test_async": "skipped", "test_wrong": "failure"}),
        (["-k", "plain"], 1, {"test_plain": "passed"}),
    ],
)
def test_what_was_not_compared_does_not_pass(repo, options, status, expected):
    found, said = run_pytest("--truetick-against=main", *options)
    assert (found, outcomes()) == (status, expected), said


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--truetick-fail-above=5%"], "Add --truetick-against"),
        (["--truetick-against=mian"], "--truetick-against mian"),
        (["--truetick-against=main", "--truetick-set=thraeds=1"], "Did you mean 'threads'"),
    ],
)
def test_a_mistake_is_refused_before_any_test_runs(repo, options, message):
    status, said = run_pytest(*options)
    assert (status, message in said, "collected" in said) == (4, True, False), said


def test_workers_get_the_options_that_choose_no_tests():
    given = [
        "-k",
        "tests",
        "tests",
        "--truetick-against",
        "main",
        "--truetick-strict",
        "--slow",
        "--truetick-set=a=1",
        "-o",
        "x=1",
    ]
    assert list(_options_for_workers(given, ["tests"])) == ["--slow", "-o", "x=1"]
