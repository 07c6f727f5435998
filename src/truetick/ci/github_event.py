"""What started a GitHub workflow, and so which commit its gate compares with."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from truetick.builds.revisions.git import GitError, Repository, ask_git, git
from truetick.errors import UsageError

REMOTE = "origin"


class _Tip(Struct):
    sha: str


class PullRequest(Struct):
    number: int
    base: _Tip
    head: _Tip


class _MergeGroup(Struct):
    base_sha: str


class _Project(Struct):
    default_branch: str | None = None


class WorkflowEvent(Struct):
    """The few fields of the payload that are read. Titles and contributors' branch names are not."""

    pull_request: PullRequest | None = None
    merge_group: _MergeGroup | None = None
    repository: _Project | None = None
    before: str | None = None

    @property
    def default_branch(self) -> str | None:
        return self.repository.default_branch if self.repository else None

    @property
    def is_on_default_branch(self) -> bool:
        return os.environ.get("GITHUB_REF") == f"refs/heads/{self.default_branch}" and not self.pull_request


def from_runner(name: str) -> str:
    """There is no default, so that nothing is ever sent to a server that the runner did not name."""
    if not (value := os.environ.get(name)):
        raise UsageError(f"{name} is not set, so this is not GitHub Actions. Use `truetick check` here.")
    return value


def read_event() -> WorkflowEvent:
    if from_runner("GITHUB_EVENT_NAME") == "pull_request_target":
        raise UsageError(
            "The gate runs the pull request's code, and pull_request_target would give that code your "
            "secrets and a write token. Start the workflow with `on: pull_request`."
        )
    path = from_runner("GITHUB_EVENT_PATH")
    try:
        return msgspec.json.decode(Path(path).read_bytes(), type=WorkflowEvent)
    except (OSError, msgspec.DecodeError) as error:
        raise UsageError(f"Cannot read the event in {path}: {error}. Check GITHUB_EVENT_PATH.") from None


def baseline_for(event: WorkflowEvent, repository: Repository, chosen: str | None) -> str | None:
    """For `--against`, with the history that its merge base needs. None for a repository's first commit."""
    root = repository.root
    if repository.is_shallow:  # As actions/checkout leaves it.
        fetch(root, git(root, "rev-parse", "HEAD"), "--unshallow")
    if chosen:
        return chosen if _has(root, chosen) else fetch(root, chosen.removeprefix(f"{REMOTE}/"))
    parents = git(root, "rev-parse", "HEAD^@").split()
    if pull := event.pull_request:
        # GitHub merges into the branch as it is now, while the event may name an older commit of it. What
        # landed between the two is not this pull request's doing.
        return parents[0] if parents[1:] == [pull.head.sha] else _present(root, pull.base.sha)
    if event.merge_group:
        return _present(root, event.merge_group.base_sha)
    if event.default_branch and not event.is_on_default_branch:
        return fetch(root, f"refs/heads/{event.default_branch}")
    # After a forced push, or a branch's first, the commit before it is no ancestor.
    with suppress(GitError):
        if event.before:
            git(root, "merge-base", "--is-ancestor", "--end-of-options", event.before, "HEAD")
            return event.before
    return parents[0] if parents else None


def fetch(root: Path, name: str, *options: str) -> str:
    """The commit that `name` is on the remote."""
    try:
        git(root, "fetch", "--no-tags", "--no-recurse-submodules", *options, "--end-of-options", REMOTE, name)
    except GitError as error:
        raise GitError(
            f"Cannot fetch {name}: {error}. Check the name, and let actions/checkout keep its credentials."
        ) from None
    return git(root, "rev-parse", "FETCH_HEAD^{commit}")


def _has(root: Path, name: str) -> bool:
    return ask_git(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}") is not None


def _present(root: Path, commit: str) -> str:
    return commit if _has(root, commit) else fetch(root, commit)
