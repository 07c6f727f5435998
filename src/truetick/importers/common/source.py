"""A file as people save it: perhaps gzipped, perhaps UTF-16, perhaps piped in."""

import codecs
import gzip
import io
import json
import os
import re
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, islice
from typing import BinaryIO, TypeVar

import msgspec

from truetick.errors import UsageError
from truetick.importers.common.log_lines import clean_lines
from truetick.importers.common.records import damaged
from truetick.importers.common.text import decode_text
from truetick.quantities import format_bytes

_Value = TypeVar("_Value")

#: In bytes, once decompressed: of a trace, which is streamed; of a file that is read whole; of a log or list.
LARGEST_STREAM = 8 * 10**9
LARGEST_WHOLE = 10**9
LARGEST_TEXT = 100 * 10**6
MOST_LINES = 3_000_000
_CHUNK = 1 << 20
_HEAD = 1 << 16
#: What is copied from an issue or a README often starts with one.
_FENCE = re.compile(rb"\A\s{0,9}```\w{0,12}\r?\n")


class Source:
    """`file` must be seekable. `name` is for messages."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self.name = file, name
        #: The compressed stream ended early.
        self.cut_off = False
        #: Its first bytes as they are, which tell a binary format.
        self.start = _head_of(self._unpacked(LARGEST_STREAM))

    @classmethod
    def of(cls, content: bytes, name: str) -> "Source":
        return cls(io.BytesIO(content), name)

    @cached_property
    def head(self) -> bytes:
        """The start of `chunks`."""
        return _head_of(self.chunks())

    def chunks(self, limit: int = LARGEST_STREAM) -> Iterator[bytes]:
        """Of JSON, as UTF-8."""
        chunks, encoding = self._unpacked(limit), json.detect_encoding(self.start)
        if encoding != "utf-8":
            chunks = map(str.encode, codecs.iterdecode(chunks, encoding, "replace"))
        yield _FENCE.sub(b"\n", next(chunks, b""))
        yield from chunks

    def content(self, limit: int = LARGEST_WHOLE, as_json: bool = False) -> bytes:
        read = self.chunks if as_json else self._unpacked
        # It is measured first, so that a small file that unpacks without end costs no memory.
        deque(self._unpacked(limit), maxlen=0)
        if self.cut_off:
            raise UsageError(f"{self.name} is a gzip file that is cut off. Copy it again.")
        return b"".join(read(limit))

    @cached_property
    def text(self) -> str:
        """Without colour codes, log prefixes or blank space at the ends of lines."""
        content = self.content(LARGEST_TEXT)
        if max(content.count(b"\n"), content.count(b"\r")) > MOST_LINES:
            raise UsageError(f"{self.name} has over {MOST_LINES:,} lines, which is the limit. Split it.")
        return "\n".join(clean_lines(decode_text(content, self.name)))

    @property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def parse_json(self, kind: type[_Value], what: str) -> _Value:
        # Python and C++ write these, though JSON has no such values.
        text = re.sub(r'(?<=": )-?(?:NaN|Infinity)(?=\s*[,}])', "null", self.text)
        try:
            return msgspec.json.decode(text, type=kind, strict=False)
        except msgspec.DecodeError as error:
            raise damaged(self.name, what, f"it cannot be read ({error})") from error

    def _unpacked(self, limit: int) -> Iterator[bytes]:
        self._file.seek(0)
        packed = self._file.read(3) == b"\x1f\x8b\x08"
        self._file.seek(0)
        read = gzip.GzipFile(fileobj=self._file, mode="rb").read1 if packed else self._file.read
        size = 0
        try:
            while chunk := read(_CHUNK):
                size += len(chunk)
                if size > limit:
                    raise too_large(self.name, limit)
                yield chunk
        except EOFError:
            self.cut_off = True
        except (gzip.BadGzipFile, zlib.error) as error:
            raise UsageError(f"{self.name} is a damaged gzip file. Copy it again.") from error


@contextmanager
def open_source(path: str | os.PathLike[str]) -> Iterator[Source]:
    """A path of "-" is standard input."""
    name = os.fsencode(path).decode(errors="replace")
    try:
        if path == "-":
            yield _piped(sys.stdin.buffer, "standard input")
        else:
            with open(path, "rb") as file:
                yield Source(file, name) if file.seekable() else _piped(file, name)
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror or error}. Check the path.") from error


def too_large(name: str, limit: int) -> UsageError:
    return UsageError(
        f"{name} holds more than {format_bytes(limit)}, the limit for its kind of file. Record fewer runs."
    )


def _piped(file: BinaryIO, name: str) -> Source:
    kept = io.BytesIO()
    while chunk := file.read(_CHUNK):
        kept.write(chunk)
        if kept.tell() > LARGEST_WHOLE:
            raise UsageError(f"{name} is over {format_bytes(LARGEST_WHOLE)}. Save it, and give the path.")
    return Source(kept, name)


def _head_of(chunks: Iterator[bytes]) -> bytes:
    return bytes(islice(chain.from_iterable(chunks), _HEAD))
