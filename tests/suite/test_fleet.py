"""A real scheduler and real workers, all on 127.0.0.1."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import truetick
from support.commands import eventually, is_running
from support.suites import commit, write_suite

pytestmark = pytest.mark.slow
pytest.importorskip("distributed", reason="needs Dask: pip install distributed")

# Dask's defaults are every interface, and it finds its own address by a route to a public one.
ONLY_LOOPBACK = """
import sys
def guard(event, arguments):
    if event in ("socket.bind", "socket.connect") and isinstance(arguments[1], tuple):
        assert arguments[1][0] == "127.0.0.1", arguments[1]
sys.addaudithook(guard)
"""
DASK = [sys.executable, "-c", ONLY_LOOPBACK + "from dask.__main__ import main; main()"]
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
CLIENT = """
from truetick.suite import fleet
fleet.PATIENCE_SECONDS = fleet.CONNECT_SECONDS = float(sys.argv.pop(1))
from truetick.cli.main import main; main()
"""
HANGS = "echo $$ > hung.tmp; mv hung.tmp hung; exec sleep 600"


class Fleet:
    def __init__(self, folder):
        self.folder, self.processes = folder, {}
        file = folder / "scheduler.json"
        self._start("scheduler", [*DASK, "scheduler", *LOCAL, "--port", "0", "--scheduler-file", str(file)])
        assert eventually(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, **resources):
        for name, declared in resources.items():
            options = ["--no-nanny", "--nthreads", "4", "--name", name, "--resources", declared]
            # Each stands for a machine, so each has a lock of its own.
            own = {"WORKER": name, "TRUETICK_LOCK": str(self.folder / f"{name}.lock")}
            self._start(name, [*DASK, "worker", self.address, *LOCAL, *options], own)
        for name in resources:
            assert eventually(lambda name=name: "Registered to" in (self.folder / f"{name}.log").read_text())

    def check(self, *options, patience=60):
        command = [sys.executable, "-c", ONLY_LOOPBACK + CLIENT, str(patience), "check", "-o", "result.json"]
        return self._start(f"client{len(self.processes)}", [*command, "--cluster", self.address, *options])

    def close(self):
        for process in self.processes.values():
            process.kill()
            process.wait()

    def _start(self, name, command, variables=None):
        env = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | (variables or {})
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(command, stdout=log, stderr=log, env=env)
        return self.processes[name]


@pytest.fixture
def fleet(tmp_path_factory, folder):
    fleet = Fleet(tmp_path_factory.mktemp("fleet"))
    yield fleet
    fleet.close()


def entries():
    return truetick.load("result.json").summary.check.entries


def hung_process(folder="."):
    file = Path(folder, "hung")
    assert eventually(file.exists)
    pid = int(file.read_text())
    file.unlink()
    return pid


def test_every_entry_is_reported_once_though_a_worker_is_killed(fleet):
    fleet.add_workers(a="pi=1", b="pi=1")
    notes = f'echo $WORKER $JOB $PWD >> "{fleet.folder}/runs"'
    hangs_on_a = f'cd "{fleet.folder}"; if [ $WORKER = a ]; then {HANGS}; fi'
    write_suite(
        {"cmd": f"{notes}; {hangs_on_a}", "name": "job", "matrix.env.JOB": [0, 1, 2]},
        on="exec:sh",
        board="pi",
        runs=1,
    )
    commit()
    Path("change").touch()
    commit()
    client = fleet.check("--against", "HEAD~1")
    pid = hung_process(fleet.folder)
    fleet.processes["a"].kill()
    assert client.wait(120) == 0
    assert [(e.name, e.worker, e.result) for e in entries()] == [
        (f"job env.JOB={n}", "b", n) for n in range(3)
    ]
    runs = [line.split(" ", 2) for line in (fleet.folder / "runs").read_text().splitlines()]
    for job in "012":
        trees = {tree for worker, ran, tree in runs if (worker, ran) == ("b", job)}
        assert len({tree.partition("/revisions/")[2] for tree in trees}) == 2
    assert eventually(lambda: not is_running(pid))


def test_entries_go_to_their_boards_one_at_a_time(fleet):
    fleet.add_workers(a="local=1", b="pi=1 shared=2")
    # `mkdir` fails if the board is in use.
    alone = "mkdir $WORKER && sleep 0.1 && rmdir $WORKER"
    write_suite(
        {"name": "here", "cmd": "true"},
        {"name": "pi", "cmd": alone, "board": "pi", "matrix.env.N": [1, 2]},
        {"name": "crash", "cmd": "exit 9"},
        {"name": "unnamed", "cmd": "true", "on": "exec:env A=1"},
        {"name": "orphan", "cmd": "true", "board": "shared"},
        runs=1,
    )
    assert fleet.check(patience=3).wait(120) == 3
    assert [(entry.outcome, entry.worker) for entry in entries()] == [
        ("measured", "a"),
        ("measured", "b"),
        ("measured", "b"),
        ("failed", "a"),
        ("failed", None),
        ("failed", None),
    ]
    assert 'Give the entry board = "NAME"' in entries()[-2].reason
    assert "Start a Dask worker with --resources shared=1. The fleet has: local, pi." in entries()[-1].reason


def test_an_interrupt_or_a_lost_scheduler_keeps_what_is_done_and_frees_the_board(fleet):
    fleet.add_workers(a="local=1")
    write_suite({"cmd": "true"}, {"cmd": HANGS}, {"cmd": ":"}, runs=1, timeout="10m")
    client = fleet.check()
    pid = hung_process()
    client.send_signal(signal.SIGTERM)
    assert client.wait(60) == 130
    assert [entry.outcome for entry in entries()] == ["measured", "skipped", "skipped"]
    assert eventually(lambda: not is_running(pid))

    assert fleet.check("--only", "echo*", "--total-time", "2s", "--strict").wait(60) == 4
    assert [entry.reason for entry in entries()] == ["--total-time ran out."]
    if Path("hung").exists():
        pid = hung_process()
        assert eventually(lambda: not is_running(pid))

    client = fleet.check(patience=3)
    pid = hung_process()
    fleet.processes["scheduler"].kill()
    assert client.wait(60) == 3
    assert [entry.outcome for entry in entries()] == ["measured", "failed", "failed"]
    assert all("scheduler" in entry.reason for entry in entries()[1:])
    assert eventually(lambda: not is_running(pid))

    assert fleet.check(patience=1).wait(60) == 3
    assert "No Dask scheduler answered" in (fleet.folder / "client5.log").read_text()
