"""Takes the profile events out of an ETDump's FlatBuffer, a whole column at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truetick.importers.recorded import damaged
from truetick.results.errors import UsageError

_Offsets = NDArray[np.int64]
_LONGEST_NAME = 4096


@dataclass(frozen=True)
class Columns:
    """One entry an event, in the order in which they ended."""

    #: Empty for a delegate's event, which has a label instead.
    names: list[bytes]
    labels: list[bytes]
    numbers: list[int]
    instructions: list[int]
    starts: list[int]
    ends: list[int]
    #: Where the events of each block, a load or a run, end.
    block_ends: list[int]
    #: Allocation and debug events.
    others: int


class _Buffer:
    def __init__(self, content: bytes, name: str) -> None:
        self._content, self._name = content, name

    def read(self, at: _Offsets, kind: str) -> NDArray[Any]:
        count = len(self._content) - np.dtype(kind).itemsize + 1
        if at.size and (at.min() < 0 or at.max() >= count):
            raise self.damaged("it points outside itself")
        # A value starts at every byte of this view, so that alignment does not matter.
        values = np.ndarray((count,), kind, self._content, strides=(1,))[at]
        return values if kind == "<u8" else values.astype(np.int64)

    def field(self, tables: _Offsets, number: int) -> _Offsets:
        """Its position in each table, or 0 where it is absent."""
        layouts = tables - self.read(tables, "<i4")
        slot = 4 + 2 * number
        listed = self.read(layouts, "<u2") > slot
        offsets = self.read(np.where(listed, layouts + slot, 0), "<u2")
        return np.where(listed & (offsets > 0), tables + offsets, 0)

    def numbers(self, tables: _Offsets, number: int, kind: str, default: int) -> list[int]:
        at = self.field(tables, number)
        values = self.read(at, kind)
        values[at == 0] = default
        return list(values.tolist())

    def follow(self, at: _Offsets) -> _Offsets:
        return np.where(at > 0, at + self.read(at, "<u4"), 0)

    def vectors(self, tables: _Offsets, number: int) -> tuple[_Offsets, _Offsets]:
        """The start and length of a string or vector in each table."""
        at = self.follow(self.field(tables, number))
        return at + 4, np.where(at > 0, self.read(at, "<u4"), 0)

    def members(self, tables: _Offsets, number: int) -> tuple[_Offsets, _Offsets]:
        """The tables in a vector of each table, and how many each has."""
        starts, lengths = self.vectors(tables, number)
        # Vectors that share their members could describe billions of events in a small file.
        if lengths.sum() > len(self._content) // 8:
            raise self.damaged("it lists more entries than it has room for")
        places = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        return self.follow(np.repeat(starts, lengths) + 4 * places), lengths

    def strings(self, tables: _Offsets, number: int) -> list[bytes]:
        starts, lengths = self.vectors(tables, number)
        if self.read((starts + lengths)[lengths > 0], "u1").any():
            raise self.damaged("a name in it has no end")
        ends, content = starts + np.minimum(lengths, _LONGEST_NAME), self._content
        return [content[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def damaged(self, why: str) -> UsageError:
        return damaged(self._name, "an ETDump", why)


def read_columns(content: bytes, name: str) -> Columns:
    buffer = _Buffer(content, name)
    # The runtime writes the length first, and the Python serializer does not.
    base = 0 if content[4:6] == b"ED" else 4
    if len(content) < base + 12 or content[base + 4 : base + 6] != b"ED":
        raise buffer.damaged("it does not start like one")
    if base and (promised := int.from_bytes(content[:4], "little") + 4) > len(content):
        raise buffer.damaged(f"it is cut off after {len(content):,} of its {promised:,} bytes")
    root = base + buffer.read(np.array([base]), "<u4")
    if content[base + 6 : base + 8] != b"00" or buffer.numbers(root, 0, "<u4", 0) != [0]:
        raise UsageError(
            f"{name} is an ETDump of a newer version than this truetick reads. Upgrade truetick."
        )
    blocks, _ = buffer.members(root, 1)
    # ExecuTorch 0.1 has the events one field earlier, under the same version number.
    events, lengths = buffer.members(blocks, 3 if buffer.field(blocks, 3).any() else 2)
    profiled = buffer.follow(buffer.field(events, 0))
    timed = profiled[profiled > 0]
    return Columns(
        names=buffer.strings(timed, 0),
        labels=buffer.strings(timed, 4),
        numbers=buffer.numbers(timed, 3, "<i4", -1),
        instructions=buffer.numbers(timed, 2, "<i4", -1),
        starts=buffer.numbers(timed, 6, "<u8", 0),
        ends=buffer.numbers(timed, 7, "<u8", 0),
        block_ends=np.concatenate([[0], np.cumsum(profiled > 0)])[np.cumsum(lengths)].tolist(),
        others=events.size - timed.size,
    )
