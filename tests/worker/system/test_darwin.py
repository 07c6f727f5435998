"""macOS's code on Linux, against a stand-in for its library and for pmset."""

import ctypes
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest

from support.commands import eventually, is_running, require_program, write
from truetick.analysis.samples.health import audit_machine
from truetick.results.subject import Environment, Machine, Subject, Workload
from truetick.worker.system.darwin import Darwin

CHILD, GRANDCHILD, ZOMBIE, ORPHAN = range(5000001, 5000005)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    require_program("gcc", "gcc")
    path = tmp_path_factory.mktemp("darwin") / "libSystem.so"
    source = Path(__file__).parents[2] / "support/darwin_stand_in.c"
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", path], check=True)
    return ctypes.CDLL(path)


@pytest.fixture
def mac(library):
    system = Darwin()
    system._libc = library
    return system


@pytest.mark.parametrize(
    ("source", "mode", "power"),
    [
        ("AC", "lowpowermode 0", "mains"),
        ("AC", "powermode 2", "mains"),
        ("Battery", "lowpowermode 0", "battery"),
        ("AC", "lowpowermode         1", "saving"),
    ],
)
def test_the_machine_is_described_and_judged(mac, folder, monkeypatch, source, mode, power):
    script = f"""#!/bin/sh\n[ $2 = ps ] && echo "Now drawing from '{source} Power'" || echo ' {mode}'"""
    os.chmod(write("pmset", script), 0o755)
    monkeypatch.setenv("PATH", str(folder))
    before = mac.children_seconds()
    machine = msgspec.convert(mac.describe(list(range(8))), Machine)
    assert (machine.cpu, machine.efficiency_cpus, machine.power) == ("Apple M2", [0, 1, 2, 3], power)
    assert mac.children_seconds() == before
    workload = Workload(kind="model", name="m")
    subject = Subject(workload=workload, label="m", environment=Environment(machine=machine))
    found = {finding.code: finding.message for finding in audit_machine(subject, [])}
    assert found.keys() == {"unequal-cores", "system-limits", *["power-saving"] * (power != "mains")}
    assert "at most 4 threads" in found["unequal-cores"]


def test_cores_caches_and_libraries(mac):
    assert (mac.physical_cores(), mac.largest_cache()) == (4, 96 * 2**20)
    assert mac.available_memory() == 4 * 2**30
    assert mac.loaded_libraries() == ["/opt/engine/libengine.dylib"]


def test_helpers_are_found_with_their_memory_and_time(mac):
    assert mac.has_children()
    assert mac.descendants() == [CHILD, GRANDCHILD]
    mac._is_worker = True
    assert mac.descendants() == [ORPHAN, CHILD, GRANDCHILD]
    assert mac.combined_memory([CHILD, GRANDCHILD, ZOMBIE]) == 2 * 2**20
    read = mac.thread_times([CHILD, ZOMBIE], ExitStack())
    assert read()[0] - read()[0] == -1_000_000


def test_a_shell_keeps_the_library_path_that_the_system_drops(mac, monkeypatch):
    monkeypatch.setenv("DYLD_LIBRARY_PATH", "/a b/$c")
    assert subprocess.check_output(mac.shell('printf %s "$DYLD_LIBRARY_PATH"'), env={}) == b"/a b/$c"


def test_a_stopped_worker_and_its_folder_go_when_truetick_is_killed(folder):
    script = """
        import subprocess, sys, time
        from truetick.worker.system.process_group import ProcessGroup
        sys.platform = "darwin"
        worker = ProcessGroup(["sh", "-c", "sleep 600 & echo $!; wait"], "scratch", stdout=subprocess.PIPE)
        helper = int(worker.stdout.readline())
        worker.suspend()
        print(worker.pid, helper, flush=True)
        time.sleep(600)
    """
    write("scratch/log", "")
    with subprocess.Popen([sys.executable, write("host.py", script)], stdout=subprocess.PIPE) as host:
        pids = host.stdout.readline().split()
        assert [is_running(int(pid)) for pid in pids] == [True, True]
        host.kill()
    assert eventually(lambda: not any(is_running(int(pid)) for pid in pids) and not Path("scratch").exists())
