"""Keeps the folder of `check --record` on a git branch of its own."""

import os
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from truetick.builds.revisions.git import GitError, ask_git, git, listed
from truetick.ci.github_event import REMOTE, fetch
from truetick.errors import UsageError

_ATTEMPTS = 8
#: The project's hooks and signing are meant for its code.
_AS_BOT = [
    word
    for setting in (
        "user.name=truetick",
        "user.email=truetick@localhost",
        "commit.gpgsign=false",
        f"core.hooksPath={os.devnull}",
        "core.sparseCheckout=false",
    )
    for word in ("-c", setting)
]


class HistoryBranch:
    def __init__(self, root: Path, name: str) -> None:
        self._root, self._name, self._ref = root, name, f"refs/heads/{name}"
        if ask_git(root, "check-ref-format", self._ref) is None:
            raise UsageError(f"history-branch: {name!r} cannot name a branch. Use one like truetick-history.")

    @contextmanager
    def checked_out(self) -> Iterator[Path]:
        """In a temporary folder, which is empty if the branch is yet to be made."""
        start = self._tip()
        if start and ask_git(self._root, "merge-base", start, "HEAD"):
            raise UsageError(f"history-branch: {self._name} holds the project's code. Name a new branch.")
        empty = git(self._root, "hash-object", "-t", "tree", "-w", "--stdin")
        start = start or git(self._root, *_AS_BOT, "commit-tree", "-m", "Start truetick's history", empty)
        with tempfile.TemporaryDirectory(prefix="truetick-") as scratch:
            folder = Path(scratch, "history")
            git(self._root, *_AS_BOT, "worktree", "add", "--detach", str(folder), start)
            try:
                yield folder
            finally:
                git(self._root, "worktree", "remove", "--force", str(folder))

    def push(self, folder: Path) -> None:
        """Never forced: if another job got there first, this one's files go on top of its."""
        git(folder, "add", "--all")
        if not listed(git(folder, "diff", "--cached", "--name-only", "-z")):
            return
        git(folder, *_AS_BOT, "commit", "-m", f"Record {git(self._root, 'rev-parse', 'HEAD')}")
        for attempt in range(_ATTEMPTS):
            try:
                git(folder, *_AS_BOT, "push", REMOTE, f"HEAD:{self._ref}")
                return
            except GitError:
                time.sleep(random.uniform(0, attempt))
                tip = self._tip()
                has_moved = tip and ask_git(folder, "merge-base", "--is-ancestor", tip, "HEAD") is None
                if not tip or not has_moved or attempt == _ATTEMPTS - 1:
                    raise
                git(folder, *_AS_BOT, "rebase", "--onto", tip, "HEAD~1")

    def _tip(self) -> str | None:
        return fetch(self._root, self._ref) if git(self._root, "ls-remote", REMOTE, self._ref) else None
