"""Keeps users' text as text wherever it is shown."""

import re

# Control characters, lone surrogates, and the marks that reverse the direction of writing.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shortened(text: str, width: int) -> str:
    """To `width` columns of a terminal. Node names differ at their ends, so the start goes."""
    from rich.cells import cell_len

    if cell_len(text) <= width:
        return text
    end = text[-width:]
    while end and cell_len(end) > width - 3:
        end = end[1:]
    return "..." + end
