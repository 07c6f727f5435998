"""Releases, from a folder of wheels made here."""

from pathlib import Path

import pytest

import truetick
from support.commands import write
from support.wheels import index, make_wheel  # noqa: F401
from truetick.builds.python.releases import Releases
from truetick.errors import UsageError

pytestmark = pytest.mark.usefixtures("index")
REPORT = "--cmd", "python -c 'import engine; print(engine.TIME)'", "--times-from", "stdout"


def test_the_releases_in_between_come_from_the_users_index_in_order():
    for version in ("0.9", "1.0.post1", "1.9", "1.10", "1.11rc1", "2.1"):
        make_wheel("engine", version)
    other = make_wheel("engine", "1.5")
    other.rename(other.with_name("engine-1.5-py3-none-win_arm64.whl"))
    assert [r.id for r in Releases("engine", "1", "2.0").line] == ["1.0", "1.0.post1", "1.9", "1.10", "2.0"]


@pytest.mark.parametrize(
    ("package", "good", "bad", "words"),
    [
        ("engine", "2.0", "1.0", "Swap them: --good 1.0 --bad 2.0"),
        ("engine", "1.0", "1", "are both"),
        ("engine", "1.5", "2.0", "Try 1.0 or 2.0"),
        ("engine", "main", "2.0", "takes a version"),
        ("engine==1", "1.0", "2.0", "a name alone"),
        ("enigne", "1.0", "2.0", "no releases of enigne"),
    ],
)
def test_bad_ends(cli, package, good, bad, words):
    outcome = cli("bisect", "work.py:run", "--package", package, "--good", good, "--bad", bad)
    assert (outcome.status, words in outcome.err) == (2, True), outcome.err


@pytest.mark.slow
def test_a_copy_that_shadows_the_release_is_refused():
    write("engine.py", "VERSION = 'mine'")
    with pytest.raises(UsageError, match=r"imports engine from .*engine\.py, not from the release"):
        truetick.bisect("work.py:run", package="engine", good="1.0", bad="2.0")


@pytest.mark.slow
def test_the_release_is_found_past_one_that_does_not_install(cli):
    for version, time in {"1.0": 10, "1.1": 10, "1.3": 10, "1.4": 23, "2.0": 23}.items():
        make_wheel("engine", version, f"TIME = '{time}.00 ms'")
    make_wheel("engine", "1.2", requires=["missing"])
    outcome = cli("bisect", *REPORT, "--package", "engine", "--good", "1.0", "--bad", "2.0", "-o", "out.json")
    assert outcome.out.endswith("Found: 1.3 to 1.4, latency about +130%\n"), outcome
    (skip,) = truetick.load("out.json").searches[0].skipped
    assert (skip.revision, "missing" in Path(skip.log).read_text()) == ("1.2", True)
