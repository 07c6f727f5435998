import os
import sys
from types import SimpleNamespace

import pytest

from truetick.worker.system.darwin import Darwin
from truetick.worker.system.linux import Linux
from truetick.worker.system.posix import Posix

PLATFORMS = [Posix(), Darwin(), *[Linux()] * (sys.platform == "linux")]
pytestmark = pytest.mark.parametrize("system", PLATFORMS, ids=lambda system: type(system).__name__)


def test_a_pipe_is_ready_once_it_holds_something(system):
    reading, writing = os.pipe()
    with open(reading, "rb"), open(writing, "wb"):
        assert system.ready(-1, reading) == []
        assert system.ready(0, reading, writing) == [writing]
        os.write(writing, b"x")
        assert system.ready(60, reading) == [reading]


@pytest.mark.parametrize("stopped", [0.5, 600])
def test_a_wait_does_not_count_the_time_for_which_it_was_stopped(system, monkeypatch, stopped):
    now, waits = [0.0], []

    def poll(seconds, *_):
        waits.append(seconds)
        now[0] += waits[-1] + (stopped if len(waits) == 2 else 0)
        return []

    monkeypatch.setattr("truetick.worker.system.base.time", SimpleNamespace(monotonic=lambda: now[0]))
    system = type(system)()
    system._poll = poll
    assert system.ready(3, 0) == []
    assert (system.awake(), waits) == (3, [1, 1, 1, 1])


def test_the_parent_of_a_process(system):
    assert system.parent_of(os.getpid()) == os.getppid()


def test_a_run_gives_its_status_and_its_output_goes_to_the_file(system, tmp_path):
    path = tmp_path / "report"
    status, reap = system.run(system.shell_path, system.shell("echo hi; exit 3"), {}, (1, str(path)))
    assert (status, path.read_text()) == (3, "hi\n")
    assert reap().peak_memory > 0
