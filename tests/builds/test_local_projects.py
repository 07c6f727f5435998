"""An edit to a local project that `--with` names is never hidden by its cached environment."""

import pytest

import truetick
from support.commands import write
from truetick.builds.python.requirements import parse_requirement

PROJECT = """
    [project]
    name = "engine"
    version = "1"
    [build-system]
    requires = ["setuptools"]
    build-backend = "setuptools.build_meta"
"""


@pytest.fixture
def project(folder):
    write(folder / "my project/pyproject.toml", PROJECT)
    write(folder / "my project/engine/__init__.py", "")
    return folder / "my project"


def notices(edit, text="./my project"):
    before = parse_requirement(text).fingerprint
    edit()
    return parse_requirement(text).fingerprint != before


@pytest.mark.parametrize(
    "name",
    ["engine/target/a.py", "src/target/a.cc", "engine/dist/a.py", "engine/v1.2/a.py", "build/__init__.py"],
)
def test_an_edit_of_the_source_is_noticed(project, name):
    assert notices(lambda: write(project / name, "x"))


@pytest.mark.parametrize(
    "name",
    ["build/lib/a.py", "engine.egg-info/a", "engine/__pycache__/a.pyc", ".git/index", "out/CMakeCache.txt"],
)
def test_what_an_install_leaves_behind_is_no_edit(project, name):
    assert not notices(lambda: write(project / name, "x"))


@pytest.mark.parametrize("spelling", ["{}", "engine @ {}"])
def test_an_edit_is_noticed_through_a_file_url(project, spelling):
    assert notices(lambda: write(project / "engine/a.py", "x"), spelling.format(project.as_uri()))


@pytest.mark.parametrize("linked", ["shared", "shared/a.py"])
def test_an_edit_is_noticed_through_a_link(project, folder, linked):
    write(folder / "shared/a.py", "x")
    (project / "engine/link").symlink_to(folder / linked)
    (project / "engine/loop").symlink_to(project)
    (project / "engine/broken").symlink_to(folder / "nothing")
    assert notices(lambda: write(folder / "shared/a.py", "longer"))


@pytest.mark.slow
def test_the_edited_code_is_what_is_timed(project):
    command = """python -c 'from engine.target import MS; print(MS, "ms")'"""
    for ms in (10, 200):
        write(project / "engine/target/__init__.py", f"MS = {ms}")
        result = truetick.bench(cmd=command, times_from="stdout", with_="./my project", runs=1)
        assert result.summary.median == ms * 1e6
