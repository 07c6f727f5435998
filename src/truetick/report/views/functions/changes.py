"""The functions behind a change."""

from collections.abc import Iterator, Sequence

from truetick.quantities import counted
from truetick.report.blocks import Block, Paragraph, Section, Table
from truetick.report.charts import FlameGraph
from truetick.report.numbers import Cell, Scale
from truetick.report.views.common.shorthand import GAP, notes, on_page
from truetick.report.views.functions.times import range_note
from truetick.results.comparison import Change, Sides
from truetick.results.functions import FunctionChange, SampledChange, brief_name

_MOST_ROWS = 5
#: Of the largest change.
_NEGLIGIBLE = 0.03


def function_changes(change: Change, sides: Sides | None) -> Iterator[Block]:
    """With `sides`, a page has a flame graph and every function too."""
    sampling, functions = change.sampling, change.functions or []
    if not sampling:
        return
    shorter, longer = sorted((sampling.total.baseline, sampling.total.candidate))
    scale = Scale(longer, "ns", digits=4, doubt=shorter / 30, like=change.baseline_median)
    closing = _closing(sampling)
    largest = max(abs(row.delta) for row in (*functions, *closing))
    shown = [row for row in functions[:_MOST_ROWS] if abs(row.delta) > _NEGLIGIBLE * largest]
    rest = functions[len(shown) :]
    others = FunctionChange(
        name=counted(len(rest), "other function"),
        delta=sum(row.delta for row in rest),
        baseline=sum(row.baseline for row in rest),
        candidate=sum(row.candidate for row in rest),
    )
    yield from (GAP, Paragraph(sampling.text))
    if any(row.is_clear for row in (*functions, *closing)):
        yield _table([*shown, *([others] if rest else []), *closing], len(shown), scale)
        yield from notes(
            [
                f"Self time a run, sampled after the verdict in {counted(sampling.pairs, 'further pair')} "
                f"({sampling.seconds:.1f} s).",
                range_note(row.name for row in shown),
            ]
        )
    if sides:
        yield on_page(lambda: _pictured(sides, functions, scale))


def _closing(sampling: SampledChange) -> list[FunctionChange]:
    """With the functions, all but the last sum to the last."""
    total, overlap = sampling.total, sampling.overlap
    rows = [_renamed(sampling.unsampled, "not sampled")] * bool(sampling.unsampled.delta)
    rows += [_renamed(sampling.system, "system time"), sampling.waiting]
    if max(overlap.baseline, overlap.candidate) > 0.005 * total.baseline:
        rows.append(_renamed(overlap, "minus overlap of threads", -1))
    return [*rows, total]


def _renamed(row: FunctionChange, name: str, sign: int = 1) -> FunctionChange:
    low, high = (
        sorted((sign * row.low, sign * row.high))
        if row.low is not None and row.high is not None
        else (None, None)
    )
    return FunctionChange(
        name=name,
        delta=sign * row.delta,
        low=low,
        high=high,
        baseline=sign * row.baseline,
        candidate=sign * row.candidate,
    )


def _pictured(sides: Sides, functions: list[FunctionChange], scale: Scale) -> Iterator[Block]:
    from truetick.analysis.functions.flame import (
        differential_flame,  # It needs numpy, which is slow to import.
    )

    old, new = sides.baseline.samples, sides.candidate.samples
    if old and new and len(old.processes) == len(new.processes) > 0:
        yield FlameGraph(differential_flame(old, new), is_differential=True)
    if functions:
        table = _table(functions, None, scale)
        yield Section(f"All functions ({len(functions):,}), before and after", [table], role="appendix")


def _table(changes: Sequence[FunctionChange], dim_from: int | None, scale: Scale) -> Table:
    rows: list[list[Cell]] = [
        [
            row.name if dim_from is None else brief_name(row.name),
            row.module,
            scale.cell(row.baseline),
            scale.cell(row.candidate),
            scale.cell(row.delta, signed=True),
            scale.bounds(row.low, row.high, signed=True),
            row.within or "",
            " -> ".join(dict.fromkeys(filter(None, (row.baseline_executes, row.candidate_executes)))),
        ]
        for row in changes
    ]
    headings = [
        f"function ({scale.name})",
        "module",
        "before",
        "after",
        "change",
        "95% interval",
        "within",
        "executes",
    ]
    is_whole = dim_from is None
    return Table(
        headings,
        rows,
        "llrrrrll",
        dim_from,
        optional=["within", "executes", "module"],
        searchable=is_whole,
        paged=is_whole,
    ).without_empty_columns()
