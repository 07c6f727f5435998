"""A workload and its settings as the user gave them, before any file is opened."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from truetick.results.subject import Settings
from truetick.results.values import Array


@dataclass(frozen=True)
class Command:
    line: str


@dataclass(frozen=True)
class InstalledFirmware:
    """The firmware that is already on a board."""

    target: str


@dataclass(frozen=True)
class Artifact:
    """A file that a revision's build makes."""

    path: str


@dataclass(frozen=True)
class Origin:
    """Where a revision's or a release's code must come from, for the worker to check."""

    #: Empty for a release.
    worktree: str = ""
    #: The user's checkout, then the other revisions' worktrees.
    foreign: list[str] = field(default_factory=list)
    #: Folders that may lie inside those, and hold none of the project's code.
    exempt: list[str] = field(default_factory=list)
    #: The packages that the revision provides.
    packages: list[str] = field(default_factory=list)
    #: Only a module or library that it loads from the worktree can make revisions differ.
    must_load: bool = False
    #: The distribution whose releases are searched.
    release: str | None = None


#: A model or firmware file, `file.py:function`, a command, a callable, or what a board holds.
WorkloadSource = str | Command | InstalledFirmware | Artifact | Callable[..., object]


@dataclass(frozen=True)
class Request:
    source: WorkloadSource
    settings: Settings
    label: str
    #: Python objects given as settings. `settings` holds only a description of each.
    arrays: dict[str, Array] = field(default_factory=dict)
    arguments: dict[str, Any] = field(default_factory=dict)
    before_each: Callable[[], object] | None = None
    score: Callable[..., object] | None = None
    #: Where it runs, and where a relative workload or hook is looked for. None is the current folder.
    directory: Path | None = None
    origin: Origin | None = None


def name_of(source: WorkloadSource) -> str:
    if isinstance(source, Command):
        return source.line
    if isinstance(source, InstalledFirmware):
        return source.target
    if isinstance(source, Artifact):
        return source.path
    if callable(source):
        named = getattr(source, "func", source)  # A partial.
        return str(getattr(named, "__name__", type(named).__name__))
    return os.fspath(source)


def split_function(reference: str) -> tuple[str, str]:
    """`file.py:run` as `file.py` and `:run`, and a test's id likewise. Anything else is all file."""
    stem, mark, test = reference.partition(".py::")
    if mark:  # A test's parameters may hold any text.
        return f"{stem}.py", f"::{test}"
    file, colon, function = reference.rpartition(":")
    return (file, colon + function) if file.endswith(".py") else (reference, "")


def is_test(reference: object) -> bool:
    return isinstance(reference, str) and split_function(reference)[1].startswith("::")
