"""Wheels for another machine, as the real uv chooses them."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support.wheels import index, make_wheel  # noqa: F401
from truetick.builds.python.cross_install import ForeignPython, packages_for
from truetick.builds.python.environments import interpreter_for
from truetick.builds.python.requirements import parse_requirement


@pytest.mark.usefixtures("index")
def test_a_mac_gets_the_newest_release_that_its_macos_can_run():
    make_wheel("engine", "3.0", platform="macosx_14_0_arm64")

    def installed_on(macos):
        mac = ForeignPython("python3", [3, 12, 1], "darwin", "arm64", 64, None, [], macos)
        return [path.name for path in packages_for(mac, [parse_requirement("engine")], "").glob("*-info")]

    assert installed_on("13.6") == installed_on("10.16") == ["engine-2.0.dist-info"]
    assert installed_on("14.5.1") == ["engine-3.0.dist-info"]


@pytest.mark.slow
def test_the_oldest_uv_that_is_allowed_knows_every_platform():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (oldest,) = (text.replace(">=", "==") for text in project["dependencies"] if text.startswith("uv>="))
    uv = Path(interpreter_for(None, [oldest], "uv")).with_name("uv")
    systems = [("linux", f"2.{minor}") for minor in range(17, 45)] + [("linux", None), ("darwin", None)]
    boards = [(system, machine, glibc) for system, glibc in systems for machine in ("x86_64", "aarch64")]
    for platform in {
        ForeignPython("python3", [3, 11], system, machine, 64, glibc, []).platform()
        for system, machine, glibc in [*boards, ("linux", "riscv64", "2.39")]
    }:
        command = [
            uv,
            "pip",
            "compile",
            "--offline",
            "--python",
            sys.executable,
            "--python-platform",
            platform,
        ]
        done = subprocess.run([*command, "-"], input="", capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
