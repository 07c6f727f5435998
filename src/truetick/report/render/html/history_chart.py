"""The chart of one series over its commits."""

from matplotlib.axes import Axes

from truetick.report.charts import OverCommits
from truetick.report.render.html.axes import count_axis, fit_axis
from truetick.report.render.html.canvas import BAD, FAINT, GOOD, INK, PAPER, Drawing, svg_of

#: More points than this are drawn as a line alone.
_MOST_DOTS = 60


def over_commits(chart: OverCommits) -> Drawing:
    series, points = chart.series, chart.series.points
    places, ratios = [point.place for point in points], [point.ratio for point in points]
    lows, highs = [point.low for point in points], [point.high for point in points]
    by_commit = {point.commit: point for point in points}
    steps = [step for step in series.steps if step.good in by_commit and step.bad in by_commit]

    def draw(axes: Axes) -> None:
        fit_axis(axes, "y", [1 - series.threshold, 1 + series.threshold, *lows, *highs], ratios=True)
        count_axis(axes, "x")
        axes.set_xlabel("commits since the oldest")
        axes.fill_between(places, lows, highs, color=FAINT, alpha=0.25, linewidth=0)
        axes.axhline(1, color=FAINT, linewidth=1)
        axes.plot(places, ratios, "o-" if len(points) <= _MOST_DOTS else "-", color=INK, lw=1.2, ms=3.5)
        for step in steps:
            good, bad = by_commit[step.good], by_commit[step.bad]
            colour = FAINT if step.accepted else BAD if step.is_worse else GOOD
            axes.plot([good.place, bad.place], [good.ratio, bad.ratio], color=colour, linewidth=2.5)
            marker = "o" if step.accepted else "^" if step.is_worse else "v"
            axes.plot(bad.place, bad.ratio, marker, color=colour, markersize=11, markeredgecolor=PAPER)

    legend = [("estimate", "estimate, shaded to its 95% interval")]
    legend += [("culprit", "made it worse")] * any(s.is_worse and not s.accepted for s in steps)
    legend += [("fix", "made it better")] * any(not s.is_worse for s in steps)
    legend += [("revision", "accepted")] * any(s.accepted for s in steps)
    return Drawing(svg_of(draw, left=62), legend, chart.caption)
