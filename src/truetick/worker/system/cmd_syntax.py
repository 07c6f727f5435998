"""How Windows spells a command line. It calls nothing of Windows, so it can be tested anywhere."""

from __future__ import annotations

import re

#: Only cmd.exe gives these a meaning.
SHELL_SYNTAX = frozenset("&|<>^%\n")
_PIECE = re.compile(r'(\\*)("+)|([ \t])|(\\+|[^\\" \t]+)')


def split(line: str) -> list[str]:
    """As a C program's start-up does. A backslash is plain text, except before a double quote."""
    words: list[str] = []
    in_word = in_quotes = False
    for slashes, quotes, space, text in _PIECE.findall(line):
        if space and not in_quotes:
            in_word = False
            continue
        text += space + "\\" * (len(slashes) // 2) + '"' * (len(slashes) % 2)
        left = len(quotes) - len(slashes) % 2
        while left:
            if in_quotes and left > 1:
                text, left = text + '"', left - 2
            else:
                in_quotes, left = not in_quotes, left - 1
        if not in_word:
            words.append("")
        words[-1], in_word = words[-1] + text, True
    if in_quotes:
        raise ValueError("No closing quotation")
    return words


def quote(word: str) -> str:
    """One word for cmd.exe and the program that it starts. No quoting hides %NAME% from cmd.exe."""
    if re.fullmatch(r"[\w@+:./\\~-]+", word):
        return word
    # A doubled quote, unlike \", leaves cmd.exe knowing which text is quoted.
    return '"' + re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", word) + '"'
