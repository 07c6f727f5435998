"""Gives a worktree the models and scripts that only the user's checkout has."""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from truetick.builds.revisions.git import ask_git, listed
from truetick.catalog.runtimes import FORMATS
from truetick.results.atomic import write_atomically
from truetick.worker.system import system

#: Besides the catalog's: checkpoints, which a function loads, and inputs.
_DATA_SUFFIXES = (".pt", ".pth", ".safetensors", ".gguf", ".npy", ".npz")
_NOT_THE_USERS = ("site-packages", "node_modules")
#: Files are copied, so that a workload that writes to one cannot touch the checkout. Past this much for
#: one revision, the larger ones are linked instead.
_COPY_BYTES = 128 * 2**20


def is_model(path: Path) -> bool:
    """Or a model's weights. A compiled library is not one: like a program, it is built from the checkout."""
    name = path.name.lower()
    for form in (form for form in FORMATS.values() if not form.is_code):
        for ending in filter(name.endswith, (*form.suffixes, *form.weights)):
            model = (
                path.with_name(path.name[: -len(ending)] + form.suffixes[0])
                if ending in form.weights
                else path
            )
            return not form.telltale or form.telltale in _start_of(model)
    return name.endswith(_DATA_SUFFIXES)


def untracked_models(root: Path) -> list[str]:
    """Ignored ones too, as large files usually are."""
    endings = [*FORMATS, *(ending for form in FORMATS.values() for ending in form.weights), *_DATA_SUFFIXES]
    names = listed(ask_git(root, "ls-files", "-z", "--others", "--", *(f"*{ending}" for ending in endings)))
    own = (n for n in names if not any(p in _NOT_THE_USERS or p[0] == "." for p in n.split("/")))
    return [name for name in own if is_model(root / name)]


def with_neighbours(root: Path, names: Sequence[str]) -> list[str]:
    """Those of `names` that may be copied, and the untracked modules that a script among them may import.

    A program is never copied: it was built from the checkout, and would make every revision look the same.
    """
    files = [
        name for name in names if (root / name).is_file() and (is_model(root / name) or is_text(root / name))
    ]
    folders = {os.path.dirname(name) for name in files if name.endswith(".py")}
    others = (
        listed(ask_git(root, "ls-files", "-z", "--others", "--exclude-standard", "*.py")) if folders else []
    )
    return files + [name for name in others if os.path.dirname(name) in folders]


def copy_into(root: Path, tree: Path, names: Iterable[str], copy_bytes: float = _COPY_BYTES) -> None:
    """With their times kept, so that `make` still rebuilds one that the revision has a rule for."""
    for size, name in sorted(((root / n).stat().st_size, n) for n in names if (root / n).is_file()):
        source, target = root / name, tree / name
        copy_bytes -= size
        if target.exists() and _same(source, target):
            continue
        # Through a link that the revision holds, the copy could land anywhere.
        if not target.parent.resolve().is_relative_to(tree.resolve()):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".truetick-{secrets.token_hex(6)}")
        system.link(str(source), str(draft)) if copy_bytes < 0 else shutil.copy2(source, draft)
        draft.replace(target)


def add_to_worktree(root: Path, tree: Path, names: Iterable[str]) -> set[str]:
    """Copies those that the tree lacks, and returns all that it has of the checkout's.

    The revision's own always win.
    """
    ledger = tree.with_name("borrowed.json")
    before: set[str] = set(json.loads(ledger.read_bytes())) if ledger.exists() else set()
    wanted = {name for name in names if name in before or not os.path.lexists(tree / name)}
    gone = {name for name in before if not (root / name).is_file()}
    for name in gone:
        (tree / name).unlink(missing_ok=True)
    after = (before | wanted) - gone
    if after != before:
        # First, so that after a kill no copied file passes for the revision's own.
        write_atomically(ledger, json.dumps(sorted(after)).encode())
    copy_into(root, tree, after)
    return after


def _same(source: Path, target: Path) -> bool:
    return len({(status.st_size, status.st_mtime_ns) for status in (source.stat(), target.stat())}) == 1


def is_text(path: Path) -> bool:
    return b"\0" not in _start_of(path)


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(8000)
    except OSError:
        return b"\0"
