"""Runs the user's command that writes an image to a board."""

from pathlib import Path

from truetick.builds.placeholders import in_shell
from truetick.builds.tools import run_tool
from truetick.errors import UsageError, WorkloadError
from truetick.worker.system import system

_PLACEHOLDER = "{image}"


def flash_command(template: str, image: Path) -> str:
    """The path stays one word and plain text, whether or not the template has quotes around it."""
    if _PLACEHOLDER not in template:
        raise UsageError(
            f"--flash must say where the image goes, as in --flash 'pyocd flash {_PLACEHOLDER}'."
        )
    return in_shell(template, image, _PLACEHOLDER)


def flash(command: str, directory: Path | None, timeout: float) -> None:
    words = [system.shell_path, *system.shell(command)[1:]]
    status, printed = run_tool(words, cwd=directory, timeout=timeout, as_tree=True)
    if status != 0:
        problem = (
            f"took over {timeout:g} s. It must end by itself; if it is only slow, raise --timeout."
            if status is None
            else f"ended with status {status}. Check the probe, and try the command alone."
        )
        raise WorkloadError("\n  ".join([f"--flash `{command}` {problem}", *printed.splitlines()[-8:]]))
