"""Finds the times among whatever else a program prints, and refuses to choose among several kinds."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints, pick_one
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
from truetick.importers.times.column import Closing, Column, add_titles
from truetick.importers.times.words import (
    APART,
    BENCHMARK,
    NOT_TIME,
    OPERATOR,
    RUN,
    are_layers,
    layer_kind,
    says,
    statistic_in,
    subject_of,
    words_of,
)
from truetick.quantities import counted

#: As in "latency_ms=2.5" or "time (ms): 2.5".
_AFTER_A_LABEL = re.compile(
    rf"(?<!\w)((?:[a-zA-Z_]{{1,30}} ){{0,2}}[a-zA-Z_]\w{{0,29}}(?: ?[(\[]\w{{1,12}}[)\]])?) ?[:=] *({NUMBER})"
    r"(?=$|[;|\t]| +\w+ ?[:=])"
)
_AFTER_A_COUNT = re.compile(rf"(?i)((?:run|iter|iteration|sample|trial)? ?#?\d{{1,9}}:|-) +({NUMBER})")
_REPEAT = re.compile(r"(?:(?<=ticks)|(?<=cycles)) \([\d.]+ ?[mun]?s\)")
#: A line that ends so holds another time than its last number: "1m 30s", "<1 ms".
_NOT_ALL_OF_IT = re.compile(
    r"(?i)(?:(?<![\w.-])\d{1,2} ?(?:m|mins?|minutes?|h|hrs?|hours?),? [\d.]+ ?s"
    r"|(?<![^\s:])[<>]=?[\d.]+ ?)[a-z]*$"
)
_AFTER_A_STRAY = re.compile(rf"{STRAY}[.,]?$")
_UNCLEAR = re.compile(rf"\d(?:{UNCLEAR_END}| ?(?:{OTHER_UNIT})\b)")
_DATE = re.compile(r"\d{2,4}[-/]\d\d[-/]\d{2,4}|\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d{1,9})?|0x[\da-f]{1,16}")
#: Such as "batch=8", "resnet50" or "128 tokens".
_WORDED_NUMBER = re.compile(
    r"(?:(?<![^\W\d])((?:[^\W\d]{1,30} (?=size|len|id|n))?[^\W\d]{1,30})([ =:#\[(]{0,3}))?"
    r"(?<!\d)(\d{1,18}(?:\.\d{1,18})?)(?=(?: ([^\W\d]{1,30}))?)"
)
_AROUND_A_NAME = re.compile(r"(?i)^[\s*|,:-]+|(?<![^\W_])(?:took|takes|time|latency)?[\s:=|,-]{0,200}$")
_NO_DURATION = re.compile(r"(?i)stamp|number|(?:count|requests|iterations|runs|inferences)$")
#: As in "1.2ms preprocess, 30.1ms inference".
_LABEL_AFTER = re.compile(rf"(?i)({NUMBER} ?(?:{UNIT})) ([^\W_][^,;:=]{{0,40}}?)(?=[,;] +\d)")
_LAST_LABEL_AFTER = re.compile(
    rf"(?i)(?<=[,;] )({NUMBER} ?(?:{UNIT})) ([^\W_][^,;:=]{{0,40}}?)(?=[,;]|$| per )"
)
_SEVERAL_RUNS = re.compile(r"(?i)(?<![\w/.])(?<!of )(?:[2-9]|[1-9]\d{1,9}) (?:[a-z]{1,20} )?([a-z]{2,20})s\b")
_OF_A_BATCH = {"frame", "sample"}
_MOST_NUMBERS = 8
_FEWEST_LINES = 3
_LONGEST_LINE = 500


class _Found(NamedTuple):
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

    @property
    def example(self) -> str:
        return (self.before + self.time)[-60:]

    @property
    def cell(self) -> str:
        """With its unit, to stand among times of other labels."""
        return f"{self.time} {unit_in(self.label) or ''}".rstrip()


_ByWording = dict[str, list[_Found]]


def column_in_log(lines: list[str], name: str, hints: Hints) -> Column | None:
    """Lines of runs such as "run 3: 30.4 ms", or else of operators, or else of statistics."""
    everything, kinds, unclear = _sorted_times(lines)
    if not kinds:
        return None
    choices = _choices(kinds)
    picked = choices.get(hints.choose(list(choices)) or "")
    if picked is not None:
        kinds = {wording: kinds[wording] for wording in picked}
        everything = [found for each in kinds.values() for found in each]
    wording = _wording_of_runs(kinds, hints)
    # Any text may mention a duration.
    few = wording is not None and len(kinds[wording]) < min(_FEWEST_LINES, len(lines))
    if few and picked is None and not TIME_WORD.search(wording or ""):
        return None
    column: Column | None
    if wording is None:
        column = _named(everything, hints) or _stated(everything)
    else:
        if hints.rows is None and picked is None:
            _require_a_run(kinds[wording], bool(few), name)
        column, timed = _runs(kinds[wording]), {found.line for found in kinds[wording]}
        add_titles(column, (None if place in timed else line for place, line in enumerate(lines)))
    if column is None:
        if len(kinds) > 1 and choices and picked is None:
            error = pick_one(name, "more than one kind of time", list(choices), hints)
            parts = _named(everything, replace(hints, rows="operators"))
            raise UsageError(
                f"{error} If they add up to one run, give --rows operators." if parts else str(error)
            )
        raise UsageError(
            f"{name} has only statistics or times of setting up, such as {everything[0].example!r}. Give the "
            "tool's whole output, or the time of each run. Only if each such line stands for a run of one "
            "workload, give --rows runs."
        )
    for used in kinds if wording is None else [wording]:
        _require_clear(kinds[used], unclear.get(used), name)
    count = len(lines) - len(column.cells)
    if wording is not None:
        others = f" Left out: {counted(count, 'other line')}." if count > 0 else ""
        column.notes.append(
            f"Read from {counted(len(column.cells), 'line')} like {kinds[wording][0].example!r}.{others}"
        )
    column.picked = picked is not None
    return column


def _require_a_run(found: list[_Found], few: bool, name: str) -> None:
    """`few` lines of an unknown wording, among others, may be of anything that the program does."""
    first = found[0]
    line = first.before + first.time + first.after
    several = any(match[1].lower() in RUN - _OF_A_BATCH for match in _SEVERAL_RUNS.finditer(line))
    if several and not (statistic_in(first.after) or re.search(r"(?i)\b(?:per|each)\b", line)):
        raise UsageError(
            f"In {name}, {line[:80]!r} may be the time of several runs together. Have the program print the "
            "time of each run, or give --rows runs to take them together as one."
        )
    if few and subject_of(first.before) and not says(first.before, RUN):
        raise UsageError(
            f"Nothing in {name} says that {first.example!r} is the time of a run. If it is, give --rows runs."
        )


def _sorted_times(lines: list[str]) -> tuple[list[_Found], _ByWording, dict[str, str]]:
    """In order and by wording, and for each wording a line of it whose time cannot be read."""
    everything, unclear = [], dict[str, str]()
    kinds: _ByWording = defaultdict(list)
    for place, whole in enumerate(lines):
        times = sorted(_times_in(line := whole[:_LONGEST_LINE]))
        if times[1:] and _LABEL_AFTER.search(line):
            line = _LAST_LABEL_AFTER.sub(r"\2 \1", _LABEL_AFTER.sub(r"\2 \1", line))
            times = sorted(_times_in(line))
        for number in [] if times else _UNCLEAR.finditer(line):
            unclear.setdefault(_wording(line[: number.start()]), line)
        since, alone = 0, len(times) == 1
        for position, (start, end, label) in enumerate(times):
            wording = _wording(line[:start]) + "+" * position
            if _AFTER_A_STRAY.search(line, max(0, start - 2), start):
                unclear.setdefault(wording, line)
            found = _Found(
                line[:start], line[start:end].rstrip(",."), line[end:] * alone, label, since, alone, place
            )
            kinds[wording].append(found)
            everything.append(found)
            since = end
    return everything, kinds, unclear


def _wording(start: str) -> str:
    """What lines that give the same kind of time have in common before it."""
    return re.sub(r"[\d\W]+", " ", re.sub(STRAY, "", start))


def _choices(kinds: _ByWording) -> dict[str, list[str]]:
    """The wordings that --pick can take together, by name. The likeliest to be of runs come first."""
    choices: dict[str, list[str]] = {}
    statistics: dict[str, list[str]] = defaultdict(list)
    for wording in sorted(kinds, key=lambda each: (_is_apart(each), not says(each, RUN), -len(kinds[each]))):
        first = kinds[wording][0]
        if _sums_up(kinds[wording]):
            statistics[subject_of(first.before) or "statistics"].append(wording)
        else:
            title = _wording(first.before[first.since :]).strip() or f"time {wording.count('+') + 1}"
            choices[f"{title} ({len(choices) + 1})" if title in choices else title] = [wording]
    for subject, wordings in statistics.items():
        if _stated([found for wording in wordings for found in kinds[wording]]):
            choices.setdefault(subject, wordings)
    return dict(sorted(choices.items(), key=lambda choice: _unlikeness(choice[0])))


def _unlikeness(title: str) -> tuple[bool, bool, bool]:
    return _is_apart(title), not says(title, RUN), title != "statistics" and bool(subject_of(title))


def _wording_of_runs(kinds: _ByWording, hints: Hints) -> str | None:
    """The one that recurs, if there is reason to think that the others are not its equals."""
    if len(kinds) == 1 and hints.rows == "runs":
        return next(iter(kinds))
    plain = [wording for wording, found in kinds.items() if not (_sums_up(found) or _is_apart(wording))]
    if not plain:
        # Setting up may be what was timed, over and over or by the user's choice.
        only = next(iter(kinds))
        wanted = len(kinds) == 1 and (len(kinds[only]) >= _FEWEST_LINES or hints.pick is not None)
        return only if wanted and not _sums_up(kinds[only]) else None
    top = max(plain, key=lambda wording: len(kinds[wording]))
    count, others = len(kinds[top]), [wording for wording in kinds if wording != top]
    if not others:
        return top
    if count == 1 or any(len(kinds[other]) > count or layer_kind(other) for other in others):
        return None
    equals = [other for other in others if other in plain]
    if not equals and all(len(kinds[other]) == 1 or _sums_up(kinds[other]) for other in others):
        return top
    of_runs = says(top, RUN) and count > len(equals)
    return top if of_runs and all(len(kinds[other]) == 1 for other in equals) else None


def _is_apart(wording: str) -> bool:
    return says(wording, APART) and not layer_kind(wording)


def _sums_up(found: list[_Found]) -> bool:
    """A total that keeps coming is that of one run."""
    kind = statistic_in(found[0].before)
    return kind is not None and (kind != "total" or len(found) < _FEWEST_LINES)


def _runs(found: list[_Found]) -> Column:
    """Whatever else differs among the lines becomes columns, which show whether they are runs."""
    column = Column(found[0].label, [each.time for each in found])
    column.beside = _numbers_in([each.before for each in found], closely=True)
    ends = [each.after.strip(" .,;:|()[]") for each in found]
    spoken = {words_of(end) for end in set(ends)}
    if len(spoken) > 1 and sum(map(bool, ends)) > len(ends) / 2:
        shared = set.intersection(*map(set, spoken))
        column.beside.append(Column(" ".join(sorted(shared)) or "the line's end", ends))
    else:
        column.beside += _numbers_in(ends, closely=False)
        column.title = ends[0] if len(spoken) == 1 and not subject_of(ends[0]) else ""
    return column


def _numbers_in(texts: list[str], closely: bool) -> list[Column]:
    """Each headed by the word beside it. After a time, most are only what the run gave."""
    if len(set(texts)) == 1:
        return []
    bare = (_DATE.sub("", WITH_A_UNIT.sub("", text)) for text in texts)
    columns = []
    for parts in zip(*(_WORDED_NUMBER.findall(text)[:_MOST_NUMBERS] for text in bare), strict=False):
        word, gap, _, following = parts[0]
        heading = word or (following if subject_of(following) else "")
        if gap == " " and says(following, BENCHMARK) and not says(word, BENCHMARK | OPERATOR | RUN):
            heading = following
        trailing = not closely and not (word and not gap)
        columns.append(Column(heading, [part[2] for part in parts], trailing=trailing))
    return columns


def _named(everything: list[_Found], hints: Hints) -> Column | None:
    """Such as "Conv_3: 0.6 ms"."""
    column, names = Column("", []), []
    for found in everything:
        name = _AROUND_A_NAME.sub("", found.before).strip()
        if not subject_of(name) and not layer_kind(name) and hints.rows != "benchmarks":
            column.closing.append(Closing(name, found.cell))
        elif not _is_apart(name):
            if not found.alone:
                return None
            names.append(name)
            column.cells.append(found.cell)
            column.closing = [closing._replace(below=False) for closing in column.closing[-9:]]
    column.beside = [Column("the label", names)]
    if left_out := len(everything) - len(names):
        column.notes.append(f"Left out: {counted(left_out, 'time')} of totals or of setting up.")
    return column if names[1:] and (are_layers(names) or hints.rows in ("operators", "benchmarks")) else None


def _stated(everything: list[_Found]) -> Column | None:
    """Statistics of one thing, each given once."""
    labelled = [(found, statistic_in(found.before[found.since :])) for found in everything]
    timed = [(found, kind) for found, kind in labelled if kind != "total" and not _is_apart(found.before)]
    kinds = {kind for _, kind in timed}
    subjects = {subject_of(found.before) for found, _ in timed}
    if None in kinds or len(kinds) < len(timed) or kinds.isdisjoint({"mean", "median"}):
        return None
    if len(subjects) != 1 or any(map(layer_kind, subjects)):
        return None
    column = Column("", [found.cell for found, _ in timed])
    column.beside = [Column("statistic", [kind or "" for _, kind in timed])]
    column.notes.append(f"Read from figures like {timed[0][0].example!r}.")
    return column


def _require_clear(found: list[_Found], unclear: str | None, name: str) -> None:
    if unclear:
        raise UsageError(
            f"{name} has a stray byte or an unknown unit in {unclear[-60:]!r}. Mend it, in UTF-8."
        )
    for each in found:
        if _NOT_ALL_OF_IT.search(each.before[-20:] + each.time):
            raise UsageError(f"{name} has {each.example[-40:]!r}. Write each time as one exact number.")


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
