"""truetick on a system that has none of POSIX, which is simulated by taking away what lint bans."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import truetick
from support.commands import Outcome, run_command, write

SOURCE = Path(truetick.__file__).parent
LINT = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["tool"]["ruff"]["lint"]
# Every system has these two, though they may wait only for sockets.
MISSING = sorted(LINT["flake8-tidy-imports"]["banned-api"].keys() - {"select", "selectors"})
WITHOUT_POSIX = f"""
import importlib, sys
import numpy, platformdirs  # They know that this is Linux, and take from `os` as they load.
for name in {MISSING}:
    module, _, attribute = name.partition(".")
    if attribute:
        vars(importlib.import_module(module)).pop(attribute, None)
    else:
        sys.modules[module] = None
"""


def without_posix(*arguments, code="from truetick.cli.main import main; main()"):
    command = [sys.executable, "-c", WITHOUT_POSIX + code, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    return Outcome(done.returncode, done.stdout, done.stderr)


@pytest.mark.parametrize("arguments", ["--help", "bench --help", "show old.txt", "compare old.txt new.txt"])
@pytest.mark.slow
def test_what_starts_no_process_gives_the_same_output(folder, arguments):
    write("old.txt", "".join(f"{100 + run % 3} ms\n" for run in range(60)))
    write("new.txt", "".join(f"{150 + run % 3} ms\n" for run in range(60)))
    outcome = without_posix(*arguments.split())
    assert outcome.status == 0, outcome.err
    assert outcome.out
    assert outcome == run_command(*arguments.split())


@pytest.mark.parametrize("target", ["local", "exec:sh"])
def test_measuring_is_refused_with_a_reason(folder, target):
    outcome = without_posix("bench", "--cmd", "true", "--on", target)
    assert outcome.status == 2
    assert "cannot start processes on this system" in " ".join(outcome.err.split())


def test_a_callable_is_timed_without_what_the_system_cannot_tell():
    outcome = without_posix(code="import truetick; print(truetick.bench(lambda: 1, runs=3).to_json())")
    assert json.loads(outcome.out)["summary"]["count"] == 3
    assert "another truetick command may be measuring" in outcome.err


def test_nothing_else_reads_proc_or_sys():
    readers = {
        path.relative_to(SOURCE).as_posix()
        for path in SOURCE.rglob("*.py")
        if re.search(r"""["']/?(proc|sys)/""", path.read_text()) and path.parent != SOURCE / "worker/system"
    }
    # A script that runs alone, and paths on a phone.
    assert readers == {"builds/compilers/onnx_to_tvm.py", "targets/android/launcher.py"}


def test_the_interface_imports_nothing_that_slows_a_worker():
    script = (
        "import sys; old = set(sys.modules); import truetick.worker.system; print(*set(sys.modules) - old)"
    )
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "truetick.worker.system.base" in imported
    assert not {"subprocess", "json", "select", "platform", "ctypes"} & set(imported)
