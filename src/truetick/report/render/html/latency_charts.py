"""Charts of runs: how they are distributed, and how they went over time."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from truetick.quantities import counted, scale_for, significant
from truetick.report.charts import Distribution, OverTime
from truetick.report.readings import COUNTED
from truetick.report.render.html.axes import NARROWEST, count_axis, distinct, dots, fit_axis
from truetick.report.render.html.canvas import BAD, BAND, FAINT, INK, NEW, OLD, Drawing, svg_of
from truetick.results.values import Array

_TAIL_PERCENTILE = 98
_MOST_BANDS = 40
#: How each kind of reading is drawn: its legend, marker, colour and whether it is filled.
_MARKERS = {
    "warm-up": ("warm-up, not counted", "o", FAINT, False),
    "first-run": ("first run, not counted", "^", INK, True),
    "repaired": ("repaired", "D", BAD, False),
    "set-aside": ("impossible, set aside", "x", BAD, True),
}


def distribution(chart: Distribution) -> Drawing:
    sides, unit = chart.series, chart.unit
    name, size = scale_for(float(np.median(sides[0][1])), unit)
    series = [np.array(times) / size for _, times in sides]
    low, highest = min(times.min() for times in series), max(times.max() for times in series)
    # A few spikes would squeeze everything else into one bar.
    top = max(float(np.percentile(times, _TAIL_PERCENTILE, method="higher")) for times in series)
    top = min(highest, top + (top - low) / 4)

    def draw(axes: Axes) -> None:
        logarithmic = fit_axis(axes, "x", [low, top])
        edges = _bin_edges(series, low, top, logarithmic)
        axes.set_xlim(min(axes.get_xlim()[0], edges[0]), max(axes.get_xlim()[1], edges[-1]))
        for times, colour, fill in zip(series, (OLD, NEW), (0.45, 0.1), strict=False):
            shares = 100 * np.histogram(times, edges)[0] / times.size
            axes.stairs(shares, edges, fill=True, color=colour, alpha=fill, linewidth=0)
            if colour == NEW:
                axes.stairs(np.where(shares > 0, shares, np.nan), edges, color=NEW, linewidth=1.8)
            axes.axvline(float(np.median(times)), color=colour if sides[1:] else INK, dashes=(4, 3), lw=1)
        count_axis(axes, "y")
        axes.set(xlabel=f"latency, {name}" + _scale_note(logarithmic), ylabel="% of samples")

    beyond = sum(int(np.count_nonzero(times > top)) for times in series)
    cut = f"Not drawn: {counted(beyond, 'slower sample')}, up to {significant(highest)} {name}."
    legend = [(look, label) for look, (label, _) in zip(("old", "new"), sides, strict=False)]
    return Drawing(svg_of(draw, left=46), [*legend, ("dashes", "median")], cut if beyond else "")


def _bin_edges(series: Sequence[Array], low: float, top: float, logarithmic: bool) -> Array:
    count = min(70, max(12, round(2 * math.sqrt(sum(times.size for times in series)))))
    if logarithmic:
        return np.geomspace(low, top, count + 1)
    values = np.unique(np.concatenate(series))
    # On a coarse clock, bins that hold unequal numbers of its steps would show a false comb.
    span = max(top - low, NARROWEST * abs(top)) or 1
    step = max(float(np.diff(values).min()) if values.size > 1 else span / count, span / 1e6)
    width = step * max(1, round(span / count / step))
    return low - step / 2 + width * np.arange(int((top - low + step / 2) // width) + 2)


def over_time(chart: OverTime) -> Drawing:
    readings, median = chart.readings, chart.median
    name, size = scale_for(median, chart.unit)
    places, times = np.arange(1, len(readings) + 1), np.array([r.time for r in readings]) / size
    phases, processes = np.array([r.phase for r in readings]), np.array([r.process for r in readings])
    possible = times[phases != "set-aside"]
    starts = [0, *(np.flatnonzero(np.diff(processes)) + 1), len(readings)]
    banded = 2 < len(starts) <= _MOST_BANDS

    def draw(axes: Axes) -> None:
        logarithmic = fit_axis(axes, "y", [possible.min(), possible.max()])
        axes.set_xlim(0.5 - 0.02 * len(readings), 0.5 + 1.02 * len(readings))
        count_axis(axes, "x")
        for start, end in zip(starts[1::2], starts[2::2], strict=False) if banded else ():
            axes.axvspan(start + 0.5, end + 0.5, color=BAND, linewidth=0, zorder=0)
        shown = np.where(phases == "set-aside", axes.get_ylim()[1], times)
        taken = np.isin(phases, COUNTED)
        dots(axes, places[taken], shown[taken], OLD, 5 if len(readings) < 100 else 3)
        for phase, (_, marker, colour, filled) in _MARKERS.items():
            xs, ys = distinct(axes, places[phases == phase], shown[phases == phase], 6)
            face, points = colour if filled else "none", 4 if phase == "warm-up" else 7
            axes.plot(xs, ys, marker, color=colour, markerfacecolor=face, markersize=points, zorder=1.9)
        axes.axhline(median / size, color=INK, dashes=(4, 3), linewidth=1)
        axes.set(xlabel="readings, in the order taken", ylabel=name + _scale_note(logarithmic))

    legend = [("sample", "sample"), *((phase, _MARKERS[phase][0]) for phase in _MARKERS if phase in phases)]
    notes = [
        "Each stripe is a fresh process." if banded else "",
        "Impossible readings are drawn at the top, not to scale." if "set-aside" in phases else "",
    ]
    return Drawing(svg_of(draw, left=64), [*legend, ("dashes", "median")], " ".join(notes).strip())


def _scale_note(logarithmic: bool) -> str:
    return " (log scale)" if logarithmic else ""
