"""Finds the function at an offset in an ELF file. A symbol names only the code that it covers."""

import hashlib
import io
import re
import struct
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pycxxfilt
from elftools.elf.elffile import ELFFile

from truetick.results.values import Array

#: Takes an offset and a size.
PartReader = Callable[[int, int], bytes]

_BLOCK = 2**16
_FUNCTION, _INDIRECT_FUNCTION, _WEAK = 2, 10, 2
_SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("start", "<u8"), ("size", "<u8")]
)
#: Version 1, then the encodings that every usual linker writes, which make a table of 32-bit offsets.
_USUAL_UNWIND_INDEX = b"\x01\x1b\x03\x3b"
_EXECUTABLE = 1
_LONGEST_NAME = 4096
_MOST_ALIASES = 16
#: A compiler's copies and cold parts of a function are still that function.
_CLONE = re.compile(r"(\.(isra|constprop|part|cold|lto_priv|llvm|localalias)(\.\d+)?)+$")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")


class CodeRange(NamedTuple):
    """Addresses as the file has them, so that objdump finds the same code."""

    start: int
    end: int
    name: str | None = None


class RemoteFile(io.RawIOBase):
    """Fetches only the parts that are read, and each small part once."""

    def __init__(self, read: PartReader, size: int) -> None:
        self._read, self._size, self._position = read, size, 0
        self._block = cache(lambda number: read(number * _BLOCK, _BLOCK))

    def part(self, offset: int, size: int) -> bytes:
        size = min(size, self._size - offset)
        if size > 2 * _BLOCK:
            return self._read(offset, size)
        blocks = range(offset // _BLOCK, (offset + size - 1) // _BLOCK + 1) if size > 0 else ()
        return b"".join(map(self._block, blocks))[offset % _BLOCK :][:size]

    def read(self, size: int = -1, /) -> bytes:
        data = self.part(self._position, self._size if size < 0 else size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = 0, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position


class ElfCode:
    """`variants` tells the offset that each of some indirect functions was resolved to on the target."""

    def __init__(self, file: RemoteFile, variants: Callable[[list[str]], dict[str, int]]) -> None:
        self._file, self._variants = file, variants
        elf: Any = ELFFile(file)  # type: ignore[arg-type]
        if elf.elfclass != 64 or not elf.little_endian:
            raise ValueError("only 64-bit little-endian files are read")
        self.machine: str = elf["e_machine"]
        # The headers alone: pyelftools parses a table entry by entry, and a runtime has 100,000 symbols.
        segments = [elf._get_segment_header(n) for n in range(elf.num_segments())]
        sections = [elf._get_section_header(n) for n in range(elf.num_sections())]
        self._loads = [segment for segment in segments if segment.p_type == "PT_LOAD"]
        self._edges = sorted(
            {s.sh_addr + end * s.sh_size for s in sections for end in (0, 1)}
            | {s.p_vaddr + end * s.p_filesz for s in self._loads for end in (0, 1)}
        )
        notes = b"".join(file.part(s.p_offset, s.p_filesz) for s in segments if s.p_type == "PT_NOTE")
        code = b"".join(file.part(s.p_offset, _BLOCK) for s in self._loads if s.p_flags & _EXECUTABLE)
        self.build = hashlib.sha256(repr(self._edges).encode() + notes + code).hexdigest()[:16]
        tables = sorted(
            (s for s in sections if s.sh_type in ("SHT_SYMTAB", "SHT_DYNSYM")), key=lambda s: s.sh_type
        )
        symbols = np.zeros(0, _SYMBOL)
        for table in tables[-1:]:
            symbols = np.frombuffer(file.part(table.sh_offset, table.sh_size), _SYMBOL)
            self._names = sections[table.sh_link].sh_offset
        kinds = np.where(symbols["section"] > 0, symbols["info"] & 15, 0)
        functions = symbols[(kinds == _FUNCTION) & (symbols["size"] > 0)]
        self._functions = functions[np.argsort(functions["start"], kind="stable")]
        self._starts = self._functions["start"].astype(np.int64)
        self._indirect = symbols[kinds == _INDIRECT_FUNCTION]
        self._unwind_starts, self._unwind_records = self._unwind_index(segments)

    def address_of(self, offset: int) -> int | None:
        loads = (s for s in self._loads if 0 <= offset - s.p_offset < s.p_filesz)
        return next((offset - s.p_offset + s.p_vaddr for s in loads), None)

    def code(self, address: int, size: int) -> bytes:
        for load in self._loads:
            if 0 <= (within := address - load.p_vaddr) < load.p_filesz:
                return self._file.part(load.p_offset + within, min(size, load.p_filesz - within))
        return b""

    def range_at(self, address: int) -> CodeRange:
        """A symbol's, or else an unwind record's, or else the whole gap between those."""
        low = max(edge for edge in self._edges if edge <= address)
        high = min(edge for edge in self._edges if edge > address)
        after = int(np.searchsorted(self._starts, address, "right"))
        if after:
            start = int(self._starts[after - 1])
            aliases = self._functions[np.searchsorted(self._starts, start) : after]
            aliases = aliases[aliases["size"] == aliases["size"].max()]
            end = start + int(aliases["size"][0])
            if address < end:
                return CodeRange(start, end, _plainest(self._named(aliases[:_MOST_ALIASES])))
            low = max(low, end)
        high = min([high, *map(int, self._starts[after : after + 1])])
        after = int(np.searchsorted(self._unwind_starts, address, "right"))
        if after:
            start = int(self._unwind_starts[after - 1])
            end = self._unwind_end(start, int(self._unwind_records[after - 1]))
            if address < end:
                return CodeRange(start, end, self._chosen.get(start))
            low = max(low, end)
        return CodeRange(low, min([high, *map(int, self._unwind_starts[after : after + 1])]))

    @cached_property
    def _chosen(self) -> dict[int | None, str]:
        """The variant of memcpy or powf that suits the processor has no symbol of its own."""
        names = self._named(self._indirect)
        found: dict[int | None, dict[str, bool]] = {}
        for name, offset in (self._variants(list(names)) if names else {}).items():
            found.setdefault(self.address_of(offset), {})[name] = names[name]
        return {address: _plainest(aliases) for address, aliases in found.items()}

    def _named(self, symbols: Array) -> dict[str, bool]:
        """Whether each is weak, as an outdated alias usually is."""
        return {self._name(int(symbol["name"])): symbol["info"] >> 4 == _WEAK for symbol in symbols}

    def _name(self, place: int) -> str:
        text = self._file.part(self._names + place, _LONGEST_NAME).partition(b"\0")[0]
        return text.decode(errors="replace").partition("@")[0]

    def _unwind_index(self, segments: list[Any]) -> tuple[Array, Array]:
        """Where each compiled function starts, and where its record is. Stripping leaves these."""
        for index in (segment for segment in segments if segment.p_type == "PT_GNU_EH_FRAME"):
            data = self._file.part(index.p_offset, index.p_filesz)
            if data.startswith(_USUAL_UNWIND_INDEX):
                (count,) = struct.unpack_from("<I", data, 8)
                table = np.frombuffer(data, "<i4", 2 * count, 12).astype(np.int64) + index.p_vaddr
                return table[0::2].copy(), table[1::2]
        return np.zeros(0, np.int64), np.zeros(0, np.int64)

    def _unwind_end(self, start: int, record: int) -> int:
        relative, size = struct.unpack("<iI", self.code(record + 8, 8).ljust(8))
        # In any other encoding, the start would not come out the same.
        return start + int(size) if record + 8 + relative == start else start


def _plainest(aliases: dict[str, bool]) -> str:
    return readable(min(aliases, key=lambda n: (len(n) - len(n.lstrip("_")), aliases[n], len(n), n)))


def readable(symbol: str) -> str:
    """Demangled, and without the return type and parameters, which overloads then share."""
    plain = _CLONE.sub("", symbol)
    try:
        name: str | None = pycxxfilt.demangle(plain) if plain.startswith(("_Z", "_R")) else None
    except ValueError:
        name = None
    if name is None:
        return plain
    name = _RUST_HASH.sub("", name).replace("(anonymous namespace)::", "")
    if (close := name.rfind(")")) > 0 and re.fullmatch(r"[\sa-z&]*", name[close + 1 :]):
        name = name[: _outside(name, close, "(")]
    if name.endswith(">") and "operator" not in name.rpartition("::")[2]:
        name = name[_outside(name, len(name) - 1, " ") + 1 :]
    return name


def _outside(text: str, at: int, sought: str) -> int:
    """Going left from `at`, the first place of `sought` that is in no brackets, or else -1."""
    depth = 0
    for place in range(at, -1, -1):
        depth += (text[place] in ")>") - (text[place] in "(<")
        if text[place] == sought and depth == 0:
            return place
    return -1
