"""Which of a change's operators are shown, and to how many digits."""

from collections.abc import Sequence
from typing import NamedTuple

from truetick.analysis.operators.explanation import is_clear
from truetick.report.views.scale import Scale
from truetick.results.comparison import Change, Explanation, OperatorChange
from truetick.results.quantities import counted

_MOST_ROWS = 6
#: Rows with less than this share of the largest change are folded.
_NEGLIGIBLE = 0.01


class OperatorRows(NamedTuple):
    #: "operator", or "type" where the change is spread thin.
    what: str
    shown: list[OperatorChange]
    #: The other operators in one row, then the time outside operators. With `shown` they sum to the total.
    rest: list[OperatorChange]
    scale: Scale


def operator_rows(change: Change, explanation: Explanation) -> OperatorRows:
    by_type = explanation.spread and len(explanation.types) > 1
    what, changes = ("type", explanation.types) if by_type else ("operator", change.operators)
    largest = max((abs(row.delta) for row in changes), default=0)
    shown = [row for row in changes[:_MOST_ROWS] if abs(row.delta) >= _NEGLIGIBLE * largest]
    # Beside a row that is more than noise, smaller ones that are not only distract.
    first_clear = next((at for at, row in enumerate(shown) if is_clear(row)), len(shown))
    shown = [row for at, row in enumerate(shown) if at < first_clear or is_clear(row)]
    others = [row for row in changes if row not in shown]
    folded = OperatorChange(
        name=counted(len(others), f"other {what}"),
        type="",
        delta=sum(row.delta for row in others),
        baseline=sum(row.baseline for row in others),
        candidate=sum(row.candidate for row in others),
    )
    rest = [*([folded] if others else []), explanation.remainder]
    return OperatorRows(what, shown, rest, scale_of(change, explanation, shown))


def scale_of(change: Change, explanation: Explanation, rows: Sequence[OperatorChange]) -> Scale:
    doubts = [(row.high - row.low) / 2 for row in rows if row.low is not None and row.high is not None]
    shorter, longer = sorted((explanation.total.baseline, explanation.total.candidate))
    # However vague a large change is, the quicker side's own times must still be legible.
    return Scale(longer, change.unit, digits=4, doubt=min(*doubts, shorter / 30) if doubts else None)


def figures(row: OperatorChange, scale: Scale) -> list[str]:
    """Before, after, the change and its interval."""
    bounds = [scale.number(bound, signed=True) for bound in (row.low, row.high) if bound is not None]
    times = scale.number(row.baseline), scale.number(row.candidate)
    return [*times, scale.number(row.delta, signed=True), " to ".join(bounds)]
