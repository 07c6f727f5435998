"""Decides what the rows of a plain file are. They are runs only where nothing else can tell them apart."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from typing import Literal

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import QUANTITY, TIME_WORD, unit_in
from truetick.importers.common.records import Recorded, Times
from truetick.importers.times import words
from truetick.importers.times.column import Column, mixed_conditions
from truetick.importers.times.named import benchmarks_of, statistics_of
from truetick.importers.times.operators import operators_of
from truetick.importers.times.values import MISSING, times_of
from truetick.importers.times.words import says, says_only, statistic_in, words_of

#: What a column beside the times does. An `index` or an `input` is of each run, as a `reading` is, but
#: shows that there are runs. A `name` or a `number` tells rows apart in some way that is not known.
_Role = Literal["run", "index", "input", "reading", "operator", "benchmark", "name", "number"]
_Roles = defaultdict[_Role, list[Column]]

_STAMP = re.compile(r"\d{2,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d")
_FILE = re.compile(r"(?i)\.(?:jpe?g|png|bmp|wav|flac|mp[34]|npy)\b")
_COUNTED = re.compile(r"([^\W\d_]{0,12})[\W_]{0,3}(\d{1,15})(?:/\d{1,15})?:?")
_AMOUNT = re.compile(r"(?i)[\d.,]{1,30} ?(?:%|[kmg]i?b|fps)")
#: Up to here, 1, 2, 3 under such a heading as "batch" may as well be sizes.
_LONGEST_SWEEP = 4


def recorded_in(column: Column, name: str, hints: Hints) -> list[Recorded]:
    found = _read(column, name, hints)
    for recorded in found:
        recorded.picked = column.picked
    return found


def _read(column: Column, name: str, hints: Hints) -> list[Recorded]:
    for other in column.beside:
        if _holds_statistics(other) and hints.rows != "operators":
            return [statistics_of(column, other, name, hints)]
    roles: _Roles = defaultdict(list)
    for other in column.beside:
        if len(set(other.cells)) > 1 and not any(other is each for each in column.figures.values()):
            roles[_role(other)].append(other)
    kind = hints.rows or _kind(column, roles, name)
    if kind == "runs":
        return [_runs(column, roles, name, hints)]
    if kind == "operators":
        names = roles["operator"] + roles["name"] or roles["benchmark"] or roles["number"] or roles["index"]
        settings = [each for each in roles["benchmark"] if not any(each is other for other in names)]
        return [operators_of(column, _required(names, name), settings, roles["run"], name, hints)]
    names = roles["benchmark"] + roles["name"] + roles["operator"]
    # Beside one row for each name, an unknown number is a result. Otherwise it may be a setting.
    if len(set(zip(*(each.cells for each in names), strict=True))) < len(column.cells):
        names += [each for each in roles["number"] if not roles["run"]]
    return benchmarks_of(column, _required(names or roles["index"] or roles["input"], name), name, hints)


def _kind(column: Column, roles: _Roles, name: str) -> str:
    if roles["operator"]:
        return "operators"
    if any(words.are_layers(each.cells) for each in roles["name"]):
        return "operators"
    if roles["benchmark"]:
        return "benchmarks"
    numbered = any(len(set(each.cells)) == len(each.cells) for each in roles["run"])
    unknown = [
        each for each in roles["name"] + roles["number"] if not numbered or "name" in each.heading.lower()
    ]
    if not unknown:
        return "runs"
    # Figures for each name are true, whatever the names are of.
    if roles["name"] and all(min(Counter(each.cells).values()) > 2 for each in unknown):
        return "benchmarks"
    first, second, *_ = dict.fromkeys(unknown[0].cells)
    raise UsageError(
        f"The rows of {name} differ in {unknown[0].heading[:40] or 'a number'!r} ({first[:30]!r}, "
        f"{second[:30]!r}), so they may not be runs of one workload. Give --rows benchmarks if each stands "
        "alone, --rows operators if they add up to one run, or --rows runs if all do the same work."
    )


def _runs(column: Column, roles: _Roles, name: str, hints: Hints) -> Recorded:
    statistic = statistic_in(column.title)
    if statistic and len(column.cells) == 1 and hints.rows is None:
        return benchmarks_of(column, [], name, hints)[0]
    # A numbered run's total is its time.
    if hints.rows is None and statistic and not (statistic == "total" and roles["run"]):
        raise UsageError(
            f"{name} has only statistics, under {column.title[:40]!r}, and nothing says what each is of. "
            "Give the tool's whole output, with its names. Only if each stands for a run of one workload, "
            "give --rows runs."
        )
    shown = roles["run"] or roles["index"] or roles["input"] or not column.of_records or not column.cells[1:]
    if hints.rows is None and not shown and words.subject_of(column.title):
        raise UsageError(
            f"Nothing in {name} says that the rows under {column.title[:40]!r} are runs of one workload. If "
            "they were cut from a tool's output, give all of that. If they are runs, give --rows runs."
        )
    times: Times = times_of(column, name, hints)
    times.findings += mixed_conditions(column, [float(value) for value in times.values])
    return times


def _required(names: list[Column], name: str) -> list[Column]:
    if not names:
        raise UsageError(
            f"The rows of {name} have no names that differ. Give its names too, or leave --rows out."
        )
    return names


def _holds_statistics(column: Column) -> bool:
    labels = set(column.cells)
    if column.heading == "statistic" or 1 < len(labels) < 100:
        return 2 * sum(map(words.names_a_statistic, labels)) > len(labels)
    return False


def _role(column: Column) -> _Role:
    heading, cells = column.heading, [cell for cell in column.cells if not MISSING.fullmatch(cell)]
    if not cells or all(map(_AMOUNT.fullmatch, cells)):
        return "reading"
    if all(map(_STAMP.match, cells)) and not says(heading, words.BENCHMARK):
        return "index"
    if all(map(QUANTITY.fullmatch, cells)):
        return _role_of_numbers(heading, cells)
    counted = [_COUNTED.fullmatch(cell) for cell in cells]
    if all(counted) and len(stems := {match[1] for match in counted if match}) == 1:
        role = _role_of_numbers(stems.pop() or heading, [match[2] for match in counted if match])
        if role in ("run", "index", "input", "operator") and not says(
            heading, words.OPERATOR | words.BENCHMARK
        ):
            return role
    if says(heading, words.OPERATOR):
        return "operator"
    if says(heading, words.BENCHMARK):
        return "benchmark"
    return "input" if says(heading, words.INPUT) or all(map(_FILE.search, cells)) else "name"


def _role_of_numbers(heading: str, cells: list[str]) -> _Role:
    whole = sorted({int(cell) for cell in cells}) if all(map(str.isdecimal, cells)) else []
    counts_up = bool(whole) and sum(b - a == 1 for a, b in pairwise(whole)) >= 0.8 * (len(whole) - 1)
    spoken = set(words_of(heading))
    if whole and spoken & words.RUN and spoken <= words.RUN | words.INDEX | words.TIMING:
        return "run"
    if whole and spoken <= words.INDEX:
        if not spoken & {"batch", "test", "n"}:
            if counts_up or spoken - {"column"}:
                return "index"
        elif counts_up and len(whole) == len(cells) and (whole[0] == 0 or len(whole) > _LONGEST_SWEEP):
            return "index"
    if says_only(heading, frozenset({"column"})) and not unit_in(heading):
        return "index" if _is_a_clock(cells) else "reading" if cells[0][-1].isalpha() else "number"
    if re.search("(?i)stamp", heading):
        return "index"
    if says(heading, words.READING) or unit_in(heading) or TIME_WORD.search(heading) or "%" in heading:
        return "reading"
    if says(heading, words.BENCHMARK):
        return "benchmark"
    if counts_up and spoken & words.OPERATOR:
        return "operator"
    return "input" if says(heading, words.INPUT) else "reading" if cells[0][-1].isalpha() else "number"


def _is_a_clock(cells: list[str]) -> bool:
    """Rising, and with more digits than a setting has."""
    if not all(re.fullmatch(r"\d{1,18}(?:\.\d+)?", cell) for cell in cells):
        return False
    fine = any(len(cell.replace(".", "").strip("0")) > 3 and float(cell) % 8 for cell in cells)
    return fine and all(float(a) <= float(b) for a, b in pairwise(cells))
