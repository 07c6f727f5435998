"""Processes that a workload starts, however they try to get away."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.commands import COMMAND, eventually, is_running, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")

ESCAPES = """
    import ctypes, os, subprocess, time
    own_session = subprocess.Popen(["sleep", "600"], start_new_session=True)
    daemon = subprocess.check_output(
        "sleep 600 >/dev/null 2>&1 & echo $!", shell=True, start_new_session=True, text=True
    )
    with open("pids", "a") as file:
        print(own_session.pid, daemon, file=file)

    def fine():
        pass
    def crashes():
        ctypes.string_at(0)
    def hangs():
        open("hanging", "w").close()
        time.sleep(600)
"""


def survivors():
    pids = Path("pids").read_text().split()
    assert pids
    return list(filter(is_running, pids))


@pytest.mark.parametrize(("function", "status"), [("fine", 0), ("crashes", 3)])
def test_daemons_end_with_the_worker_and_other_processes_do_not(cli, folder, function, status):
    write("work.py", ESCAPES)
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as bystander:
        try:
            assert cli("bench", f"work.py:{function}", "--runs", 1).status == status
            assert survivors() == []
            assert bystander.poll() is None
        finally:
            bystander.kill()


def test_daemons_end_when_truetick_is_killed(folder):
    write("work.py", ESCAPES)
    with subprocess.Popen([*COMMAND, "bench", "work.py:hangs"]) as process:
        assert eventually(Path("hanging").exists)
        assert len(survivors()) == 2
        process.kill()
    assert eventually(lambda: not survivors())
