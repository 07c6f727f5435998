"""pyperf's JSON: for each benchmark, processes with values that are each the mean of a loop, in seconds."""

from decimal import Decimal
from typing import Annotated

import msgspec

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.common.records import Recorded, Times
from truetick.importers.common.source import Source

_Loops = Annotated[int, msgspec.Meta(gt=0, lt=2**40)]


class _Metadata(msgspec.Struct, frozen=True):
    name: str | None = None
    unit: str | None = None
    loops: _Loops | None = None
    inner_loops: _Loops | None = None


class _PyperfRun(msgspec.Struct):
    values: list[float] = []
    metadata: _Metadata = _Metadata()


class _Benchmark(msgspec.Struct):
    runs: list[_PyperfRun]
    metadata: _Metadata = _Metadata()


class _PyperfSuite(msgspec.Struct):
    version: str | int
    benchmarks: Annotated[list[_Benchmark], msgspec.Meta(min_length=1)]
    metadata: _Metadata = _Metadata()


def read(source: Source, hints: Hints) -> list[Recorded]:
    suite = source.parse_json(_PyperfSuite, "pyperf's JSON")
    if suite.version not in ("1.0", 6):
        raise UsageError(
            f"{source.name} has pyperf's format version {suite.version!r}, and this truetick reads 1.0. "
            "Upgrade truetick."
        )
    return [_times(benchmark, suite.metadata, source.name) for benchmark in suite.benchmarks]


def _times(benchmark: _Benchmark, common: _Metadata, name: str) -> Times:
    own = benchmark.metadata
    unit = own.unit or common.unit or "second"
    if unit != "second":
        raise UsageError(
            f"{name} holds values in the unit {unit!r}, not times. Record without tracking memory."
        )
    # Calibration runs have warm-ups only.
    runs = [run for run in benchmark.runs if run.values]

    def batch(run: _PyperfRun) -> int:
        loops = run.metadata.loops or own.loops or common.loops or 1
        return loops * (run.metadata.inner_loops or own.inner_loops or common.inner_loops or 1)

    return Times(
        tool="pyperf",
        label=own.name or common.name,
        values=[Decimal(repr(seconds)).scaleb(9) for run in runs for seconds in run.values],
        processes=[(len(run.values), batch(run)) for run in runs],
        notes=["pyperf's warm-ups and calibration are left out."],
    )
