"""Draws a distribution as bars of text."""

import math
from collections.abc import Iterator

from truetick.report.blocks import Table
from truetick.report.charts import Charts, Distribution
from truetick.report.numbers import Scale

_BINS = 8
_LONGEST_BAR = 30
_FEWEST_SAMPLES = 10


def histograms(charts: Charts, brick: str = "█") -> list[Table]:
    """Text has room for one series, and no other chart."""
    single = (chart for chart in charts.items if isinstance(chart, Distribution) and len(chart.series) == 1)
    return [table for chart in single for table in _histogram(chart, brick)]


def _histogram(chart: Distribution, brick: str) -> Iterator[Table]:
    import numpy as np  # Slow to import, and many reports have no histogram.

    values = np.array(chart.series[0][1])
    if values.size < _FEWEST_SAMPLES:
        return
    scale = chart.scale or Scale(values.min(), chart.unit)
    # A few spikes would squeeze everything else into one bar, so they get a row of their own.
    top = float(np.percentile(values, 98, method="higher"))
    counts, edges = np.histogram(values[values <= top], _BINS)
    labels = [scale.number(edge) for edge in edges]
    rows: dict[str, int] = {}
    for label, count in zip(labels, counts, strict=False):
        rows[label] = rows.get(label, 0) + int(count)
    if len(rows) < 2 or top == values.min():
        return
    if beyond := int(np.count_nonzero(values > top)):
        rows[f"over {labels[-1]}"] = beyond
    tallest = max(rows.values())
    bars = [(label, f"{n:,}", brick * math.ceil(_LONGEST_BAR * n / tallest)) for label, n in rows.items()]
    yield Table([f"from {scale.name}", "samples", ""], bars, "rrl")
