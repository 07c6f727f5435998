"""Turns the bytes of a log, list or table into text."""

import re

import webencodings

from truetick.results.errors import UsageError

#: What a byte that is no UTF-8, or a control character that no terminal shows, leaves in the text.
STRAY = "[\ufffd\x01-\x08\x0e-\x1f\x7f-\x9f]"
#: How Windows programs spell the micro sign, a no-break space, a thousands mark and an ellipsis.
_SIGNS = dict(zip("\udcb5\udca0\udc92\udc85", "\xb5\xa0\u2019\u2026", strict=True))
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
    text = text.lstrip(_LINE_NOISE).rstrip("\0")
    return re.sub("[\udc80-\udcff]", lambda byte: _SIGNS.get(byte[0], "\ufffd"), text)
