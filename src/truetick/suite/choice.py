"""Reads `--only`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from truetick.errors import unknown


def chosen_names(names: set[str], patterns: Sequence[str]) -> set[str]:
    """All of them, if there are no patterns."""
    chosen = set() if patterns else set(names)
    for pattern in patterns:
        # A name also stands for the entries that its globs and matrix make.
        found = {name for name in names if f"{name} ".startswith(f"{pattern} ") or fnmatchcase(name, pattern)}
        if not found:
            raise unknown("entry", pattern, names)
        chosen |= found
    return chosen
