"""Programs and libraries from conda-forge, for `--with` and `--package`. micromamba does the work."""

import json
import logging
import re
import shutil
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from packaging.version import InvalidVersion, Version

from truetick.builds.cache import BuildFailed, cached
from truetick.builds.tools import ToolResult, run_tool
from truetick.catalog.runtimes import CONDA_BUILDS
from truetick.errors import UsageError, WorkloadError
from truetick.results.bisection import Revision
from truetick.results.document import Finding

log = logging.getLogger(__name__)

_PREFIX = "conda:"
_SPEC = re.compile(r"(?P<name>\w[\w.+-]*)(?:==(?P<version>[\w.+!]+)(?:=(?P<build>[\w.*]+))?)?")
_CHANNEL = ("--override-channels", "--channel", "conda-forge")


def is_conda(requirement: str) -> bool:
    return requirement.startswith(_PREFIX) or re.split("[=<>!~ ]", requirement)[0] in CONDA_BUILDS


def _parts(requirement: str) -> tuple[str, str, str]:
    """Its name, version and build."""
    spec = _SPEC.fullmatch(requirement.removeprefix(_PREFIX))
    if not spec:
        raise UsageError(
            f"{requirement!r} is not a conda package. Write it like conda:ffmpeg==7.1.1 or llama.cpp==8224."
        )
    return spec["name"], spec["version"] or "*", spec["build"] or CONDA_BUILDS.get(spec["name"], "*")


def _micromamba(*arguments: str, log_file: Path | None = None) -> ToolResult:
    program = shutil.which("micromamba")
    if program is None:
        raise UsageError(
            "Packages from conda-forge need micromamba, which is not on PATH. Install it, for example with "
            "`brew install micromamba` or `conda install -c conda-forge micromamba`."
        )
    return run_tool([program, *arguments, *_CHANNEL], log=log_file)


def conda_prefix(requirements: Sequence[str]) -> Path:
    """A cached environment that holds them."""
    specs, title = sorted(" ".join(_parts(text)) for text in requirements), " ".join(requirements)

    def build(folder: Path) -> None:
        log.info("Installing %s from conda-forge (once: the environment is cached)", title)
        kept = folder / "build.log"
        if _micromamba("create", "--yes", "--prefix", str(folder / "env"), *specs, log_file=kept).status:
            name = _parts(requirements[0])[0]
            raise BuildFailed(
                f"Cannot install {title}. `micromamba search -c conda-forge {name}` lists its builds.", kept
            )

    return cached("conda", {"packages": specs}, build) / "env"


class CondaReleases:
    """The versions of a package between two of them."""

    def __init__(self, package: str, good: str, bad: str) -> None:
        self.package: str | None = package
        self.findings: list[Finding] = []
        name, version, build = _parts(package)
        if version != "*":
            raise UsageError(f"--package takes a name alone, such as llama.cpp, not {package!r}.")
        versions = _versions(name, build)
        for flag, end in (("--good", good), ("--bad", bad)):
            if end not in versions:
                known = f"The latest are {', '.join(versions[-8:])}." if versions else "Check the name."
                raise UsageError(f"{flag} {end}: conda-forge has no such {name} for this machine. {known}")
        first, last = versions.index(good), versions.index(bad)
        if first >= last:
            raise UsageError(f"--good {good} is not older than --bad {bad}. Give the older one as --good.")
        self.line = [Revision(each, f"{package}=={each}") for each in versions[first : last + 1]]

    def branches(self, older: Revision, newer: Revision) -> list[list[Revision]]:
        return []

    def describe(self, older: Revision, newer: Revision) -> tuple[str | None, list[str]]:
        return None, []


def _versions(name: str, build: str) -> list[str]:
    """Oldest first."""
    printed = _micromamba("search", "--json", name).printed
    try:
        # Warnings may come before the answer.
        packages = json.JSONDecoder().raw_decode(printed[printed.index("{") :])[0]["result"]["pkgs"]
        found = {p["version"] for p in packages if p["name"] == name and fnmatch(p["build"], build)}
        return sorted(found, key=Version)
    except InvalidVersion as error:
        raise UsageError(f"The versions of {name} cannot be ordered ({error}). Use compare --vary.") from None
    except (ValueError, LookupError, TypeError):
        raise WorkloadError(
            f"Cannot list the builds of {name}. Run `micromamba search -c conda-forge {name}` to see why."
        ) from None
