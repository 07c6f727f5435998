"""The commits between two ends, as lines in which each is a parent of the next."""

from truetick.builds.revisions.git import Repository, ask_git, git, listed, note_uncommitted
from truetick.errors import UsageError
from truetick.results.document import Finding
from truetick.results.searches.bisection import Revision

_LABEL_LENGTH = 10


class Commits:
    package: str | None = None

    def __init__(self, repository: Repository, good: str, bad: str) -> None:
        self._root = repository.root
        self.findings: list[Finding] = []
        first, last = repository.commit(good, "--good "), repository.commit(bad, "--bad ")
        if first == last:
            raise UsageError(f"--good {good} and --bad {bad} are the same commit. Give an older --good.")
        base = self._fork(first, last)
        if base is None and repository.is_shallow:
            raise UsageError(
                f"{self._root} is a shallow clone, which lacks the history between {good} and {bad}. "
                "Run `git fetch --unshallow`."
            )
        if base is None:
            raise UsageError(
                f"{good} and {bad} have unrelated histories, so no commits lie between them. "
                "Give a --good that --bad descends from, or use `truetick compare --vary git=A,B`."
            )
        if base == last:
            raise UsageError(
                f"--good {good} is newer than --bad {bad}. Swap them: --good {bad} --bad {good}."
            )
        if base != first:
            message = (
                f"{bad} does not descend from {good}, so the search starts at their merge base, "
                f"{base[:_LABEL_LENGTH]}. The search cannot find a speed-up that only {good} has. To look "
                f"for one, run `truetick compare --vary git={base[:_LABEL_LENGTH]},{first[:_LABEL_LENGTH]}`."
            )
            self.findings.append(Finding("ends-diverge", "warning", message))
        note_uncommitted(repository, last)
        self.line = self._line(base, last)

    def branches(self, older: Revision, newer: Revision) -> list[list[Revision]]:
        tips = [tip for tip in git(self._root, "rev-parse", f"{newer.id}^@").split() if tip != older.id]
        forks = [(self._fork(older.id, tip), tip) for tip in tips]
        return [self._line(base, tip) for base, tip in forks if base and base != tip]

    def describe(self, older: Revision, newer: Revision) -> tuple[str | None, list[str]]:
        subject = git(self._root, "log", "-1", "--no-show-signature", "--format=%s", newer.id)
        files = listed(git(self._root, "diff-tree", "-r", "-z", "--name-only", older.id, newer.id))
        return _text(subject), list(map(_text, files))

    def _fork(self, one: str, other: str) -> str | None:
        return ask_git(self._root, "merge-base", one, other)

    def _line(self, oldest: str, newest: str) -> list[Revision]:
        """By first parents, except where only another one leads back to `oldest`."""
        rows = git(self._root, "rev-list", "--ancestry-path", "--parents", f"{oldest}..{newest}").splitlines()
        parents = {commit: rest for commit, *rest in map(str.split, rows)}
        line = [newest]
        while line[-1] != oldest:
            line.append(next(p for p in parents[line[-1]] if p == oldest or p in parents))
        return [Revision(commit, commit[:_LABEL_LENGTH]) for commit in reversed(line)]


def _text(raw: str) -> str:
    """git allows any bytes, and JSON does not."""
    return raw.encode(errors="surrogateescape").decode(errors="backslashreplace")
