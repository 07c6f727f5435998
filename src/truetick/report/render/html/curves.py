"""A figure against the setting that was varied."""

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from truetick.report.charts import Curve
from truetick.report.render.html.axes import fit_axis
from truetick.report.render.html.canvas import FAINT, INK, PAPER, Drawing, svg_of
from truetick.report.render.text import printable

#: Labels are at least this share of the axis apart.
_APART = 0.08


def curve(chart: Curve) -> Drawing:
    xs, ys = list(chart.points), list(chart.points.values())

    def draw(axes: Axes) -> None:
        is_log = fit_axis(axes, "x", xs)
        # Beside a linear axis it starts at zero, so that a flat curve looks flat.
        is_log_y = fit_axis(axes, "y", ys if is_log and max(ys) > 8 * min(ys) else [0, *ys])
        if not is_log_y:
            axes.set_ylim(bottom=0)
        axes.plot(xs, ys, color=FAINT, linewidth=1.2)
        axes.plot(xs, ys, "o", color=INK, markersize=7, markeredgecolor=PAPER)
        across = axes.transData + axes.transAxes.inverted()
        labelled: dict[float, float] = {}
        for x, y in chart.points.items():
            place = across.transform((x, y))[0]
            if all(place - other >= _APART for other in labelled.values()):
                labelled[x] = place
        axes.set_xticks(list(labelled), [f"{x:g}" for x in labelled])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlabel(printable(chart.setting) + ", log scale" * is_log)
        axes.set_ylabel(chart.label + ", log scale" * is_log_y)

    return Drawing(svg_of(draw, left=66), [("estimate", "measured; the line only joins the points")])
