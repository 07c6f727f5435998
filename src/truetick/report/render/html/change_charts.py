"""Charts of ratios: a change against its threshold, and latency over revisions."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from truetick.quantities import counted, format_percent
from truetick.report.charts import Intervals, OverRevisions
from truetick.report.numbers import change_cells, interval_name
from truetick.report.render.html.axes import fit_axis
from truetick.report.render.html.canvas import BAD, BAND, FAINT, GOOD, INK, PAPER, Drawing, svg_of
from truetick.report.render.text import printable

_MOST_LABELS = 15
_LONGEST_LABEL = 10


def intervals(chart: Intervals) -> Drawing:
    estimate, pairs = chart.estimate, chart.pairs
    band, band_legend = _band(chart.threshold)
    limit = [] if chart.limit is None else [1 + chart.limit]
    ends = [value for value in (estimate.ratio, estimate.low, estimate.high) if value]

    def draw(axes: Axes) -> None:
        logarithmic = fit_axis(
            axes, "x", [band[0] ** 1.5, band[1] ** 1.5, *limit, *ends, *pairs], ratios=True
        )
        axes.axvspan(*band, color=BAND, linewidth=0)
        axes.axvline(1, color=FAINT, linewidth=1)
        for value in limit:
            axes.axvline(value, color=BAD, dashes=(4, 3), linewidth=1.5)
        if estimate.low and estimate.high:
            axes.plot([estimate.low, estimate.high], [0, 0], "|-", color=INK, lw=2.5, ms=12, mew=2)
        axes.plot(estimate.ratio, 0, "o", color=INK, markersize=8, markeredgecolor=PAPER)
        _annotate(axes, chart.label, estimate.ratio, 0)
        if pairs:
            axes.plot(pairs, [1] * len(pairs), "|", color=FAINT, markersize=12, markeredgewidth=1.3)
            _annotate(axes, counted(len(pairs), "pair"), float(np.median(pairs)), 1)
        scale = ", log scale" if logarithmic else ""
        axes.set(ylim=(0.4 + bool(pairs), -0.75), yticks=[])
        axes.set_xlabel(f"change in latency (right is slower{scale})")

    bounded = f"its {interval_name(chart.confidence)}" if estimate.low else "no interval"
    legend = [("estimate", f"estimate, with {bounded}"), band_legend]
    legend += [] if chart.limit is None else [("limit", f"limit, +{format_percent(chart.limit)}")]
    caption = "Each tick is the typical change in one pair: a fresh process of each side."
    return Drawing(svg_of(draw, left=16), legend, caption if pairs else "")


def _band(threshold: float) -> tuple[tuple[float, float], tuple[str, str]]:
    """The ratios that count as the same, and their entry in the legend."""
    legend = "band", f"counts as the same (within {format_percent(threshold)})"
    return (1 / (1 + threshold), 1 + threshold), legend


def _annotate(axes: Axes, text: str, x: float, y: float) -> None:
    """Above the point, and towards the middle, so that it stays inside the chart."""
    across = (axes.transData + axes.transAxes.inverted()).transform((x, y))[0]
    side, shift = ("left", -6) if across < 0.25 else ("right", 6) if across > 0.75 else ("center", 0)
    axes.annotate(text, (x, y), (shift, 11), textcoords="offset points", horizontalalignment=side)


def over_revisions(chart: OverRevisions) -> Drawing:
    levels, ratios = list(chart.levels), list(chart.levels.values())
    steps = {levels.index(revision): step for revision, step in chart.steps.items() if revision in levels}
    names = [printable(revision[:_LONGEST_LABEL]) for revision in levels]
    band, band_legend = _band(chart.threshold)

    def draw(axes: Axes) -> None:
        logarithmic = fit_axis(axes, "y", [*band, *ratios], ratios=True)
        bottom, top = axes.get_ylim()
        # Room for a label over the highest point.
        axes.set_ylim(bottom, top * (top / bottom) ** 0.12 if logarithmic else top + 0.12 * (top - bottom))
        axes.set_xlim(-0.5, len(levels) - 0.5)
        axes.axhspan(*band, color=BAND, linewidth=0, zorder=0)
        axes.plot(ratios, "o-", color=FAINT, linewidth=1.2, markersize=5)
        for place, step in steps.items():
            colour, marker = GOOD if levels[place] in chart.fixes else BAD, "^" if step.ratio > 1 else "v"
            axes.plot([place - 1, place], ratios[place - 1 : place + 1], color=colour, linewidth=2.5)
            axes.plot(place, ratios[place], marker, color=colour, markersize=12, markeredgecolor=PAPER)
            _annotate(axes, str(change_cells(step)[0]), place, max(ratios[place - 1 : place + 1]))
        labelled = _labelled(len(levels), [*steps, 0, len(levels) - 1])
        axes.set_xticks(labelled, [names[place] for place in labelled], rotation=45, ha="right")
        for label, place in zip(axes.get_xticklabels(), labelled, strict=True):
            label.set(rotation_mode="anchor", **({"color": INK, "weight": "bold"} if place in steps else {}))

    legend = [("revision", "measured revision"), band_legend]
    legend += (
        [("culprit", "made it worse")] if any(levels[place] not in chart.fixes for place in steps) else []
    )
    legend += [("fix", "made it better")] if any(levels[place] in chart.fixes for place in steps) else []
    return Drawing(svg_of(draw, left=68, bottom=18 + 5.5 * max(map(len, names))), legend, chart.caption)


def _labelled(count: int, wanted: Sequence[int]) -> list[int]:
    """The places that get a label: as many as fit, and first those that are wanted."""
    chosen: list[int] = []
    for place in (*wanted, *range(count)):
        if all(abs(place - other) >= count / _MOST_LABELS for other in chosen):
            chosen.append(place)
    return sorted(chosen)
