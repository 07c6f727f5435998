"""Turns the bytes of a log, list or table into text."""

import webencodings

from truetick.errors import UsageError

#: What a damaged byte leaves beside a number: an accented letter, or a character that no terminal shows.
STRAY = "[\ufffd\xc0-\xd6\xd8-\xf6\xf8-\xff\x01-\x08\x0e-\x1f\x7f-\x9f]"
#: Each byte that is no UTF-8, as the character that Windows programs mean by it.
_SPELLINGS = dict(enumerate(bytes(range(0x80, 0x100)).decode("cp1252", "replace"), 0xDC80))
#: What a serial line reads as while it comes up.
_LINE_NOISE = "\0\udcfe\udcff"


def decode_text(content: bytes, name: str) -> str:
    """UTF-8, or UTF-16 with a byte-order mark. No lone surrogate is left for a later stage to trip over."""
    # A capture may end halfway through a unit of UTF-16.
    content += b"\0" * (len(content) % 2)
    try:
        text: str = webencodings.decode(content, "utf-8", "surrogateescape")[0]
    except UnicodeError as error:
        raise UsageError(f"{name} is damaged UTF-16. Save it again, as UTF-8.") from error
    return text.lstrip(_LINE_NOISE).rstrip("\0").translate(_SPELLINGS)
