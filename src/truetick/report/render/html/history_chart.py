"""The chart of one series over its commits."""

from matplotlib.axes import Axes

from truetick.report.charts import OverCommits
from truetick.report.render.html.axes import count_axis, fit_axis
from truetick.report.render.html.canvas import BAD, FAINT, GOOD, INK, PAPER, Drawing, svg_of

#: More points than this are drawn as a line alone.
_MOST_DOTS = 60
#: For each kind of step: its colour, its marker, and its entry in the legend.
_STEPS = {
    "worse": (BAD, "^", ("culprit", "made it worse")),
    "better": (GOOD, "v", ("fix", "made it better")),
    "accepted": (FAINT, "o", ("revision", "accepted")),
}


def over_commits(chart: OverCommits) -> Drawing:
    places, levels = list(chart.levels), chart.levels.values()
    ratios = [level.ratio for level in levels]
    lows, highs = [each.low or each.ratio for each in levels], [each.high or each.ratio for each in levels]

    def draw(axes: Axes) -> None:
        fit_axis(axes, "y", [1 - chart.threshold, 1 + chart.threshold, *lows, *highs], ratios=True)
        count_axis(axes, "x")
        axes.set_xlabel("commits since the oldest")
        axes.fill_between(places, lows, highs, color=FAINT, alpha=0.25, linewidth=0)
        axes.axhline(1, color=FAINT, linewidth=1)
        axes.plot(places, ratios, "o-" if len(places) <= _MOST_DOTS else "-", color=INK, lw=1.2, ms=3.5)
        for good, bad, kind in chart.steps:
            colour, marker, _ = _STEPS[kind]
            before, after = chart.levels[good].ratio, chart.levels[bad].ratio
            axes.plot([good, bad], [before, after], color=colour, linewidth=2.5)
            axes.plot(bad, after, marker, color=colour, markersize=11, markeredgecolor=PAPER)

    kinds = {kind for *_, kind in chart.steps}
    legend = [("estimate", "estimate, shaded to its 95% interval")]
    legend += [entry for kind, (*_, entry) in _STEPS.items() if kind in kinds]
    return Drawing(svg_of(draw, left=62), legend, chart.caption)
