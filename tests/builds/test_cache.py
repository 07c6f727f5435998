"""What the cache keeps, and what it removes."""

import hashlib
import json
import os
import subprocess
import sys

import pytest

import truetick
from truetick.builds.cache import cached, folder_for, locked
from truetick.builds.holds import keeping_builds
from truetick.builds.inventory import MARKER
from truetick.plan.verb import verb
from truetick.quantities import parse_bytes
from truetick.secrecy import note_secrets


@pytest.fixture(autouse=True)
def root(folder, monkeypatch):
    monkeypatch.setenv("TRUETICK_CACHE", str(folder / "cache"))
    monkeypatch.setenv("TRUETICK_CACHE_LIMIT", "35kB")
    return folder / "cache"


def use(name, size=10_000):
    return cached("revisions", name, lambda folder: (folder / "built").write_bytes(bytes(size)))


def used_long_ago(*names):
    for age, name in enumerate(names, 1):
        os.utime(verb(use)(name), (age, age))


def present(names):
    return "".join(name for name in names if folder_for("revisions", name).exists())


def test_a_build_past_the_limit_removes_the_least_recently_used(cli):
    used_long_ago(*"abc")
    assert "contains 3 items" in cli("cache").out  # Which is no use of them.
    verb(use)("a")
    verb(use)("d")
    assert present("abcd") == "acd"


def test_what_is_in_use_stays_past_the_limit_until_its_verb_ends():
    with keeping_builds():
        for name in "abcde":
            use(name)
        assert present("abcde") == "abcde"
    verb(use)("f", size=10**6)
    assert present("abcdef") == "f"


def test_a_build_that_has_grown_is_measured_again():
    used_long_ago(*"ab")
    with keeping_builds():
        folder = use("a")
        (folder / "more").write_bytes(bytes(40_000))
        os.utime(folder / "truetick-size", (0, 0))  # Both may fall in one tick of the file system's clock.
    verb(use)("c")
    assert present("abc") == "c"


def test_searches_and_other_peoples_files_are_never_evicted(root):
    kept = [folder_for("searches", "s") / "state.json", root / "photos" / "0123456789abcdef" / "a.jpg"]
    for path in kept:
        path.parent.mkdir(parents=True)
        path.write_bytes(bytes(50_000))
    verb(use)("a")
    assert all(path.exists() for path in kept)


def test_the_limit_can_be_lifted_and_must_make_sense(monkeypatch):
    monkeypatch.setenv("TRUETICK_CACHE_LIMIT", "off")
    used_long_ago(*"abcde")
    assert present("abcde") == "abcde"
    monkeypatch.setenv("TRUETICK_CACHE_LIMIT", "20")
    with pytest.raises(truetick.UsageError, match="TRUETICK_CACHE_LIMIT takes a size"):
        verb(use)("f")
    assert [parse_bytes(text, "") for text in ("1.5GB", "2 MiB", "3k", "0B")] == [15e8, 2**21, 3000, 0]


def test_clearing_leaves_a_search_that_is_running(cli):
    search = folder_for("searches", "s")
    with keeping_builds(), locked(search, "searching"):
        search.mkdir()
        (search / "state.json").touch()
        assert "Kept 1 item" in cli("cache", "--clear").out
    assert "Removed 1 item" in cli("cache", "--clear").out


def test_clearing_leaves_what_another_process_uses_until_it_is_killed(cli):
    used_long_ago(*"ab")
    script = (
        "from truetick.builds.cache import cached; print(cached('revisions', 'a', None), flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=-1, stdout=-1) as other:
        assert other.stdout.readline()
        assert "Kept 1 item" in cli("cache", "--clear").out
        assert present("ab") == "a"
        other.kill()
    cli("cache", "--clear")
    assert present("ab") == ""


def test_an_earlier_releases_build_is_found_and_listed_without_its_password(cli, root):
    recipe = {"packages": ["http://me:made-up-1@127.0.0.1/a.whl"]}
    folder = root / "environments" / hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:16]
    folder.mkdir(parents=True)
    (folder / MARKER).write_text(json.dumps(recipe))
    assert verb(cached)("environments", recipe, None) == folder
    assert "me:<secret 1>@" in cli("cache").out


def test_builds_that_differ_only_by_a_secret_are_apart_and_hold_neither():
    @verb
    def build(command):
        note_secrets(command)
        return use({"build": command})

    folders = {build(f"PASS=made-up-{number} make") for number in (1, 2)}
    assert [(folder / MARKER).read_text() for folder in folders] == ['{"build": "PASS=<secret 1> make"}'] * 2
