"""Reads an argument as it is written on a command line."""

from __future__ import annotations


def parse_literal(text: str) -> object:
    """A Python literal, `true` or `false`; anything else is text."""
    from ast import literal_eval

    if text in ("true", "false"):
        return text == "true"
    try:
        return literal_eval(text)
    except (ValueError, TypeError, SyntaxError, OverflowError, MemoryError, RecursionError):
        return text
