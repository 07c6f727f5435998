"""Reads a JSON array of trace events a piece at a time, however large, cut off or badly escaped it is."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

import msgspec

from truetick.errors import UsageError
from truetick.quantities import counted, format_bytes
from truetick.results.document import Finding

_Decoded = TypeVar("_Decoded")

MOST_EVENTS = 20_000_000
LARGEST_EVENT = 16 * 10**6
MOST_DAMAGED = 1000
_BATCH = 1 << 20
_MOST_JOINED = 500
_MOST_AFTER_END = 100 * 10**6
_START = re.compile(rb'\A\s*\[(?=\s*[{\]])|"traceEvents"\s*:\s*\[')
#: Between two events. It can also occur inside one, where parsing then fails.
_BOUNDARY = re.compile(rb'\}(\s*,\s*)(?=\{\s*"(?:ph|cat|name|pid|tid|ts|dur|args|id|\w+Ms)")')
_NO_SEPARATOR = re.compile(rb"[^\s,]")
_TEXT_VALUE = re.compile(
    r'(:\s*)"(.*?)(?:"(?=\s*(?:,\s*"[^"\n]{0,80}"\s*:|\}\s*(?:[,}\]]|\Z)))|\Z)', re.DOTALL
)
#: A double would lose digits of a timestamp. An id must stay a number, even written as 7.0.
_LENIENT = json.JSONDecoder(
    strict=False, parse_float=lambda text: int(text[:-2]) if text.endswith(".0") else text
)
_INVALID = (msgspec.DecodeError, ValueError)


class EventStream(Generic[_Decoded]):
    """Its attributes are final once it is exhausted."""

    def __init__(self, chunks: Iterable[bytes], kind: type[_Decoded], name: str) -> None:
        self._chunks, self._name = chunks, name
        self._one = msgspec.json.Decoder(kind, strict=False)
        self._many = msgspec.json.Decoder(list[kind], strict=False)  # type: ignore[valid-type]
        self._offset = self._first_damage = 0
        self.count = self.damaged = 0
        #: The array's end was seen.
        self.closed = False
        #: It ended in the middle of an event.
        self.cut_inside = False

    def __iter__(self) -> Iterator[_Decoded]:
        buffer, started, after_end = b"", False, 0
        for chunk in self._chunks:
            if self.closed:
                # Reading on has a gzip file's checksum verified.
                after_end += len(chunk)
                if after_end > _MOST_AFTER_END:
                    return
                continue
            buffer += chunk
            if not started and (start := _START.search(buffer)):
                buffer, self._offset, started = buffer[start.end() :], start.end(), True
            if started and len(buffer) >= _BATCH:
                events, used = self._take(buffer, final=False)
                buffer, self._offset = buffer[used:], self._offset + used
                yield from events
            if len(buffer) > LARGEST_EVENT and not self.closed:
                raise self._past(f"{format_bytes(LARGEST_EVENT)} without a whole event")
        if started and not self.closed:
            yield from self._take(buffer, final=True)[0]

    def findings(self) -> list[Finding]:
        if not self.damaged:
            return []
        message = (
            f"{counted(self.damaged, 'event')} could not be read, the first at byte {self._first_damage:,}. "
            "That time is missing from the operators. Record the profile again."
        )
        return [Finding("truncated-trace", "warning", message)]

    def _take(self, buffer: bytes, final: bool) -> tuple[list[_Decoded], int]:
        """The whole events at the start of `buffer`, and how many bytes they took."""
        boundaries = list(_BOUNDARY.finditer(buffer, max(0, len(buffer) - 8192)))
        events: list[_Decoded] = []
        used = 0
        if boundaries:
            try:
                events = self._many.decode(
                    b"".join([b"[", memoryview(buffer)[: boundaries[-1].start(1)], b"]"])
                )
                used = boundaries[-1].end()
            except _INVALID:
                pass
        if final or not used:
            used = self._one_by_one(buffer, used, final, events)
        self.count += len(events)
        if self.count > MOST_EVENTS:
            raise self._past(f"{MOST_EVENTS:,} events")
        return events, used

    def _one_by_one(self, buffer: bytes, at: int, final: bool, events: list[_Decoded]) -> int:
        while True:
            if not (following := _NO_SEPARATOR.search(buffer, at)):
                return len(buffer)
            at, self.closed = following.start(), following[0] == b"]"
            if self.closed:
                return at
            first_end = None
            for end in self._possible_ends(buffer, at):
                first_end = first_end or end
                if end == len(buffer) and not final:
                    return at
                if length := self._read(buffer[at:end], at, events):
                    at += length
                    break
                # More closing braces can only help while some are missing.
                if buffer.count(b"{", at, end) <= buffer.count(b"}", at, end):
                    break
            else:
                length = 0
            if length:
                continue
            assert first_end
            if first_end == len(buffer) and buffer.count(b"{", at) > buffer.count(b"}", at):
                self.cut_inside = True
                return first_end
            self._count_damage(at)
            at = first_end

    @staticmethod
    def _possible_ends(buffer: bytes, at: int) -> Iterator[int]:
        for boundary in islice(_BOUNDARY.finditer(buffer, at), _MOST_JOINED):
            yield boundary.start(1)
            at = boundary.end()
        if not _BOUNDARY.search(buffer, at):
            yield len(buffer)

    def _read(self, piece: bytes, at: int, events: list[_Decoded]) -> int:
        """Adds the event that `piece` starts with. Returns its length, or 0 if there is none."""
        try:
            events.append(self._one.decode(piece))
            return len(piece)
        except _INVALID:
            # One character for each byte, so that positions carry over.
            text = piece.decode("latin-1")
        try:
            length = _LENIENT.raw_decode(text)[1]
            fields = _LENIENT.decode(piece[:length].decode(errors="replace"))
        except ValueError:
            text = _TEXT_VALUE.sub(_escaped, piece.decode(errors="replace"))
            try:
                fields, end = _LENIENT.raw_decode(text)
            except ValueError:
                return 0
            length = max(1, len(piece) - len(text[end:].encode()))
        try:
            events.append(self._one.decode(json.dumps(fields, ensure_ascii=False).encode(errors="replace")))
        except _INVALID:
            self._count_damage(at)
        return length

    def _count_damage(self, at: int) -> None:
        self._first_damage = self._first_damage or self._offset + at
        self.damaged += 1
        if self.damaged > MOST_DAMAGED:
            raise self._past(f"{MOST_DAMAGED:,} damaged events")

    def _past(self, limit: str) -> UsageError:
        return UsageError(f"{self._name} has over {limit}, which is the limit. Record a shorter profile.")


def _escaped(match: re.Match[str]) -> str:
    """Profilers write names as they are, with their quotes and backslashes."""
    try:
        _LENIENT.decode(f'"{match[2]}"')
    except ValueError:
        return match[1] + json.dumps(match[2], ensure_ascii=False)
    return match[0]
