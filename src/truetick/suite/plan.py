"""Decides what each side of each entry is: its revision, its build and its requirements.

What is measured comes from this revision's truetick.toml. How the baseline is built comes from its own.
"""

import logging
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from truetick.analysis.compare.gate import alpha_for
from truetick.builds.placeholders import WORKTREE
from truetick.builds.python.requirement_files import requirements_in
from truetick.builds.revisions.checkout import GitRevision, changed_files, this_revision
from truetick.catalog.targets import LOCAL, target_for
from truetick.errors import Error, UsageError
from truetick.plan.choices import Choices, as_list, package_choice
from truetick.plan.revisions import named_files
from truetick.results.document import Finding
from truetick.suite.file import SuiteEntry, goals_in, limits_in, parse_suite, settings_in
from truetick.suite.task import Task, Version, request_for

log = logging.getLogger(__name__)

#: With `with`, the keys that each revision has its own values of.
_RECIPE = ("build", "build_timeout", "requirements", "python")
_REQUIREMENT_FILES = ("requirements*.txt", "uv.lock", "poetry.lock", "pylock.toml", "pyproject.toml")


def plan_measurements(entries: Sequence[SuiteEntry]) -> list[Task]:
    """They run in the checkout, but for those that need a build, which never touches it."""
    built = {e.name for e in entries if _needs_worktree(e, e.values)}
    revision = this_revision() if built else None
    return _sharing_alpha(
        [_task(e, _version(e, e.values, revision if e.name in built else None)) for e in entries]
    )


def plan_comparisons(
    entries: Sequence[SuiteEntry], file: str, old: GitRevision, new: GitRevision
) -> list[Task]:
    before = _entries_at(old, file)
    # Not only `entries`: which of them --only chose must not change a baseline.
    after = _entries_at(new, file) | {entry.name: entry for entry in entries}
    tasks, changed = [], set(changed_files(old, new))
    for entry in entries:
        task = _task(entry, _version(entry, entry.values, new))
        task.may_be_new = entry.name not in before
        named = named_files(request_for(task, task.candidate)) if task.may_be_new else [entry.file]
        if added := [name for name in named if name and new.has(name) and not old.has(name)]:
            task.new_because = f"{added[0]} is not in the baseline."
        else:
            task.baseline = _version(entry, _baseline_values(entry, before, after), old, new)
            is_rebuilt = task.baseline.choices | {"git": None} != task.candidate.choices | {"git": None}
            task.is_touched = is_rebuilt or bool(entry.file and new.name_of(entry.file) in changed)
        tasks.append(task)
    return _sharing_alpha(tasks)


def _sharing_alpha(tasks: list[Task]) -> list[Task]:
    chances = sum(task.goals.chances if task.baseline else len(task.goals.budgets) for task in tasks)
    for task in tasks:
        task.alpha = alpha_for(chances)
    return tasks


def findings_on(entries: Sequence[SuiteEntry], old: GitRevision, new: GitRevision) -> list[Finding]:
    """Ways in which the check could pass without testing the change."""
    if old.commit == new.commit:
        message = (
            f"The merge base is the current revision, {new.label}, so that revision was compared with "
            "itself. On the main branch, use --against HEAD~1."
        )
        return [Finding("same-revision", "warning", message)]
    changed = [
        name
        for name in changed_files(old, new)
        if any(fnmatch(os.path.basename(name), pattern) for pattern in _REQUIREMENT_FILES)
        if Path.cwd().is_relative_to((new.root / name).parent)
    ]
    ambient = [e for e in entries if "requirements" not in e.values and not _mentions_worktree(e.values)]
    if not changed or not ambient:
        return []
    message = (
        f"{changed[0]} changed, but {ambient[0].name} has no `requirements` key, so the change to that file "
        'was not tested. To test an upgrade, add requirements = "FILE" to [defaults].'
    )
    return [Finding("requirements-unused", "warning", message)]


def _entries_at(revision: GitRevision, file: str) -> dict[str, SuiteEntry]:
    if not revision.has(file):
        return {}
    try:
        entries = parse_suite(revision.read(file), f"{file} at {revision.label}", check_files=False)
    except Error as error:
        log.warning(
            "The baseline revision's suite file has a mistake, so both revisions are built with the current "
            "settings: %s",
            error,
        )
        return {}
    return {entry.name: entry for entry in entries}


