"""The releases of a package between two versions, from the index that installs would use."""

import os
import re
import subprocess

from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Specifier
from packaging.version import InvalidVersion, Version

from truetick.builds.index import uv_index_settings
from truetick.builds.interpreters import NEWEST_MINOR, inspect_interpreter
from truetick.results.bisection import Revision
from truetick.results.document import Finding
from truetick.results.errors import UsageError, WorkloadError

_ANSWER_SECONDS = 600
_PINNED = re.compile(r"^[\w.\[\],-]+==([\w.!+]+)", re.MULTILINE)
#: A release without wheels is built to learn about it, and its failure names it too.
_UNBUILT = re.compile(r"Failed to (?:download and )?build\s+`[^=`]+==([\w.!+]+)`")


class Releases:
    """Pre-releases and yanked releases are left out, unless one is an end."""

    def __init__(self, package: str, good: str, bad: str, python: str | None = None) -> None:
        self.package: str | None = package
        self.findings: list[Finding] = []
        self._name = _checked_name(package)
        first, last = _version(good, "--good"), _version(bad, "--bad")
        if first == last:
            raise UsageError(f"--good and --bad are both {good}. Give an older release as --good.")
        if first > last:
            raise UsageError(
                f"--good {good} is newer than --bad {bad}. Swap them: --good {bad} --bad {good}."
            )
        self._python = inspect_interpreter(python).path
        self._index_flags, variables = uv_index_settings()
        self._env = {**os.environ, **variables, "NO_COLOR": "1"}
        versions = [self._end(last, "--bad")]
        oldest = self._end(first, "--good")
        while (older := self._newest(f">{oldest},<{versions[-1].public}")) and older < versions[-1]:
            versions.append(older)
        self.line = [Revision(str(v), f"{package}=={v}") for v in [oldest, *reversed(versions)]]

    def branches(self, older: Revision, newer: Revision) -> list[list[Revision]]:
        return []

    def describe(self, older: Revision, newer: Revision) -> tuple[str | None, list[str]]:
        return None, []

    def _end(self, version: Version, flag: str) -> Version:
        if found := self._newest(f"=={version}"):
            return found
        nearest = [str(v) for v in (self._newest(f"<{version.public}"), self._newest("")) if v]
        if not nearest:
            raise UsageError(
                f"The index has no releases of {self._name}. Check the name, and how pip or uv is set up."
            )
        raise UsageError(
            f"{flag} {version}: the index has no such release of {self._name}. "
            f"Try {' or '.join(dict.fromkeys(nearest))}."
        )

    def _newest(self, specifier: str) -> Version | None:
        """uv cannot list versions. Asking it for one at a time honours all of its set-up and passwords."""
        from uv import find_uv_bin

        command = [find_uv_bin(), "pip", "compile", "-", "--no-deps", "--no-header", *self._index_flags]
        # For any Python, since an environment gets another one where a release needs that.
        command += ["--universal", "--python-version", f"3.{NEWEST_MINOR}"]
        command += ["--python", self._python, "--no-python-downloads"]
        try:
            done = subprocess.run(
                command,
                input=self._name + specifier,
                capture_output=True,
                text=True,
                errors="replace",
                env=self._env,
                timeout=_ANSWER_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise WorkloadError(f"The index gave no answer in {_ANSWER_SECONDS} s. Try again.") from None
        if found := _PINNED.search(done.stdout) or _UNBUILT.search(done.stderr):
            return Version(found[1])
        if "No solution found" in done.stderr:
            return None
        reason = " ".join(done.stderr.split())[-300:].rstrip(".")
        raise WorkloadError(
            f"Cannot list the releases of {self._name}: {reason}. Check how pip or uv is set up."
        )


def _checked_name(package: str) -> str:
    try:
        parsed = Specifier(package)
    except InvalidRequirement:
        parsed = None
    if parsed is None or parsed.specifier or parsed.url or parsed.marker:
        raise UsageError(f"--package takes a name alone, such as onnxruntime, not {package!r}.")
    return parsed.name


def _version(text: str, flag: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise UsageError(f"With --package, {flag} takes a version such as 1.20.1, not {text!r}.") from None
