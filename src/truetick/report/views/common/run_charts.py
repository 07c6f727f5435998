"""The charts of one side's runs: their distribution, and their course over time."""

from collections.abc import Iterator

from truetick.quantities import Unit
from truetick.report.blocks import Block
from truetick.report.charts import Charts, Distribution, OverTime
from truetick.report.readings import COUNTED, readings_of
from truetick.results.comparison import Side
from truetick.results.measurement import Measurement


def run_charts(side: Side | Measurement, median: float, unit: Unit, label: str) -> Iterator[Block]:
    readings = list(readings_of(side.processes, side.subject.clocks))
    if times := [reading.time for reading in readings if reading.phase in COUNTED]:
        series = [(f"{len(times):,} {label}", times)]
        yield Charts([Distribution(series, unit), OverTime(readings, median, unit)])
