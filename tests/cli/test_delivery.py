"""Where results go, and what happens when they cannot."""

import json
import re
import shlex
import tempfile
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

import truetick
from support.results import sample
from truetick.cli.main import truetick as commands

ALL = ["-o", "r.json", "--html", "r.html", "--markdown", "r.md", "--csv", "r.csv", "--trace", "r.trace"]


@pytest.fixture
def measured(folder, monkeypatch):
    """`bench` gives a sample at once. This lists its calls."""
    calls = []
    monkeypatch.setattr(truetick, "bench", lambda *a, **k: calls.append(a) or sample("measurement"))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    (folder / "work.py").write_text("precious")
    return calls


def test_every_command_with_a_result_has_every_format():
    for name in commands.list_commands(None):
        flags = {flag for option in commands.get_command(None, name).params for flag in option.opts}
        assert "--json" not in flags or flags >= set(ALL[::2]), name


def test_all_at_once_are_the_same_as_from_the_saved_result(cli, measured, folder):
    outcome = cli("bench", "work.py:run", *ALL)
    assert (outcome.status, outcome.err) == (0, "")
    assert "takes 4.2" in outcome.out
    for flag, name in zip(ALL[2::2], ALL[3::2], strict=True):
        assert cli("show", "r.json", flag, "-").out == (folder / name).read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--html r --csv ./r", "both name"),
        ("-o link --trace r", "both name"),
        ("--json --markdown -", "share standard output"),
        ("--csv - --markdown -", "share standard output"),
        ("--html missing/r.html", "does not exist"),
        ("--trace .", "is a folder"),
        ("--csv ''", "needs a file name"),
        ("--markdown --json", "needs a file name"),
        ("-o r.html", "Use --html r.html"),
        ("--csv work.py", "would overwrite"),
        ("--input x=in.npy --csv in.npy", "would overwrite"),
    ],
)
def test_nonsense_is_refused_before_measuring(cli, measured, folder, arguments, message):
    (folder / "link").symlink_to("r")
    (folder / "in.npy").touch()
    outcome = cli("bench", "work.py:run", *shlex.split(arguments))
    assert (outcome.status, measured) == (2, [])
    assert message in outcome.err
    assert (folder / "work.py").read_text() == "precious"


def test_a_full_disk_loses_neither_the_result_nor_the_other_files(cli, measured, folder):
    outcome = cli("bench", "work.py:run", "--markdown", "/dev/full", "--csv", "r.csv")
    assert outcome.status == 2
    assert "takes 4.2" in outcome.out
    assert "No space left" in outcome.err
    assert (folder / "r.csv").exists()
    again = shlex.split(re.search("truetick (show .*)", outcome.err)[1])
    assert cli(*again).status == 0
    assert (folder / "FILE").read_text().startswith("###")
    assert truetick.load(again[1]).to_json() == sample("measurement").to_json()


def test_with_nowhere_to_write_the_result_goes_to_stderr(cli, measured, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(tempfile, "mkstemp", refuse)
    outcome = cli("bench", "work.py:run", "-o", "/dev/full")
    assert outcome.status == 2
    assert json.loads(outcome.err.splitlines()[1]) == json.loads(sample("measurement").to_json())


def test_a_bug_in_a_report_loses_nothing(cli, measured, monkeypatch):
    monkeypatch.setattr("truetick.report.export.csv.as_csv", lambda _: 1 / 0)
    outcome = cli("bench", "work.py:run", "--csv", "r.csv", "-o", "r.json")
    assert outcome.status == 70
    assert "truetick show r.json --csv FILE" in outcome.err


def test_what_an_interrupted_command_measured_is_written_and_its_status_kept(cli, folder, monkeypatch):
    def interrupted(*_):
        raise truetick.Interrupted(sample("measurement"))

    monkeypatch.setattr(truetick, "bench", interrupted)
    outcome = cli("bench", "work.py:run", "-o", "r.json", "--csv", "/dev/full", "--markdown", "r.md")
    assert outcome.status == 130
    assert "Cannot write /dev/full" in outcome.err
    assert (folder / "r.md").exists()


@pytest.mark.parametrize("verb", [("show", "a.log"), ("compare", "a.log", "b.log")])
def test_a_result_that_is_made_from_files_says_when_and_by_which_release(cli, folder, verb):
    for name in ("a.log", "b.log"):
        (folder / name).write_text("took 870 us\ntook 865 us\ntook 872 us\n")
    made = cli(*verb, "--json").json
    assert made["truetick"] == truetick.__version__
    assert datetime.fromisoformat(made["created"]).tzinfo == UTC


@pytest.mark.parametrize("created", ["2026-01-02T03:04:05+00:00", None])
def test_a_saved_result_keeps_its_own_date(cli, folder, created):
    replace(sample("measurement"), created=created, truetick="0.0.1").save("old.json")
    shown = cli("show", "old.json", "--json").json
    assert (shown["created"], shown["truetick"]) == (created, "0.0.1")
