"""The host's side of each request that the C agent serves."""

import math
import struct
import time
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from truetick.analysis.counters import TimeLine, unwrap
from truetick.results.clock import Clock
from truetick.results.errors import UsageError, WorkloadError
from truetick.results.values import Array
from truetick.targets.link import Exchange, Link, NoAnswer, Request

_PATIENCE = 0.3
_TIMEOUT = 10.0
#: A repeated request may interrupt a run, so it waits until the reply is well overdue.
_RUN_PATIENCE = 1.0
_EVENTS_IN_A_PAGE = 32
_BYTES_IN_A_PAGE = 256
_LONGEST_USUAL_REPLY = 1024


class Mark(IntEnum):
    OPERATOR_END = 0
    OPERATOR_BEGIN = 1
    RUN_EDGE = 2


class Stamp(NamedTuple):
    mark: int
    reading: int
    overflows: int = 0
    type: str = ""
    name: str = ""


@dataclass(frozen=True)
class Tensor:
    index: int
    name: str
    dtype: str
    shape: list[int]
    size: int
    is_output: bool


@dataclass(frozen=True)
class Description:
    clock: Clock
    counts_overflows: bool
    capacity: int
    most_data: int
    runtime: str
    tensors: list[Tensor]


@dataclass(frozen=True)
class Burst:
    """What one RUN request recorded."""

    stamps: list[Stamp]
    line: TimeLine
    #: Events that found no room, or hooks that were called while not profiling.
    missed: int
    #: From the first stamp to the last by the counter, and from request to reply by the link's clock.
    counted_seconds: float
    witnessed_seconds: float
    #: The request was sent again, so the witness may have timed a wait as well.
    repeated: bool


