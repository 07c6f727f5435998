"""One side's frames: each function once, with what its code was seen to execute."""

import os
import re
import struct
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from elftools.common.exceptions import ELFError

from truetick.importers.sampling import instructions
from truetick.importers.sampling.elf import CodeRange, ElfCode, RemoteFile
from truetick.results.functions import CodeFile, FrameKind, Routine, StackFrame

#: A routine with less of the native time than this is not disassembled.
_WORTH_DESCRIBING = 0.005
_LONGEST_ROUTINE = 2**19
_MOST_WINDOWS = 40
#: A hash that a wheel adds, Python's tag, and the suffix with its version.
_VERSION = re.compile(r"(-[0-9a-f]{8})*(\.(cpython|abi3|pypy)[^.]*)?\.so(\.[\w.]+)?$")


class CodeSource(Protocol):
    def read_code(self, path: str, offset: int, size: int) -> bytes: ...

    def find_variants(self, path: str, names: list[str]) -> dict[str, int]: ...


@dataclass
class _Function:
    """A native one. `elf` is None where its file cannot be read."""

    frame: int
    elf: ElfCode | None = None
    span: CodeRange = CodeRange(0, 0)  # noqa: RUF009
    #: By address.
    hits: Counter[int] = field(default_factory=Counter)


class FrameTable:
    """`source` must be a live runner of the side whenever a native frame is asked for or described."""

    source: CodeSource

    def __init__(self) -> None:
        self.frames: list[StackFrame] = []
        self._numbers: dict[tuple[str, str, str], int] = {}
        self._files: dict[CodeFile, ElfCode | None] = {}
        self._functions: dict[tuple[CodeFile, CodeRange], _Function] = {}
        self._places: dict[tuple[CodeFile, int], tuple[_Function, int]] = {}

    def number(self, kind: FrameKind, name: str, module: str = "", is_library: bool = False) -> int:
        number = self._numbers.setdefault((kind, name, module), len(self.frames))
        if number == len(self.frames):
            self.frames.append(StackFrame(name=name, module=module, kind=kind, is_library=is_library))
        return number

    def native(self, places: list[tuple[CodeFile, int]]) -> list[int]:
        """Outermost first. `places` has a sample's address and then its callers', of which some are junk."""
        frames = []
        for depth, (file, offset) in enumerate(places):
            function, address = self._at(file, offset)
            frames.append(function.frame)
            if depth == 0:
                function.hits[address] += 1
            elf = function.elf
            if not elf or not instructions.keeps_frame_pointer(
                elf.machine, elf.code(function.span.start, instructions.PROLOGUE_BYTES)
            ):
                break
        return frames[::-1] or [self.number("native", "unnamed code", "unknown")]

    def describe(self) -> None:
        by_frame = defaultdict(list)
        for function in self._functions.values():
            by_frame[function.frame].append(function)
        least = _WORTH_DESCRIBING * sum(function.hits.total() for function in self._functions.values())
        for number, parts in by_frame.items():
            main = max(parts, key=lambda function: function.hits.total())
            elf, routine = main.elf, self.frames[number].routine
            if not (elf and routine and main.hits.total() > least):
                continue
            (start, end, _), hottest = main.span, main.hits.most_common(_MOST_WINDOWS)
            routine.executes = instructions.width_of(elf.machine, partial(_window, elf, main.span), hottest)
            if not routine.mnemonics:
                code = elf.code(start, min(end - start, _LONGEST_ROUTINE))
                routine.mnemonics, routine.size = instructions.count_mnemonics(elf.machine, code), end - start

    def _at(self, file: CodeFile, offset: int) -> tuple[_Function, int]:
        if (file, offset) not in self._places:
            elf = self._open(file)
            address = elf.address_of(offset) if elf else None
            span = elf.range_at(address) if elf and address is not None else CodeRange(0, 0)
            if (file, span) not in self._functions:
                self._functions[file, span] = self._function(file, elf if span.end else None, span)
            self._places[file, offset] = self._functions[file, span], address or 0
        return self._places[file, offset]

    def _function(self, file: CodeFile, elf: ElfCode | None, span: CodeRange) -> _Function:
        module = library_name(file.path)
        if elf is None:
            name = {"memory": "generated code", "vdso": "clock calls"}.get(module, "unnamed code")
            return _Function(self.number("native", name, module))
        number = self.number("native", span.name or f"{span.start:#x}-{span.end:#x}", module)
        frame = self.frames[number]
        frame.routine = frame.routine or Routine(build=elf.build, stripped=span.name is None)
        return _Function(number, elf, span)

    def _open(self, file: CodeFile) -> ElfCode | None:
        if file not in self._files:
            stream = RemoteFile(lambda at, size: self.source.read_code(file.path, at, size), file.size)
            try:
                self._files[file] = ElfCode(stream, lambda names: self.source.find_variants(file.path, names))
            except (ELFError, ValueError, IndexError, struct.error):
                self._files[file] = None
        return self._files[file]


def _window(elf: ElfCode, span: CodeRange, address: int) -> bytes:
    return (
        elf.code(address, min(instructions.WINDOW_BYTES, span.end - address))
        if address >= span.start
        else b""
    )


def library_name(path: str) -> str:
    """The same for every release. Code that is in no file, as a JIT compiler makes it, is in "memory"."""
    if path == "[vdso]":
        return "vdso"
    if not path.startswith("/") or path.startswith(("//anon", "/memfd:", "/dev/zero")):
        return "memory"
    return _VERSION.sub("", os.path.basename(path.removesuffix(" (deleted)")))
