"""Runs git, and finds a repository and its commits."""

import functools
import logging
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from truetick.builds.tools import as_bytes, as_text
from truetick.errors import UsageError, WorkloadError

log = logging.getLogger(__name__)

#: Set inside a hook, these would send a command meant for a worktree to the user's repository.
_LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class GitError(WorkloadError):
    pass


def git_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _LOCATORS}
    return kept | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


def git(folder: Path, *arguments: str, stdin: str = "") -> str:
    # The storage of a submodule that was removed still names its folder, and git would insist on that.
    is_storage = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *(["--git-dir=.", "--work-tree=."] if is_storage else []), *arguments],
            input=as_bytes(stdin),
            capture_output=True,
            env=git_environment(),
            check=False,
        )
    except FileNotFoundError:
        raise UsageError("git is not installed. Install it to measure revisions.") from None
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split()).removeprefix("fatal: ").rstrip(".")
        raise GitError(said or f"git {arguments[0]} exited with status {done.returncode}")
    return as_text(done.stdout).removesuffix("\n")


def ask_git(folder: Path, *arguments: str) -> str | None:
    """None where git fails, which for many of its commands means no."""
    try:
        return git(folder, *arguments)
    except GitError:
        return None


def listed(output: str | None) -> list[str]:
    """The entries of output that `-z` separated."""
    return [entry for entry in (output or "").split("\0") if entry]


@dataclass(frozen=True)
class Repository:
    #: The top of the user's checkout, or for a bare repository its own folder.
    root: Path
    #: Holds the objects, which all of the user's own worktrees share.
    storage: Path

    @classmethod
    def at(cls, location: str | os.PathLike[str]) -> "Repository":
        folder = Path(location).expanduser().resolve()
        if not folder.is_dir():
            raise UsageError(f"--repo {location} is not a folder. Give the folder of a clone.")
        try:
            storage = (folder / git(folder, "rev-parse", "--git-common-dir")).resolve()
        except GitError as error:
            raise UsageError(f"git cannot read {folder}: {error}. Name a clone with --repo.") from None
        return cls(Path(ask_git(folder, "rev-parse", "--show-toplevel") or storage), storage)

    @property
    def is_shallow(self) -> bool:
        return (self.storage / "shallow").exists()

    def commit(self, name: str, flag: str) -> str:
        found = ask_git(self.root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if found:
            return found
        advice = "Check its spelling, or fetch it."
        if self.is_shallow:
            advice = "This is a shallow clone: run `git fetch --unshallow --tags`."
        elif ask_git(self.root, "rev-parse", "--verify", f"refs/remotes/origin/{name}"):
            advice = f"Write origin/{name}."
        raise UsageError(f"{flag}{name}: {self.root} has no such commit, branch or tag. {advice}")


@functools.cache
def note_uncommitted(repository: Repository, commit: str) -> None:
    """Once, as people take HEAD to mean the files that they see."""
    root = repository.root
    is_head = root != repository.storage and ask_git(root, "rev-parse", "HEAD") == commit
    if is_head and ask_git(root, "status", "--porcelain", "--untracked-files=no"):
        log.warning("%s is measured as it was committed, without your uncommitted changes", commit[:10])
