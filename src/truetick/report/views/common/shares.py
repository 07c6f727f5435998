"""Tables of a profile's time in shares: by type, and as trees of layers or modules."""

import re
from collections.abc import Callable, Sequence

from truetick.quantities import counted
from truetick.report.blocks import Bar, Table
from truetick.report.numbers import Number, Scale
from truetick.report.tree import NO_MODULE, NO_PATH, Path, branches, by_block, by_layer, module_path, path_of
from truetick.results.profile import Breakdown

OUTSIDE = "outside operators"
#: A branch of a tree with less of a run than this is not listed by name.
_SMALL_BRANCH = 0.01
_MOST_LAYERS = 3


def share_cell(time: float, summary: Breakdown) -> Number:
    return Number(summary.share(time), "{:.1%}".format)


def whole_name(summary: Breakdown) -> str:
    return "sum of rows" if summary.overlap else "total"


def has_modules(summary: Breakdown) -> bool:
    return any(operator.module for operator in summary.operators)


def closing_rows(summary: Breakdown) -> list[tuple[str, int, float]]:
    """With them, a table of shares adds up."""
    whole = whole_name(summary), len(summary.operators), summary.total + summary.overlap
    return [(OUTSIDE, 0, summary.unattributed), whole]


def shares_table(
    what: str, entries: Sequence[tuple[str, int, float]], summary: Breakdown, scale: Scale, dim_from: int
) -> Table:
    """Each entry is a name, its number of operators and its time."""
    rows = [
        (name, Number(n) if n else "", scale.cell(time), share_cell(time, summary))
        for name, n, time in entries
    ]
    # As long as the figure beside it says.
    marks = [Bar(0, min(1, round(100 * share.value, 1) / 100), "time") for *_, share in rows]
    return Table([what, "operators", scale.name, "share"], rows, "lrrr", dim_from, f"By {what}", marks=marks)


def layers_table(what: str, summary: Breakdown, scale: Scale) -> Table | None:
    """A language model's layers, which are many and alike, so only the slowest are named."""
    layers: dict[str, list[float]] = {}
    for operator in summary.operators:
        number = re.search(r"\blayers?\.(\d+)", operator.source or operator.name)
        layers.setdefault(f"layer {number[1]}" if number else "outside the layers", []).append(operator.time)
    entries = sorted(((name, len(own), sum(own)) for name, own in layers.items()), key=lambda row: -row[2])
    shown, rest = entries[:_MOST_LAYERS], entries[_MOST_LAYERS:]
    others = [(counted(len(rest), "other"), sum(row[1] for row in rest), sum(row[2] for row in rest))]
    return (
        shares_table(what, shown + others * bool(rest), summary, scale, len(shown)) if entries[1:] else None
    )


def trees(summary: Breakdown, scale: Scale, least: float = _SMALL_BRANCH) -> list[Table]:
    """No tree where no name is a path, and only one where the second would be the same."""
    by_module = has_modules(summary)
    paths = [module_path(o.module) if by_module else path_of(o.name) for o in summary.operators]
    first: dict[str, Callable[[Path], Path]] = {"module": tuple} if by_module else {"layer": by_layer}
    tables: list[Table] = []
    for what, fold in (first | {"block": by_block}).items() if any(paths) else ():
        times = [
            (fold(path) or ((NO_MODULE,) if by_module else (NO_PATH, o.type)), o.time)
            for path, o in zip(paths, summary.operators, strict=True)
        ]
        # A module goes by its whole path, as in the model's code.
        tree = [
            ("  " * b.depth + (".".join([*b.within, b.name]) if by_module else b.name), b.operators, b.time)
            for b in branches(times, least * summary.total, "." if by_module else "/")
        ]
        table = shares_table(what, [*tree, *closing_rows(summary)], summary, scale, len(tree))
        if not tables or table.texts != tables[0].texts:
            tables.append(table)
    return tables
