"""Finds each time in a log's lines, and sorts them by the words before them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from truetick.importers.common.numerals import (
    NUMBER,
    OTHER_UNIT,
    TIME_WORD,
    UNCLEAR_END,
    UNIT,
    WITH_A_UNIT,
    unit_in,
)
from truetick.importers.common.text import STRAY
from truetick.importers.times.spreads import without_spreads
from truetick.importers.times.words import NOT_TIME, statistic_in

#: As in "latency_ms=2.5" or "time (ms): 2.5".
_AFTER_A_LABEL = re.compile(
    rf"(?<!\w)((?:[a-zA-Z_]{{1,30}} ){{0,2}}[a-zA-Z_]\w{{0,29}}(?: ?[(\[]\w{{1,12}}[)\]])?) ?[:=] *({NUMBER})"
    r"(?=$|[;|\t]| +\w+ ?[:=])"
)
_NO_DURATION = re.compile(r"(?i)stamp|number|(?:count|requests|iterations|runs|inferences)$")
_AFTER_A_COUNT = re.compile(rf"(?i)((?:run|iter|iteration|sample|trial)? ?#?\d{{1,9}}:|-) +({NUMBER})")
_LONGEST_LINE = 500
#: As in "7000 ticks (0 ms)".
_REPEAT = re.compile(r"(?:(?<=ticks)|(?<=cycles)) \([\d.]+ ?[mun]?s\)")
#: As in Keras's "0s 25ms/step", where the first figure is of all steps, in whole seconds.
_PER_STEP = re.compile(r"\b\d+s (?:- )?(\d+[mun]?s)/step")
#: As in "1.2ms preprocess, 30.1ms inference".
_LABEL_AFTER = re.compile(rf"(?i)({NUMBER} ?(?:{UNIT})) ([^\W_][^,;:=]{{0,40}}?)(?=[,;] +\d)")
_LAST_LABEL_AFTER = re.compile(
    rf"(?i)(?<=[,;] )({NUMBER} ?(?:{UNIT})) ([^\W_][^,;:=]{{0,40}}?)(?=[,;]|$| per )"
)

#: A time that a damaged byte or an unknown unit hides.
_AFTER_A_STRAY = re.compile(rf"{STRAY}[.,]?$")
_UNCLEAR = re.compile(rf"\d(?:{UNCLEAR_END}| ?(?:{OTHER_UNIT})\b)")


class Found(NamedTuple):
    """One time, and its line around it."""

    before: str
    time: str
    #: Empty if the line has other times.
    after: str
    #: Where its unit may be.
    label: str
    #: Where in `before` the time before it ends.
    since: int
    alone: bool
    #: The place of its line in the log.
    line: int
    #: A spread was printed with it, so it is a mean unless its label says otherwise.
    has_spread: bool

    @property
    def statistic(self) -> str | None:
        named = statistic_in(self.before[self.since :])
        if self.has_spread and named in (None, "spread"):
            return "median" if "median" in self.before.lower() else "mean"
        return named

    @property
    def example(self) -> str:
        return (self.before + self.time)[-60:]

    @property
    def cell(self) -> str:
        """With its unit, to stand among times of other labels."""
        return f"{self.time} {unit_in(self.label) or ''}".rstrip()


ByWording = dict[str, list[Found]]


def times_by_wording(lines: list[str]) -> tuple[list[Found], ByWording, dict[str, str]]:
    """In order and by wording, and for each wording a line of it whose time cannot be read."""
    everything, unclear = [], dict[str, str]()
    kinds: ByWording = defaultdict(list)
    for place, whole in enumerate(lines):
        line, centres = without_spreads(whole[:_LONGEST_LINE])
        times = sorted(_times_in(line := _PER_STEP.sub(r"\1 per step", line)))
        if times[1:] and _LABEL_AFTER.search(line):
            line = _LAST_LABEL_AFTER.sub(r"\2 \1", _LABEL_AFTER.sub(r"\2 \1", line))
            times = sorted(_times_in(line))
        for number in [] if times else _UNCLEAR.finditer(line):
            unclear.setdefault(wording_of(line[: number.start()]), line)
        since, alone = 0, len(times) == 1
        for position, (start, end, label) in enumerate(times):
            wording = wording_of(line[:start]) + "+" * position
            if _AFTER_A_STRAY.search(line, max(0, start - 2), start):
                unclear.setdefault(wording, line)
            time, after = line[start:end].rstrip(",."), line[end:] * alone
            found = Found(
                line[:start], time, after, label, since, alone, place, time.partition(" ")[0] in centres
            )
            kinds[wording].append(found)
            everything.append(found)
            since = end
    return everything, kinds, unclear


def wording_of(start: str) -> str:
    """What lines that give the same kind of time have in common before it."""
    return re.sub(r"[\d\W]+", " ", re.sub(STRAY, "", start))


def _times_in(line: str) -> Iterator[tuple[int, int, str]]:
    """Where each starts and ends, and the label that may give its unit."""
    # Not one in brackets that repeats the last in another unit.
    for match in WITH_A_UNIT.finditer(_REPEAT.sub(lambda repeat: " " * len(repeat[0]), line)):
        yield *match.span(), ""
    for match in _AFTER_A_LABEL.finditer(line):
        label = match[1]
        is_time = unit_in(label) or TIME_WORD.search(label)
        if is_time and not NOT_TIME.search(label) and not _NO_DURATION.search(label):
            yield *match.span(2), label
    if whole := _AFTER_A_COUNT.fullmatch(line):
        yield *whole.span(2), ""
