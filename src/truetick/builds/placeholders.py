"""Puts a path where the user wrote `{worktree}` or `{image}`."""

import re
import shlex
from pathlib import Path

WORKTREE = "{worktree}"


def in_text(text: str, worktree: Path) -> str:
    return text.replace(WORKTREE, str(worktree))


def in_shell(command: str, place: Path, placeholder: str = WORKTREE) -> str:
    """Quoted to suit its place, so that a space or `$` in the path stays part of it."""
    path, quote = str(place), ""
    spelled = {
        "": shlex.quote(path),
        "'": path.replace("'", "'\\''"),
        '"': re.sub(r'([$`"\\])', r"\\\1", path),
    }

    def replacement(part: re.Match[str]) -> str:
        nonlocal quote
        if part[0] == placeholder:
            return spelled[quote]
        # Between single quotes a backslash escapes nothing.
        if quote == "'" and part[0] == "\\" + placeholder:
            return "\\" + spelled[quote]
        mark = part[0][-1] if quote == "'" else part[0]
        if mark in ("'", '"') and quote in ("", mark):
            quote = "" if quote else mark
        return part[0]

    return re.sub(r"\\?" + re.escape(placeholder) + r"""|\\.|['"]""", replacement, command, flags=re.DOTALL)


def words_of(command: str) -> list[str]:
    """Those that may name a file, also as in `--model=FILE`."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return [word.rpartition("=")[2] for word in lexer if 0 < len(word) < 1000 and "\0" not in word]
    except ValueError:
        return []
