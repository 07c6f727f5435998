"""Decides what the rows of a plain file are. They are runs only where nothing else can tell them apart."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import median

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.records import Recorded, Times
from truetick.importers.times import words
from truetick.importers.times.column import Column, contrast
from truetick.importers.times.named import benchmarks_of, statistics_of
from truetick.importers.times.operators import operators_of
from truetick.importers.times.roles import (
    LONGEST_SWEEP,
    RATE,
    Role,
    holds_statistics,
    role_of,
    titles_name_rows,
)
from truetick.importers.times.values import MISSING, times_of
from truetick.importers.times.words import says, statistic_in
from truetick.results.document import Finding

_Roles = defaultdict[Role, list[Column]]

#: Runs of one workload mostly lie within these factors of their median. The narrow one is for a short table
#: in which each row has its own value of something, as in a sweep.
_NEAR, _VERY_NEAR, _SHORT = 1.5, 1.15, 20
_CHOICE = (
    "Use --rows benchmarks if each row was timed separately, --rows operators if they add up to one run, "
    "or --rows runs if all do the same work."
)


def recorded_in(column: Column, name: str, hints: Hints) -> list[Recorded]:
    found = _read(column, name, hints)
    for recorded in found:
        recorded.picked = column.picked
    return found


def _read(column: Column, name: str, hints: Hints) -> list[Recorded]:
    for other in column.beside:
        if holds_statistics(other) and hints.rows != "operators":
            return [statistics_of(column, other, name, hints)]
    roles: _Roles = defaultdict(list)
    for other in column.beside:
        differs = len(set(other.cells)) > 1 and not all(map(MISSING.fullmatch, other.cells))
        if differs and not any(other is each for each in column.figures.values()):
            roles[role_of(other)].append(other)
    kind = hints.rows or _kind(column, roles, name)
    if kind == "runs":
        return _runs(column, roles, name, hints)
    others = roles["number"] or roles["reading"] or [*filter(None, [column.titles])]
    others = others or roles["counter"] or roles["index"] or roles["input"]
    if kind == "operators":
        names = roles["operator"] + roles["name"] or roles["benchmark"] or others
        settings = [each for each in roles["benchmark"] if not any(each is other for other in names)]
        return [operators_of(column, _required(names, name), settings, roles["run"], name, hints)]
    names = roles["benchmark"] + roles["operator"]
    # An unknown column may be a setting where it tells more rows apart. Otherwise it is a result.
    for other in roles["name"] + ([] if roles["run"] or not (names or roles["name"]) else roles["number"]):
        if not names or _distinct([*names, other]) > _distinct(names):
            names.append(other)
    return benchmarks_of(column, _required(names or others, name), name, hints)


def _distinct(columns: list[Column]) -> int:
    return len(set(zip(*(each.cells for each in columns), strict=False)))


def _repeats(column: Column) -> bool:
    return _distinct([column]) < len(column.cells)


def _kind(column: Column, roles: _Roles, name: str) -> str:
    if roles["operator"]:
        return "operators"
    if any(words.are_layers(each.cells) for each in roles["name"]):
        return "operators"
    if roles["benchmark"]:
        return "benchmarks"
    numbered = any(not _repeats(each) for each in roles["run"])
    unknown = [
        each for each in roles["name"] + roles["number"] if not numbered or "name" in each.heading.lower()
    ]
    if column.titles and titles_name_rows(column.titles):
        unknown.append(column.titles)
    if not unknown:
        return "runs"
    # Figures for each name are true, whatever the names are of.
    if roles["name"] and all(min(Counter(each.cells).values()) > 2 for each in unknown):
        return "benchmarks"
    raise UsageError(f"{_differ(unknown[0], name)}, so they may not be runs of one workload. {_CHOICE}")


def _differ(column: Column, name: str) -> str:
    first, second, *_ = dict.fromkeys(column.cells)
    heading = column.heading[:40] or "a number"
    return f"The rows of {name} differ in {heading!r} ({first[:30]!r}, {second[:30]!r})"


def _runs(column: Column, roles: _Roles, name: str, hints: Hints) -> list[Recorded]:
    if hints.rows is None and statistic_in(column.title) and len(column.cells) == 1:
        return benchmarks_of(column, [], name, hints)
    doubt = None if hints.rows else _doubt_of_the_title(column, roles, name)
    # A statistic is never a sample. Under any other title, many times that agree can only be runs.
    if doubt and (statistic_in(column.title) not in (None, "total") or says(column.title, words.OPERATOR)):
        raise doubt
    try:
        found: Times = times_of(column, name, hints)
    except UsageError as error:
        raise doubt or error from None
    times = [float(value) for value in found.values] if doubt or column.beside or column.titles else []
    if doubt and not hints.seen_runs and not (times[LONGEST_SWEEP:] and _are_near(times, _VERY_NEAR)):
        raise doubt
    if hints.rows is None and not hints.seen_runs:
        _require_durations(found, column, name)
    labels = [*roles["name"], *filter(None, [column.titles])]
    if hints.rows is None and not hints.seen_runs:
        if groups := next((each for each in labels if contrast(each, times)), None):
            return benchmarks_of(column, [groups], name, hints)
        _require_alike(times, column, roles, name)
    if apart := next(filter(None, (contrast(each, times) for each in [*column.beside, *labels])), None):
        message = f"{apart}, and these figures mix both groups. Keep the rows of one group."
        found.findings.append(Finding("mixed-runs", "warning", message))
    return [found]


def _doubt_of_the_title(column: Column, roles: _Roles, name: str) -> UsageError | None:
    statistic = statistic_in(column.title)
    # A numbered run's total is its time.
    if statistic and not (statistic == "total" and roles["run"]):
        return UsageError(
            f"{name} has only statistics, under {column.title[:40]!r}, with no names for the rows. Provide "
            "the tool's whole output, including the names. If each row is one run of one workload, use "
            "--rows runs."
        )
    counted = roles["run"] or roles["counter"] or roles["input"] or not column.cells[1:]
    foreign = column.of_records and not roles["index"] and words.subject_of(column.title)
    if not counted and (foreign or says(column.title, words.OPERATOR)):
        return UsageError(
            f"Nothing in {name} says that the rows under {column.title[:40]!r} are runs of one workload. If "
            "they were cut from a tool's output, provide the whole output. If they are runs, use --rows "
            "runs."
        )
    return None


def _require_durations(found: Times, column: Column, name: str) -> None:
    """A running total or a clock rises by about one run's time in every row."""
    if len(found.values) <= LONGEST_SWEEP or not all(a < b for a, b in pairwise(found.values)):
        return
    steps = [float(b - a) for a, b in pairwise(found.values)]
    if found.values[-1] > 2 * found.values[0] and _are_near(steps, _NEAR):
        other = ", or choose another column with --pick" if column.of_records and column.beside else ""
        raise UsageError(
            f"The times in {name} rise by about the same amount in every row, as a running total or a clock "
            f"does. Provide the differences between them{other}. If each is the time of one run, use --rows "
            "runs."
        )


