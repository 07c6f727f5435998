"""A file as people save it: perhaps gzipped, perhaps UTF-16, perhaps piped in. Readers get UTF-8."""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import BinaryIO

from truetick.importers.common.log_lines import clean_lines
from truetick.results.errors import UsageError
from truetick.results.quantities import format_bytes

#: In bytes, once decompressed: of a trace, which is streamed; of a file that is read whole; of a log or list.
LARGEST_STREAM = 8 * 10**9
LARGEST_WHOLE = 10**9
LARGEST_TEXT = 100 * 10**6
MOST_LINES = 3_000_000
_CHUNK = 1 << 20
_HEAD = 1 << 16
#: What is copied from an issue or a README often starts with one.
_FENCE = re.compile(rb"\A\s{0,9}```\w{0,12}\r?\n")
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


class Source:
    """`file` must be seekable. `name` is for messages."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self.name = file, name
        #: The compressed stream ended early.
        self.cut_off = False
        self._encoding: str | None = None
        self.head = self._start()
        self._encoding = _encoding_of(self.head)
        if self._encoding:
            self.head = self._start()

    @classmethod
    def of(cls, content: bytes, name: str) -> "Source":
        return cls(io.BytesIO(content), name)

    def chunks(self, limit: int = LARGEST_STREAM) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self._encoding)("replace") if self._encoding else None
        size = 0
        for chunk in self._unpacked():
            size += len(chunk)
            if size > limit:
                raise too_large(self.name, limit)
            plain = decoder.decode(chunk).encode() if decoder else chunk
            yield _FENCE.sub(b"\n", plain) if size == len(chunk) else plain

    def content(self, limit: int = LARGEST_WHOLE) -> bytes:
        # A large one is measured first, so that a small file that unpacks without end costs no memory.
        start, size = [], 0
        for chunk in self.chunks(limit):
            size += len(chunk)
            if size <= LARGEST_TEXT:
                start.append(chunk)
        content = b"".join(start if size <= LARGEST_TEXT else self.chunks(limit))
        if self.cut_off:
            raise UsageError(f"{self.name} is a gzip file that is cut off. Copy it again.")
        return content

    @cached_property
    def text(self) -> str:
        """Without colour codes, log prefixes or blank space at the ends of lines."""
        content = self.content(LARGEST_TEXT)
        if max(content.count(b"\n"), content.count(b"\r")) > MOST_LINES:
            raise UsageError(f"{self.name} has over {MOST_LINES:,} lines, which is the limit. Split it.")
        try:
            text = content.decode()
        except UnicodeError:
            text = content.decode("cp1252", errors="replace")
        return "\n".join(clean_lines(text))

    @property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def _start(self) -> bytes:
        head = b""
        for chunk in self.chunks():
            head += chunk[:_HEAD]
            if len(head) >= _HEAD:
                break
        return head

    def _unpacked(self) -> Iterator[bytes]:
        self._file.seek(0)
        packed = self._file.read(3) == b"\x1f\x8b\x08"
        self._file.seek(0)
        read = gzip.GzipFile(fileobj=self._file, mode="rb").read1 if packed else self._file.read
        try:
            while chunk := read(_CHUNK):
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


def _encoding_of(head: bytes) -> str | None:
    """None for plain UTF-8 and for binary formats."""
    if b"ED00" in head[4:12]:
        return None
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[:64:2], head[1:64:2]
    if odd and all(even) and not any(odd):
        return "utf-16-le"
    return "utf-16-be" if odd and all(odd) and not any(even) else None
