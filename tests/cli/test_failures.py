"""Workloads that misbehave, and users who press Ctrl-C."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

import truetick
from support.commands import COMMAND, eventually, is_running, run_command, write

TROUBLE = """
    import ctypes, os, subprocess, sys, time
    child = subprocess.Popen(["sleep", "600"])
    with open("pids", "a") as file:
        print(os.getpid(), child.pid, file=file)

    def fine():
        pass
    def hangs():
        open("hanging", "w").close()
        time.sleep(600)
    def raises():
        raise ValueError("bad \\x1b[2J value")
    def segfaults():
        ctypes.string_at(0)
    def exits():
        print("giving up", flush=True)
        os._exit(7)
    def quits():
        sys.exit(0)
    def needs(size):
        pass
    def lazy():
        return (x for x in range(9))
    def hangs_in_a_later_process():
        if len(open("pids").readlines()) > int(os.environ["AFTER"]):
            hangs()
"""


def nothing_is_left():
    pids = Path("pids").read_text().split()
    return pids and eventually(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize(
    ("function", "status", "message"),
    [
        ("hangs", 3, "timed out after 4 s at work.py:11, in hangs"),
        ("raises", 3, "ValueError: bad \\x1b[2J value (at work.py:13, in raises)"),
        ("segfaults", 3, "segmentation fault, signal 11) at work.py:15, in segfaults"),
        ("exits", 3, "(status 7). Make it return instead of exiting.\n  | giving up"),
        ("quits", 3, "SystemExit"),
        ("needs", 2, "--arg NAME=VALUE"),
        ("lazy", 2, "may not have run yet"),
        ("raise", 2, "Did you mean 'raises'"),
    ],
)
@pytest.mark.slow
def test_each_failure_is_a_message_and_leaves_no_process(cli, folder, function, status, message):
    write("work.py", TROUBLE)
    outcome = cli("bench", f"work.py:{function}", "--timeout", "4s" if function == "hangs" else "60s")
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err
    assert "Traceback" not in outcome.err
    assert nothing_is_left()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (
            ["bench", "--cmd", "echo broken >&2; exit 4"],
            3,
            "status 4. Fix the command, or append `|| true` to ignore its status.\n  | broken",
        ),
        (["bench", "--cmd", "no-such-program"], 2, "not found"),
        (["bench", "--cmd", "echo 'open"], 2, "quotes"),
        (["bench", "work.py"], 2, "work.py:run"),
        (["bench", "broken.py:run"], 3, "SyntaxError"),
        (["bench", "needy.py:run"], 3, "The workload imports absent_package"),
        (["bench", "work.py:fine", "--python", "/bin/true"], 2, "does not run as Python"),
        (["bench"], 2, "Give a workload"),
        (["profile", "work.py:fine", "--cmd", "true"], 2, "one workload"),
        (["profile", "work.py:fine", "--no-functions", "--collapsed", "s.txt"], 2, "no stacks"),
        (["compare", "work.py:fine"], 2, "compare needs two"),
        (["compare", "work.py:fine", "work.py:fine", "--threshold", "2"], 2, "such as 2%"),
        (["bnech"], 2, "Did you mean 'bench'"),
    ],
)
def test_bad_usage(cli, folder, arguments, status, message):
    write("work.py", "def fine(): pass")
    write("broken.py", "def run(:")
    write("needy.py", "import absent_package")
    outcome = cli(*arguments)
    assert outcome.status == status
    assert message in outcome.err


def test_a_missing_runtime_names_the_install_command(cli, lrn_cnn, bare_python):
    outcome = cli("bench", lrn_cnn, "--python", bare_python)
    assert outcome.status == 3
    assert f"{bare_python} -m pip install onnxruntime" in outcome.err


def test_one_failure_does_not_lose_the_other_workloads(cli, folder):
    write("work.py", TROUBLE)
    outcome = cli("bench", "work.py:raises", "work.py:fine", "--runs", 1, "-o", "suite.json")
    suite = truetick.load("suite.json")
    assert outcome.status == 3
    assert [result.subject.label for result in suite.results] == ["work.py:fine"]
    assert [failure.workload for failure in suite.failures] == ["work.py:raises"]


def start_and_wait_for_the_hang(*arguments):
    write("work.py", TROUBLE)
    process = subprocess.Popen(
        [*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    assert eventually(Path("hanging").exists)
    return process


@pytest.mark.parametrize(
    ("verb", "sides", "number"), [("bench", 1, signal.SIGINT), ("compare", 2, signal.SIGTERM)]
)
@pytest.mark.slow
def test_an_interruption_keeps_what_was_measured(folder, verb, sides, number):
    workloads = ["work.py:hangs_in_a_later_process"] * sides
    process = start_and_wait_for_the_hang(
        verb, *workloads, "--env", f"AFTER={sides}", "--runs", "30", "-o", "kept.json"
    )
    process.send_signal(number)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, err) == (130, "Interrupted.\n")
    assert "interrupted" in out
    assert truetick.load("kept.json").interrupted
    assert nothing_is_left()


def test_nothing_outlives_a_truetick_that_was_killed(folder, monkeypatch):
    (folder / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder / "temporary"))
    process = start_and_wait_for_the_hang("compare", "work.py:hangs", "work.py:fine")
    process.kill()
    process.communicate()
    assert nothing_is_left()
    assert eventually(lambda: not any((folder / "temporary").iterdir()))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["local", "exec:sh"])
def test_time_spent_suspended_is_not_taken_for_a_hang(folder, target):
    waits = f"touch {folder}/began; until [ -e {folder}/go ]; do sleep 0.05; done"
    arguments = ["bench", "--cmd", waits, "--runs", "1", "--timeout", "8s", "--on", target]
    with subprocess.Popen([*COMMAND, *arguments], process_group=0) as process:
        assert eventually(Path("began").exists)
        os.killpg(process.pid, signal.SIGSTOP)
        time.sleep(9)
        os.killpg(process.pid, signal.SIGCONT)
        time.sleep(0.5)
        Path("go").touch()
    assert process.returncode == 0


def test_a_bug_of_ours_has_its_own_status(cli, monkeypatch):
    monkeypatch.setattr(truetick, "load", lambda *_: 1 / 0)
    outcome = cli("show", "x.json")
    assert outcome.status == 70
    assert "bug in truetick" in outcome.err


@pytest.mark.parametrize("arguments", ["--help", "compare --help"])
def test_help_imports_nothing_heavy(arguments):
    outcome = run_command(*arguments.split(), env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in outcome.err.splitlines()}
    assert "compare" in outcome.out
    assert "click" in imported
    assert not imported & {"numpy", "rich", "msgspec", "onnxruntime", "truetick.secrecy"}
