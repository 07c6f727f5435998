"""Helpers that several test files share."""

import json
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from typing import NamedTuple

import pytest

COMMAND = [sys.executable, "-m", "truetick"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def run_command(*arguments, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    return Outcome(done.returncode, done.stdout, done.stderr)


def require_program(program, debian_package):
    if shutil.which(program) is None:
        pytest.skip(f"needs {program}: apt-get install {debian_package}")


def write(path, source):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(textwrap.dedent(source))
    return str(path)


def codes(result):
    return [finding.code for finding in result.findings]


def eventually(condition, seconds=60):
    """Waits for something that must happen. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and not state.strip().startswith("Z")
