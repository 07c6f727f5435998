"""One of pytest-benchmark's tests as a workload."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick
from support.commands import write
from support.repositories import Repo
from truetick.plan.choices import make_request
from truetick.plan.jobs import launchers_for
from truetick.targets.interfaces import Turn
from truetick.workloads.request import split_function
from truetick.workloads.resolve import kind_of, resolve

TESTS = """
import asyncio, gc, json, threading
import pytest

events, local = [], threading.local()

@pytest.fixture
def log():
    yield events.append
    json.dump(events, open("events.json", "w"))

class TestGroup:
    @pytest.mark.benchmark(group="g", disable_gc=True)
    @pytest.mark.parametrize("name", ["a::b.py:c", "other"])
    def test_call(self, benchmark, log, name):
        local.value = "inside"
        benchmark(lambda *a, **k: log([*a, k, local.value, gc.isenabled()]), name, key=1)

def test_pedantic(benchmark, log):
    numbers = iter(range(1000))
    benchmark.pedantic(log, setup=lambda: ((next(numbers),), {}), teardown=lambda n: log(f"end {n}"))

def test_async(benchmark, log):
    async def work():
        await asyncio.sleep(0)
        log("awaited")
    async def inside():
        await benchmark(work)
    asyncio.run(inside())

def test_unused(benchmark): ...
def test_skipped(benchmark): pytest.skip("no GPU")
def test_broken(benchmark): raise KeyError("weights")
"""


@pytest.fixture(autouse=True)
def project(folder, monkeypatch):
    """Without pytest-benchmark, though the project has its options and hooks."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    # The events are written at teardown, which a busy machine must not cut short.
    monkeypatch.setattr("truetick.worker.supervisor._EXIT_SECONDS", 60)
    write("test_speed.py", TESTS)
    write("pytest.ini", "[pytest]\naddopts = --benchmark-skip --benchmark-sort name --strict-markers -k none")
    write("conftest.py", "def pytest_benchmark_update_json(config): ...")


def events_of(test):
    """Of a first run and two more."""
    with launchers_for(resolve(make_request(f"test_speed.py::{test}", {}, test), 120)) as (launcher,):
        runner = launcher.open(0)
        try:
            runner.wait()
            runner.first_run(False)
            runner.time(Turn(runs=2))
        finally:
            runner.close()
    return json.loads(Path("events.json").read_text())


def test_the_runs_take_place_inside_the_test():
    assert events_of("TestGroup::test_call[a::b.py:c]") == [["a::b.py:c", {"key": 1}, "inside", False]] * 3


def test_pedantic_sets_up_and_tears_down_each_run():
    assert events_of("test_pedantic") == [0, "end 0", 1, "end 1", 2, "end 2"]


def test_a_coroutine_is_awaited_even_within_a_running_loop():
    assert events_of("test_async") == ["awaited"] * 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("test", "error", "said"),
    [
        ("test_pedantik", truetick.UsageError, "Did you mean 'test_pedantic'"),
        ("TestGroup::test_call", truetick.UsageError, r"Name one of them: .*test_call\[other\]"),
        ("test_unused", truetick.UsageError, "nothing to time"),
        ("test_skipped", truetick.UsageError, "Skipped: no GPU"),
        ("test_broken", truetick.WorkloadError, r"KeyError: 'weights' \(at test_speed.py"),
    ],
)
def test_a_test_that_cannot_be_timed_says_why(test, error, said):
    with pytest.raises(error, match=said):
        events_of(test)


@given(st.text())
def test_a_parameter_may_hold_any_text(text):
    assert split_function(f"a.py::test[{text}]") == ("a.py", f"::test[{text}]")


def test_an_id_is_split_at_its_file():
    assert split_function("a/t.py::C::t[x.py::y.elf]") == ("a/t.py", "::C::t[x.py::y.elf]")
    assert kind_of("t.py::t[model.onnx]") == "function"
    with pytest.raises(truetick.UsageError, match="--arg does not apply to the test"):
        truetick.bench("test_speed.py::test_pedantic", arg={"n": 1})


@pytest.mark.slow
def test_bisect_follows_a_test(folder):
    test = "import truetick, lib\ndef test_it(benchmark):\n    benchmark(truetick.record, 'boxes', lib.N)"
    Path("pytest.ini").unlink()
    repo = Repo(folder)
    commits = [
        repo.commit(f"Change {at}", {"test_it.py": test, "lib.py": f"N = {boxes}  # {at}"})
        for at, boxes in enumerate([10, 20, 20])
    ]
    found = truetick.bisect("test_it.py::test_it", repo=".", good=commits[0], bad="HEAD", metric="boxes")
    assert [commits[1].startswith(step.bad) for step in found.summary.culprits] == [True]
