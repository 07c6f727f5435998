"""The user's checkout as a revision, and the revision that it is to be compared with."""

import os
import posixpath
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from truetick.builds.revisions.git import Repository, ask_git, git, listed
from truetick.builds.tools import as_bytes
from truetick.errors import UsageError

_NOBODY = "truetick <truetick@localhost> 0 +0000"
_LINK, _SUBMODULE = "120000", "160000"


@dataclass(frozen=True)
class GitRevision:
    """Paths start from the current folder, which is inside the repository."""

    root: Path
    commit: str
    label: str

    def name_of(self, path: str) -> str:
        """From the top of the repository."""
        absolute = Path(os.path.abspath(os.path.expanduser(path)))
        path = str(absolute.parent.resolve() / absolute.name)
        # No relative path leads to another drive.
        is_near = Path(path).drive == self.root.drive
        return Path(os.path.relpath(path, self.root) if is_near else path).as_posix()

    def has(self, path: str) -> bool:
        if inner := self._submodule_with(path):
            # A commit that is not here is fetched with the worktree, and a missing file is reported then.
            return not inner._is_fetched or inner.has(path)
        return self.name_of(path) in self._entries

    def read(self, path: str) -> bytes:
        if inner := self._submodule_with(path):
            if not inner._is_fetched:
                raise UsageError(
                    f"{path} is in a submodule whose commit {inner.commit[:10]} has not been fetched. Run "
                    f"`git fetch` in {inner.root}."
                )
            return inner.read(path)
        name = self.name_of(path)
        # A link's own content is only the name of its target.
        if self._entries[name].startswith(_LINK):
            target = git(self.root, "cat-file", "blob", f"{self.commit}:{name}")
            name = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))
        return as_bytes(git(self.root, "cat-file", "blob", f"{self.commit}:{name}"))

    def _submodule_with(self, path: str) -> "GitRevision | None":
        for folder in Path(self.name_of(path)).parents:
            if (entry := self._entries.get(folder.as_posix(), "")).startswith(_SUBMODULE):
                return GitRevision(self.root / folder, entry.split()[2], self.label)
        return None

    @property
    def _is_fetched(self) -> bool:
        return ask_git(self.root, "cat-file", "-e", self.commit) is not None

    @cached_property
    def _entries(self) -> dict[str, str]:
        """Each name's mode, type and hash."""
        rows = (
            row.partition("\t") for row in listed(git(self.root, "ls-tree", "-r", "-t", "-z", self.commit))
        )
        return {".": "", **{name: entry for entry, _, name in rows}}


def this_revision() -> GitRevision:
    """HEAD, or where tracked files have changes, a commit on no branch that holds these too."""
    if ask_git(Path(), "rev-parse", "--verify", "HEAD") is None:
        raise UsageError(
            f"{Path.cwd()} is not in a git repository with commits, so there are no revisions to compare. "
            "Run truetick in a clone, or make a first commit."
        )
    root = Repository.at(".").root
    head = git(root, "rev-parse", "HEAD")
    if not git(root, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules=dirty"):
        return GitRevision(root, head, head[:10])
    stash = ask_git(
        root, "-c", "user.name=truetick", "-c", "user.email=truetick@localhost", "stash", "create"
    )
    if not stash:
        raise UsageError("git cannot record the uncommitted changes. Commit them, or finish the merge.")
    # Without a date, the same changes are the same commit, and are built once.
    text = (
        f"tree {git(root, 'rev-parse', stash + '^{tree}')}\nparent {head}\n"
        f"author {_NOBODY}\ncommitter {_NOBODY}\n\nUncommitted changes\n"
    )
    commit = git(root, "hash-object", "-t", "commit", "-w", "--stdin", stdin=text)
    return GitRevision(root, commit, f"{head[:10]}+changes")


def merge_base(against: str) -> GitRevision:
    repository = Repository.at(".")
    commit = ask_git(repository.root, "merge-base", repository.commit(against, "--against "), "HEAD")
    if commit is None:
        advice = (
            "This is a shallow clone: run `git fetch --unshallow`, or check out with fetch-depth: 0."
            if repository.is_shallow
            else "Give --against the branch that the current branch started from."
        )
        raise UsageError(f"{against} and HEAD have no commit in common. {advice}")
    return GitRevision(repository.root, commit, commit[:10])


def changed_files(baseline: GitRevision, candidate: GitRevision) -> list[str]:
    return listed(git(baseline.root, "diff", "--name-only", "-z", baseline.commit, candidate.commit, "--"))
