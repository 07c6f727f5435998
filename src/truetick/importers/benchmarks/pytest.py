"""pytest-benchmark's JSON, in seconds for one iteration. A saved run has statistics, and no rounds."""

from collections import Counter
from decimal import Decimal
from typing import Annotated

import msgspec

from truetick.importers.common.hints import Hints
from truetick.importers.common.records import Recorded, Statistics, Times
from truetick.importers.common.source import Source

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


class _Session(msgspec.Struct):
    benchmarks: Annotated[list[_Test], msgspec.Meta(min_length=1)]


def read(source: Source, hints: Hints) -> list[Recorded]:
    tests = source.parse_json(_Session, "pytest-benchmark's JSON").benchmarks
    uses = Counter(test.name for test in tests)
    found = [_recorded(test.stats) for test in tests]
    for test, recorded in zip(tests, found, strict=True):
        recorded.tool, recorded.named = "pytest-benchmark", True
        recorded.label = test.name if uses[test.name] == 1 else test.fullname
    return found


def _recorded(stats: _Rounds) -> Recorded:
    if stats.data:
        values = [Decimal(repr(seconds)).scaleb(9) for seconds in stats.data]
        return Times(values=values, processes=[(len(values), stats.iterations)])
    mean, median, low, high = (1e9 * seconds for seconds in (stats.mean, stats.median, stats.min, stats.max))
    return Statistics(
        mean, median, low, high, stats.rounds, notes=["--benchmark-save-data keeps each round."]
    )
