import os
import pty
import signal
import subprocess

import pytest

import truetick
from support.commands import COMMAND, eventually
from truetick.measure.bench import bench
from truetick.measure.limits import Limits
from truetick.plan.batch import run_all
from truetick.targets.simulated import SimulatedDevice, Work

SECOND_HANGS = ["bench", "--cmd", "true", "--cmd", "touch began; sleep 600", "--runs", "1", "-o", "kept.json"]


def test_a_task_that_fails_late_keeps_what_it_measured():
    def task():
        error = truetick.WorkloadError("The link dropped.")
        error.result = bench(SimulatedDevice().launcher(Work()), Limits(runs=7))
        raise error

    with pytest.raises(truetick.WorkloadError) as caught:
        run_all([("model", task)], lambda results, _: results[0])
    assert caught.value.result.summary.count == 7


def test_a_closed_terminal_keeps_what_was_measured(folder):
    controller, terminal = pty.openpty()
    command = subprocess.Popen([*COMMAND, *SECOND_HANGS], stdout=terminal, stderr=terminal)
    os.close(terminal)
    try:
        assert eventually((folder / "began").exists)
        os.close(controller)
        command.send_signal(signal.SIGHUP)
        assert command.wait(60) == 130
    finally:
        command.kill()
    kept = truetick.load("kept.json")
    assert kept.interrupted
    assert [result.subject.label for result in kept.results] == ["true"]


def test_nohup_is_respected(folder):
    waits = "touch began; until [ -e go ]; do sleep 0.05; done"
    with subprocess.Popen(["nohup", *COMMAND, "bench", "--cmd", waits, "--runs", "1"]) as command:
        assert eventually((folder / "began").exists)
        command.send_signal(signal.SIGHUP)
        (folder / "go").touch()
    assert command.returncode == 0


@pytest.mark.parametrize("verb", [truetick.bench, truetick.profile, truetick.compare])
def test_a_timeout_that_could_not_work_is_refused(verb):
    with pytest.raises(truetick.UsageError, match="timeout cannot stop a callable"):
        verb(*[dict] * (2 if verb is truetick.compare else 1), timeout=5)
