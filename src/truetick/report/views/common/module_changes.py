"""The PyTorch modules behind a change."""

from collections.abc import Sequence

from truetick.analysis.operators.explanation import is_clear
from truetick.results.comparison import OperatorChange

_MOST_ROWS = 5
#: Of the largest module's change.
_MINOR = 0.1
#: A module with this much of its parent's change says all that the parent would.
_NEARLY_ALL = 0.9


def main_modules(modules: Sequence[OperatorChange]) -> list[OperatorChange]:
    """Those that clearly changed, each before its submodules."""
    clear = [row for row in modules if is_clear(row)]
    major = [row for row in clear if abs(row.delta) >= _MINOR * abs(clear[0].delta)]
    telling = [
        row
        for row in major
        if not any(o.name.startswith(f"{row.name}.") and o.delta / row.delta >= _NEARLY_ALL for o in major)
    ]
    return sorted(telling[:_MOST_ROWS], key=lambda row: [part.zfill(9) for part in row.name.split(".")])
