"""A vendor's driver, through ctypes."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

from ..system import system
from .base import DeviceError


class Library:
    def __init__(self, title: str, files: Sequence[str], advice: str) -> None:
        """`files` are tried in order. The first gives the stem by which a loaded copy is known."""
        self.title = title
        complaints = []
        files = [file for file in files if file.endswith(".dll") == (sys.platform == "win32")] or files
        for file in [*_loaded_copies(files[0].partition(".")[0]), *files]:
            try:
                self._library = ctypes.CDLL(file)
                return
            except OSError as error:
                complaints.append(str(error))
        raise DeviceError(f"There is no {title} driver ({complaints[0]}). {advice}")

    def function(self, names: str, *arguments: Any, returns: Any = ctypes.c_int) -> Any:
        """The first of `names` that it has. Undeclared, a handle would be cut to 32 bits."""
        for name in names.split():
            try:
                function = self._library[name]
            except AttributeError:
                continue
            function.argtypes, function.restype = arguments, returns
            return function
        raise DeviceError(f"The {self.title} driver is too old: it has no {name}. Update the driver.")


def _loaded_copies(stem: str) -> list[str]:
    """Wheels bring their own, under changed names, and a second copy would not see the first's work."""
    pattern = re.compile(re.escape(stem) + r"(-\w+)?(\.so(\.\d+)*|\.dll)")
    return [path for path in system.loaded_libraries() if pattern.fullmatch(os.path.basename(path))]
