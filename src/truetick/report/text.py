"""Keeps users' text as text in a terminal."""

import re

# Control characters, lone surrogates, and the marks that reverse the direction of writing.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shortened(text: str, width: int) -> str:
    """Node names differ at their ends, so the start goes."""
    return text if len(text) <= width else "..." + text[len(text) - width + 3 :]
