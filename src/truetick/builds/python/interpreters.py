"""Finds Python interpreters, and asks them about themselves."""

import functools
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from truetick.errors import UsageError
from truetick.worker.system import system

#: Set in every process that may import a runtime.
TELEMETRY_OFF = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}
OLDEST_MINOR, NEWEST_MINOR = 9, 14

# Old enough in syntax for a Python 2 to answer, and so be refused by name.
_PROBE = "import json, sys; print('\\n' + json.dumps([sys.executable, list(sys.version_info[:3]), sys.path]))"


@dataclass(frozen=True)
class Interpreter:
    path: str
    version: tuple[int, ...]
    site_folders: tuple[str, ...]

    def version_of(self, package: str) -> str | None:
        pattern = f"{package.replace('-', '_')}-*.dist-info"
        found = (entry for folder in self.site_folders for entry in Path(folder).glob(pattern))
        return next((entry.stem.partition("-")[2] for entry in found), None)


@functools.cache
def inspect_interpreter(python: str | None) -> Interpreter:
    """`python` is a path, a command or a virtual environment; None is the one that runs truetick."""
    if python is None:
        return _described(sys.executable, list(sys.version_info[:3]), sys.path)
    given = os.path.expanduser(python)
    path = shutil.which(system.python_in(given) if os.path.isdir(given) else given)
    if path is None:
        raise UsageError(f"--python {python} is not an executable. Give the path of a Python 3.9 or newer.")
    try:
        answer = subprocess.run(
            [path, "-c", _PROBE], stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True
        )
        interpreter = _described(*json.loads(answer.stdout.splitlines()[-1]))
    except (OSError, subprocess.SubprocessError, ValueError, IndexError, TypeError) as error:
        raise UsageError(f"--python {python} does not run as Python. Give a Python 3.9 or newer.") from error
    if interpreter.version < (3, OLDEST_MINOR):
        version = ".".join(map(str, interpreter.version))
        raise UsageError(f"--python {python} is Python {version}. Give a Python 3.9 or newer.")
    return interpreter


def minors_near(own: int) -> list[int]:
    """The other releases of Python 3 that a worker runs on, nearest first."""
    others = (minor for minor in range(OLDEST_MINOR, NEWEST_MINOR + 1) if minor != own)
    return sorted(others, key=lambda minor: abs(minor - own))


def pyenv_interpreter(version: str) -> str | None:
    """uv sees pyenv's shims only, and these fail for every version but the selected one."""
    root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    return next((str(path) for path in sorted(root.glob(f"versions/{version}.*/bin/python"))), None)


def _described(path: str, version: list[int], search_path: list[str]) -> Interpreter:
    sites = tuple(entry for entry in search_path if entry.endswith(("site-packages", "dist-packages")))
    return Interpreter(os.path.abspath(path), tuple(version), sites)
