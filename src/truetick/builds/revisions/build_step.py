"""Runs one command of a build on this machine, with a log and a time limit."""

import contextlib
import logging
import os
import subprocess
import time
from pathlib import Path

from truetick.builds.cache import BuildFailed
from truetick.builds.revisions.git import git_environment
from truetick.worker.system import system

log = logging.getLogger(__name__)

DEFAULT_BUILD_SECONDS = 3600.0
_REMINDER_SECONDS = 30.0


def run_build_step(command: list[str], cwd: Path, build_log: Path, title: str, timeout: float) -> None:
    what = f"The build of {title}" if command[0] == "sh" else f"The checkout of {title}"
    with build_log.open("ab", buffering=0) as file:
        file.write(os.fsencode(f"$ {command[-1] if command[0] == 'sh' else ' '.join(command)}\n"))
        env = git_environment() | {"PWD": str(cwd)}
        child = system.spawn(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        try:
            began, patience = time.monotonic(), _REMINDER_SECONDS
            while child.poll() is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(min(1, timeout))
                    break
                spent = time.monotonic() - began
                if spent >= timeout:
                    raise BuildFailed(
                        f"{what} did not end in {timeout:.4g} s, and was stopped. "
                        "If it is slow rather than hung, raise --build-timeout.",
                        build_log,
                    )
                if spent >= patience:
                    log.info("%s has run for %.0f s of its --build-timeout. See %s", what, spent, build_log)
                    patience *= 2
        finally:
            child.kill()
    if status := child.returncode:
        last = build_log.read_bytes()[-2000:].decode(errors="replace").strip().splitlines()[-1]
        said = "" if last.startswith("$ ") else f": {last.strip()[:200].rstrip('.')}"
        raise BuildFailed(f"{what} failed with status {status}{said}.", build_log)
