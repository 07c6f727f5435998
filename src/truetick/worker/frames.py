"""The channel's framing, used at both ends: a JSON message followed by raw byte strings."""

from __future__ import annotations

import json
import struct
from collections.abc import Callable, Sequence
from typing import Any

Message = dict[str, Any]
Reply = tuple[Message, list[bytes]]

#: Sent first, so that the host can skip whatever a shell or sitecustomize printed before it.
GREETING = b"\n\x00truetick worker 1\x00\n"
_LENGTH = struct.Struct("<Q")


def encode(message: Message, blobs: Sequence[bytes] = ()) -> bytes:
    header = json.dumps([message, [len(blob) for blob in blobs]]).encode()
    return b"".join([_LENGTH.pack(len(header)), header, *blobs])


def decode(read: Callable[[int], bytes]) -> tuple[Message, list[bytes]]:
    """`read(n)` returns exactly n bytes, or raises."""
    (length,) = _LENGTH.unpack(read(_LENGTH.size))
    message, sizes = json.loads(read(length))
    return message, [read(size) for size in sizes]


def take(buffer: bytearray) -> tuple[Message, list[bytes]] | None:
    """Remove the first frame, once all of it has come. So an interrupted wait loses nothing."""
    if len(buffer) < _LENGTH.size:
        return None
    end = _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
    if len(buffer) < end:
        return None
    message, sizes = json.loads(buffer[_LENGTH.size : end])
    if len(buffer) < end + sum(sizes):
        return None
    blobs = []
    for size in sizes:
        blobs.append(bytes(buffer[end : end + size]))
        end += size
    del buffer[:end]
    return message, blobs
