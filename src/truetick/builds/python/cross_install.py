"""Installs `--with` here, for another machine's Python and platform. That machine needs no index."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from truetick.builds.cache import BuildFailed, cached
from truetick.builds.python.installer import Installer, is_unresolvable, why_failed
from truetick.builds.python.requirements import Requirement
from truetick.errors import UsageError

log = logging.getLogger(__name__)

#: The releases of glibc 2 that uv has a platform for.
_MANYLINUX = (17, 28, *range(31, 41))


@dataclass(frozen=True)
class ForeignPython:
    """An interpreter on another machine, as it describes itself."""

    path: str
    version: list[int]
    system: str
    machine: str
    bits: int
    glibc: str | None
    #: The names of its .dist-info folders.
    installed: list[str]
    #: The release, such as 14.5.1. Empty on another system.
    macos: str = ""

    def version_of(self, package: str) -> str | None:
        pairs = (name.removesuffix(".dist-info").partition("-") for name in self.installed)
        return next(
            (v for name, _, v in pairs if canonicalize_name(name) == canonicalize_name(package)), None
        )

    def platform(self) -> str:
        """In uv's words."""
        machine = {"arm64": "aarch64", "amd64": "x86_64"}.get(self.machine, self.machine)
        minor = int(self.glibc.split(".")[1]) if self.glibc else None
        if self.bits == 64 and machine in ("x86_64", "aarch64"):
            if self.system == "darwin":
                return f"{machine}-apple-darwin"
            if self.system == "linux" and minor is None:
                return f"{machine}-unknown-linux-musl"
            if self.system == "linux" and minor and minor >= _MANYLINUX[0]:
                return f"{machine}-manylinux_2_{max(known for known in _MANYLINUX if known <= minor)}"
        if (self.system, machine) == ("linux", "riscv64"):
            return "riscv64-unknown-linux"
        raise UsageError(
            f"--with cannot install for a {self.bits}-bit Python on {self.system} {self.machine}. Create an "
            "environment on the target, and give its interpreter with --python."
        )


class Unresolvable(UsageError):
    pass


def packages_for(python: ForeignPython, requirements: Sequence[Requirement], constraint: str) -> Path:
    """A cached folder to put on that interpreter's path."""
    texts = [requirement.text for requirement in requirements]
    platform, version = python.platform(), ".".join(map(str, python.version))
    # Without it uv assumes macOS 13, and takes an old release. An old Python calls any new macOS 10.16.
    macos = ".".join(python.macos.split(".")[:2])
    variables = {"MACOSX_DEPLOYMENT_TARGET": macos} if macos not in ("", "10.16") else {}
    recipe = {
        "packages": sorted(texts),
        "contents": sorted(r.fingerprint for r in requirements if r.fingerprint),
        "for": [platform, version, *variables.values()],
        "constraint": constraint,
    }
    title = f"{' '.join(texts)} for Python {version} on {platform}"

    def install(folder: Path) -> None:
        log.info("Installing %s (once: the packages are cached)", title)
        (folder / "constraints.txt").write_text(constraint + "\n")
        flags = ["--target", str(folder / "packages"), "--constraint", str(folder / "constraints.txt")]
        flags += ["--python", sys.executable, "--python-version", version, "--python-platform", platform]
        installer = Installer(f"Installing {title}", folder / "build.log")
        installer.env |= variables
        ran = installer.pip("install", *flags, *texts)
        failure = f"Cannot install {title}: {why_failed(ran)}."
        if is_unresolvable(ran):
            raise Unresolvable(
                f"{failure} Choose a release that has a wheel for that platform, or another interpreter on "
                "the target with --python."
            )
        if ran.status:
            raise BuildFailed(failure, folder / "build.log")

    return cached("environments", recipe, install) / "packages"
