"""What an ELF image says about itself: its processor, and the memory that it takes."""

import struct
from dataclasses import dataclass
from pathlib import Path

from truetick.errors import UsageError

_ARM = 40
_WRITABLE, _ALLOCATED = 1, 2
_WITHOUT_CONTENT = 8


@dataclass(frozen=True)
class Elf:
    is_arm: bool
    #: Bytes of `flash` and of `ram`. A stack counts only where the linker script gives it a section.
    footprint: dict[str, int]


def is_elf_name(path: Path) -> bool:
    return path.suffix.lower() in (".elf", ".axf")


def read_elf(path: Path) -> Elf:
    content = path.read_bytes()
    problem = UsageError(f"{path.name} is not an ELF file, or is truncated. Build it again.")
    if content[:4] != b"\x7fELF" or len(content) < 52:
        raise problem
    order, word = "<" if content[5] == 1 else ">", "I" if content[4] == 1 else "Q"
    flash = ram = 0
    try:
        machine, _, _, _, table, _, _, _, _, entry_size, count = struct.unpack_from(
            f"{order}HI3{word}I5H", content, 18
        )
        for index in range(count):
            _, kind, flags, _, _, size = struct.unpack_from(
                f"{order}II4{word}", content, table + index * entry_size
            )
            if flags & _ALLOCATED:
                # Initialised data is in both: it is copied out of flash at start-up.
                flash += size if kind != _WITHOUT_CONTENT else 0
                ram += size if flags & _WRITABLE else 0
    except (struct.error, OverflowError):
        raise problem from None
    return Elf(machine == _ARM, {"flash": flash, "ram": ram} if count else {})
