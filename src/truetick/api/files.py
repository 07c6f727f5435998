"""The verbs that work on saved results."""

import gzip
import os
import sys
import zlib
from pathlib import Path

from truetick.results.document import Document
from truetick.results.errors import UsageError
from truetick.results.file import Result, decode_result


def load(path: str | os.PathLike[str]) -> Result:
    """Read a result that was saved with `-o` or `.save()`. "-" is standard input."""
    try:
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    except (EOFError, zlib.error) as error:
        raise UsageError(f"{path} is a damaged gzip file. Copy it again.") from error
    # PowerShell writes UTF-16 for `>`, and editors add a byte order mark.
    encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return decode_result(content.decode(encoding, errors="replace"), str(path))


def show(result: Document | str | os.PathLike[str]) -> None:
    """Print a result, or the one saved at a path, as the command does."""
    from truetick.report.terminal import print_result

    print_result(result if isinstance(result, Document) else load(result))
