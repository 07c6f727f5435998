"""Requests and replies over a line that loses bytes, to a board that may restart."""

import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import IntEnum

from truetick.errors import UsageError, WorkloadError
from truetick.targets.mcu.wire import PROTOCOL, Decoder, Frame, encode
from truetick.worker.system import system

_REPLY, _REFUSAL = 0x80, 0xFF
_NO_SESSION = 2
#: A line that is quiet for this long, and for this many bytes, is not in the middle of a frame.
_PAUSE_SECONDS, _PAUSE_BYTES = 0.03, 64


class RequestKind(IntEnum):
    HELLO = 1
    TENSOR = 2
    WRITE = 3
    READ = 4
    RUN = 5
    EVENTS = 6
    STACK = 7


class Link(ABC):
    """A byte stream to a board, and a clock that is independent of the board's counter."""

    #: The independent clock's name in messages, and its resolution in seconds.
    witness = "the host's clock"
    resolution = 0.0
    #: What to check when the agent does not answer.
    advice = ""
    seconds_a_byte = 0.0

    @abstractmethod
    def write(self, data: bytes) -> None: ...

    @abstractmethod
    def read(self, timeout: float) -> bytes:
        """What has arrived, as soon as there is any. Empty after `timeout`."""

    @abstractmethod
    def close(self) -> None: ...

    def connect(self) -> None:  # noqa: B027
        """Block until the board is on."""

    def now(self) -> float:
        return time.perf_counter()  # On Windows `monotonic` is too coarse to check a board's clock by.


def _awake() -> float:
    """Only the patience leaves out a suspension. A board's counter goes on, so its witness must."""
    return time.monotonic() - system.seconds_suspended


class NoAnswer(WorkloadError):
    pass


class BoardRestarted(WorkloadError):
    pass


class Exchange:
    def __init__(self, link: Link) -> None:
        self.link = link
        #: How often the latest request was sent.
        self.attempts = 0
        self._decoder = Decoder()
        self._answered = False
        self._pause = _PAUSE_SECONDS + _PAUSE_BYTES * link.seconds_a_byte
        # Replies that were meant for an earlier host may still be on their way.
        self._sequence = random.randrange(2**16)

    def ask(self, kind: RequestKind, payload: Callable[[], bytes], patience: float, timeout: float) -> bytes:
        """Sends the request again after each `patience` seconds, which the agent knows for a repeat.

        `payload` is called just before each attempt.
        """
        self._sequence = (self._sequence + 1) % 2**16
        deadline, self.attempts, wait = _awake() + timeout, 0, patience
        while (sent := _awake()) < deadline:
            self.link.write(encode(Frame(kind, self._sequence, payload())))
            self.attempts += 1
            broken_bytes = self._broken_bytes()
            if reply := self._await(kind, min(sent + wait, deadline)):
                self._answered = True
                return _payload_of(reply, kind)
            # After a part of a reply the work is probably done, and a long wait would seem to be work.
            wait = min(patience, 2 * self._pause if self._broken_bytes() > broken_bytes else 2 * wait)
        raise NoAnswer(f"the board did not answer within {timeout:g} s.")

    def _await(self, kind: RequestKind, limit: float) -> Frame | None:
        """Gives up early once the line falls quiet after a frame that was damaged or did not end."""
        damaged, until = self._decoder.damaged, limit
        while (left := until - _awake()) > 0:
            received = self.link.read(left)
            for frame in self._decoder.feed(received):
                if frame.sequence == self._sequence and frame.kind in (kind | _REPLY, _REFUSAL):
                    return frame
            if received:
                broken = self._decoder.unfinished or self._decoder.damaged > damaged
                until = min(limit, _awake() + self._pause) if broken else limit
        return None

    def _broken_bytes(self) -> int:
        return self._decoder.discarded + self._decoder.unfinished

    def take_text(self) -> str:
        text = self._decoder.text.decode(errors="replace").replace("\r\n", "\n")
        self._decoder.text.clear()
        return text

    def last_words(self) -> str:
        """What the board sent besides frames, ready to follow an error message."""
        text = self.take_text()
        unreadable = sum(c == "\ufffd" or not (c.isprintable() or c.isspace()) for c in text)
        unreadable += 0 if self._answered else self._broken_bytes()
        if unreadable > len(text) / 4:
            return f"\nThe board sent {unreadable} bytes that are not text. Check the baud rate."
        lines = [f"  {line[:200]}" for line in text.splitlines() if line.strip()][-5:]
        return "\n".join(["\nThe board last printed:", *lines]) if lines else ""


def _payload_of(frame: Frame, kind: RequestKind) -> bytes:
    if frame.version != PROTOCOL:
        raise UsageError(
            f"the board's agent speaks protocol {frame.version}, and this truetick speaks {PROTOCOL}. "
            "Regenerate the agent with `truetick firmware`, and rebuild the firmware."
        )
    if frame.kind != _REFUSAL:
        return frame.payload
    if int.from_bytes(frame.payload[:4], "little") == _NO_SESSION:
        raise BoardRestarted("the board restarted.")
    raise WorkloadError(
        f"the agent refused a {kind.name} request. Check that nothing overwrites its truetick_config."
    )
