"""Numbers and units as people and spreadsheets write them."""

import re
from collections.abc import Sequence
from decimal import Decimal

from truetick.errors import UsageError
from truetick.importers.common.text import STRAY

_SPELLINGS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec msecs millis millisecond milliseconds",
    "us": "us usec usecs micros microsecond microseconds \xb5s \xb5sec \xb5secs \u03bcs \u03bcsec \u03bcsecs",
    "ns": "ns nsec nsecs nanos nanosecond nanoseconds",
    "ticks": "tick ticks cycle cycles",
}
UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
UNIT = "|".join(sorted(UNITS, key=len, reverse=True))
#: Units of time that are not read.
OTHER_UNIT = "ps|mins?|minutes?|h|hours?"
#: After a number: a stray byte, or what stands where a unit would and is none, such as "?s" for "us".
UNCLEAR_END = (
    rf"[.,]?(?:{STRAY}|\0+[.,]?\d)"
    rf"| ?(?:[a-z]?[^\t ->@-~]{{1,4}} ?[a-z]?s|[mun\xb5]s?{STRAY}|s{STRAY}|(?![aiv])[a-z]s)(?!\w)"
)
NUMBER = (
    r"[-+]?(?:\d{1,3}(?:[ '\u2019_]\d{3}){1,6}(?!\d)(?:[.,]\d{1,40})?"
    r"|\d[\d.,]{0,60}|\.\d{1,40})(?:[eE][-+]?\d{1,3})?"
)
QUANTITY = re.compile(rf"({NUMBER}) ?({UNIT})?", re.IGNORECASE)
WITH_A_UNIT = re.compile(rf"(?<![\w.,+-])({NUMBER}) ?({UNIT})(?![\w/])", re.IGNORECASE)
TIME_WORD = re.compile(r"(?i)tim(?:e(?!out)|ing)|latenc|duration|elapsed|\bdur\b|\btook\b|infer|invoke")
_PLAINLY_SECONDS = re.compile(
    r"(?i)(?:[(\[]|^|\b(?:in|t|wall|run|total)[ _]|(?:times?|latency|latencies|duration|elapsed|dur)[ _,]*)"
    r"(?:s|second)(?![^\W_])"
)
_SPACERS = re.compile("[ '\u2019_]")
_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_WHOLE = re.compile(r"(\d{1,18})(?:[.,]0{1,2}|\.0{4,9})?", re.ASCII)
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:\{mark}\d{{2,3}})*\{mark}\d{{3}}") for mark in ".,"}


def unit_in(heading: str) -> str | None:
    """The unit that a heading such as "latency (ms)", "time_us" or "computeMs" ends in."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", heading).lower())
    # As in "ms per run", but not "runs per s" or "tokens/s".
    if re.search(r"(?i)(?:/|per[ _]?)(?:s|sec|second)\b", heading):
        return None
    # These also end the names of models, as in "yolov8-s", and occur in prose.
    doubtful = () if _PLAINLY_SECONDS.search(heading) else ("s", "second")
    return next((UNITS[word] for word in reversed(words) if word in UNITS and word not in doubtful), None)


def unit_in_title(title: str) -> str | None:
    """As "latency (ms)" has. "Loaded in 2 ms" does not speak of the numbers below it."""
    return unit_in(WITH_A_UNIT.sub("", title))


def parse_numbers(texts: Sequence[str], name: str, decimal_mark: str | None = None) -> list[Decimal]:
    """Numbers that match `NUMBER`. They share one decimal mark, which any one of them may reveal."""
    if decimal_mark != "," and all(map(_PLAIN.fullmatch, texts)):
        return list(map(Decimal, texts))
    texts = [_SPACERS.sub("", text) for text in texts]
    if decimal_mark is None:
        decimal_mark = _decimal_mark(texts, name)
    group_mark = "," if decimal_mark == "." else "."
    numbers = []
    for text in texts:
        whole, mark, fraction = text.partition(decimal_mark)
        if group_mark in whole and _GROUPED[group_mark].fullmatch(whole):
            whole = whole.replace(group_mark, "")
        plain = f"{whole}.{fraction}" if mark else whole
        if group_mark in whole or not _PLAIN.fullmatch(plain):
            raise UsageError(
                f"{name} has {text!r} among numbers whose decimal mark is {decimal_mark!r}. Use one decimal "
                "mark throughout."
            )
        numbers.append(Decimal(plain))
    return numbers


def doubtful_point(texts: Sequence[str]) -> str | None:
    """One such as "1.250", where no other number shows that its point does not part thousands."""
    pointed = [text for text in texts if not (text.isdecimal() and len(text) < 4)]
    doubtful = all(re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text) for text in pointed)
    return pointed[0] if pointed and doubtful else None


def _decimal_mark(texts: Sequence[str], name: str) -> str:
    with_comma = [text for text in texts if "," in text]
    if not with_comma:
        return "," if any(text.count(".") > 1 for text in texts) else "."
    for text in with_comma:
        if "." in text:
            return "." if text.rindex(".") > text.rindex(",") else ","
        if text.count(",") > 1:
            return "."
        if not _GROUPED[","].fullmatch(text):
            return ","
    if any("." in text and not _GROUPED["."].fullmatch(text) for text in texts):
        return "."
    raise UsageError(
        f"In {name}, the comma of {with_comma[0]!r} may be a decimal mark or may separate thousands. "
        "Save the numbers with a decimal point and no other separators."
    )


def floats(texts: Sequence[str], name: str, decimal_mark: str | None = None) -> list[float]:
    for text in texts:
        if not re.fullmatch(NUMBER, text, re.ASCII):
            raise UsageError(f"{name} has {text[:40]!r} where a number belongs. Save it again, unedited.")
    return [float(number) for number in parse_numbers(texts, name, decimal_mark)]


def whole_number(text: str) -> int | None:
    """Also as pandas or a spreadsheet writes one: "20.0"."""
    match = _WHOLE.fullmatch(text)
    return int(match[1]) if match else None


def ungrouped_floats(texts: Sequence[str], name: str) -> list[float]:
    """Of a tool that never separates thousands, so that a lone comma is a spreadsheet's decimal mark."""
    return floats(texts, name, None if any("." in text for text in texts) else ",")
