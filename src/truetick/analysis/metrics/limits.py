"""Holds a metric against a limit on its change, or against a budget."""

import math
import re
from collections.abc import Sequence

from truetick.analysis.compare.gate import EITHER_SIDE, NO_INTERVAL
from truetick.analysis.metrics.shifts import Shift
from truetick.catalog.metrics import Metric
from truetick.errors import UsageError
from truetick.quantities import NS_IN, format_amount, parse_bytes, parse_seconds
from truetick.results.comparison import OutputCheck
from truetick.results.document import Finding
from truetick.results.gate import Gate, GateOutcome
from truetick.results.metrics import OUTPUTS, Budget, MetricValue

_AMOUNT = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)\s*(.*?)\s*")
#: Not any word, or 5k/s would pass for 5/s.
_RATES = ("/s", "runs/s", "items/s", "tokens/s")


def gate_shift(shift: Shift, limit: float, alpha: float) -> Gate:
    change, bar = shift.as_change(), shift.bar(limit)
    outcome: GateOutcome = "regressed" if shift.low > bar else "passed" if shift.high <= bar else "undecided"
    reason = EITHER_SIDE if math.isfinite(shift.low) or math.isfinite(shift.high) else NO_INTERVAL
    return Gate(
        outcome=outcome,
        limit=limit,
        ratio=change.ratio,
        low=change.low,
        high=change.high,
        confidence=1 - alpha,
        metric=change.name,
        outlook=reason if outcome == "undecided" else None,
    )


def bound_in(text: str, name: str, unit: str | None) -> float:
    """A budget as a number in the metric's `unit`. With None, only its form is checked."""
    flag, amount = f"--budget {name}", _AMOUNT.fullmatch(text)
    if amount and (unit is None or amount[2] == unit or (not amount[2] and unit not in ("ns", "bytes"))):
        return float(amount[1])
    if unit == "bytes":
        return parse_bytes(text, flag)
    if unit in NS_IN and amount and amount[2]:
        return parse_seconds(text, flag) * 1e9 / NS_IN[unit]
    if amount and unit == "1/s" and amount[2] in _RATES:
        return float(amount[1])
    if amount and unit == "" and amount[2] == "%":
        return float(amount[1]) / 100
    examples = {"ns": "a time with its unit, such as 20ms", "1/s": "a rate such as 200/s"}
    wanted = examples.get(unit or "", f"a number such as 0.9{unit or ''}")
    raise UsageError(f"{flag} takes {wanted}, not {text!r}.")


def hold_to_budget(found: MetricValue, metric: Metric, bound: str, alpha: float) -> Budget:
    limit = bound_in(bound, found.name, found.unit)
    low, high = -math.inf if found.low is None else found.low, math.inf if found.high is None else found.high
    is_kept, is_broken = (
        (high <= limit, low > limit) if metric.better == "lower" else (low >= limit, high < limit)
    )
    return Budget(
        name=found.name,
        unit=found.unit,
        counts=found.counts,
        outcome="regressed" if is_broken else "passed" if is_kept else "undecided",
        limit=limit,
        value=found.value,
        low=found.low,
        high=found.high,
        better=metric.better,
        confidence=1 - alpha,
    )


def outputs_budget(check: OutputCheck) -> Budget:
    outcomes: dict[str, GateOutcome] = {"agree": "passed", "differ": "regressed"}
    outcome = outcomes.get(check.status, "undecided")
    return Budget(
        name=OUTPUTS,
        unit="",
        outcome=outcome,
        limit=check.tolerance,
        value=check.error,
        outlook=check.text if outcome == "undecided" else None,
    )


def budget_findings(budgets: Sequence[Budget]) -> list[Finding]:
    findings = []
    for budget in (each for each in budgets if each.outcome == "regressed" and each.name != OUTPUTS):
        value, limit = (format_amount(each or 0, budget.shown_unit) for each in (budget.value, budget.limit))
        message = (
            f"The {budget.label} is {value}, which breaks its budget of {limit}. Improve the workload, or "
            "change the budget."
        )
        if budget.outlook:
            message = f"The {budget.label} breaks its budget of {limit}. {budget.outlook}"
        findings.append(Finding("over-budget", "error", message))
    return findings
