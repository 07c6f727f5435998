"""Charts of ratios: a change against its threshold, and latency over revisions."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from truetick.analysis.compare.verdict import summarise_pair
from truetick.report.blocks import Chart
from truetick.report.render.html.axes import fit_axis
from truetick.report.render.html.canvas import BAD, BAND, FAINT, INK, NEW, OLD, PAPER, svg_of
from truetick.report.render.text import printable
from truetick.report.views.wording import confidence_text, size_of_change
from truetick.results.bisection import Bisection, Search
from truetick.results.comparison import Change, Estimate, Sides
from truetick.results.quantities import counted, format_percent

_MOST_LABELS = 15
_LONGEST_LABEL = 10


def interval(change: Change, sides: Sides) -> Chart:
    own = Estimate(change.ratio, change.low, change.high)
    estimates = {"typical run": change.typical, "mean": change.mean}
    estimates["mean" if change.basis == "mean" else "typical run"] = own
    rows = {label: estimate for label, estimate in estimates.items() if estimate}
    pairs = _pair_ratios(sides) if change.pairs else []
    band = 1 / (1 + change.threshold), 1 + change.threshold
    limit = [1 + change.gate.limit] if change.gate else []
    ends = [value for row in rows.values() for value in (row.ratio, row.low, row.high) if value]

    def draw(axes: Axes) -> None:
        logarithmic = fit_axis(
            axes, "x", [band[0] ** 1.5, band[1] ** 1.5, *limit, *ends, *pairs], ratios=True
        )
        axes.axvspan(*band, color=BAND, linewidth=0)
        axes.axvline(1, color=FAINT, linewidth=1)
        for value in limit:
            axes.axvline(value, color=BAD, dashes=(4, 3), linewidth=1.5)
        for place, (label, row) in enumerate(rows.items()):
            colour = NEW if row is own else FAINT
            if row.low and row.high:
                axes.plot([row.low, row.high], [place] * 2, "|-", color=colour, lw=2.5, ms=12, mew=2)
            axes.plot(row.ratio, place, "o", color=colour, markersize=8, markeredgecolor=PAPER)
            size, _ = size_of_change(row.ratio, row.low, row.high, signed=True)
            _annotate(axes, f"{label}: {size}", row.ratio, place)
        if pairs:
            axes.plot(pairs, [len(rows)] * len(pairs), "|", color=OLD, markersize=12, markeredgewidth=1.3)
            _annotate(axes, counted(len(pairs), "pair"), float(np.median(pairs)), len(rows))
        scale = ", log scale" if logarithmic else ""
        axes.set(ylim=(len(rows) + bool(pairs) - 0.6, -0.75), yticks=[])
        axes.set_xlabel(f"time against the baseline's (right is slower{scale})")

    bounded = f"its {confidence_text(change.confidence)} interval" if change.low else "no interval"
    legend = [
        ("estimate", f"estimate, with {bounded}"),
        ("band", f"threshold, {format_percent(change.threshold)} either way"),
    ]
    legend += [("limit", f"limit, +{format_percent(change.gate.limit)}")] if change.gate else []
    return Chart("Change, and how sure it is", svg_of(draw, left=16), legend)


def _pair_ratios(sides: Sides) -> list[float]:
    old, new = sides.baseline, sides.candidate
    pairs = (
        summarise_pair(*processes, old.subject.clocks, new.subject.clocks)
        for processes in zip(old.processes, new.processes, strict=False)
    )
    return [math.exp(pair.typical) for pair in pairs if pair]


def _annotate(axes: Axes, text: str, x: float, y: float) -> None:
    """Above the point, and towards the middle, so that it stays inside the chart."""
    across = (axes.transData + axes.transAxes.inverted()).transform((x, y))[0]
    side, shift = ("left", -6) if across < 0.25 else ("right", 6) if across > 0.75 else ("center", 0)
    axes.annotate(text, (x, y), (shift, 11), textcoords="offset points", horizontalalignment=side)


def over_revisions(result: Bisection, search: Search, title: str) -> Chart:
    summary = result.summary
    levels = {summary.good: 1.0} | (
        {level.bad: level.ratio for level in search.levels} or {summary.bad: search.ends.ratio}
    )
    places, ratios = {revision: place for place, revision in enumerate(levels)}, list(levels.values())
    steps = {
        places[revision]: step
        for step in (*summary.culprits, *summary.fixes)
        if step.workload == search.workload and (revision := step.merge or step.bad) in places
    }
    threshold, names = search.ends.threshold, [printable(revision[:_LONGEST_LABEL]) for revision in levels]

    def draw(axes: Axes) -> None:
        band = 1 / (1 + threshold), 1 + threshold
        logarithmic = fit_axis(axes, "y", [*band, *ratios], ratios=True)
        bottom, top = axes.get_ylim()
        # Room for a label over the highest point.
        axes.set_ylim(bottom, top * (top / bottom) ** 0.12 if logarithmic else top + 0.12 * (top - bottom))
        axes.set_xlim(-0.5, len(levels) - 0.5)
        axes.axhspan(*band, color=BAND, linewidth=0, zorder=0)
        axes.plot(ratios, "o-", color=OLD, linewidth=1.2, markersize=5)
        for place, step in steps.items():
            colour, marker = (BAD, "^") if step.ratio > 1 else (INK, "v")
            axes.plot([place - 1, place], ratios[place - 1 : place + 1], color=colour, linewidth=2.5)
            axes.plot(place, ratios[place], marker, color=colour, markersize=12, markeredgecolor=PAPER)
            size, _ = size_of_change(step.ratio, step.low, step.high, signed=True)
            _annotate(axes, size, place, max(ratios[place - 1 : place + 1]))
        labelled = _labelled(len(levels), [*steps, 0, len(levels) - 1])
        axes.set_xticks(labelled, [names[place] for place in labelled], rotation=45, ha="right")
        for label, place in zip(axes.get_xticklabels(), labelled, strict=True):
            label.set(rotation_mode="anchor", **({"color": INK, "weight": "bold"} if place in steps else {}))

    legend = [("sample", "measured revision"), ("band", f"threshold, {format_percent(threshold)} either way")]
    legend += [("culprit", "culprit")] if any(step.ratio > 1 for step in steps.values()) else []
    legend += [("fix", "made it faster")] if any(step.ratio < 1 for step in steps.values()) else []
    caption = (
        f"Time against the good end's, for {len(levels):,} of {summary.revisions:,} revisions, spaced "
        "evenly. The points are the search's rough estimates. A marked step was measured again afresh."
    )
    return Chart(title, svg_of(draw, bottom=18 + 5.5 * max(map(len, names))), legend, caption)


def _labelled(count: int, wanted: Sequence[int]) -> list[int]:
    """The places that get a label: as many as fit, and first those that are wanted."""
    chosen: list[int] = []
    for place in (*wanted, *range(count)):
        if all(abs(place - other) >= count / _MOST_LABELS for other in chosen):
            chosen.append(place)
    return sorted(chosen)
