"""Gives a comparison of two files their other metrics, with the limits and budgets on them."""

from msgspec import UNSET

from truetick.analysis.metrics.limits import budget_findings
from truetick.analysis.metrics.shifts import as_judged
from truetick.analysis.metrics.stated import FileMetrics, shared_names, stated_change, stated_gate
from truetick.catalog.metrics import LATENCY
from truetick.errors import UsageError
from truetick.measure.goals import Goals
from truetick.results.comparison import Change
from truetick.results.document import Finding
from truetick.results.gate import worst_outcome
from truetick.results.measurement import Measurement
from truetick.results.metrics import MetricChange
from truetick.results.profile import Profile


def add_metrics(
    change: Change, baseline: Measurement | Profile, candidate: Measurement | Profile, goals: Goals
) -> list[Finding]:
    old, new = FileMetrics.of(baseline), FileMetrics.of(candidate)
    shared = [name for name in shared_names(old, new) if name != LATENCY]
    compared = [name for name in (goals.metric, *goals.fail_above) if name != LATENCY]
    _require(compared, shared, new, f"{change.baseline} and {change.candidate} do not both hold")
    _require(list(goals.budgets), list(new.figures), new, f"{change.candidate} does not hold")
    # What merely follows from a list of times is shown only when it is asked about.
    stated = {metric.name for side in (baseline, candidate) for metric in side.summary.metrics or ()}
    if names := [name for name in shared if name in stated or name in goals.names]:
        changes = [stated_change(name, old, new, goals.threshold_of(name)) for name in names]
        change.metrics = [as_judged(each, change) for each in (*_latency(change), *changes)]
        change.metric = UNSET if goals.metric == LATENCY else goals.metric
        for each in change.metrics:
            each.outlook = each.outlook if each.name == change.metric else UNSET
    limits = {name: limit for name, limit in goals.fail_above.items() if name != LATENCY}
    gates = [*change.all_gates, *(stated_gate(name, old, new, limit) for name, limit in limits.items())]
    change.gate = next((gate for gate in gates if gate.outcome == worst_outcome(gates)), None)
    change.gates = gates if gates[1:] else UNSET
    change.budgets = [new.budget(name, bound) for name, bound in goals.budgets.items()] or UNSET
    return budget_findings(change.budgets or [])


def _require(names: list[str], held: list[str], file: FileMetrics, lacks: str) -> None:
    for name in names:
        if name not in held:
            choices = ", ".join(each for each in held if each in file.kinds)
            advice = f"Choose from: {choices}." if choices else "Give the workloads instead of the files."
            raise UsageError(f"{lacks} the metric {name!r}. {advice}")
        if name not in file.kinds:
            raise UsageError(
                f"The file does not say whether more or less of {name!r} is better, so it is only shown. "
                "Choose another metric."
            )


def _latency(change: Change) -> list[MetricChange]:
    if not (change.baseline_median and change.candidate_median):
        return []
    typical = change.typical or change
    return [
        MetricChange(
            name=LATENCY,
            unit=change.unit,
            baseline=change.baseline_median,
            candidate=change.candidate_median,
            ratio=typical.ratio,
            low=typical.low,
            high=typical.high,
            verdict="undecided",
            threshold=change.threshold,
        )
    ]
