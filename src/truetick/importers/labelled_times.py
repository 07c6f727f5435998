"""Finds the times among whatever else a program prints, and refuses to choose among several kinds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from truetick.importers.numerals import NUMBER, TIME_WORD, UNIT, unit_in
from truetick.importers.time_columns import NOT_TIME, SUMMARY_WORD, Column
from truetick.results.errors import UsageError
from truetick.results.quantities import counted

WITH_A_UNIT = re.compile(rf"(?<![\w.,+-])({NUMBER}) ?({UNIT})(?![\w/])", re.IGNORECASE)
#: As in "latency_ms=2.5" or "time (ms): 2.5".
_AFTER_A_LABEL = re.compile(
    rf"(?<!\w)((?:[a-zA-Z_]{{1,30}} ){{0,2}}[a-zA-Z_]{{1,30}}(?: ?[(\[]\w{{1,12}}[)\]])?) ?[:=] *({NUMBER})"
    r"(?=$|[;|\t]| +\w+ ?[:=])"
)
_AFTER_A_COUNT = re.compile(rf"(?i)((?:run|iter|iteration|sample|trial)? ?#?\d{{1,9}}:|-) +({NUMBER})")
_REPEAT = re.compile(r"(?:(?<=ticks)|(?<=cycles)) \([\d.]+ ?[mun]?s\)")
_LONGEST_LINE = 500


def column_in_log(lines: list[str], name: str) -> Column | None:
    """Such as "run 3: 30.4 ms"."""
    by_wording: defaultdict[str, list[str]] = defaultdict(list)
    examples: dict[str, tuple[str, str]] = {}
    for line in lines:
        for position, (start, end, label) in enumerate(_times_in(line[:_LONGEST_LINE])):
            wording = re.sub(r"[\d\W]+", " ", line[:start]) + "+" * position
            if not SUMMARY_WORD.search(wording):
                by_wording[wording].append(line[start:end].rstrip(",."))
                examples.setdefault(wording, (line[:end][-60:], label))
    ranked = Counter({wording: len(cells) for wording, cells in by_wording.items()}).most_common(2)
    if not ranked:
        return None
    wording, count = ranked[0]
    if ranked[1:] and (ranked[1][1] > 1 or count == 1):
        first, second = (examples[wording][0] for wording, _ in ranked)
        raise UsageError(
            f"{name} has more than one kind of time, such as {first!r} and {second!r}. Keep one kind, for "
            "example with grep, and pipe it to `truetick show -`."
        )
    # Any text may mention a duration.
    if count < min(3, len(lines)) and not TIME_WORD.search(wording):
        return None
    example, label = examples[wording]
    note = f"Read from {counted(count, 'line')} like {example!r}."
    others = f" Left out: {counted(len(lines) - count, 'other line')}." if len(lines) > count else ""
    return Column(label, by_wording[wording], notes=[note + others])


def _times_in(line: str) -> Iterator[tuple[int, int, str]]:
    """Where each starts and ends, and the label that may give its unit."""
    # Not one in brackets that repeats the last in another unit.
    for match in WITH_A_UNIT.finditer(_REPEAT.sub(lambda repeat: " " * len(repeat[0]), line)):
        yield *match.span(), ""
    for match in _AFTER_A_LABEL.finditer(line):
        label = match[1]
        if (
            (unit_in(label) or TIME_WORD.search(label))
            and not NOT_TIME.search(label)
            and "stamp" not in label
        ):
            yield *match.span(2), label
    if whole := _AFTER_A_COUNT.fullmatch(line):
        yield *whole.span(2), ""
