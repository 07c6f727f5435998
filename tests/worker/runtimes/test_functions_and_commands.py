import os
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import truetick
from support.commands import codes, write

MARKED = """
    from truetick import span

    @span("head", type="Dense")
    def head():
        return sum(range(100))

    def run(kernel="direct"):
        with span("block"):
            for _ in range(2):
                with span("conv", type="Conv", kernel=kernel):
                    sum(range(100))
        if kernel != "direct":
            print("using", kernel)
        return {"logits": [0.5, head()]}
"""


def test_arguments_arrive_as_literals_and_the_hook_shares_the_module(cli, folder):
    write(
        "work.py",
        """
        ready = []
        def reset():
            ready.append(1)
        def run(size, name, pair):
            assert (size, name, pair, ready.pop(), ready) == (3, "a b", (1, 2.5), 1, [])
        """,
    )
    arguments = (
        "--arg",
        "size=3",
        "--arg",
        "name=a b",
        "--arg",
        "pair=(1, 2.5)",
        "--before-each",
        "work.py:reset",
    )
    summary = cli("bench", "work.py:run", *arguments, "--runs", 2, "--json").json["summary"]
    assert (summary["count"], summary["batch"]) == (2, 1)


def test_a_tiny_function_is_batched_and_says_so(cli, folder):
    write("work.py", "def run(): pass")
    assert "too short for the clock" in cli("bench", "work.py:run", "--runs", 1).out


def test_a_function_that_prints_or_reads_cannot_disturb_the_result(cli, folder):
    write(
        "work.py",
        "import os, sys\ndef run():\n    os.write(1, b'\\xff{' * 5000)\n    assert sys.stdin.read() == ''",
    )
    assert cli("bench", "work.py:run", "--runs", 2, "--json").json["summary"]["count"] == 2


@pytest.mark.parametrize("kind", ["async def run():\n    note()", "def run():\n    yield note()"])
def test_coroutines_and_generators_really_run(folder, kind):
    write("work.py", f"def note():\n    open('ran', 'w').close()\n{kind}")
    truetick.bench("work.py:run", runs=1)
    assert Path("ran").exists()


def test_inputs_from_a_folder_are_all_used_equally(folder):
    (folder / "cases").mkdir()
    for index in range(3):
        np.save(f"cases/{index}.npy", np.array([index]))
    seen = []
    result = truetick.bench(
        lambda x: seen.append(int(x[0])), input={"x": "cases"}, before_each=lambda: None, runs=30
    )
    turns = [turn for process in result.processes for turn in process.turns]
    timed, position = [], len(seen) - sum(len(turn.ends) for turn in turns)
    for turn in turns:
        timed += seen[position + turn.lead_in : position + len(turn.ends)]
        position += len(turn.ends)
    assert (sorted(timed[:3]), timed) == ([0, 1, 2], timed[:3] * 10)


def test_conditions_reach_the_worker(folder):
    core = max(os.sched_getaffinity(0))
    write(
        "work.py",
        f"""
        import os, time
        pauses = []
        time.sleep = pauses.append
        def run():
            assert (pauses.pop(), pauses) == (0.25, [])
            assert os.sched_getaffinity(0) == {{{core}}}
            assert (os.environ["OMP_NUM_THREADS"], os.environ["MODE"]) == ("3", "x=y")
        """,
    )
    result = truetick.bench(
        "work.py:run", pause="250ms", cold=True, cpus=[core], threads=3, env={"MODE": "x=y"}, runs=1
    )
    assert result.subject.environment.machine.cpus == [core]


