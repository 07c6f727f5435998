"""Takes the profile events out of an ETDump's FlatBuffer, a whole column at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from truetick.errors import UsageError
from truetick.importers.common.records import damaged, too_new

_Offsets = NDArray[np.int64]
_LONGEST_NAME = 4096


@dataclass(frozen=True)
class Columns:
    """One entry an event, in the order in which they ended."""

    labels: list[bytes]
    delegated: list[bool]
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
        self.content, self._name = content, name

    def read(self, at: _Offsets, kind: str) -> NDArray[Any]:
        count = len(self.content) - np.dtype(kind).itemsize + 1
        if at.size and (at.min() < 0 or at.max() >= count):
            raise self.damaged("it points outside itself")
        # A value starts at every byte of this view, so that alignment does not matter.
        values = np.ndarray((count,), kind, self.content, strides=(1,))[at]
        return values if kind == "<u8" else values.astype(np.int64)

    def follow(self, at: _Offsets) -> _Offsets:
        return np.where(at > 0, at + self.read(at, "<u4"), 0)

    def strings(self, starts: _Offsets, lengths: _Offsets) -> list[bytes]:
        if self.read((starts + lengths)[lengths > 0], "u1").any():
            raise self.damaged("a name in it has no end")
        ends, content = starts + np.minimum(lengths, _LONGEST_NAME), self.content
        return [content[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def damaged(self, why: str) -> UsageError:
        return damaged(self._name, "an ETDump", why)


class _Tables:
    """Many of one type. Their fields are known by number."""

    def __init__(self, buffer: _Buffer, places: _Offsets) -> None:
        self._buffer, self._places = buffer, places
        self._layouts = places - buffer.read(places, "<i4")
        self._sizes = buffer.read(self._layouts, "<u2")

    def field(self, number: int) -> _Offsets:
        """Its position in each table, or 0 where it is absent."""
        slot = 4 + 2 * number
        listed = self._sizes > slot
        offsets = self._buffer.read(np.where(listed, self._layouts + slot, 0), "<u2")
        return np.where(listed & (offsets > 0), self._places + offsets, 0)

    def numbers(self, number: int, kind: str, default: int) -> list[int]:
        at = self.field(number)
        values = self._buffer.read(at, kind)
        values[at == 0] = default
        listed: list[int] = values.tolist()
        return listed

    def vectors(self, number: int) -> tuple[_Offsets, _Offsets]:
        """The start and length of a string or vector in each table."""
        at = self._buffer.follow(self.field(number))
        return at + 4, np.where(at > 0, self._buffer.read(at, "<u4"), 0)

    def members(self, number: int) -> tuple["_Tables", _Offsets]:
        """The tables in a vector of each table, and how many each has."""
        buffer = self._buffer
        starts, lengths = self.vectors(number)
        # Vectors that share their members could describe billions of events in a small file.
        if lengths.sum() > len(buffer.content) // 8:
            raise buffer.damaged("it lists more entries than it has room for")
        places = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        return _Tables(buffer, buffer.follow(np.repeat(starts, lengths) + 4 * places)), lengths


def read_columns(content: bytes, name: str) -> Columns:
    buffer = _Buffer(content, name)
    # The runtime writes the length first, and the Python serializer does not.
    base = 0 if content[4:6] == b"ED" else 4
    if len(content) < base + 12 or content[base + 4 : base + 6] != b"ED":
        raise buffer.damaged("it does not start like one")
    if base and (promised := int.from_bytes(content[:4], "little") + 4) > len(content):
        raise buffer.damaged(f"it is cut off after {len(content):,} of its {promised:,} bytes")
    root = _Tables(buffer, base + buffer.read(np.array([base]), "<u4"))
    if content[base + 6 : base + 8] != b"00" or root.numbers(0, "<u4", 0) != [0]:
        raise too_new(name, "an ETDump of a newer version")
    blocks, _ = root.members(1)
    # ExecuTorch 0.1 has the events one field earlier, under the same version number.
    events, lengths = blocks.members(3 if blocks.field(3).any() else 2)
    profiled = buffer.follow(events.field(0))
    timed = _Tables(buffer, profiled[profiled > 0])
    names, labels = timed.vectors(0), timed.vectors(4)
    # A delegate's event has a label in place of a name.
    delegated = names[1] == 0
    return Columns(
        labels=buffer.strings(*np.where(delegated, labels, names)),
        delegated=delegated.tolist(),
        numbers=timed.numbers(3, "<i4", -1),
        instructions=timed.numbers(2, "<i4", -1),
        starts=timed.numbers(6, "<u8", 0),
        ends=timed.numbers(7, "<u8", 0),
        block_ends=np.concatenate([[0], np.cumsum(profiled > 0)])[np.cumsum(lengths)].tolist(),
        others=profiled.size - delegated.size,
    )