def _baseline_values(
    entry: SuiteEntry, before: dict[str, SuiteEntry], after: dict[str, SuiteEntry]
) -> Choices:
    if not before:
        return entry.values
    old = before.get(entry.name) or _renamed_from(entry, before, after)
    recipe = _recipe_in(old.values if old else next(iter(before.values())).defaults | entry.own)
    own = _recipe_in(entry.values)
    return {key: value for key, value in entry.values.items() if key not in own} | recipe


def _renamed_from(
    entry: SuiteEntry, before: dict[str, SuiteEntry], after: dict[str, SuiteEntry]
) -> SuiteEntry | None:
    """One that joins an entry of the same workload, such as a debug build, must not get that one's recipe."""

    def only_in(these: dict[str, SuiteEntry], others: dict[str, SuiteEntry]) -> list[SuiteEntry]:
        same = (e for e in these.values() if (e.kind, e.source) == (entry.kind, entry.source))
        return [e for e in same if e.name not in others]

    gone, recipes = only_in(before, after), [_recipe_in(e.values) for e in only_in(after, before)]
    for old in gone:
        if _recipe_in(old.values) == _recipe_in(entry.values):
            return old
    left = [old for old in gone if _recipe_in(old.values) not in recipes]
    return left[0] if left and all(_recipe_in(e.values) == _recipe_in(left[0].values) for e in left) else None


def _recipe_in(values: Choices) -> Choices:
    return {key: value for key, value in values.items() if key in _RECIPE or key.startswith("with.")}


def _task(entry: SuiteEntry, candidate: Version) -> Task:
    values = entry.values
    return Task(
        name=entry.name,
        kind=entry.kind,
        source=entry.source,
        candidate=candidate,
        limits=limits_in(values),
        timeout=values.get("timeout"),
        goals=goals_in(values),
        board=values.get("board") or str(values.get("on", "local")),
    )


def _version(
    entry: SuiteEntry, values: Choices, at: GitRevision | None, successor: GitRevision | None = None
) -> Version:
    """`at` is None for the checkout. The baseline has a `successor`."""
    choices = settings_in(values)
    texts = [text for name in as_list(values.get("requirements")) for text in _read(name, at, successor)]
    texts += [choices.pop(key) for key in list(choices) if key.startswith("with.")]
    for text in texts:
        choices |= _package(
            text, at, is_local=target_for(values.get("on")) is LOCAL and "python" not in values
        )
    if at is None:
        return Version(entry.name, choices)
    is_model = entry.file == entry.source
    # Only its runtime can change, so there is nothing to check out.
    downloaded = is_model and not at.has(entry.source) and os.path.isfile(os.path.expanduser(entry.source))
    pinned = texts or "requirements" in entry.values or any(key.startswith("with.") for key in entry.values)
    if not (downloaded and pinned) or _needs_worktree(entry, choices):
        choices["git"] = at.commit
    return Version(at.label, choices)


def _read(name: str, at: GitRevision | None, successor: GitRevision | None) -> list[str]:
    def content(path: str) -> bytes:
        if at and at.has(path):
            return at.read(path)
        try:
            return Path(path).expanduser().read_bytes()
        except (OSError, ValueError):
            raise UsageError(f"requirements: cannot read {path}. Check its path.") from None

    if at and successor and successor.has(name) and not at.has(name):
        return []
    return requirements_in(name, content)


def _package(text: str, at: GitRevision | None, is_local: bool) -> Choices:
    if re.match(r"\.\.?($|/)", text) or text.endswith((".whl", ".tar.gz")):
        # The checkout's copy would be the same on both sides.
        own = at and at.has(text) and os.path.normpath(f"{WORKTREE}/{at.name_of(text)}")
        return package_choice(own or text)
    try:
        marker = Requirement(text).marker
    except InvalidRequirement:
        marker = None
    if marker and not is_local:
        return {f"with.{text}": text}
    return package_choice(text) if marker is None or marker.evaluate() else {}


def _mentions_worktree(values: Choices) -> bool:
    return any(WORKTREE in str(value) for key, value in values.items() if key != "build")


def _needs_worktree(entry: SuiteEntry, values: Choices) -> bool:
    return (
        entry.kind == "artifact"
        or bool(values.get("build"))
        or WORKTREE in entry.source
        or _mentions_worktree(values)
    )
