"""What real workers find out about a workload. Nothing here depends on how long anything took."""

import sys

import numpy as np
import pytest

import truetick
from support.commands import codes, eventually, is_running, write
from support.wheels import index, make_wheel  # noqa: F401

HELPER = """
import subprocess
if {starts}:
    subprocess.Popen(["sh", "-c", "echo $$ >> pids; exec sleep 600"], start_new_session={detached})
def run(): pass
"""


@pytest.mark.parametrize("detached", [False, True])
def test_a_helper_that_cannot_be_stopped_with_its_side_has_the_sides_run_alone(folder, detached):
    write("old.py", HELPER.format(starts=False, detached=False))
    write("new.py", HELPER.format(starts=True, detached=detached))
    result = truetick.compare("old.py:run", "new.py:run", runs=1)
    said = " ".join(finding.message for finding in result.findings if finding.code == "method-changed")
    assert ("new.py:run has a helper process" in said) == detached
    assert not detached or result.summary.comparisons[0].method.schedule == "alone"
    assert eventually(lambda: not any(map(is_running, (folder / "pids").read_text().split())))


@pytest.mark.slow
def test_every_file_of_a_folder_of_inputs_is_checked(folder):
    (folder / "inputs").mkdir()
    for number in range(5):
        np.save(f"inputs/{number}.npy", np.full(3, number + 1.0))
    write("work.py", "def run(x, clip): return x.clip(0, clip)")
    result = truetick.compare("work.py:run", input={"x": "inputs"}, vary="arg.clip=9,3", runs=1)
    check = result.summary.comparisons[0].outputs
    assert (check.inputs, check.differing, check.worst) == (5, 2, "inputs/4.npy")


@pytest.mark.usefixtures("index")
@pytest.mark.parametrize(
    ("source", "is_used"),
    [
        ("def run(): pass", False),
        ("import engine\ndef run(): pass", True),
        ("def run(): import engine", True),
    ],
)
@pytest.mark.parametrize("kind", ["function", "command"])
@pytest.mark.slow
def test_a_varied_package_that_never_loads_is_not_compared(kind, source, is_used):
    write("own.py", f"{source}\nrun()")
    workload = {"cmd": "python own.py"} if kind == "command" else {}
    result = truetick.compare(
        *([] if workload else ["own.py:run"]), **workload, vary="engine==1.0,2.0", runs=1, fail_above="5%"
    )
    (change,) = result.summary.comparisons
    assert ("not-used" in codes(result)) != is_used
    assert ("never loaded engine" in change.gate.outlook) != is_used


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize(("vary", "forked"), [("option.optimization=off,all", True), ("env.A=1,2", False)])
@pytest.mark.slow
def test_later_pairs_share_a_parent_only_in_one_environment(lrn_cnn, vary, forked):
    (sides,) = truetick.compare(lrn_cnn, vary=vary, threads=1, runs=3).sides
    for side in (sides.baseline, sides.candidate):
        assert [bool(process.forked) for process in side.processes[1:]] == [forked] * 2
        assert all((process.peak_memory is None) == bool(process.forked) for process in side.processes)