class Agent:
    board: Description

    def __init__(self, link: Link, timeout: float) -> None:
        self.link = link
        self.exchange = Exchange(link)
        self._timeout = timeout
        self._patience = _PATIENCE + _LONGEST_USUAL_REPLY * link.seconds_a_byte
        self._seconds_a_run = 0.0
        self._page = _EVENTS_IN_A_PAGE

    def greet(self, timeout: float) -> None:
        try:
            reply = _Fields(self.exchange.ask(Request.HELLO, b"", self._patience, timeout))
        except NoAnswer:
            raise WorkloadError(
                f"no agent answered within {timeout:g} s. {self.link.advice} "
                "If it is slow to start, add --option boot=30s."
            ) from None
        hz, divider, top, flags, capacity, tensor_count, most_data = (reply.word() for _ in range(7))
        for field, value in (("counter.hz", hz), ("counter.top", top), ("event_count", capacity // 2)):
            if not value:
                raise UsageError(f"the firmware's truetick_config has no usable {field}. See truetick.h.")
        clock = Clock(
            name=reply.text() or "counter",
            rate=(hz, divider or 1),
            modulus=top + 1,
            direction="down" if flags & 1 else "up",
        )
        tensors = [self._tensor(index) for index in range(tensor_count)]
        self.board = Description(clock, bool(flags & 2), capacity, most_data, reply.text(), tensors)

    def write(self, tensor: Tensor, array: Array) -> None:
        data = array.astype(np.dtype(tensor.dtype).newbyteorder("<")).tobytes()
        if len(data) != tensor.size:
            raise UsageError(f"input {tensor.name!r} takes {tensor.size} bytes, not {len(data)}.")
        for offset in range(0, len(data), self.board.most_data):
            self._ask(Request.WRITE, tensor.index, offset, data=data[offset : offset + self.board.most_data])

    def read(self, tensor: Tensor) -> Array:
        pages = (
            self._ask(Request.READ, tensor.index, offset, min(_BYTES_IN_A_PAGE, tensor.size - offset))
            for offset in range(0, tensor.size, _BYTES_IN_A_PAGE)
        )
        return np.frombuffer(b"".join(pages), np.dtype(tensor.dtype).newbyteorder("<")).reshape(tensor.shape)

    def run(self, readings: int, batch: int, profiled: bool = False) -> Burst:
        """A batch of 0 times nothing, which shows what a reading costs."""
        request, runs = struct.pack("<3I", readings, batch, profiled), readings * batch
        patience = _RUN_PATIENCE + 3 * runs * self._seconds_a_run if runs else self._patience
        began, witnessed = time.monotonic(), self.link.now()
        try:
            reply = _Fields(self.exchange.ask(Request.RUN, request, patience, self._timeout))
        except NoAnswer as error:
            raise WorkloadError(
                f"{error} It may have crashed. If it is only slow, raise --timeout."
            ) from None
        witnessed, repeated = self.link.now() - witnessed, self.exchange.attempts > 1
        if runs:
            seconds = (time.monotonic() - began) / runs
            # A wait for a lost request must not lengthen the next wait.
            self._seconds_a_run = self._seconds_a_run if repeated and self._seconds_a_run else seconds
        stamps = self._stamps(reply.word())
        clock = self.board.clock
        overflows = [stamp.overflows for stamp in stamps] if self.board.counts_overflows else None
        line = unwrap(clock, [stamp.reading for stamp in stamps], overflows)
        return Burst(stamps, line, reply.word(), clock.to_unit(line.ticks[-1]) / 1e9, witnessed, repeated)

    def _stamps(self, count: int) -> list[Stamp]:
        stamps: list[Stamp] = []
        while len(stamps) < count:
            wanted = min(self._page, count - len(stamps))
            page = _Fields(self._ask(Request.EVENTS, len(stamps), wanted))
            # On a bad line, short frames get through.
            self._page = max(1, self._page // 2) if self.exchange.attempts > 1 else self._page
            for _ in range(wanted):
                mark, reading = page.take(1)[0], page.word()
                overflows = page.word() if self.board.counts_overflows else 0
                labels = (page.text(), page.text()) if mark == Mark.OPERATOR_BEGIN else ("", "")
                stamps.append(Stamp(mark, reading, overflows, *labels))
        clock, largest = self.board.clock, max(stamp.reading for stamp in stamps)
        if largest >= (clock.modulus or 0):
            raise WorkloadError(
                f"impossible-sample: the counter {clock.name!r} read {largest:#x}, which is above its "
                "declared top. Correct counter.top, or mask the bits that are not the counter's."
            )
        return stamps

    def _tensor(self, index: int) -> Tensor:
        reply = _Fields(self._ask(Request.TENSOR, index))
        size, flags, name, dtype, shape = reply.word(), reply.word(), reply.text(), reply.text(), reply.text()
        try:
            element = np.dtype(dtype)
            sizes = [int(part) for part in shape.split("x")] if shape else [size // element.itemsize]
            fits = element.kind in "biuf" and min(sizes) >= 0 and math.prod(sizes) * element.itemsize == size
        except (TypeError, ValueError, SyntaxError, ZeroDivisionError):
            fits = False
        if not fits:
            raise UsageError(
                f"the firmware's tensor {name!r} has {size} bytes, which does not fit its dtype {dtype!r} "
                f"and shape {shape!r}. Correct its truetick_tensor."
            )
        return Tensor(index, name or f"tensor{index}", element.name, sizes, size, bool(flags & 1))

    def _ask(self, kind: Request, *words: int, data: bytes = b"") -> bytes:
        payload = struct.pack(f"<{len(words)}I", *words) + data
        try:
            return self.exchange.ask(kind, payload, self._patience, min(self._timeout, _TIMEOUT))
        except NoAnswer as error:
            raise WorkloadError(f"{error} {self.link.advice}") from None


class _Fields:
    """Reads a reply from its start. What a later agent appends is left unread."""

    def __init__(self, payload: bytes) -> None:
        self._rest = payload

    def take(self, count: int) -> bytes:
        if not 0 < count <= len(self._rest):
            raise WorkloadError("a reply is cut short. Write the agent again with `truetick firmware`.")
        taken, self._rest = self._rest[:count], self._rest[count:]
        return taken

    def word(self) -> int:
        return int.from_bytes(self.take(4), "little")

    def text(self) -> str:
        return self.take(self._rest.find(0) + 1)[:-1].decode(errors="replace")
