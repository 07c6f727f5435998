"""Whether rows that do not fit their total would fit it in another unit."""

from truetick.quantities import Unit, format_time
from truetick.results.document import Finding

#: Rounding lets rows exceed their total by this much.
SLACK = 1.02
#: Rows that would explain less of the total than this are no sign of a unit.
_SMALLEST_SHARE = 0.1


def unit_factor(rows: float, total: float) -> float | None:
    """The power of 1000 that brings `rows` just under `total`, if there is one."""
    factors = (1e-3, 1e-6, 1e-9, 1e3, 1e6, 1e9)
    return next((f for f in factors if 0 < _SMALLEST_SHARE * total <= rows * f <= SLACK * total), None)


def unit_mismatch(rows: float, total: float, factor: float, parent: str, unit: Unit) -> Finding:
    change = f"multiplied by {factor:,.0f}" if factor > 1 else f"divided by {1 / factor:,.0f}"
    message = (
        f"As recorded, the rows inside {parent} add up to {format_time(rows, unit)} of its "
        f"{format_time(total, unit)}. The rows seem to be in another unit, so they are {change} here, to "
        f"{format_time(rows * factor, unit)}. Check which time unit the backend reports."
    )
    return Finding("unit-mismatch", "warning", message)
