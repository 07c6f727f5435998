"""One figure against another, such as latency against throughput."""

from matplotlib.axes import Axes

from truetick.report.charts import Plot
from truetick.report.render.html.axes import fit_axis
from truetick.report.render.html.canvas import BAD, NEW, OLD, Drawing, svg_of
from truetick.report.render.text import printable

_LOOKS = (("old", OLD, "o"), ("new", NEW, "D"))


def plot(chart: Plot) -> Drawing:
    marks = [mark for series in chart.series.values() for mark in series]
    limit = [chart.limit[1]] if chart.limit else []

    def draw(axes: Axes) -> None:
        logarithmic = (
            fit_axis(axes, "x", [mark.x for mark in marks]),
            fit_axis(axes, "y", [*(mark.y for mark in marks), *limit]),
        )
        for value in limit:
            axes.axhline(value, color=BAD, dashes=(4, 3), linewidth=1.5)
        for series, (_, colour, shape) in zip(chart.series.values(), _LOOKS, strict=False):
            places = [mark.x for mark in series], [mark.y for mark in series]
            axes.plot(*places, marker=shape, color=colour, ms=6)
        x, y = (name + ", log scale" * log for name, log in zip((chart.x, chart.y), logarithmic, strict=True))
        axes.set(xlabel=printable(x), ylabel=printable(y))

    legend = [(look, name) for name, (look, _, _) in zip(chart.series, _LOOKS, strict=False)]
    return Drawing(svg_of(draw), legend + ([("limit", chart.limit[0])] if chart.limit else []))
