"""Packages from conda-forge, against a script that stands in for micromamba."""

import json
import os

import pytest

import truetick
from truetick.builds.conda import CondaReleases, conda_prefix, is_conda
from truetick.builds.python.requirements import parse_requirement
from truetick.errors import Error, UsageError
from truetick.plan.sides import comparison_groups

BUILDS = [("10000", "cpu_0"), ("8224", "cpu_0"), ("7000", "cuda_0"), ("6999", "cpu_0"), ("6999", "cpu_1")]


@pytest.fixture
def micromamba(folder, monkeypatch):
    listed = [{"name": "llama.cpp", "version": version, "build": build} for version, build in BUILDS]
    script = f"""#!/bin/sh
if [ "$1" = search ]; then echo 'warning: slow'; echo '{json.dumps({"result": {"pkgs": listed}})}'; exit; fi
case "$5" in absent*) exit 1;; esac
mkdir -p "$4/bin"; printf '#!/bin/sh\\necho "%s" > ran\\n' "$5" > "$4/bin/tool"; chmod +x "$4/bin/tool"
"""
    (folder / "micromamba").write_text(script)
    (folder / "micromamba").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TRUETICK_CACHE", str(folder / "cache"))


def test_a_conda_package_is_never_sought_in_pythons_index():
    assert [is_conda(t) for t in ("llama.cpp==1", "conda:x", "llama.cpp-x", "llama-cpp-python")] == [
        1,
        1,
        0,
        0,
    ]
    with pytest.raises(UsageError, match="--on local"):
        parse_requirement("llama.cpp==8224")


def test_a_varied_version_replaces_the_common_one():
    (group,) = comparison_groups(["m.gguf"], {"with.conda:x": "conda:x==0"}, "conda:x==1,2", None)
    assert [request.settings.with_ for request in group] == [["conda:x==1"], ["conda:x==2"]]


def test_versions_are_in_order_and_of_one_variant(micromamba):
    assert [r.id for r in CondaReleases("llama.cpp", "6999", "10000").line] == ["6999", "8224", "10000"]
    with pytest.raises(UsageError, match="The latest are 6999, 8224, 10000"):
        CondaReleases("llama.cpp", "7000", "8224")
    with pytest.raises(UsageError, match="not older"):
        CondaReleases("llama.cpp", "8224", "6999")


def test_a_command_finds_the_packages_program(micromamba, folder):
    truetick.bench(cmd="tool", with_="conda:tool==1.2", runs=1)
    assert (folder / "ran").read_text() == "tool 1.2 *\n"
    with pytest.raises(Error, match="micromamba search -c conda-forge absent"):
        conda_prefix(["conda:absent"])
