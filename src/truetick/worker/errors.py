"""Failures, in the form in which they travel to the host."""

from __future__ import annotations

import os

_HERE = os.path.dirname(os.path.realpath(__file__))
_LONGEST_MESSAGE = 600


class WorkerError(Exception):
    """The workload failed or cannot be measured. The message is ready for the user."""


class BadInput(WorkerError):
    """The user gave something that cannot work."""


class Unsupported(BadInput):
    """This operating system cannot do it."""


def describe(error: BaseException) -> str:
    """An exception in one line, with the innermost place in the user's own code."""
    import traceback

    text = " ".join(str(error).split())[:_LONGEST_MESSAGE].rstrip(".")
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not os.path.realpath(frame.filename).startswith(_HERE) and "<frozen" not in frame.filename
    ]
    own = [frame for frame in frames if "site-packages" not in frame.filename] or frames
    place = f" (at {os.path.basename(own[-1].filename)}:{own[-1].lineno}, in {own[-1].name})" if own else ""
    return f"{type(error).__name__}{': ' if text else ''}{text}{place}"


def suggestion(given: str, known: list[str]) -> str:
    from difflib import get_close_matches

    nearest = get_close_matches(given, known, n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
