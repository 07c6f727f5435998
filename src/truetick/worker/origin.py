"""Checks that a workload loaded the code of its revision or release, and no other copy of it.

The file is also copied out as a `sitecustomize`, so it finds the rest of the worker by its path.
"""

from __future__ import annotations

import json
import os
import sys
from importlib import import_module
from typing import Any

_COPY = "_truetick_watch"


def origin_error(origin: dict[str, Any], has_run: bool = False) -> str | None:
    """About what this process has loaded so far."""
    modules = _modules()
    if origin["release"]:
        return _about_release(origin["release"], modules)
    tree, system = origin["worktree"], _system(origin)
    libraries = system.loaded_libraries()
    for name, file in modules.items():
        if (name in origin["packages"] and not _comes_from(file, tree)) or _is_foreign(file, origin):
            return (
                f"The workload imports {name} from {file}, not from the revision, so every revision would "
                "measure the same code. Put the revision's code first with --env "
                "PYTHONPATH={worktree}/FOLDER, or install it with --with {worktree}."
            )
    for file in libraries:
        if _is_foreign(file, origin):
            return (
                f"The workload loads {file}, which is not from the revision. Build that library with "
                f"--build, and point to it with {{worktree}}, as in --env {system.library_path}="
                "{worktree}/build."
            )
    # Where the system does not list a process's libraries, one of them may be the revision's.
    can_tell = has_run and origin["must_load"] and libraries
    if can_tell and not any(_comes_from(file, tree) for file in (*modules.values(), *libraries)):
        return (
            f"The workload loads no module or library from {tree}, so every revision would measure the same "
            "code. Check the folder that follows {worktree} in --env, and that --build writes to that "
            "folder."
        )
    return None


def _about_release(distribution: str, modules: dict[str, str]) -> str | None:
    from importlib import metadata

    # The first on the path may be a checkout's leftover, which has no list of installed files.
    installed = next((d for d in metadata.distributions(name=distribution) if d.read_text("RECORD")), None)
    if installed is None:
        return None
    paths = (line.partition(",")[0] for line in (installed.read_text("RECORD") or "").splitlines())
    names = {path.removesuffix("/__init__.py").removesuffix(".py"): path for path in paths}
    loaded = {name: str(installed.locate_file(path)) for name, path in names.items() if name in modules}
    # One of its own is enough, as some releases also hold a stray `tests` or `utils`.
    if not loaded or any(_inside(modules[name], [file]) for name, file in loaded.items()):
        return None
    name = next(iter(loaded))
    return (
        f"The workload imports {name} from {modules[name]}, not from the release, so every release would "
        "measure the same code. Move the workload out of that folder, or take the folder off PYTHONPATH."
    )


def _modules() -> dict[str, str]:
    files = {}
    for name, module in list(sys.modules.items()):
        # Not getattr: lazy modules would import everything, or raise.
        is_module = issubclass(type(module), type(sys))
        file = object.__getattribute__(module, "__dict__").get("__file__") if is_module else None
        if isinstance(file, str) and os.path.isabs(file) and name.partition(".")[0] != "truetick":
            files[name] = file
    return files


def _is_foreign(file: str, origin: dict[str, Any]) -> bool:
    if not _inside(file, origin["foreign"]):
        return False
    checkout, *others = origin["foreign"]
    if _inside(file, [origin["worktree"], *origin["exempt"], os.path.dirname(__file__)]):
        return False
    if _inside(file, others):
        return True
    # An environment may lie in the checkout, but one that holds the checkout excuses nothing.
    environments = [sys.prefix, sys.base_prefix, *(p for p in sys.path if p.endswith("site-packages"))]
    return not _inside(file, [folder for folder in environments if not _inside(checkout, [folder])])


def _comes_from(path: str, tree: str) -> bool:
    """Also through a link in the tree, as Bazel keeps what it builds elsewhere."""
    return os.path.normpath(path).startswith(tree + os.sep) or _inside(path, [tree])


def _inside(path: str, folders: list[str]) -> bool:
    real, *tops = (os.path.normcase(os.path.realpath(each)) + os.sep for each in (path, *folders))
    return real.startswith(tuple(tops))


def _system(origin: dict[str, Any]) -> Any:
    if __package__:
        return import_module(".system", __package__).system
    package = sys.modules[_COPY] = type(sys)(_COPY)
    package.__path__ = [origin["worker"]]
    return import_module(".system", _COPY).system


class Watch:
    """Has every Python that a command starts make the same check as it exits."""

    def __init__(self, origin: dict[str, Any], scratch: str) -> None:
        self._folder = os.path.join(scratch, "watch")
        self._must_load = origin["must_load"]
        os.mkdir(self._folder)
        with open(__file__, "rb") as own, open(os.path.join(self._folder, "sitecustomize.py"), "wb") as copy:
            copy.write(own.read())
        with open(os.path.join(self._folder, "origin.json"), "w") as file:
            json.dump({**origin, "worker": os.path.dirname(__file__)}, file)

    def environment(self, plain: dict[bytes, bytes]) -> dict[bytes, bytes]:
        paths = [os.fsencode(self._folder), plain.get(b"PYTHONPATH", b"")]
        return {**plain, b"PYTHONPATH": os.pathsep.encode().join(filter(None, paths))}

    def origin_error(self) -> str | None:
        path = os.path.join(self._folder, "origin_error.json")
        if os.path.exists(path):
            with open(path) as file:
                return str(json.load(file))
        if self._must_load and not os.path.exists(os.path.join(self._folder, "used")):
            return (
                "The command runs outside the revision's worktree and imports nothing from there, so every "
                "revision would measure the same code. Pass {worktree} to the command, as an argument or in "
                "--env."
            )
        return None


def _watch_this_process() -> None:
    import atexit
    from importlib.machinery import PathFinder
    from importlib.util import module_from_spec

    here = os.path.dirname(__file__)

    def report() -> None:
        with open(os.path.join(here, "origin.json")) as file:
            origin = json.load(file)
        if origin["must_load"] and any(_comes_from(path, origin["worktree"]) for path in _modules().values()):
            open(os.path.join(here, "used"), "w").close()
        if text := origin_error(origin):
            with open(os.path.join(here, "origin_error.json"), "w") as file:
                json.dump(text, file)

    atexit.register(report)
    # The interpreter's own sitecustomize, which this one hides, must still run.
    hidden = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != here])
    if hidden and hidden.loader:
        hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize":
    _watch_this_process()
