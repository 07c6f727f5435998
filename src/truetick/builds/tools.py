"""Runs a compiler, an installer or a user's command, and keeps what it printed."""

import math
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from truetick.secrecy import without_secrets
from truetick.worker.system import system

_FIRST_REMINDER_SECONDS = 30.0


class ToolResult(NamedTuple):
    #: None if it was stopped for taking too long.
    status: int | None
    printed: str


def run_tool(
    command: Sequence[str],
    env: Mapping[str, str] | None = None,
    *,
    log: Path | None = None,
    shown: str | None = None,
    cwd: Path | None = None,
    timeout: float = math.inf,
    stdin: str = "",
    as_tree: bool = False,
    remind: Callable[[float], None] = lambda _: None,
) -> ToolResult:
    """The command, or `shown`, and its output, with standard error in it, are added to `log` as it runs.

    Secrets are taken out of the log's copy of the output when it ends.

    `as_tree` ends whatever it leaves running, and takes away the terminal at which uv may ask for a password.
    """
    with TemporaryFile() as given, log.open("a+b", buffering=0) if log else TemporaryFile() as output:
        given.write(stdin.encode())
        given.seek(0)
        if log:
            output.write(os.fsencode(without_secrets(f"$ {shown or ' '.join(command)}\n")))
        start, source = output.tell(), given if stdin else subprocess.DEVNULL
        spawn: Callable[..., subprocess.Popen[bytes]] = system.spawn if as_tree else subprocess.Popen
        process = spawn(command, stdin=source, stdout=output, stderr=output, env=env, cwd=cwd)
        try:
            status = _wait(process, timeout, remind)
        finally:
            process.kill()
            process.wait()
            output.seek(start)
            printed = output.read()
            if log and (kept := as_bytes(without_secrets(as_text(printed)))) != printed:
                output.truncate(start)
                output.write(kept)
        return ToolResult(status, printed.decode(errors="replace"))


def as_text(printed: bytes) -> str:
    """`as_bytes` gives back any bytes. On Windows `os.fsdecode` refuses those that are not UTF-8."""
    return printed.decode(sys.getfilesystemencoding(), "surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(sys.getfilesystemencoding(), "surrogateescape")


def _wait(process: subprocess.Popen[bytes], timeout: float, remind: Callable[[float], None]) -> int | None:
    waited = 0.0
    while waited < timeout:
        if waited:
            remind(waited)
        until = min(max(2 * waited, _FIRST_REMINDER_SECONDS), timeout)
        with suppress(subprocess.TimeoutExpired):
            return process.wait(until - waited)
        waited = until
    return None
