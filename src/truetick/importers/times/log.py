"""Finds the times among whatever else a program prints, and refuses to choose among several kinds."""

import re
from collections import defaultdict
from dataclasses import replace

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints, pick_one
from truetick.importers.common.numerals import (
    TIME_WORD,
    WITH_A_UNIT,
)
from truetick.importers.times.column import Closing, Column, add_titles
from truetick.importers.times.wordings import ByWording, Found, times_by_wording, wording_of
from truetick.importers.times.words import (
    APART,
    BENCHMARK,
    OPERATOR,
    RUN,
    are_layers,
    are_stages,
    layer_kind,
    names_the_model,
    says,
    statistic_in,
    subject_of,
    words_of,
)
from truetick.quantities import counted

#: A line that ends so holds another time than its last number: "1m 30s", "<1 ms", "10 to 12 ms".
_NOT_ALL_OF_IT = re.compile(
    r"(?i)(?:(?<![\w.-])\d{1,2} ?(?:m|mins?|minutes?|h|hrs?|hours?),? [\d.]+ ?s"
    r"|(?<![^\s:])[<>]=?[\d.]+ ?|\d(?:[/~\u2013]| to )[\d.]+ ?"
    r"|\b(?:times?|timings?|latency|latencies|durations?|took)[:= ]{1,9}[\d.]+(?:(?: [-/\u2013]|,) [\d.]+)+ ?"
    r")[a-z]*$"
)
_DATE = re.compile(r"\d{2,4}[-/]\d\d[-/]\d{2,4}|\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d{1,9})?|0x[\da-f]{1,16}")
#: Such as "batch=8", "resnet50" or "128 tokens".
_WORDED_NUMBER = re.compile(
    r"(?:(?<![^\W\d])((?:[^\W\d]{1,30} (?=size|len|id|n))?[^\W\d]{1,30})([ =:#\[(]{0,3}))?"
    r"(?<!\d)(\d{1,18}(?:\.\d{1,18})?)(?=(?: ([^\W\d]{1,30}))?)"
)
_AROUND_A_NAME = re.compile(r"(?i)^[\s*|,:-]+|(?:(?<![^\W_])(?:took|takes|time|latency))?[\s:=|,-]{0,200}$")
_SEVERAL_RUNS = re.compile(r"(?i)(?<![\w/.])(?<!of )(?:[2-9]|[1-9]\d{1,9}) (?:[a-z]{1,20} )?([a-z]{2,20})s\b")
_OF_A_BATCH = {"frame", "sample"}
_MOST_NUMBERS = 8
_FEWEST_LINES = 3


def column_in_log(lines: list[str], name: str, hints: Hints) -> Column | None:
    """Lines of runs such as "run 3: 30.4 ms", or else of operators, or else of statistics."""
    everything, kinds, unclear = times_by_wording(lines)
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
            message = str(pick_one(name, "more than one kind of time", list(choices), hints))
            if _named(everything, replace(hints, rows="operators")):
                message += (
                    " If they add up to one run, use --rows operators. If each was timed separately, use "
                    "--rows benchmarks."
                )
            raise UsageError(message)
        # --rows runs takes lines of one wording only.
        otherwise = " If each such line is one run of one workload, use --rows runs." * (len(kinds) == 1)
        raise UsageError(
            f"{name} has only statistics or set-up times, such as {everything[0].example!r}. Provide the "
            f"time of each run, or the mean or median of one workload.{otherwise}"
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


def _require_a_run(found: list[Found], few: bool, name: str) -> None:
    """`few` lines of an unknown wording, among others, may be of anything that the program does."""
    first = found[0]
    line = first.before + first.time + first.after
    several = any(match[1].lower() in RUN - _OF_A_BATCH for match in _SEVERAL_RUNS.finditer(line))
    if several and not (statistic_in(first.after) or re.search(r"(?i)\b(?:per|each)\b", line)):
        raise UsageError(
            f"In {name}, {line[:80]!r} may be the time of several runs together. Have the program print the "
            "time of each run, or use --rows runs to take them together as one."
        )
    if few and subject_of(first.before) and not says(first.before, RUN):
        raise UsageError(
            f"Nothing in {name} says that {first.example!r} is the time of a run. If it is, use --rows runs."
        )


def _choices(kinds: ByWording) -> dict[str, list[str]]:
    """The wordings that --pick can take together, by name. The likeliest to be of runs come first."""
    choices: dict[str, list[str]] = {}
    statistics: dict[str, list[str]] = defaultdict(list)
    for wording in sorted(kinds, key=lambda each: (_is_apart(each), not says(each, RUN), -len(kinds[each]))):
        first = kinds[wording][0]
        if _sums_up(kinds[wording]):
            statistics[subject_of(first.before) or "statistics"].append(wording)
        else:
            title = wording_of(first.before[first.since :]).strip() or f"time {wording.count('+') + 1}"
            choices[f"{title} ({len(choices) + 1})" if title in choices else title] = [wording]
    for subject, wordings in statistics.items():
        if _stated([found for wording in wordings for found in kinds[wording]]):
            choices.setdefault(subject, wordings)
    return dict(sorted(choices.items(), key=lambda choice: _unlikeness(choice[0])))


def _unlikeness(title: str) -> tuple[bool, bool, bool]:
    return _is_apart(title), not says(title, RUN), title != "statistics" and bool(subject_of(title))


def _wording_of_runs(kinds: ByWording, hints: Hints) -> str | None:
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


def _sums_up(found: list[Found]) -> bool:
    """A total that keeps coming is that of one run."""
    kind = statistic_in(found[0].before) or found[0].statistic
    return kind is not None and (kind != "total" or len(found) < _FEWEST_LINES)


def _runs(found: list[Found]) -> Column:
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


def _named(everything: list[Found], hints: Hints) -> Column | None:
    """Such as "Conv_3: 0.6 ms"."""
    column, names = Column("", []), []
    staged = are_stages({found.before for found in everything})
    for found in everything:
        name = _AROUND_A_NAME.sub("", found.before).strip()
        is_part = subject_of(name) or layer_kind(name) or (staged and names_the_model(name))
        if not is_part and hints.rows != "benchmarks":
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


def _stated(everything: list[Found]) -> Column | None:
    """Statistics of one thing, each given once."""
    labelled = [(found, found.statistic) for found in everything]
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


def _require_clear(found: list[Found], unclear: str | None, name: str) -> None:
    if unclear:
        raise UsageError(
            f"{name} has a stray byte or an unknown unit in {unclear[-60:]!r}. Correct that line, and save "
            "the file as UTF-8."
        )
    for each in found:
        if _NOT_ALL_OF_IT.search(each.before + each.time):
            raise UsageError(f"{name} has {each.example[-40:]!r}. Write each time as one exact number.")
