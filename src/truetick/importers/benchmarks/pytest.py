"""pytest-benchmark's JSON, in seconds for one iteration, and its table. A saved run may have no rounds."""

import re
from collections import Counter
from decimal import Decimal
from typing import Annotated

import msgspec

from truetick.importers.common.hints import Hints
from truetick.importers.common.numerals import floats, whole_number
from truetick.importers.common.records import Recorded, Statistics, Times, damaged
from truetick.importers.common.source import Source
from truetick.quantities import NS_IN

_TOOL = "pytest-benchmark"
_HEADING = re.compile(r"Name \(time in ([mun]?s)\) +(.+)")
#: Each figure's ratio to the best.
_RATIO = re.compile(r"(?<=\d) \((?:>?[\d.,]+|inf)\)")
_Count = Annotated[int, msgspec.Meta(gt=0, lt=2**40)]


class _Rounds(msgspec.Struct):
    mean: float
    median: float
    min: float
    max: float
    rounds: _Count
    iterations: _Count = 1
    data: list[float] = []


class _Test(msgspec.Struct):
    name: str
    fullname: str
    stats: _Rounds


class _PytestRun(msgspec.Struct):
    benchmarks: Annotated[list[_Test], msgspec.Meta(min_length=1)]


def read(source: Source, hints: Hints) -> list[Recorded]:
    tests = source.parse_json(_PytestRun, "pytest-benchmark's JSON").benchmarks
    uses = Counter(test.name for test in tests)
    found = [_recorded(test.stats) for test in tests]
    for test, recorded in zip(tests, found, strict=True):
        recorded.tool, recorded.named = _TOOL, True
        recorded.label = test.name if uses[test.name] == 1 else test.fullname
    return found


def read_table(source: Source, hints: Hints) -> list[Recorded]:
    """Each group of tests has its own table and unit, and --benchmark-columns chooses the columns."""
    name, what = source.name, f"the table of {_TOOL}"
    found: list[Recorded] = []
    keys, size, rules = list[str](), 0, 2
    for line in filter(None, source.lines):
        if heading := _HEADING.fullmatch(line):
            keys, size, rules = re.split(r"  +", heading[2].lower()), NS_IN[heading[1]], 0
        elif line.startswith("---"):
            rules += 1
        elif rules == 1:
            label, *cells = _RATIO.sub("", line).rsplit(maxsplit=len(keys))
            if len(cells) < len(keys):
                raise damaged(name, what, f"the row {line[:60]!r} is incomplete")
            row = dict(zip(keys, cells, strict=True))
            recorded = Statistics(tool=_TOOL, label=label, named=True, step=size / 10**4)
            for key in row.keys() & {"mean", "median", "min", "max"}:
                setattr(recorded, key, size * floats([row[key]], name, ".")[0])
            recorded.count = whole_number(row.get("rounds", ""))
            found.append(recorded)
    if rules < 2 or not found:
        raise damaged(name, what, "it is cut off")
    return found


def _recorded(stats: _Rounds) -> Recorded:
    if stats.data:
        values = [Decimal(repr(seconds)).scaleb(9) for seconds in stats.data]
        return Times(values=values, processes=[(len(values), stats.iterations)])
    mean, median, low, high = (1e9 * seconds for seconds in (stats.mean, stats.median, stats.min, stats.max))
    return Statistics(
        mean,
        median,
        low,
        high,
        stats.rounds,
        notes=["For the time of each round, and an interval, add --benchmark-save-data."],
    )
