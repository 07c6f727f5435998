"""The ways a verb can end without a whole result."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from truetick.results.document import Document

BUG_STATUS = 70


class Error(Exception):
    """An expected failure. `result` holds whatever was finished before it, or None."""

    exit_status = 3
    result: Document | None = None

    def keep(self, partial: Document | None) -> None:
        """Hand over what was measured before this failure, marked so that nobody takes it for whole."""
        if partial is not None:
            partial.mark_partial(str(self))
            self.result = partial


class UsageError(Error):
    """Bad usage or input."""

    exit_status = 2


class WorkloadError(Error):
    """The workload failed or could not be measured."""


class TargetError(WorkloadError):
    """The board or the link to it failed, which says nothing of the workload."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `result` holds what was measured until then, or None."""

    exit_status = 130

    def __init__(self, result: Document | None = None) -> None:
        super().__init__()
        self.result = result


def describe_bug(error: BaseException) -> str:
    return f"This is a bug in truetick: {error!r}. Set TRUETICK_DEBUG=1 for a traceback to report."


def unknown(what: str, given: str, known: Iterable[str]) -> UsageError:
    """The error for a name that is not one of `known`, with the nearest that is."""
    from difflib import get_close_matches

    names = sorted(known)
    nearest = get_close_matches(given, names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    choices = f" Choose from: {', '.join(names)}." if names else " There are none to choose from."
    return UsageError(f"Unknown {what} {given!r}.{hint}{choices}")
