"""Metrics that a workload reports itself."""

from __future__ import annotations

from .frames import Message

_MOST_METRICS = 100


class Recorder:
    def __init__(self) -> None:
        #: Each name's unit, and whether lower or higher is better.
        self.kinds: dict[str, tuple[str, str]] = {}
        self.totals: dict[str, list[float]] = {}
        #: The names of truetick's own metrics.
        self.reserved: list[str] = []

    def take(self) -> Message:
        """The sum and the count of each metric's values since the last call."""
        totals, self.totals = self.totals, {}
        return totals

    def declare(self, name: str, unit: str, better: str) -> None:
        if name in self.kinds:
            raise ValueError(f"the metric {name!r} was first recorded with another unit or direction")
        if not isinstance(name, str) or not name.strip() or "=" in name or not isinstance(unit, str):
            raise ValueError(
                f"a metric needs a name without '=' and a unit, both as text, not {name!r} and {unit!r}"
            )
        if name in self.reserved:
            raise ValueError(f"truetick measures {name!r} itself, so give your metric another name")
        if better not in ("lower", "higher"):
            raise ValueError(f"better must be 'lower' or 'higher', not {better!r}")
        if len(self.kinds) == _MOST_METRICS:
            raise ValueError(f"a workload can record at most {_MOST_METRICS} metrics")
        self.kinds[name] = unit, better


recorder = Recorder()


def record(name: str, value: float, unit: str = "", better: str = "lower") -> None:
    """Report a metric of your own from a workload, such as `record("boxes", len(boxes))`.

    Its figure is the mean of the values from the timed runs. If those record none, it is the mean of the
    values from loading and the first run. `better` is "lower" or "higher".
    """
    if recorder.kinds.get(name) != (unit, better):
        recorder.declare(name, unit, better)
    number = float(value)
    if number - number != 0:
        raise ValueError(f"the metric {name!r} must be a finite number, not {value!r}")
    total = recorder.totals.setdefault(name, [0, 0])
    total[0] += number
    total[1] += 1
