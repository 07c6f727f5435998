"""Which recorded commits follow each other, and which recorded entries are the same one."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from truetick.builds.revisions.git import ask_git
from truetick.errors import UsageError
from truetick.suite.history.store import LoadedRatios


def parents_in(records: Iterable[LoadedRatios]) -> dict[str, str]:
    return {commit: parent for record in records for commit, parent in record.file.parents.items()}


def line_of(records: Sequence[LoadedRatios], until: str | None) -> list[str]:
    """First parents, oldest first, up to `until` or else to the last recorded commit that has no child.

    So a job that finishes late does not end the line, and commits that a rebase replaced are not on it.
    """
    parents = parents_in(records)
    commits, inner = [record.file.commit for record in reversed(records)], set(parents.values())
    if until is None:
        tip = next((commit for commit in commits if commit not in inner), commits[0])
    else:
        tip = commit_named(until, {*commits, *parents, *inner}, "--until")
    line = {tip: None}
    while tip in parents and parents[tip] not in line:
        tip = parents[tip]
        line[tip] = None
    return list(reversed(line))


def commit_named(name: str, commits: Iterable[str], flag: str) -> str:
    """By the start of its hash, or by any name that the repository in the current folder has for it."""
    known = set(commits)
    found = [commit for commit in known if len(name) >= 4 and commit.startswith(name.lower())]
    if len(found) == 1:
        return found[0]
    commit = ask_git(Path(), "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    if commit is None or commit not in known:
        raise UsageError(f"{flag} {name} is no commit of this history. Give a hash that its report shows.")
    return commit


def current_names(records: Sequence[LoadedRatios]) -> dict[str, str]:
    """The newest name of each entry that was renamed. `records` are in the order of their commits.

    An entry was renamed if its name left the suite, and a name with the same workload and settings came.
    """
    identities: dict[str, str] = {}
    renamed: dict[str, str] = {}
    distinct = {(id(record.entries), record.suite): record for record in records}
    listed: dict[str, frozenset[str]] = {}
    for record in distinct.values():
        for entry in (entry for entry in record.entries if entry.name not in identities):
            gone = [
                name
                for name, identity in identities.items()
                if identity == entry.identity and name not in record.suite and entry.name not in listed[name]
            ]
            if len(gone) == 1:
                del identities[gone[0]]
                renamed = {old: entry.name if new == gone[0] else new for old, new in renamed.items()}
                renamed[gone[0]] = entry.name
            renamed.pop(entry.name, None)
        for entry in record.entries:
            identities[entry.name], listed[entry.name] = entry.identity, record.suite
    return renamed