def _require_alike(times: list[float], column: Column, roles: _Roles, name: str) -> None:
    """What only looks harmless is believed where the times bear that out."""
    # Even numbered runs may each be of something else.
    suspects = roles["name"] + roles["number"]
    suspects += [each for each in roles["reading"] if not each.cells[0][:1].isdigit()]
    # An index shows less, as pandas gives one to any table.
    if all(_repeats(each) for each in roles["run"]) and not roles["input"]:
        suspects += [*roles["reading"], *filter(None, [column.titles]), *roles["counter"], *roles["run"]]
    counted = roles["run"] or roles["index"] or roles["input"]
    for suspect in suspects if times else []:
        swept = len(times) < _SHORT and not _repeats(suspect) and role_of(suspect) != "counter"
        if _are_near(times, _VERY_NEAR if swept and not counted else _NEAR) or _restates(suspect, times):
            continue
        if any(suspect is each for each in roles["run"]):
            raise UsageError(
                f"The run numbers in {name} repeat and the times are far apart, so it may hold several "
                "lists. Keep one list, or use --rows runs if all do the same work."
            )
        raise UsageError(
            f"{_differ(suspect, name)} and their times are far apart, so they may not be runs of one "
            f"workload. {_CHOICE}"
        )


def _are_near(times: list[float], factor: float) -> bool:
    """Four in five are within `factor` of the median. A cold first run does not count."""
    later = times[1:] if times[3:] and times[0] > max(times[1:]) and times[0] > 3 * times[1] else times
    middle = median(later)
    return 5 * sum(not middle / factor <= time <= middle * factor for time in later) <= len(later)


def _restates(column: Column, times: list[float]) -> bool:
    """As a rate does that is worked out from each time."""
    rates = [
        re.match(r"\d{1,15}(?:[.,]\d{1,15})?", cell) for cell in column.cells if RATE.search(column.heading)
    ]
    work = [float(rate[0].replace(",", ".")) * time for rate, time in zip(rates, times, strict=False) if rate]
    return bool(work) and max(work) <= _VERY_NEAR * min(work)


def _required(names: list[Column], name: str) -> list[Column]:
    if not names:
        raise UsageError(
            f"The rows of {name} have no distinct names. Add a column of names, or remove --rows."
        )
    return names
