"""Decides what the rows of a plain file are. They are runs only where nothing else can tell them apart."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import median
from typing import Literal

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import QUANTITY, TIME_WORD, unit_in
from truetick.importers.common.records import Recorded, Times
from truetick.importers.times import words
from truetick.importers.times.column import Column, contrast
from truetick.importers.times.named import benchmarks_of, statistics_of
from truetick.importers.times.operators import operators_of
from truetick.importers.times.values import MISSING, times_of
from truetick.importers.times.words import says, says_only, statistic_in, words_of
from truetick.results.document import Finding

#: What a column beside the times does:
#: - `run` and `index` count the runs or stamp them, and `input` names the data of each;
#: - `rate` only restates the time;
#: - `operator` and `benchmark` name the rows;
#: - `name` and `number` tell rows apart in some way that is not known;
#: - `reading` and `counter` look harmless, as a temperature or a step does, but may be what was varied.
_Role = Literal[
    "run", "index", "input", "rate", "operator", "benchmark", "name", "number", "reading", "counter"
]
_Roles = defaultdict[_Role, list[Column]]

_STAMP = re.compile(r"(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T,]{1,2})?\d\d?:\d\d")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}")
_MODEL = re.compile(r"(?i)\.(?:onnx|tflite|pte?|pth|gguf|xml|engine|plan|param|so)$|^\d+(?:x\d+)+$")
_RATE = re.compile(r"(?i)throughput|fps|qps|(?:/|per[ _]?)s(?:ec(?:ond)?)?\b")
_FILE = re.compile(r"(?i)\.(?:jpe?g|png|bmp|wav|flac|mp[34]|npy)\b")
_COUNTED = re.compile(r"([^\W\d_]{0,12})[\W_]{0,3}(\d{1,15})(?:/\d{1,15})?:?")
_AMOUNT = re.compile(r"(?i)[\d.,]{1,30} ?(?:%|[kmg]i?b|fps)")
#: Up to here, 1, 2, 3 under such a heading as "batch" may as well be sizes.
_LONGEST_SWEEP = 4
#: Runs of one workload mostly lie within these factors of their median. The narrow one is for a short table
#: in which each row has its own value of something, as in a sweep.
_NEAR, _VERY_NEAR, _SHORT = 1.5, 1.15, 20
_CHOICE = (
    "Give --rows benchmarks if each stands alone, --rows operators if they add up to one run, or --rows runs "
    "if all do the same work."
)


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
        return _runs(column, roles, name, hints)
    others = roles["number"] or roles["reading"] or [*filter(None, [column.titles])]
    others = others or roles["counter"] or roles["index"] or roles["input"]
    if kind == "operators":
        names = roles["operator"] + roles["name"] or roles["benchmark"] or others
        settings = [each for each in roles["benchmark"] if not any(each is other for other in names)]
        return [operators_of(column, _required(names, name), settings, roles["run"], name, hints)]
    names = roles["benchmark"] + roles["name"] + roles["operator"]
    # Beside one row for each name, an unknown number is a result. Otherwise it may be a setting.
    if names and not roles["run"] and _repeats(names):
        names += roles["number"]
    return benchmarks_of(column, _required(names or others, name), name, hints)


def _repeats(columns: list[Column]) -> bool:
    return len(set(zip(*(each.cells for each in columns), strict=False))) < len(columns[0].cells)


def _kind(column: Column, roles: _Roles, name: str) -> str:
    if roles["operator"]:
        return "operators"
    if any(words.are_layers(each.cells) for each in roles["name"]):
        return "operators"
    if roles["benchmark"]:
        return "benchmarks"
    numbered = any(not _repeats([each]) for each in roles["run"])
    unknown = [
        each for each in roles["name"] + roles["number"] if not numbered or "name" in each.heading.lower()
    ]
    if column.titles and _titles_name_rows(column.titles):
        unknown.append(column.titles)
    if not unknown:
        return "runs"
    # Figures for each name are true, whatever the names are of.
    if roles["name"] and all(min(Counter(each.cells).values()) > 2 for each in unknown):
        return "benchmarks"
    raise UsageError(f"{_differ(unknown[0], name)}, so they may not be runs of one workload. {_CHOICE}")


def _titles_name_rows(titles: Column) -> bool:
    """As "model: a" and "model: b" do, each above one time."""
    naming = words.BENCHMARK | words.OPERATOR | {"name"}
    bare = {_COUNTED.sub(lambda m: "" if says(m[1], words.RUN) else m[0], cell) for cell in titles.cells[:99]}
    return len(bare) == len(titles.cells[:99]) and all(says(cell, naming) for cell in bare)


def _differ(column: Column, name: str) -> str:
    first, second, *_ = dict.fromkeys(column.cells)
    return f"The rows of {name} differ in {column.heading[:40] or 'a number'!r} ({first[:30]!r}, {second[:30]!r})"


def _runs(column: Column, roles: _Roles, name: str, hints: Hints) -> list[Recorded]:
    if hints.rows is None:
        if statistic_in(column.title) and len(column.cells) == 1:
            return benchmarks_of(column, [], name, hints)
        _require_a_title_of_runs(column, roles, name)
    found: Times = times_of(column, name, hints)
    times = [float(value) for value in found.values] if column.beside or column.titles else []
    labels = [*roles["name"], *filter(None, [column.titles])]
    if hints.rows is None:
        if groups := next((each for each in labels if contrast(each, times)), None):
            return benchmarks_of(column, [groups], name, hints)
        _require_alike(times, column, roles, name)
    if apart := next(filter(None, (contrast(each, times) for each in [*column.beside, *labels])), None):
        message = f"{apart}, and these figures mix them. Keep the rows of one."
        found.findings.append(Finding("mixed-runs", "warning", message))
    return [found]


def _require_a_title_of_runs(column: Column, roles: _Roles, name: str) -> None:
    statistic = statistic_in(column.title)
    # A numbered run's total is its time.
    if statistic and not (statistic == "total" and roles["run"]):
        raise UsageError(
            f"{name} has only statistics, under {column.title[:40]!r}, and nothing says what each is of. "
            "Give the tool's whole output, with its names. Only if each stands for a run of one workload, "
            "give --rows runs."
        )
    counted = roles["run"] or roles["index"] or roles["counter"] or roles["input"] or not column.cells[1:]
    foreign = words.subject_of(column.title) if column.of_records else says(column.title, words.OPERATOR)
    if foreign and not counted:
        raise UsageError(
            f"Nothing in {name} says that the rows under {column.title[:40]!r} are runs of one workload. If "
            "they were cut from a tool's output, give all of that. If they are runs, give --rows runs."
        )


def _require_alike(times: list[float], column: Column, roles: _Roles, name: str) -> None:
    """What only looks harmless is believed where the times bear that out."""
    counters = roles["run"] + roles["index"] + roles["input"]
    # Even numbered runs may each be of something else.
    suspects = roles["name"] + [each for each in roles["reading"] if not each.cells[0][:1].isdigit()]
    if all(_repeats([each]) for each in roles["run"]) and not (roles["index"] or roles["input"]):
        suspects += [*roles["reading"], *filter(None, [column.titles]), *roles["counter"], *counters]
    if not suspects or not times:
        return
    # The first run is often a cold one.
    later = times[1:] if times[3:] and times[0] > max(times[1:]) and times[0] > 3 * times[1] else times
    middle = median(later)
    for suspect in suspects:
        swept = len(times) < _SHORT and not _repeats([suspect]) and _role(suspect) != "counter"
        factor = _VERY_NEAR if swept and not counters else _NEAR
        if 5 * sum(not middle / factor <= time <= middle * factor for time in later) <= len(later):
            continue
        if any(suspect is each for each in counters):
            raise UsageError(
                f"The run numbers in {name} repeat and the times are far apart, so it may hold several lists. "
                "Keep one list, or give --rows runs if all do the same work."
            )
        raise UsageError(
            f"{_differ(suspect, name)} and their times are far apart, so they may not be runs of one "
            f"workload. {_CHOICE}"
        )


def _required(names: list[Column], name: str) -> list[Column]:
    if not names:
        raise UsageError(
            f"The rows of {name} have no names that differ. Give its names too, or leave --rows out."
        )
    return names


def _holds_statistics(column: Column) -> bool:
    labels = set(column.cells)
    # Under a heading such as "sparsity", 50% is no median.
    if all(label[:1].isdigit() and label.endswith("%") for label in labels) and words.subject_of(
        column.heading
    ):
        return False
    if column.heading == "statistic" or 1 < len(labels) < 100:
        return 2 * sum(map(words.names_a_statistic, labels)) > len(labels)
    return False


def _role(column: Column) -> _Role:
    heading, cells = column.heading, [cell for cell in column.cells if not MISSING.fullmatch(cell)]
    if not cells or _RATE.search(heading):
        return "rate"
    if says(heading, words.BENCHMARK) and all(map(_AMOUNT.fullmatch, cells)):
        return "benchmark"
    if not says(heading, words.BENCHMARK):
        if all(map(_STAMP.match, cells)):
            return "index"
        if all(map(_AMOUNT.fullmatch, cells)) or all(map(_DATE.fullmatch, cells)):
            return "reading"
    if all(map(QUANTITY.fullmatch, cells)):
        role = _role_of_numbers(heading, cells)
        return "reading" if role == "number" and column.trailing else role
    counted = [_COUNTED.fullmatch(cell) for cell in cells]
    if all(counted) and len(stems := {match[1] for match in counted if match}) == 1:
        role = _role_of_numbers(stems.pop() or heading, [match[2] for match in counted if match])
        naming = says(heading, words.OPERATOR | words.BENCHMARK)
        if role in ("run", "index", "counter", "input", "operator") and not naming:
            return role
    if says(heading, words.OPERATOR):
        return "operator"
    if says(heading, words.BENCHMARK) or all(map(_MODEL.search, cells)):
        return "benchmark"
    if all(map(_FILE.search, cells)):
        return "input"
    return "reading" if says(heading, words.INPUT) and not words.are_layers(cells) else "name"


def _role_of_numbers(heading: str, cells: list[str]) -> _Role:
    whole = sorted({int(cell) for cell in cells}) if all(map(str.isdecimal, cells)) else []
    counts_up = bool(whole) and sum(b - a == 1 for a, b in pairwise(whole)) >= 0.8 * (len(whole) - 1)
    spoken = set(words_of(heading))
    if whole and spoken & words.RUN and spoken <= words.RUN | words.INDEX | words.COUNTER | words.TIMING:
        return "run" if counts_up else "counter"
    if counts_up and spoken <= words.INDEX:
        return "index"
    if whole and spoken - {"column"} and spoken <= words.INDEX | words.COUNTER:
        if not spoken & {"batch", "test", "n"}:
            return "counter" if counts_up else "reading"
        if counts_up and len(whole) == len(cells) and (whole[0] == 0 or len(whole) > _LONGEST_SWEEP):
            return "counter"
    if says_only(heading, frozenset({"column"})) and not unit_in(heading):
        return "index" if _is_a_clock(cells) else "reading" if cells[0][-1].isalpha() else "number"
    if re.search("(?i)stamp", heading):
        return "index"
    if says(heading, words.READING) or unit_in(heading) or TIME_WORD.search(heading) or "%" in heading:
        return "index" if says(heading, words.TIMING) and _is_a_clock(cells) else "reading"
    if says(heading, words.BENCHMARK):
        return "benchmark"
    if counts_up and spoken & words.OPERATOR:
        return "operator"
    if says(heading, words.INPUT):
        return "input" if counts_up else "reading"
    return "reading" if cells[0][-1].isalpha() else "number"


def _is_a_clock(cells: list[str]) -> bool:
    """Rising, and with more digits than a setting has."""
    if not all(re.fullmatch(r"\d{1,18}(?:\.\d+)?", cell) for cell in cells):
        return False
    fine = any(len(cell.replace(".", "").strip("0")) > 3 and float(cell) % 8 for cell in cells)
    return fine and all(float(a) <= float(b) for a, b in pairwise(cells))
