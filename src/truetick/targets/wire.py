"""The frames that the host and the C agent exchange. docs/wire-protocol.md describes them."""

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
        self.damaged = 0
        self._body: bytearray | None = None

    def feed(self, received: bytes) -> list[Frame]:
        frames = []
        for part in _DELIMITER.split(received):
            if part == _START:
                self._body = bytearray()
            elif part == _END:
                frame = _decode(bytes(self._body or b""))
                self._body = None
                self.damaged += frame is None
                frames += [frame] if frame else []
            elif self._body is None:
                self.text += part
            else:
                self._body += part
                if len(self._body) > _LONGEST_FRAME:
                    self._body = None
        del self.text[:-_MOST_TEXT]
        return frames


def _decode(escaped: bytes) -> Frame | None:
    body = _ESCAPED.sub(lambda match: _flipped(match[1]), escaped)
    if len(body) < _HEADER.size + 4 or zlib.crc32(body[:-4]) != int.from_bytes(body[-4:], "little"):
        return None
    version, kind, sequence = _HEADER.unpack_from(body)
    return Frame(kind, sequence, body[_HEADER.size : -4], version)


def _flipped(byte: bytes) -> bytes:
    return bytes([byte[0] ^ 0x20])
