"""Runs the user's command that writes an image to a board."""

import subprocess
import tempfile
from pathlib import Path

from truetick.builds.placeholders import in_shell
from truetick.results.errors import UsageError, WorkloadError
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
    with tempfile.TemporaryFile() as output:
        child = system.spawn(
            ["/bin/sh", "-c", command], cwd=directory, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        try:
            status = child.wait(timeout)
            problem = status and f"ended with status {status}. Check the probe, and try the command alone."
        except subprocess.TimeoutExpired:
            problem = f"took over {timeout:g} s. It must end by itself; if it is only slow, raise --timeout."
        finally:
            child.kill()
        if problem:
            output.seek(0)
            lines = output.read().decode(errors="replace").splitlines()[-8:]
            raise WorkloadError("\n  ".join([f"--flash `{command}` {problem}", *lines]))
