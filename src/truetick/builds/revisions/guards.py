"""Refuses commands that would make every revision measure the same code."""

import functools
import logging
import os
import re
import shutil
from itertools import pairwise
from pathlib import Path

from truetick.builds.cache import cache_root
from truetick.builds.placeholders import WORKTREE, words_of
from truetick.builds.revisions.untracked_files import is_model, is_text
from truetick.errors import UsageError
from truetick.results.subject import Settings
from truetick.worker.system import system

log = logging.getLogger(__name__)

#: The word after one of these is a folder to work in.
_ENTERS = ("cd", "pushd", "-C", "--test-dir")
_MOST_SCRIPT_BYTES = 2**20
_INSTALLS_THE_PROJECT = re.compile(
    r"\bpip3? install\b[^;&|]*(?<!\s-[rcf])\s['\"]?(\.|\{worktree\})|\bsetup\.py (develop|install)\b"
)
_INSTALLS_APART = re.compile(
    r"venv|/bin/p|Scripts.p|--target|--prefix|--root|--python|\s-t\s|\b(docker|podman|ssh)\s"
)


def refuse_the_checkout(line: str, settings: Settings, directory: Path, root: Path, tree: Path) -> None:
    """`line` runs in `directory`. `root` is the user's checkout, and `tree` the revision's."""
    words = [word for word in words_of(line) if WORKTREE not in word and word != settings.times_from]
    paths = [Path(os.path.realpath(directory / os.path.expanduser(word))) for word in words]
    if words and not os.path.dirname(words[0]) and "PATH" not in settings.env:
        paths += map(Path, filter(None, [shutil.which(words[0])]))
    entered = {word for before, word in pairwise(words_of(line)) if before in _ENTERS}
    # One that names the worktree may go there only for its data.
    folders = [p for word, p in zip(words, paths, strict=False) if word in entered and WORKTREE not in line]
    for path in paths:
        if os.path.isfile(path) and not is_model(path):
            _note_a_script(path, root, tree)
        if not path.is_relative_to(root) or path.is_relative_to(cache_root().resolve()):
            continue
        name = path.relative_to(root)
        has_twin = os.path.exists(tree / name) and not is_model(path)
        is_its_own = os.path.isfile(path) and (has_twin or _is_built_program(path))
        if path == root or is_its_own or (path in folders and os.path.isdir(path)):
            raise UsageError(
                f"The command uses {path}, which is in your checkout and so is the same at every revision. "
                f"Write {Path(WORKTREE, name)} instead."
            )


def refuse_its_libraries(variable: str, search_path: str, root: Path, tree: Path) -> None:
    """A variable such as LD_LIBRARY_PATH comes before the path that a build writes into its programs."""
    for folder in map(Path, filter(os.path.isabs, search_path.split(os.pathsep))):
        folder = Path(os.path.realpath(folder))
        if folder.is_relative_to(tree.resolve()):
            return
        if folder.is_relative_to(root) and not folder.is_relative_to(cache_root().resolve()):
            name = folder.relative_to(root)
            libraries = (file for pattern in ("*.so*", "*.dylib", "*.dll") for file in folder.glob(pattern))
            if any((tree / name / library.name).exists() for library in libraries):
                raise UsageError(
                    f"{variable} includes {folder}, whose libraries would be loaded instead of the "
                    f"revision's. Add --env {variable}={Path(WORKTREE, name)}."
                )


def _note_a_script(path: Path, root: Path, tree: Path) -> None:
    """Only a warning, since it may take no more than its data from there."""
    is_script = path.stat().st_size < _MOST_SCRIPT_BYTES and is_text(path)
    # The scripts of an environment in the checkout name it in their first line.
    text = re.sub(rb"(?m)^#.*", b"", path.read_bytes()) if is_script else b""
    if re.search(re.escape(os.fsencode(root)) + rb"(?![\w.-])", text.replace(os.fsencode(tree), b"")):
        _warn_once(path.name, root)


@functools.cache
def _warn_once(name: str, root: Path) -> None:
    log.warning(
        "%s names your checkout, %s. Any code that is run from there is the same at every revision",
        name,
        root,
    )


def _is_built_program(path: Path) -> bool:
    in_an_environment = any((path.parent.parent / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
    return system.is_program(str(path)) and not (is_text(path) or is_model(path) or in_an_environment)


def refuse_shared_install(build: str) -> None:
    if _INSTALLS_THE_PROJECT.search(build) and not _INSTALLS_APART.search(build):
        raise UsageError(
            "--build would install every revision into your own environment, each replacing the last. Use "
            f"--with {WORKTREE} instead, which gives each revision its own environment."
        )
