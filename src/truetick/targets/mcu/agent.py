"""The host's side of each request that the C agent serves."""

import math
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from typing import NamedTuple

import numpy as np

from truetick.analysis.samples.counters import UnwrappedTicks, unwrap
from truetick.errors import UsageError, WorkloadError
from truetick.results.clock import Clock
from truetick.results.values import Array
from truetick.targets.mcu.link import BoardRestarted, Exchange, Link, NoAnswer, RequestKind

_PATIENCE = 0.3
_TIMEOUT = 10.0
#: A repeated request may interrupt a run, so it waits until the reply is well overdue.
_RUN_PATIENCE = 1.0
_EVENTS_IN_A_PAGE = 32
_BYTES_IN_A_PAGE = 256
_LONGEST_USUAL_REPLY = 1024


class StampKind(IntEnum):
    OPERATOR_END = 0
    OPERATOR_BEGIN = 1
    RUN_EDGE = 2


class _Trait(IntFlag):
    COUNTS_DOWN = 1
    COUNTS_OVERFLOWS = 2
    HAS_BEFORE_EACH = 4
    HAS_RUN = 8
    KNOWS_STACK = 16


class Stamp(NamedTuple):
    mark: int
    reading: int
    overflows: int = 0
    type: str = ""
    name: str = ""


@dataclass(frozen=True)
class BoardTensor:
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
    has_before_each: bool
    capacity: int
    most_data: int
    runtime: str
    tensors: list[BoardTensor]
    #: It has served a RUN since it started.
    has_run: bool = field(compare=False)
    knows_stack: bool = False
    #: 0 where the firmware does not say.
    arena_size: int = 0


@dataclass(frozen=True)
class Burst:
    """What one RUN request recorded."""

    stamps: list[Stamp]
    line: UnwrappedTicks
    #: Events that found no room, or hooks that were called while not profiling.
    missed: int
    #: From the first stamp to the last by the counter, and from request to reply by the link's clock.
    counted_seconds: float
    witnessed_seconds: float


