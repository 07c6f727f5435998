"""Checks that a revision's workload loaded that revision's code, and no other copy of it.

The file is also copied out as a `sitecustomize`, so it imports nothing of the worker.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any


def complaint(origin: dict[str, Any]) -> str | None:
    """About what this process has loaded so far."""
    allowed = [origin["worktree"], *origin["exempt"]]
    # A virtual environment may lie in the checkout, but one that holds the checkout excuses nothing.
    allowed += [p for p in {sys.prefix, sys.base_prefix} if not _inside(origin["foreign"][0], [p])]
    allowed.append(os.path.dirname(__file__))
    for name, module in list(sys.modules.items()):
        # Not getattr: lazy modules would import everything, or raise.
        is_module = issubclass(type(module), type(sys))
        file = object.__getattribute__(module, "__dict__").get("__file__") if is_module else None
        if not isinstance(file, str) or not os.path.isabs(file) or name.partition(".")[0] == "truetick":
            continue
        is_the_revisions = name in origin["packages"] and not _inside(file, [origin["worktree"]])
        if is_the_revisions or (_inside(file, origin["foreign"]) and not _inside(file, allowed)):
            return (
                f"It imports {name} from {file}, not from the revision, so every revision would measure "
                "the same code. Uninstall that copy, or put the revision's first with "
                "--env PYTHONPATH={worktree}/FOLDER or --with {worktree}."
            )
    for file in _libraries():
        if _inside(file, origin["foreign"]) and not _inside(file, allowed):
            return (
                f"It loads {file}, which is not the revision's. Build that with --build, and point to it "
                "with {worktree}, as in --env LD_LIBRARY_PATH={worktree}/build."
            )
    return None


def _inside(path: str, folders: list[str]) -> bool:
    real = os.path.realpath(path) + os.sep
    return any(real.startswith(os.path.realpath(folder) + os.sep) for folder in folders)


def _libraries() -> set[str]:
    try:
        with open("/proc/self/maps", errors="surrogateescape") as maps:
            rows = [line.rstrip("\n").split(None, 5) for line in maps]
    except OSError:
        return set()
    return {row[5] for row in rows if len(row) == 6 and "x" in row[1] and row[5].startswith("/")}


class Watch:
    """Has every Python that a command starts make the same check as it exits."""

    def __init__(self, origin: dict[str, Any], scratch: str) -> None:
        self._folder = os.path.join(scratch, "watch")
        os.mkdir(self._folder)
        with open(__file__, "rb") as own, open(os.path.join(self._folder, "sitecustomize.py"), "wb") as copy:
            copy.write(own.read())
        with open(os.path.join(self._folder, "origin.json"), "w") as file:
            json.dump(origin, file)

    def environment(self, plain: dict[bytes, bytes]) -> dict[bytes, bytes]:
        paths = [os.fsencode(self._folder), plain.get(b"PYTHONPATH", b"")]
        return {**plain, b"PYTHONPATH": os.pathsep.encode().join(filter(None, paths))}

    def complaint(self) -> str | None:
        path = os.path.join(self._folder, "complaint.json")
        if not os.path.exists(path):
            return None
        with open(path) as file:
            return str(json.load(file))


def _watch_this_process() -> None:
    import atexit
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    here = os.path.dirname(__file__)

    def report() -> None:
        with open(os.path.join(here, "origin.json")) as file:
            text = complaint(json.load(file))
        if text:
            with open(os.path.join(here, "complaint.json"), "w") as file:
                json.dump(text, file)

    atexit.register(report)
    # The interpreter's own sitecustomize, which this one hides, must still run.
    hidden = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != here])
    if hidden and hidden.loader:
        hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize":
    _watch_this_process()
