"""The releases of a package between two versions, from the index that installs would use."""

import logging
import re

from packaging.requirements import InvalidRequirement
from packaging.requirements import Requirement as Specifier
from packaging.version import InvalidVersion, Version

from truetick.builds.python.installer import Installer, is_unresolvable, why_failed
from truetick.builds.python.interpreters import inspect_interpreter, minors_near
from truetick.errors import UsageError, WorkloadError
from truetick.results.document import Finding
from truetick.results.searches.bisection import Revision

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 600
_PINNED = re.compile(r"^[\w.\[\],-]+==([\w.!+]+)", re.MULTILINE)
#: A release without wheels is built to learn about it, and its failure names it too.
_UNBUILT = re.compile(r"Failed to (?:download and )?build\s+`[^=`]+==([\w.!+]+)`")


class Releases:
    """Those that cannot be installed here are left out, as are pre-releases and yanked ones in between."""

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
        self._python = inspect_interpreter(python)
        own = self._python.version[1]
        # An environment gets another Python where a release needs that, unless the user chose one.
        self._minors = [own] if python else [own, *minors_near(own)]
        self._installer = Installer(f"Listing the releases of {self._name}", step_seconds=_ANSWER_SECONDS)
        (oldest, one), (newest, other) = self._end(first, "--good"), self._end(last, "--bad")
        versions = {oldest, newest}
        for minor in range(min(one, other), max(one, other) + 1):
            top = newest
            # Not ">", which would leave out the oldest one's post-releases.
            while older := self._newest(f">={oldest.public},<{top.public}", minor):
                if not Version(oldest.public) < Version(older.public) < top:
                    break
                top = older
                # uv offers a pre-release where the range holds nothing else.
                if not older.is_prerelease:
                    versions.add(older)
        self.line = [Revision(str(version), f"{package}=={version}") for version in sorted(versions)]

    def branches(self, older: Revision, newer: Revision) -> list[list[Revision]]:
        return []

    def describe(self, older: Revision, newer: Revision) -> tuple[str | None, list[str]]:
        return None, []

    def _end(self, version: Version, flag: str) -> tuple[Version, int]:
        """As the index spells it, and the minor version of the nearest Python that it is for."""
        for minor in self._minors:
            if found := self._newest(f"=={version}", minor):
                return found, minor
        candidates = (self._newest(specifier, self._minors[0]) for specifier in (f"<{version.public}", ""))
        nearest = [str(candidate) for candidate in candidates if candidate]
        if not nearest:
            raise UsageError(
                f"The package index has no releases of {self._name}. Check the name, and how pip or uv is "
                "set up."
            )
        raise UsageError(
            f"{flag} {version}: the package index has no such release of {self._name} for this machine. Try "
            f"{' or '.join(dict.fromkeys(nearest))}."
        )

    def _newest(self, specifier: str, minor: int) -> Version | None:
        """uv cannot list versions. Asking it for one at a time honours all of its set-up and passwords."""
        log.debug("Asking the package index for %s%s", self._name, specifier)
        flags = ["--no-deps", "--no-header", "--python", self._python.path, "--no-python-downloads"]
        flags += [] if minor == self._minors[0] else ["--python-version", f"3.{minor}"]
        ran = self._installer.pip("compile", *flags, "-", stdin=self._name + specifier)
        if found := (_UNBUILT if ran.status else _PINNED).search(ran.printed):
            return Version(found[1])
        if is_unresolvable(ran):
            return None
        raise WorkloadError(
            f"Cannot list the releases of {self._name}: {why_failed(ran)}. Check how pip or uv is set up."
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
