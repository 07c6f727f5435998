"""Which file each sampled address is in, and the host's ways to read those files."""

from __future__ import annotations

import ctypes
import os
import re
from contextlib import suppress
from typing import Any

from ..frames import Message
from ..system import system
from ..system.base import Mapped, Sampled, Started

_INTERPRETER = re.compile(r"(lib)?python[\d.]*[dt]*(\.so[\d.]*)?")


class AddressSpaces:
    """Of this process, its helpers and whatever they start. Events must be given in the order of time."""

    def __init__(self, pids: list[int]) -> None:
        self._mapped = {pid: system.mapped_code(pid) for pid in pids}
        self._programs = {pid: system.program_of(pid) for pid in pids}
        self._files: dict[str, int] = {}
        self._known: dict[int, dict[int, tuple[int, int] | None]] = {}

    def follow(self, event: Mapped | Started) -> None:
        self._known.pop(event.pid, None)
        if isinstance(event, Mapped):
            self._mapped.setdefault(event.pid, []).append(event)
        else:
            self._mapped[event.pid] = list(self._mapped.get(event.parent or 0, []))
            self._programs[event.pid] = event.program or self.program(event.parent or 0)

    def program(self, pid: int) -> str:
        return self._programs.get(pid) or "unknown"

    def places(self, sample: Sampled) -> list[tuple[int, int]]:
        """Of its address and its callers', up to the first that is no code."""
        places = []
        for depth, address in enumerate(sample.chain):
            # A return address lies just past its call, and so perhaps past its function.
            if (place := self._locate(sample.pid, address - (depth > 0))) is None:
                break
            places.append(place)
        return places

    def _locate(self, pid: int, address: int) -> tuple[int, int] | None:
        """The number of its file, and its offset in that."""
        known = self._known.setdefault(pid, {})
        if address not in known:
            found = _holding(self._mapped.get(pid, []), address)
            known[address] = found and (
                self._files.setdefault(found.path, len(self._files)),
                address - found.start + found.offset,
            )
        return known[address]

    def interpreters(self) -> list[int]:
        """The files that hold Python's bytecode loop."""
        return [n for path, n in self._files.items() if _INTERPRETER.fullmatch(os.path.basename(path))]

    def files(self) -> list[Message]:
        described = []
        for path in self._files:
            size = modified = 0
            with suppress(OSError):
                status = os.stat(path)
                size, modified = status.st_size, status.st_mtime_ns
            described.append({"path": path, "size": size, "modified": modified})
        return described


def read_part(path: str, offset: int, size: int) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        file.seek(offset)
        return file.read(size)
    return b""


def chosen_variants(path: str, names: list[str]) -> dict[str, int]:
    """The offset of the code that each indirect function, such as memcpy, stands for on this processor."""
    try:
        library = ctypes.CDLL(path, os.RTLD_NOLOAD)
    except OSError:
        return {}  # Loading it would run its code.
    mapped, offsets = [each for each in system.mapped_code(os.getpid()) if each.path == path], {}
    for name in names:
        with suppress(AttributeError):
            address = _address(library[name])
            if found := _holding(mapped, address):
                offsets[name] = address - found.start + found.offset
    return offsets


def _holding(mapped: list[Mapped], address: int) -> Mapped | None:
    return next((each for each in reversed(mapped) if each.start <= address < each.end), None)


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0
