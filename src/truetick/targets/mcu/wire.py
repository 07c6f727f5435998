"""The frames that the host and the C agent exchange. docs/reference/wire-protocol.md describes them."""

import re
import struct
import zlib
from typing import NamedTuple

PROTOCOL = 1
_START, _END, _ESCAPE = b"\xc0", b"\xc1", b"\xf5"
_RESERVED = re.compile(rb"[\xc0\xc1\xf5\n\r\x11\x13]")
_ESCAPED = re.compile(rb"\xf5(.)", re.DOTALL)
_DELIMITER = re.compile(rb"([\xc0\xc1])")
_HEADER = struct.Struct("<BBH")
_LONGEST_FRAME = 2**16
_MOST_TEXT = 2**16


class Frame(NamedTuple):
    kind: int
    sequence: int
    payload: bytes = b""
    version: int = PROTOCOL


def encode(frame: Frame) -> bytes:
    body = _HEADER.pack(frame.version, frame.kind, frame.sequence) + frame.payload
    body += zlib.crc32(body).to_bytes(4, "little")
    return _START + _RESERVED.sub(lambda match: _ESCAPE + _flipped(match[0]), body) + _END


class Decoder:
    """Splits a stream into whole frames and the text that the firmware prints between them."""

    def __init__(self) -> None:
        #: The latest bytes that were in no frame.
        self.text = bytearray()
        #: Frames that were not whole, and the bytes that were dropped with them.
        self.damaged = self.discarded = 0
        self._body: bytearray | None = None

    def feed(self, received: bytes) -> list[Frame]:
        frames = []
        for part in _DELIMITER.split(received):
            if part == _START:
                self._abandon()
                self._body = bytearray()
            elif part == _END and self._body is None:
                self._drop_headless_frame()
            elif part == _END and (frame := _decode(bytes(self._body or b""))):
                self._body = None
                frames.append(frame)
            elif part == _END:
                self.damaged += 1
                self._abandon()
            elif self._body is None:
                self.text += part
            else:
                self._extend(self._body, part)
        del self.text[:-_MOST_TEXT]
        return frames

    @property
    def unfinished(self) -> int:
        """Bytes of a frame that has begun and not ended."""
        return 0 if self._body is None else 1 + len(self._body)

    def _extend(self, body: bytearray, part: bytes) -> None:
        """No frame holds a line feed, so one shows that a frame's end was lost and that text follows."""
        inside, line_feed, text = part.partition(b"\n")
        body += inside
        if line_feed or len(body) > _LONGEST_FRAME:
            self._abandon()
            self.text += text

    def _abandon(self) -> None:
        self.discarded += self.unfinished
        self._body = None

    def _drop_headless_frame(self) -> None:
        whole_lines = self.text.rfind(b"\n") + 1
        self.damaged += 1
        self.discarded += 1 + len(self.text) - whole_lines
        del self.text[whole_lines:]


def _decode(escaped: bytes) -> Frame | None:
    body = _ESCAPED.sub(lambda match: _flipped(match[1]), escaped)
    if len(body) < _HEADER.size + 4 or zlib.crc32(body[:-4]) != int.from_bytes(body[-4:], "little"):
        return None
    version, kind, sequence = _HEADER.unpack_from(body)
    return Frame(kind, sequence, body[_HEADER.size : -4], version)


def _flipped(byte: bytes) -> bytes:
    return bytes([byte[0] ^ 0x20])
