"""Refuses commands that would make every revision measure the same code."""

import os
import re
import shutil
from pathlib import Path

from truetick.builds.borrowing import is_model, is_text
from truetick.builds.cache import cache_root
from truetick.builds.placeholders import WORKTREE, words_of
from truetick.results.errors import UsageError
from truetick.results.subject import Settings

_INSTALLS_THE_PROJECT = re.compile(
    r"\bpip3? install\b[^;&|]*(?<!\s-[rcf])\s['\"]?(\.|\{worktree\})|\bsetup\.py (develop|install)\b"
)
_INSTALLS_APART = re.compile(r"venv|/bin/p|--target|--prefix|--root|--python|\s-t\s|\b(docker|podman|ssh)\s")


def refuse_the_checkout(line: str, settings: Settings, directory: Path, root: Path, tree: Path) -> None:
    """`line` runs in `directory`. `root` is the user's checkout, and `tree` the revision's."""
    words = [word for word in words_of(line) if WORKTREE not in word and word != settings.times_from]
    paths = [Path(os.path.realpath(directory / os.path.expanduser(word))) for word in words]
    if words and "/" not in words[0] and "PATH" not in settings.env:
        paths += map(Path, filter(None, [shutil.which(words[0])]))
    for path in paths:
        if not path.is_relative_to(root) or path.is_relative_to(cache_root().resolve()):
            continue
        name = path.relative_to(root)
        has_twin = os.path.exists(tree / name) and not is_model(path.name)
        if path == root or (os.path.isfile(path) and (has_twin or _is_built_program(path))):
            raise UsageError(
                f"The command uses {path}, which is the checkout's and not the revision's. "
                f"Write {Path(WORKTREE, name)} instead."
            )


def _is_built_program(path: Path) -> bool:
    in_an_environment = any((path.parent.parent / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
    return os.access(path, os.X_OK) and not (is_text(path) or is_model(path.name) or in_an_environment)


def refuse_shared_install(build: str) -> None:
    if _INSTALLS_THE_PROJECT.search(build) and not _INSTALLS_APART.search(build):
        raise UsageError(
            "--build would install each revision into your own environment, over the last one. "
            f"Use --with {WORKTREE} instead, which gives each its own."
        )
