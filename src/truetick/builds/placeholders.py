"""Puts a path where the user wrote `{worktree}` or `{image}`."""

import re
import shlex
from pathlib import Path, PurePath, PureWindowsPath

from truetick.worker.system import cmd_syntax, system

WORKTREE = "{worktree}"


def in_text(text: str, worktree: Path) -> str:
    return text.replace(WORKTREE, str(worktree))


def in_shell(command: str, place: PurePath, placeholder: str = WORKTREE) -> str:
    """Quoted to suit its place, so that a space or `$` in the path stays part of it.

    The kind of path says which shell will read it.
    """
    path, quote = str(place), ""
    if isinstance(place, PureWindowsPath):
        return _in_cmd(command, path, placeholder)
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


def _in_cmd(command: str, path: str, placeholder: str) -> str:
    def replacement(word: re.Match[str]) -> str:
        if command.count('"', 0, word.start()) % 2:
            return path + word[1]
        # With the rest of its word, as cmd.exe takes a program's name to end at a quote or a slash.
        return cmd_syntax.quote(path + word[1].replace("/", "\\"))

    return re.sub(re.escape(placeholder) + r"([\w./\\-]*)", replacement, command)


def split_option(text: str) -> list[str]:
    """An option's value that has several words. On Windows a backslash belongs to a path."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", system.escape
    return list(lexer)


def words_of(command: str) -> list[str]:
    """Those that may name a file, also as in `--model=FILE`."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.escape = True, system.escape
    try:
        return [word.rpartition("=")[2] for word in lexer if 0 < len(word) < 1000 and "\0" not in word]
    except ValueError:
        return []
