"""What the GitHub Action does: runs `truetick check`, and reports through the job and the pull request."""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from truetick.builds.revisions.git import GitError, Repository, git
from truetick.ci.github_comment import ApiError, CommentKeeper
from truetick.ci.github_event import PullRequest, baseline_for, from_runner, read_event
from truetick.ci.history_branch import HistoryBranch
from truetick.errors import Error
from truetick.report.formats import render
from truetick.report.render.text import printable
from truetick.report.views.common.change import gate_figures
from truetick.results.file import decode_result
from truetick.results.suite import Suite

#: Not a flag, since a command line is visible to every process.
TOKEN = "TRUETICK_GITHUB_TOKEN"
_FILES = {
    "--output": "result.json",
    "--html": "report.html",
    "--junit": "junit.xml",
    "--bencher": "bencher.json",
    "--github-benchmark": "github-benchmark.json",
}


@dataclass(frozen=True)
class ActionInputs:
    file: str
    against: str | None
    #: A name a line.
    only: str | None
    total_time: str | None
    strict: bool
    comment: bool
    name: str | None
    history_branch: str | None


def run_job(inputs: ActionInputs) -> int:
    """The exit status: that of the check, unless it passed and its history could not be kept."""
    token = os.environ.pop(TOKEN, "").strip()  # Builds and workloads must not inherit it.
    event, repository = read_event(), Repository.at(".")
    folder = Path(tempfile.mkdtemp(prefix="truetick-", dir=from_runner("RUNNER_TEMP")))
    against = baseline_for(event, repository, inputs.against)
    with ExitStack() as stack:
        branch = history = None
        if inputs.history_branch and against and event.is_on_default_branch:
            branch = HistoryBranch(repository.root, inputs.history_branch)
            history = stack.enter_context(branch.checked_out())
        status = _check(_arguments(inputs, against, history, folder))
        suite = _result_in(folder)
        report = _report(suite, status, git(repository.root, "rev-parse", "HEAD"), event.pull_request)
        _append("GITHUB_STEP_SUMMARY", report)
        outcome = suite.summary.check.outcome if suite and suite.summary.check else "failed"
        _append("GITHUB_OUTPUT", f"outcome={outcome}\nresults={folder}\n")
        _annotate_entries(suite)
        if event.pull_request and inputs.comment and token:
            _comment(event.pull_request, inputs, token, report)
        if branch and history:
            try:
                branch.push(history)
            except GitError as error:
                advice = "Give the job `contents: write`, and let it push to that branch."
                _annotate(
                    "error", f"The history was not pushed to {inputs.history_branch}: {error}. {advice}"
                )
                return status or Error.exit_status
    return status


def _arguments(inputs: ActionInputs, against: str | None, history: Path | None, folder: Path) -> list[str]:
    options = [("--against", against), ("--record", history), ("--total-time", inputs.total_time)]
    options += [("--only", line.strip()) for line in (inputs.only or "").splitlines()]
    options += [(flag, str(folder / name)) for flag, name in _FILES.items()]
    words = [f"{flag}={value}" for flag, value in options if value] + ["--strict"] * inputs.strict
    return [*words, "--", inputs.file]


def _check(arguments: list[str]) -> int:
    """In a process of its own, which has never held the token."""
    resume = secrets.token_hex(16)
    # The runner would take a line that a workload prints, or that an entry's name starts, for a command.
    print(f"::stop-commands::{resume}", flush=True)
    try:
        # With -P, a folder of the project's that is named like a module does not replace it.
        command = [sys.executable, "-P", "-m", "truetick", "check", *arguments]
        status = subprocess.run(command, stderr=subprocess.STDOUT, check=False).returncode
    finally:
        print(f"::{resume}::", flush=True)
    return status if status >= 0 else Error.exit_status


def _result_in(folder: Path) -> Suite | None:
    path = folder / _FILES["--output"]
    result = decode_result(path.read_bytes(), path.name) if path.exists() else None
    return result if isinstance(result, Suite) else None


def _report(suite: Suite | None, status: int, commit: str, pull: PullRequest | None) -> str:
    """There always is one, or an earlier commit's pass would stay on the pull request."""
    text = (
        render(suite, "markdown").decode()
        if suite
        else f"### truetick could not run the check (exit status {status}).\n\nThe job's log says why.\n"
    )
    run = "{}/{}/actions/runs/{}".format(
        *map(from_runner, ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"))
    )
    return (
        f"{text}\n<sub>From [this run]({run}) of truetick, for {pull.head.sha if pull else commit}.</sub>\n"
    )


def _comment(pull: PullRequest, inputs: ActionInputs, token: str, report: str) -> None:
    """A comment that cannot be written changes no outcome."""
    keeper = CommentKeeper(from_runner("GITHUB_API_URL"), from_runner("GITHUB_REPOSITORY"), token)
    job = (
        os.environ.get("GITHUB_WORKFLOW"),
        os.environ.get("GITHUB_JOB"),
        inputs.file,
        inputs.only,
        inputs.name,
    )
    try:
        if keeper.is_outdated(pull):
            _annotate("notice", "The pull request has a newer commit, so the comment was left to its job.")
        else:
            keeper.write(pull, "\0".join(part or "" for part in job), report)
    except ApiError as error:
        advice = (
            "A fork's token can only read. For other pull requests, give the job `pull-requests: write`."
            if error.is_denied
            else "Run the job again to update the comment."
        )
        message = f"No comment was written, so the report is only in the job's summary. {error}. {advice}"
        _annotate("notice" if error.is_denied else "warning", message)


def _annotate_entries(suite: Suite | None) -> None:
    for entry in suite.summary.check.entries if suite and suite.summary.check else ():
        if entry.outcome in ("regressed", "failed"):
            is_gate = entry.gate and entry.gate.outcome == "regressed"
            why = entry.reason or (
                gate_figures(entry.gate) if entry.gate and is_gate else "a budget is broken."
            )
            _annotate("error", f"{entry.name} {entry.outcome}: {why}")


def _annotate(level: str, message: str) -> None:
    text = "%0A".join(printable(line).replace("%", "%25") for line in message.split("\n"))
    print(f"::{level} title=truetick::{text}", flush=True)


def _append(variable: str, text: str) -> None:
    with open(from_runner(variable), "a", encoding="utf-8") as file:
        file.write(text)
