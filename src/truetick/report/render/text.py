"""Keeps users' text as text wherever it is shown."""

import re

# Control characters, lone surrogates, and the marks that reverse the direction of writing.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shortened(text: str, width: int, head: int = 0) -> str:
    """To `width` columns of a terminal. It keeps up to `head` columns of the start, and then the end."""
    from rich.cells import cell_len, set_cell_size

    if cell_len(text) <= width:
        return text
    start, end = set_cell_size(text, head).rstrip(), text[-width:]
    while end and cell_len(start + end) > width - 3:
        end = end[1:]
    return f"{start}...{end}"
