"""Standard output and error that fail, and the statuses that must never read as a regression."""

import copy
import json
import os
import re
import shlex
import subprocess
import sys

import click
import pytest

import truetick
from support.results import sample

#: The real command around a verb that reports progress and then returns a saved result.
SCRIPT = """
import logging, truetick.api.check
from truetick.cli.main import main

def verb(*_, **__):
    logging.getLogger("truetick.any").info("progress")
    return truetick.load("measured.json")

truetick.bench = truetick.api.check.check = verb
main()
"""


def shell(folder, arguments, **streams):
    line = f"{shlex.join([sys.executable, '-c', SCRIPT])} {arguments}"
    env = os.environ | {"TMPDIR": str(folder)}
    return subprocess.run(line, shell=True, env=env, text=True, **{"stderr": subprocess.PIPE, **streams})


def content(saved):
    """Without the command line, which the command adds."""
    return json.loads(saved) | {"command": None}


@pytest.fixture
def no_reader():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.mark.parametrize(
    ("redirection", "status"), [("2>&- <&-", 0), ("2>/dev/full", 0), (">&- 2>&-", 2), (">/dev/full 2>&1", 2)]
)
@pytest.mark.slow
def test_a_result_is_saved_whatever_happens_to_the_streams(folder, redirection, status):
    sample("measurement").save("measured.json")
    assert shell(folder, f"bench w.py:run -o r.json {redirection}").returncode == status
    assert content((folder / "r.json").read_text()) == content(sample("measurement").to_json())


@pytest.mark.parametrize("redirection", ["", "2>&-", "2>/dev/full", ">/dev/full"])
@pytest.mark.slow
def test_a_regression_keeps_its_status_and_its_file(folder, no_reader, redirection):
    result = copy.deepcopy(sample("check"))
    check = result.summary.check
    check.outcome, check.entries = "regressed", [e for e in check.entries if e.outcome == "regressed"]
    result.save("measured.json")
    done = shell(folder, f"check --against main -o r.json {redirection}", stdout=no_reader, stderr=no_reader)
    assert done.returncode == 1
    assert truetick.load("r.json").summary.check.outcome == "regressed"


def test_a_result_that_was_only_to_be_printed_is_rescued(folder):
    sample("measurement").save("measured.json")
    done = shell(folder, "bench w.py:run --json >/dev/full")
    assert done.returncode == 2
    assert "Cannot write to standard output: No space left" in done.stderr
    rescued = re.search(r"truetick show (.*)", done.stderr)[1]
    assert content(truetick.load(rescued).to_json()) == content(sample("measurement").to_json())


def test_help_that_nobody_reads_is_no_regression(folder, no_reader):
    assert shell(folder, "--help", stdout=no_reader).returncode == 141


def test_a_pipe_that_does_not_wait_gets_everything(folder):
    sample("check").save("measured.json")
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with subprocess.Popen([sys.executable, "-c", SCRIPT, "bench", "--json"], stdout=writing) as command:
        os.close(writing)
        with open(reading, "rb", buffering=0) as pipe:
            printed = b"".join(iter(lambda: pipe.read(64), b""))
    assert (command.returncode, content(printed)) == (0, content(sample("check").to_json()))


def test_a_bug_in_the_printout_loses_nothing(cli, folder, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    monkeypatch.setattr(truetick, "bench", lambda *_: sample("measurement"))
    monkeypatch.setattr("truetick.report.render.terminal.print_result", lambda _: 1 / 0)
    assert cli("bench", "w.py:run").status == 70
    assert len(list(folder.glob("truetick-*.json"))) == 1


@pytest.mark.parametrize("debug", ["", "1"])
@pytest.mark.parametrize(
    "error",
    [SystemExit(1), BrokenPipeError(32, "another pipe"), click.FileError("x"), MemoryError()],
    ids=repr,
)
def test_no_other_failure_has_status_1(cli, monkeypatch, error, debug):
    def fail(*_):
        raise error

    monkeypatch.setattr(truetick, "load", fail)
    monkeypatch.setattr(sys, "stdout", sys.stdout)  # click replaces both after a broken pipe.
    monkeypatch.setattr(sys, "stderr", sys.stderr)
    monkeypatch.setenv("TRUETICK_DEBUG", debug)
    outcome = cli("show", "x.json")
    assert outcome.status in (2, 70)
    assert ("Traceback" in outcome.err) == (bool(debug) and outcome.status == 70)
