"""Takes the spread off a figure such as "12.3 +- 0.4 ms", so that 0.4 ms is never read as a time."""

import re

from truetick.importers.common.numerals import NUMBER, UNIT

_SIGN = r"\(?(?:\xb1|\+/?-|\$?\\pm\$?)|\((?:std(?:\.? ?dev)?|stdev|sd|standard deviation|\u03c3)[ .:=]"
_HAS_A_SIGN = re.compile(_SIGN, re.IGNORECASE)
_BEFORE_A_SPREAD = re.compile(r"(?:\xb1|\+/?-) {0,9}$")
_WITH_A_SPREAD = re.compile(
    rf"(?i)(?<![\w.,+-])({NUMBER}) ?({UNIT})? ?(?:{_SIGN})[ :=]{{0,3}}"
    rf"\d{{1,20}}(?:[.,]\d{{1,20}}(?![.]\d))?(?:e[-+]?\d{{1,3}})?"
    rf"(?: ?(?:({UNIT})|%)(?!\w))?\)?(?: ({UNIT})(?!\w))?"
)


def without_spreads(line: str) -> tuple[str, set[str]]:
    """The line, and the numbers in it that had a spread."""
    if not _HAS_A_SIGN.search(line):
        return line, set()
    return _WITH_A_SPREAD.sub(_centre, line), {match[1] for match in _WITH_A_SPREAD.finditer(line)}


def is_before_a_spread(text: str) -> bool:
    """It ends as "12.3 +- " does."""
    return bool(_BEFORE_A_SPREAD.search(text))


def _centre(match: re.Match[str]) -> str:
    return " ".join([match[1], *filter(None, match.groups()[1:])][:2])
