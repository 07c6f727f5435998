"""The Action, with a bare repository as the remote and a mock of GitHub's API."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support import results
from support.github import TOKEN
from support.repositories import Repo
from truetick.ci import github_job
from truetick.ci.history_branch import HistoryBranch

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
HOSTILE = "$(touch${IFS}ran)`touch${IFS}ran`;'\""
WORK = """
import os
from truetick import record

def run():
    assert "TRUETICK_GITHUB_TOKEN" not in os.environ
    record("boxes", {boxes})
"""
SUITE = '[[entry]]\nworkload = "work.py:run"\nmetric = "boxes"\n'


class Runner:
    """A project on a remote, and a job that checks it out as actions/checkout does."""

    def __init__(self, folder, github, monkeypatch):
        self.folder, self.github, self.patch = folder, github, monkeypatch
        self.author = Repo(folder / "author")
        self.first = self.author.commit("Start", {"work.py": WORK.format(boxes=10), "truetick.toml": SUITE})
        self.remote = folder / "remote.git"
        self.author.git("init", "--bare", self.remote)
        self.author.git("-C", self.remote, "config", "uploadpack.allowAnySHA1InWant", "true")
        self.jobs = 0

    def start(self, name, ref, commit, **event):
        self.jobs += 1
        self.author.git(
            "push", "--force", self.remote, "refs/heads/*:refs/heads/*", f"{commit}:refs/pull/7/merge"
        )
        clone = Repo(self.folder / f"job{self.jobs}")
        clone.git("remote", "add", "origin", self.remote.as_uri())
        clone.git("fetch", "--depth=1", "origin", commit)
        clone.git("checkout", "--detach", commit)
        self.patch.chdir(clone.path)
        temp = self.folder / f"temp{self.jobs}"
        temp.mkdir()
        (temp / "event").write_text(json.dumps({"repository": {"default_branch": "main"}, **event}))
        variables = {
            "GITHUB_EVENT_NAME": name,
            "GITHUB_REF": ref,
            "GITHUB_EVENT_PATH": temp / "event",
            "GITHUB_STEP_SUMMARY": temp / "summary",
            "GITHUB_OUTPUT": temp / "output",
            "GITHUB_API_URL": self.github.url,
            "GITHUB_SERVER_URL": self.github.url.removesuffix("/api/v3"),
            "GITHUB_REPOSITORY": "team/project",
            "GITHUB_RUN_ID": self.jobs,
            "RUNNER_TEMP": temp,
            "TRUETICK_GITHUB_TOKEN": TOKEN,
        }
        for variable, value in variables.items():
            self.patch.setenv(variable, str(value))
        self.temp = temp
        return clone

    def pull_request(self, boxes=20, merged=True):
        """main moves on after the event named its commit. Gives the commit that it moved to."""
        git = self.author.git
        git("checkout", "-b", "change")
        head = self.github.head = self.author.commit(HOSTILE, {"work.py": WORK.format(boxes=boxes)})
        git("checkout", "main")
        newer = self.author.commit("Another change")
        git("checkout", "--detach")
        pull = {
            "number": 7,
            "title": HOSTILE,
            "base": {"sha": self.first},
            "head": {"sha": head, "ref": HOSTILE},
        }
        commit = self.author.merge("change") if merged else head
        self.start("pull_request", "refs/pull/7/merge", commit, pull_request=pull)
        return newer

    def step(self, **inputs):
        """Runs the last step of action.yml itself."""
        step = ACTION["runs"]["steps"][-1]
        given = (
            {name: about["default"] for name, about in ACTION["inputs"].items()} | {"token": TOKEN} | inputs
        )
        values = {f"inputs.{name}": value for name, value in given.items()} | {"runner.temp": str(self.temp)}
        env = {
            name: re.sub(r"\$\{\{ (\S+) }}", lambda m: values[m[1]], text)
            for name, text in step["env"].items()
        }
        env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(command, env=os.environ | env, capture_output=True, text=True)

    def read(self, name):
        return (self.temp / name).read_text()

    def recorded(self):
        return self.author.git("-C", self.remote, "ls-tree", "-r", "--name-only", "truetick-history").split()


@pytest.fixture
def runner(tmp_path, github, monkeypatch):
    return Runner(tmp_path, github, monkeypatch)


@pytest.fixture
def checks(monkeypatch):
    """Stands in for `truetick check` with a simulated regression, and lists the options of each call."""
    calls = []

    def check(arguments):
        options = dict(word.split("=", 1) for word in arguments if "=" in word)
        calls.append(options)
        results.check("lrn\n::error::100%", passed=0).save(options["--output"])
        if "--record" in options:
            Path(options["--record"], f"{options['--against']}.json").write_text("{}")
        return 1

    monkeypatch.setattr(github_job, "_check", check)
    return calls


def test_a_pull_request_is_compared_with_what_it_was_merged_into(runner, checks, cli):
    newer = runner.pull_request()
    done = cli("github", "--history-branch=truetick-history")
    assert (done.status, checks[0]["--against"], "--record" in checks[0]) == (1, newer, False)
    (comment,) = runner.github.comments
    assert comment["body"].split("\n", 1)[1] == runner.read("summary")
    assert runner.read("summary").startswith("### FAIL: a regression exceeds its limit")
    assert runner.github.head in comment["body"]
    assert [line.partition("::")[2][:20] for line in done.out.splitlines()] == ["error title=truetick"] * 2
    assert "lrn%0A::error::100%25 regressed: latency +" in done.out


def test_a_checkout_of_the_head_is_compared_with_the_base(runner, checks, cli):
    runner.pull_request(merged=False)
    cli("github", "--comment=false")
    assert (checks[0]["--against"], runner.github.requests) == (runner.first, [])


def test_a_fork_gets_the_summary_and_the_status(runner, checks, cli):
    runner.pull_request()
    runner.github.can_write = False
    done = cli("github")
    assert (done.status, runner.github.comments) == (1, [])
    assert "::notice title=truetick::No comment was written" in done.out
    assert "FAIL" in runner.read("summary")


def test_an_outdated_job_leaves_the_comment_alone(runner, checks, cli):
    runner.pull_request()
    runner.github.head = "f" * 40
    assert "newer commit" in cli("github").out
    assert runner.github.comments == []


def test_there_is_no_default_server(runner, checks, cli, monkeypatch):
    runner.pull_request()
    monkeypatch.delenv("GITHUB_API_URL")
    assert "GITHUB_API_URL is not set" in cli("github").err
    assert not any("github.com" in path.read_text() for path in (ROOT / "src/truetick/ci").glob("*.py"))


def test_pull_request_target_is_refused(cli, monkeypatch):
    monkeypatch.setenv("GITHUB_EVENT_NAME", "pull_request_target")
    done = cli("github")
    assert (done.status, "on: pull_request`" in done.err) == (2, True)


def test_pushes_to_the_default_branch_are_recorded(runner, checks, cli):
    second, third = runner.author.commit("Second"), runner.author.commit("Third")
    # Of two commits, and then a forced one.
    for before in (runner.first, "1" * 40):
        clone = runner.start("push", "refs/heads/main", third, before=before)
        cli("github", "--history-branch=truetick-history")
    assert [options["--against"] for options in checks] == [runner.first, second]
    assert runner.recorded() == sorted([f"{runner.first}.json", f"{second}.json"])
    assert (clone.git("status", "--porcelain"), len(clone.git("worktree", "list").splitlines())) == ("", 1)


def test_a_first_commit_and_another_branch_are_not_recorded(runner, checks, cli):
    runner.start("push", "refs/heads/main", runner.first, before="0" * 40)
    cli("github", "--history-branch=truetick-history")
    runner.author.git("checkout", "-b", "feature")
    before, commit = runner.author.commit("One"), runner.author.commit("Two")
    runner.start("push", f"refs/heads/{HOSTILE}", commit, before=before)
    cli("github", "--history-branch=truetick-history")
    assert [(o.get("--against"), o.get("--record")) for o in checks] == [(None, None), (runner.first, None)]


def test_jobs_that_record_at_once_lose_nothing(runner):
    for names in ("ab", "cd"):  # First they both make the branch.
        clones = [runner.start("push", "refs/heads/main", runner.first) for _ in names]
        one, other = (HistoryBranch(clone.path, "truetick-history") for clone in clones)
        with one.checked_out() as first, other.checked_out() as second:
            for branch, folder, name in zip((one, other), (first, second), names, strict=True):
                (folder / name).write_text(name)
                branch.push(folder)
    assert runner.recorded() == list("abcd")


def test_history_never_goes_to_a_branch_of_code_and_a_refused_push_is_told(runner, checks, cli):
    runner.start("push", "refs/heads/main", runner.author.commit("Second"), before=runner.first)
    assert "holds the project's code" in cli("github", "--history-branch=main").err
    (runner.remote / "hooks/pre-receive").write_text("#!/bin/sh\nexit 1\n")
    (runner.remote / "hooks/pre-receive").chmod(0o755)
    assert "`contents: write`" in cli("github", "--history-branch=truetick-history").out


def test_no_expression_is_part_of_a_script():
    scripts = [step["run"] for step in ACTION["runs"]["steps"] if "run" in step]
    assert len(scripts) == 2
    assert not any("${{" in script for script in scripts)


@pytest.mark.slow
def test_the_action_gates_a_pull_request_and_reports_a_check_that_cannot_run(runner):
    runner.pull_request()
    done = runner.step(name=HOSTILE)
    assert done.returncode == 1, done.stdout + done.stderr
    outputs = dict(line.split("=", 1) for line in runner.read("output").splitlines())
    assert outputs["outcome"] == "regressed"
    assert sorted(os.listdir(outputs["results"])) == sorted(github_job._FILES.values())
    assert "boxes +100" in runner.github.comments[0]["body"]
    assert runner.step(name=HOSTILE, **{"total-time": HOSTILE}).returncode == 2
    (comment,) = runner.github.comments
    assert "could not run the check" in comment["body"]
    assert not list(runner.folder.rglob("ran"))


@pytest.mark.slow
def test_the_action_records_a_history_that_can_be_read(runner, cli):
    commit = runner.author.commit("Find more", {"work.py": WORK.format(boxes=20)})
    runner.start("push", "refs/heads/main", commit, before=runner.first)
    done = runner.step()
    assert (done.returncode, runner.github.requests) == (1, []), done.stdout + done.stderr
    runner.author.git("clone", "--branch", "truetick-history", runner.remote, runner.folder / "history")
    (series,) = cli("history", runner.folder / "history", "--metric=boxes", "--json").json["summary"][
        "series"
    ]
    assert series["drift"]["ratio"] == pytest.approx(2)


@pytest.mark.slow
def test_actionlint_passes_the_guides_workflow_and_the_actions_steps(tmp_path):
    program = shutil.which("actionlint") or shutil.which(ROOT / ".venv/actionlint/bin/actionlint")
    if program is None:
        pytest.skip("needs actionlint: micromamba create -y -p .venv/actionlint -c conda-forge actionlint")

    def complaints(workflow):
        project = Repo(tmp_path)
        project.write({"action.yml": (ROOT / "action.yml").read_text(), ".github/workflows/a.yml": workflow})
        done = subprocess.run([program], cwd=tmp_path, capture_output=True, text=True)
        assert bool(done.returncode) == bool(done.stdout), done.stderr
        return done.stdout

    guide = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/guides/ci.md").read_text(), re.DOTALL)[1]
    local = re.sub(r"uses: OWNER/truetick@\S+", "uses: ./", guide)
    assert complaints(local) == ""
    assert "total-tim" in complaints(local.replace("total-time:", "total-tim:"))
    # It reads no action's steps, so they are put in a workflow with the same inputs.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    job["outputs"] = {name: about["value"] for name, about in ACTION["outputs"].items()}
    steps = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"speed": job}})
    assert complaints(steps) == ""
    assert "strickt" in complaints(steps.replace("inputs.strict", "inputs.strickt"))