class Agent:
    board: Description

    def __init__(self, link: Link, timeout: float) -> None:
        self.link = link
        self.exchange = Exchange(link)
        self._timeout = timeout
        self._patience = _PATIENCE + _LONGEST_USUAL_REPLY * link.seconds_a_byte
        self._seconds_a_run = 0.0
        self._page = _EVENTS_IN_A_PAGE

    def greet(self, timeout: float, just_flashed: bool = False) -> None:
        """A flashing command may end before the old firmware does, which is then not to be measured."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                self.board = self._describe(timeout)
                if not (just_flashed and self.board.has_run):
                    return
                problem = (
                    f"the board had not restarted {timeout:g} s after --flash, so it may still run the old "
                    "firmware. Make the --flash command reset the board, and check that the command flashes "
                    "this board."
                )
            except BoardRestarted:
                problem = "the board keeps restarting. Check its power, its watchdog and its start-up code."
            if time.monotonic() >= deadline:
                raise WorkloadError(problem)
            time.sleep(_PATIENCE)

    def _describe(self, timeout: float) -> Description:
        try:
            reply = _Fields(self.exchange.ask(RequestKind.HELLO, bytes, self._patience, timeout))
        except NoAnswer:
            raise WorkloadError(
                f"truetick's agent in the firmware did not answer within {timeout:g} s. {self.link.advice} "
                "If the board is slow to boot, add --option boot=30s."
            ) from None
        hz, divider, top, flags, capacity, tensor_count, most_data = (reply.word() for _ in range(7))
        for name, value in (("counter.hz", hz), ("counter.top", top), ("event_count", capacity // 2)):
            if not value:
                raise UsageError(f"the firmware's truetick_config has no usable {name}. See truetick.h.")
        clock = Clock(
            name=reply.text() or "counter",
            rate=(hz, divider or 1),
            modulus=top + 1,
            direction="down" if flags & _Trait.COUNTS_DOWN else "up",
        )
        return Description(
            clock=clock,
            counts_overflows=bool(flags & _Trait.COUNTS_OVERFLOWS),
            has_before_each=bool(flags & _Trait.HAS_BEFORE_EACH),
            capacity=capacity,
            most_data=most_data,
            runtime=reply.text(),
            tensors=self._tensors(tensor_count),
            has_run=bool(flags & _Trait.HAS_RUN),
            knows_stack=bool(flags & _Trait.KNOWS_STACK),
            arena_size=reply.word() if reply.has_more else 0,
        )

    def write(self, tensor: BoardTensor, array: Array) -> None:
        data = array.astype(np.dtype(tensor.dtype).newbyteorder("<")).tobytes()
        if len(data) != tensor.size:
            raise UsageError(f"input {tensor.name!r} takes {tensor.size} bytes, not {len(data)}.")
        for offset in range(0, len(data), self.board.most_data):
            self._ask(
                RequestKind.WRITE, tensor.index, offset, data=data[offset : offset + self.board.most_data]
            )

    def read(self, tensor: BoardTensor) -> Array:
        pages = (
            self._ask(RequestKind.READ, tensor.index, offset, min(_BYTES_IN_A_PAGE, tensor.size - offset))
            for offset in range(0, tensor.size, _BYTES_IN_A_PAGE)
        )
        return np.frombuffer(b"".join(pages), np.dtype(tensor.dtype).newbyteorder("<")).reshape(tensor.shape)

    def run(self, readings: int, batch: int, profiled: bool = False) -> Burst:
        """A batch of 0 times nothing, which shows what a reading costs."""
        runs = readings * batch
        attempts: list[tuple[float, float]] = []

        def request() -> bytes:
            attempts.append((time.perf_counter(), self.link.now()))
            return struct.pack("<4I", readings, batch, profiled, len(attempts) - 1)

        reply = self._ask_to_run(RequestKind.RUN, request, runs)
        witness_ended, ended = self.link.now(), time.perf_counter()
        recorded, missed, status, attempt = (reply.word() for _ in range(4))
        _require_success(status)
        if attempt >= len(attempts) or recorded < 2:
            raise WorkloadError(
                "the agent's reply is invalid. Check that the firmware does not overwrite the agent's memory."
            )
        # Waiting for a request that was lost is no part of the work.
        began, witness_began = attempts[attempt]
        if runs and attempt == len(attempts) - 1:
            self._seconds_a_run = (ended - began) / runs
        elif runs:
            # Either a reply was lost, which must not lengthen the next wait, or the runs are slower.
            self._seconds_a_run = min((ended - began) / runs, 2 * self._seconds_a_run or math.inf)
        stamps = self._stamps(recorded)
        clock = self.board.clock
        overflows = [stamp.overflows for stamp in stamps] if self.board.counts_overflows else None
        line = unwrap(clock, [stamp.reading for stamp in stamps], overflows)
        return Burst(stamps, line, missed, clock.to_unit(line.ticks[-1]) / 1e9, witness_ended - witness_began)

    def stack(self) -> tuple[int, int]:
        """The bytes that one untimed run used, and those that it had room for."""
        reply = self._ask_to_run(RequestKind.STACK, bytes, 1)
        _require_success(reply.word())
        return reply.word(), reply.word()

    def _ask_to_run(self, kind: RequestKind, request: Callable[[], bytes], runs: int) -> "_Fields":
        patience = self._patience + (_RUN_PATIENCE + 3 * runs * self._seconds_a_run if runs else 0)
        try:
            return _Fields(self.exchange.ask(kind, request, patience, max(self._timeout, patience)))
        except NoAnswer as error:
            raise WorkloadError(
                f"{error} The firmware may have crashed. If the model is only slow, raise --timeout."
            ) from None

    def _stamps(self, count: int) -> list[Stamp]:
        stamps: list[Stamp] = []
        while len(stamps) < count:
            wanted = min(self._page, count - len(stamps))
            page = _Fields(self._ask(RequestKind.EVENTS, len(stamps), wanted))
            # On a bad line, short frames get through.
            self._page = (
                max(1, wanted // 2) if self.exchange.attempts > 1 else min(self._page + 1, _EVENTS_IN_A_PAGE)
            )
            for _ in range(wanted):
                mark, reading = page.take(1)[0], page.word()
                overflows = page.word() if self.board.counts_overflows else 0
                labels = (page.text(), page.text()) if mark == StampKind.OPERATOR_BEGIN else ("", "")
                stamps.append(Stamp(mark, reading, overflows, *labels))
        clock, largest = self.board.clock, max(stamp.reading for stamp in stamps)
        if largest >= (clock.modulus or 0):
            raise WorkloadError(
                f"impossible-sample: the counter {clock.name!r} read {largest:#x}, which is above its "
                "declared top. Correct counter.top, or mask the bits that are not the counter's."
            )
        return stamps

    def _tensors(self, count: int) -> list[BoardTensor]:
        tensors = [self._tensor(index) for index in range(count)]
        if len({(tensor.name, tensor.is_output) for tensor in tensors}) < count:
            raise UsageError(
                "two of the firmware's tensors have the same name. Give each tensor a unique name."
            )
        return tensors

    def _tensor(self, index: int) -> BoardTensor:
        reply = _Fields(self._ask(RequestKind.TENSOR, index))
        size, flags, name, dtype, shape = reply.word(), reply.word(), reply.text(), reply.text(), reply.text()
        try:
            element = np.dtype(dtype)
            sizes = [int(part) for part in shape.split("x")] if shape else [size // element.itemsize]
            # To numpy, C's "float" and "int" have 64 bits.
            fits = element.kind in "biuf" and element.name == dtype
            fits = fits and min(sizes) >= 0 and math.prod(sizes) * element.itemsize == size
        except (TypeError, ValueError, SyntaxError, ZeroDivisionError):
            fits = False
        if not fits:
            raise UsageError(
                f"the firmware's tensor {name!r} has {size} bytes, which does not fit its dtype {dtype!r} "
                f"and shape {shape!r}. Correct its truetick_tensor, with a dtype like 'float32' or 'int8'."
            )
        return BoardTensor(index, name or f"tensor{index}", element.name, sizes, size, bool(flags & 1))

    def _ask(self, kind: RequestKind, *words: int, data: bytes = b"") -> bytes:
        payload = struct.pack(f"<{len(words)}I", *words) + data
        try:
            return self.exchange.ask(kind, lambda: payload, self._patience, min(self._timeout, _TIMEOUT))
        except NoAnswer as error:
            raise WorkloadError(f"{error} {self.link.advice}") from None


def _require_success(status: int) -> None:
    if status:
        raise WorkloadError(
            f"the firmware's `run` failed with {status - (status >> 31 << 32)}, so there is no "
            "measurement. `run` must return 0 after a successful inference."
        )


class _Fields:
    """Reads a reply from its start. What a later agent appends is left unread."""

    def __init__(self, payload: bytes) -> None:
        self._rest = payload

    @property
    def has_more(self) -> bool:
        return bool(self._rest)

    def take(self, count: int) -> bytes:
        if not 0 < count <= len(self._rest):
            raise WorkloadError(
                "the agent's reply is truncated. Regenerate the agent with `truetick firmware`, and rebuild "
                "the firmware."
            )
        taken, self._rest = self._rest[:count], self._rest[count:]
        return taken

    def word(self) -> int:
        return int.from_bytes(self.take(4), "little")

    def text(self) -> str:
        return self.take(self._rest.find(0) + 1)[:-1].decode(errors="replace")
