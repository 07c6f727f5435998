"""A board with a Raspberry Pi 4's processor: a real aarch64 Python, under QEMU's user-mode emulator."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import truetick
from support.commands import require_program, write
from support.wheels import index, make_wheel  # noqa: F401
from truetick.targets.remote import connection

pytestmark = pytest.mark.slow

SYSROOT = "/usr/aarch64-linux-gnu"
# `ldadd w1, w2, [x0]` is one of the atomic instructions that came after the Cortex-A72. Then `ret`.
NEWER_CODE = """
import ctypes, mmap
def add():
    page = mmap.mmap(-1, 4096, prot=7)
    page.write(bytes.fromhex("020021b8c0035fd6"))
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)(address + 2048)
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    require_program("qemu-aarch64", "qemu-user libc6-arm64-cross")
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba, to install an aarch64 Python from conda-forge")
    folder = tmp_path_factory.mktemp("aarch64") / "env"
    options = ["--quiet", "--yes", "--no-pyc", "--platform", "linux-aarch64", "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", *options, "--prefix", folder, "python=3.11"], check=True)
    return folder


@pytest.fixture
def board(prefix, folder):
    def with_processor(cpu):
        script = folder / f"python-{cpu}"
        emulate = f"qemu-aarch64 -cpu {cpu} -L {SYSROOT} -E PYTHONHOME={prefix} -0 {script}"
        write(script, f'#!/bin/sh\nulimit -c 0\nexec {emulate} {prefix}/bin/python3.11 "$@"\n')
        os.chmod(script, 0o755)
        return {"on": "exec:sh", "python": str(script), "runs": 1}

    yield with_processor
    connection.disconnect_all()


def test_a_wheel_for_the_board_is_chosen_here_and_runs_there(board):
    write("work.py", "from markupsafe import _speedups\ndef run(): assert _speedups.escape('<') == '&lt;'")
    result = truetick.bench("work.py:run", with_="markupsafe==2.1.5", **board("cortex-a72"))
    environment = result.subject.environment
    assert (environment.machine.architecture, environment.packages["markupsafe"]) == ("aarch64", "2.1.5")


@pytest.mark.usefixtures("index")
def test_code_for_a_newer_processor_is_named_as_such(board):
    write("atomic.py", NEWER_CODE)
    assert truetick.bench("atomic.py:add", **board("neoverse-n1")).summary.count == 1
    with pytest.raises(
        truetick.WorkloadError, match=r"illegal instruction\) at atomic.py:7.*newer processor"
    ):
        truetick.bench("atomic.py:add", **board("cortex-a72"))
    make_wheel("engine", "3.0", NEWER_CODE + "add()")
    with pytest.raises(truetick.WorkloadError, match=r"Importing engine==3.0 on exec:sh .* newer processor"):
        truetick.bench("atomic.py:add", with_="engine==3.0", **board("cortex-a72"))
    assert len(list(Path("cache/environments").glob("*/packages"))) == 1
