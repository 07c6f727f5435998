"""Runs a compiler or an installer, and keeps what it printed."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class ToolResult(NamedTuple):
    #: None if it was stopped for taking too long.
    status: int | None
    printed: str


def run_tool(
    command: Sequence[str],
    env: Mapping[str, str],
    *,
    log: Path | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
    stdin: str = "",
) -> ToolResult:
    """The command and its output, with standard error in it, are added to `log`."""
    status: int | None
    try:
        done = subprocess.run(
            command,
            input=stdin.encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            cwd=cwd,
            timeout=timeout,
        )
        status, output = done.returncode, done.stdout
    except subprocess.TimeoutExpired as error:
        status, output = None, error.output or b""
    if log:
        with log.open("ab") as file:
            file.write(os.fsencode(f"$ {' '.join(command)}\n") + output + b"\n")
    return ToolResult(status, output.decode(errors="replace"))
