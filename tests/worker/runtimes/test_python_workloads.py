"""Ways in which a user's own function could be given a wrong number or a wrong output check."""

import os
import random
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import pytest

import truetick
from support.commands import codes, write


def outputs_of(*workloads, **options):
    return truetick.compare(*workloads, runs=6, **options).summary.comparisons[0].outputs


@pytest.mark.parametrize("lazy", [lambda: map(abs, [1]), lambda: iter([1]), lambda: Future()])
def test_work_that_may_not_have_run_is_refused(lazy):
    with pytest.raises(truetick.UsageError, match="may not have run yet"):
        truetick.bench(lazy, runs=3)


def test_a_closure_keeps_its_own_exception_as_the_cause():
    with pytest.raises(truetick.WorkloadError) as caught:
        truetick.bench(lambda: 1 / 0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_arguments_written_as_text_are_literals_and_strings_stay_strings():
    seen = set()
    truetick.compare(lambda n, s: seen.add((n, s)), vary="arg.n=1,2", arg={"s": "3"}, runs=3)
    truetick.compare(lambda n, s: seen.add((n, s)), vary={"arg.n": range(5, 7)}, arg=["s=3"], runs=3)
    assert seen == {(1, "3"), (2, "3"), (5, 3), (6, 3)}


@pytest.mark.slow
def test_outputs_that_cannot_be_held_together_are_not_compared():
    assert outputs_of(lambda: {"loss": 1.0}, lambda: {"accuracy": 1.0}).status == "not-compared"
    assert "Seed its" in outputs_of(lambda: random.random(), lambda: random.random()).text
    arrays = {"input.x": [np.ones(3), np.zeros(3)]}
    assert "different inputs" in outputs_of(lambda x: x, vary=arrays).text


@pytest.mark.slow
def test_a_large_batch_of_class_probabilities_is_compared():
    def rows(p):
        return [{"cat": p, "dog": 1 - p} for _ in range(6000)]

    assert outputs_of(rows, vary={"arg.p": [0.25, 0.75]}).status == "differ"


def test_a_function_in_a_package_may_use_relative_imports(folder):
    Path("engine/ops").mkdir(parents=True)
    write("engine/__init__.py", "")
    write("engine/sizes.py", "N = 7")
    write("engine/ops/__init__.py", "")
    write("engine/ops/work.py", "from ..sizes import N\ndef run():\n    assert N == 7")
    assert truetick.bench("engine/ops/work.py:run", runs=1).summary.count == 1


def test_a_late_failure_keeps_the_samples_before_it(cli, folder):
    write(
        "work.py",
        """
        import os
        second = os.path.exists("started")
        open("started", "w").close()
        def run():
            assert not second
        """,
    )
    assert cli("bench", "work.py:run", "--runs", 10, "-o", "kept.json").status == 3
    kept = truetick.load("kept.json")
    assert (kept.summary.count, codes(kept)[0]) == (2, "workload-failed")


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
@pytest.mark.slow
def test_threads_that_start_late_are_not_confined_to_one_core(folder):
    write(
        "work.py",
        """
        import os, threading
        cores = len(os.sched_getaffinity(0))
        def run():
            sum(range(50_000))
            if len(os.sched_getaffinity(0)) < cores:
                thread = threading.Thread(target=lambda: sum(range(200_000)))
                thread.start()
                thread.join()
        """,
    )
    (sides,) = truetick.compare("work.py:run", "work.py:run", runs=2).sides
    cores = [process.core for process in sides.baseline.processes]
    assert cores == [None, None] or len(os.sched_getaffinity(0)) == 1


@pytest.mark.slow
def test_peak_memory_counts_one_input_of_a_folder(folder):
    write("work.py", "def run(x):\n    return x[0]")
    for name, count in (("one", 1), ("many", 10)):
        Path(name).mkdir()
        for index in range(count):
            np.save(f"{name}/{index}.npy", np.ones(2**20))
    one, many = (truetick.bench("work.py:run", input={"x": name}, runs=1) for name in ("one", "many"))
    assert many.summary.peak_memory == pytest.approx(one.summary.peak_memory, abs=6 * 2**20)
    assert "Only 1 of the 10 inputs were timed." in many.subject.notes[-1]
