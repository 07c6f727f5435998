"""Runs uv against the user's index, and reads why it failed."""

import os
from pathlib import Path

from truetick.builds.python.index import uv_index_settings
from truetick.builds.python.interpreters import TELEMETRY_OFF
from truetick.builds.tools import ToolResult, run_tool
from truetick.errors import WorkloadError

_KEPT_AT_EACH_END = 300


class Installer:
    """`doing` begins the message about a step that hangs, as in "Installing numpy"."""

    def __init__(self, doing: str, log: Path | None = None, step_seconds: int = 1800) -> None:
        self._doing, self._log, self._step_seconds = doing, log, step_seconds
        self._index_flags, variables = uv_index_settings()
        self.env = {**os.environ, **TELEMETRY_OFF, **variables, "NO_COLOR": "1"}

    def pip(self, verb: str, *arguments: str, stdin: str = "") -> ToolResult:
        return self.uv("pip", verb, *self._index_flags, *arguments, stdin=stdin)

    def uv(self, *arguments: str, stdin: str = "") -> ToolResult:
        from uv import find_uv_bin

        return self.run(find_uv_bin(), *arguments, stdin=stdin)

    def run(self, *command: str, stdin: str = "") -> ToolResult:
        ran = run_tool(command, self.env, log=self._log, timeout=self._step_seconds, stdin=stdin)
        if ran.status is None:
            raise WorkloadError(f"{self._doing} did not finish in {self._step_seconds} s. Try again.")
        return ran


def is_unresolvable(ran: ToolResult) -> bool:
    return bool(ran.status) and "No solution found" in ran.printed


def why_failed(ran: ToolResult) -> str:
    """As a clause."""
    said = ran.printed
    if is_unresolvable(ran):
        said = (
            " ".join(said.split()).partition("Because")[2].split(", we can")[0].split(" and you require")[0]
        )
    lines = [line for line in said.splitlines() if not line.startswith("Using ")]
    said = " ".join(" ".join(lines).split())
    if len(said) > 2 * _KEPT_AT_EACH_END:
        # uv begins with what failed, and ends with the cause.
        said = f"{said[:_KEPT_AT_EACH_END]} ... {said[-_KEPT_AT_EACH_END:]}"
    return said.rstrip(".") or f"exit status {ran.status}"
