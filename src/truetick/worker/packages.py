"""Finds out whether a workload loaded anything of an installed distribution."""

from __future__ import annotations

import os
import re
import sys
from importlib import metadata

from .system import system

#: Has every Python that a command starts list its imports on stderr.
IMPORT_LOG = {b"PYTHONPROFILEIMPORTTIME": b"1"}
_CODE = re.compile(r"\.(py|pyd|dll|dylib|so(\.\d+)*)$")


def loaded_here(names: list[str]) -> dict[str, bool]:
    # Not getattr: lazy modules would import everything, or raise.
    modules = (module for module in list(sys.modules.values()) if issubclass(type(module), type(sys)))
    sources = (object.__getattribute__(module, "__dict__").get("__file__") for module in modules)
    loaded = {
        os.path.realpath(file) for file in (*sources, *system.loaded_libraries()) if isinstance(file, str)
    }
    answers = {}
    for name in names:
        files = _files_of(name)
        if files is not None:
            root = os.path.realpath(str(files[0].locate())[: -len(str(files[0]))]) if files else ""
            answers[name] = any(os.path.normpath(os.path.join(root, file)) in loaded for file in files)
    return answers


def loaded_by(log: str, command: str, names: list[str]) -> dict[str, bool]:
    """`log` is what the command wrote to stderr under `IMPORT_LOG`. Only Python's imports can be seen."""
    imported = set(re.findall(r"^import time:.*\| +([\w.]+)\r?$", log, re.MULTILINE))
    answers = {}
    for name in names if imported else ():
        files = _files_of(name)
        if files is None:
            continue
        modules = {str(file).partition(".")[0].removesuffix("/__init__").replace("/", ".") for file in files}
        # A module that is run with -m is not imported.
        if modules & (imported | set(command.split())):
            answers[name] = True
        # A program or a library that it holds may have been used without Python.
        elif all(file.suffix in (".py", ".pyd") or ".cpython-" in file.name for file in files):
            answers[name] = False
    return answers


def _files_of(name: str) -> list[metadata.PackagePath] | None:
    """Its code, which is none if it is not installed. None where its list of files does not show its code."""
    try:
        files = metadata.files(name) or []
    except metadata.PackageNotFoundError:
        return []
    code = [file for file in files if _CODE.search(file.name) or file.parts[0] == ".."]
    return code if code and not any(file.suffix == ".pth" for file in files) else None
