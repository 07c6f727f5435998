"""Finds the times among whatever else a program prints, and refuses to choose among several kinds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from truetick.errors import UsageError
from truetick.importers.common.numerals import (
    NUMBER,
    OTHER_UNIT,
    TIME_WORD,
    UNCLEAR_END,
    WITH_A_UNIT,
    unit_in,
)
from truetick.importers.common.text import STRAY
from truetick.importers.times.column import SUMMARY_WORD, Column
from truetick.importers.times.tabular import NOT_TIME
from truetick.quantities import counted

#: As in "latency_ms=2.5" or "time (ms): 2.5".
_AFTER_A_LABEL = re.compile(
    rf"(?<!\w)((?:[a-zA-Z_]{{1,30}} ){{0,2}}[a-zA-Z_]{{1,30}}(?: ?[(\[]\w{{1,12}}[)\]])?) ?[:=] *({NUMBER})"
    r"(?=$|[;|\t]| +\w+ ?[:=])"
)
_AFTER_A_COUNT = re.compile(rf"(?i)((?:run|iter|iteration|sample|trial)? ?#?\d{{1,9}}:|-) +({NUMBER})")
_REPEAT = re.compile(r"(?:(?<=ticks)|(?<=cycles)) \([\d.]+ ?[mun]?s\)")
#: A line that ends so holds another time than its last number: "1m 30s", "<1 ms".
_NOT_ALL_OF_IT = re.compile(
    r"(?i)(?:(?<![\w.-])\d{1,2} ?(?:m|mins?|minutes?|h|hrs?|hours?),? [\d.]+ ?s"
    r"|(?<![^\s:])[<>]=?[\d.]+ ?)[a-z]*$"
)
_STRAY = re.compile(STRAY)
_AFTER_A_STRAY = re.compile(rf"{STRAY}[.,]?$")
_UNCLEAR = re.compile(rf"\d(?:{UNCLEAR_END}| ?(?:{OTHER_UNIT})\b)")
_PART = re.compile(r"(?i)\b(?:layer|op|operator|node|kernel)[ _#\[]{0,2}\d+")
#: Such as "batch=8" or "resnet50".
_SETTING = re.compile(r"\b[^\W\d]{1,30} ?[=:]? ?\d{1,12}")
_MOST_SETTINGS = 6
_FEWEST_LINES = 3
_LONGEST_LINE = 500


def column_in_log(lines: list[str], name: str) -> Column | None:
    """Such as "run 3: 30.4 ms"."""
    by_wording: defaultdict[str, list[str]] = defaultdict(list)
    examples: dict[str, tuple[str, str]] = {}
    starts: defaultdict[str, list[str]] = defaultdict(list)
    unclear: dict[str, str] = {}
    for line in lines:
        times = list(_times_in(line := line[:_LONGEST_LINE]))
        for number in [] if times else _UNCLEAR.finditer(line):
            unclear.setdefault(_wording(line[: number.start()]), line)
        for position, (start, end, label) in enumerate(times):
            wording = _wording(line[:start]) + "+" * position
            if _AFTER_A_STRAY.search(line, max(0, start - 2), start):
                unclear.setdefault(wording, line)
            by_wording[wording].append(line[start:end].rstrip(",."))
            starts[wording].append(line[:start])
            examples.setdefault(wording, (line[:end][-60:], label))
    counts = Counter({wording: len(each) for wording, each in starts.items() if not _sums_up(each)})
    ranked = counts.most_common(2)
    if not ranked and len(lines) < 2 * sum(map(len, starts.values())):
        example, _ = next(iter(examples.values()))
        raise UsageError(f"{name} has only statistics, such as {example!r}. Give the time of each run.")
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
    if count < min(_FEWEST_LINES, len(lines)) and not TIME_WORD.search(wording):
        return None
    if wording in unclear:
        raise UsageError(
            f"{name} has a stray byte or an unknown unit in {unclear[wording][-60:]!r}. Mend it, in UTF-8."
        )
    example, label = examples[wording]
    _require_whole_runs(starts[wording], by_wording[wording], name)
    note = f"Read from {counted(count, 'line')} like {example!r}."
    others = f" Left out: {counted(len(lines) - count, 'other line')}." if len(lines) > count else ""
    settings = zip(*(_SETTING.findall(start)[:_MOST_SETTINGS] for start in starts[wording]), strict=False)
    beside = [Column("the wording", list(cells)) for cells in settings]
    return Column(label, by_wording[wording], notes=[note + others], beside=beside)


def _wording(start: str) -> str:
    """What lines that give the same kind of time have in common before it."""
    return re.sub(r"[\d\W]+", " ", _STRAY.sub("", start))


def _sums_up(starts: list[str]) -> bool:
    """A total that keeps coming is that of one run."""
    words = {word.lower() for word in SUMMARY_WORD.findall(starts[0])}
    return bool(words - {"total"} if len(starts) >= _FEWEST_LINES else words)


def _require_whole_runs(starts: list[str], times: list[str], name: str) -> None:
    for start, time in zip(starts, times, strict=True):
        if _NOT_ALL_OF_IT.search(start[-20:] + time):
            raise UsageError(f"{name} has {(start + time)[-40:]!r}. Write each time as one exact number.")
    if _PART.search(starts[0]):
        parts = sorted({match[0] for match in map(_PART.search, starts) if match})
        if parts[1:]:
            raise UsageError(
                f"The lines of {name} are of {parts[0]!r} and {parts[1]!r}, so they are not runs of one "
                "workload. Keep the lines of one."
            )


def _times_in(line: str) -> Iterator[tuple[int, int, str]]:
    """Where each starts and ends, and the label that may give its unit."""
    # Not one in brackets that repeats the last in another unit.
    for match in WITH_A_UNIT.finditer(_REPEAT.sub(lambda repeat: " " * len(repeat[0]), line)):
        yield *match.span(), ""
    for match in _AFTER_A_LABEL.finditer(line):
        label = match[1]
        is_time = unit_in(label) or TIME_WORD.search(label)
        if is_time and not NOT_TIME.search(label) and "stamp" not in label:
            yield *match.span(2), label
    if whole := _AFTER_A_COUNT.fullmatch(line):
        yield *whole.span(2), ""
