"""Axes and marks that several charts share."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from truetick.results.values import Array

#: Values that span more than this factor get a logarithmic axis.
_WIDE = 8
_MARGIN = 0.06
#: No axis spans less than this share of its values, so that labels stay short and a steady run looks steady.
NARROWEST = 0.002


def fit_axis(axes: Axes, which: Literal["x", "y"], values: Sequence[float], ratios: bool = False) -> bool:
    """Make the axis hold all of `values`, with round labels. True if it had to be logarithmic."""
    axis, low, high = axes.xaxis if which == "x" else axes.yaxis, min(values), max(values)
    if logarithmic := low > 0 and high > _WIDE * low:
        margin = (high / low) ** _MARGIN
        axes.set(**{f"{which}scale": "log", f"{which}lim": (low / margin, high * margin)})
        steps = (1, 2, 5) if high < 100 * low else (1,)
        axis.set_major_locator(LogLocator(subs=steps, numticks=9 if len(steps) > 1 else 6))
        axis.set_minor_locator(NullLocator())
    else:
        margin = max(_MARGIN * (high - low), (NARROWEST * abs(high) - (high - low)) / 2) or 1
        axes.set(**{f"{which}lim": (low - margin, high + margin)})
        axis.set_major_locator(MaxNLocator(6 if high - low > abs(high) / 20 else 5, steps=[1, 2, 5, 10]))
    label = _percent if ratios else _plain
    axis.set_major_formatter(FuncFormatter(lambda value, _: label(value)))
    return logarithmic


def _plain(value: float) -> str:
    for suffix, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if 10 * size <= abs(value) < 1e13 or (size > 1e3 and size <= abs(value) < 1e13):
            return f"{value / size:.6g}{suffix}"
    return f"{value:z.6g}"


def _percent(ratio: float) -> str:
    return "0" if math.isclose(ratio, 1) else f"{'+' if ratio > 1 else ''}{_plain(100 * (ratio - 1))}%"


def count_axis(axes: Axes, which: Literal["x", "y"]) -> None:
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: _plain(value)))


def distinct(axes: Axes, xs: Array, ys: Array, apart: float) -> tuple[Array, Array]:
    """One point of those that fall within `apart` pixels of each other. A lone one is always kept."""
    cells = np.floor(axes.transData.transform(np.column_stack([xs, ys])) / apart).astype(np.int64)
    _, kept = np.unique(cells[:, 0] * 2**20 + cells[:, 1], return_index=True)
    return xs[kept], ys[kept]


def dots(axes: Axes, xs: Array, ys: Array, colour: str, size: float) -> None:
    """As one path of round strokes, which is a tenth the size of a marker for each."""
    xs, ys = distinct(axes, xs, ys, size)
    gaps = np.full(xs.size, np.nan)
    path = (np.column_stack([values, values, gaps]).ravel() for values in (xs, ys))
    (line,) = axes.plot(*path, color=colour, linewidth=size, solid_capstyle="round", alpha=0.7, snap=False)
    line.get_path().should_simplify = False