def test_each_pair_is_fresh_shares_a_hash_seed_and_the_waiting_side_is_stopped(folder):
    write(
        "work.py",
        """
        import os, pathlib
        pathlib.Path(f"{os.environ['PYTHONHASHSEED']}.{os.getpid()}.pid").touch()
        def run():
            pair = pathlib.Path().glob(f"{os.environ['PYTHONHASHSEED']}.*.pid")
            (other,) = {path.name.split(".")[1] for path in pair} - {str(os.getpid())}
            status = pathlib.Path(f"/proc/{other}/status").read_text()
            pending = int(status.split("ShdPnd:")[1].split()[0], 16)
            if "(stopped)" in status or pending:
                pathlib.Path("stopped").touch()
        """,
    )
    truetick.compare("work.py:run", "work.py:run", runs=3)
    seeds = sorted(path.name.split(".")[0] for path in folder.glob("*.pid"))
    assert (len(seeds), len(set(seeds)), seeds[::2]) == (6, 3, seeds[1::2])
    assert Path("stopped").exists()


def test_spans_nest_and_profile_like_a_model(folder):
    summary = truetick.profile(write("work.py", MARKED) + ":run", runs=3).summary
    rows = {row.name: (row.type, row.kernel, row.calls, row.parent) for row in summary.operators}
    assert rows == {
        "block": ("block", None, 1, None),
        "conv": ("Conv", "direct", 2, "block"),
        "head": ("Dense", None, 1, None),
    }
    assert sum(row.time for row in summary.operators) + summary.unattributed == pytest.approx(summary.total)


def test_spans_compare_where_neither_truetick_nor_numpy_is_installed(folder, bare_python):
    result = truetick.compare(
        write("work.py", MARKED) + ":run", vary="arg.kernel=direct,winograd", python=bare_python, runs=2
    )
    (change,) = result.summary.comparisons
    conv = next(row for row in change.operators if row.name == "conv")
    assert [(d.what, d.baseline, d.candidate) for d in conv.differences] == [("kernel", "direct", "winograd")]
    assert [(message.side, message.text) for message in change.logs] == [("candidate", "using winograd")]
    assert change.outputs.status == "agree"
    assert "truetick" not in result.sides[0].baseline.subject.environment.packages


def test_random_outputs_are_not_called_a_difference(folder):
    write("work.py", "import random\ndef run():\n    return random.random()")
    (change,) = truetick.compare("work.py:run", "work.py:run", runs=2).summary.comparisons
    assert change.outputs.status == "not-compared"


def test_closures_run_in_the_callers_process_and_say_so():
    def scaled(factor):
        def call(values):
            with truetick.span("scale", kernel=f"x{factor}"):
                return values * factor

        return call

    affinity = os.sched_getaffinity(0)
    result = truetick.compare(scaled(1), scaled(2), arg={"values": np.ones(4)}, runs=12)
    (change,) = result.summary.comparisons
    assert {"shared-process", "outputs-differ"} <= set(codes(result))
    assert (change.baseline, change.candidate, change.pairs) == ("call #1", "call #2", 6)
    assert [(d.baseline, d.candidate) for d in change.operators[0].differences] == [("x1", "x2")]
    assert os.sched_getaffinity(0) == affinity
    assert truetick.profile(scaled(1), arg={"values": 1}, runs=2).summary.operators[0].name == "scale"


def test_settings_that_a_closure_cannot_have_are_refused():
    with pytest.raises(truetick.UsageError, match="--threads does not apply"):
        truetick.bench(lambda: None, threads=1)


def test_commands_run_with_or_without_a_shell(cli, folder):
    document = cli("bench", "--cmd", "touch 'a b'", "--cmd", "echo $0 > shell", "--runs", 1, "--json").json
    assert document["kind"] == "suite"
    assert ["/bin/sh" in result["subject"]["notes"][0] for result in document["results"]] == [False, True]
    assert Path("a b").exists()
    assert Path("shell").read_text() == "sh\n"


@pytest.mark.slow
def test_peak_memory_is_the_workloads_own(folder):
    ballast = b"x" * 400_000_000
    write("work.py", "data = b'x' * 100_000_000\ndef run(): pass")
    suite = truetick.bench("work.py:run", cmd=[shlex.join([sys.executable, "work.py"]), "true"], runs=1)
    function, command, tiny = (result.summary.peak_memory for result in suite.results)
    assert 100e6 < function < 150e6 < len(ballast)
    assert 100e6 < command < 150e6
    assert tiny is None
