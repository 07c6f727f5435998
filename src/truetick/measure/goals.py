"""Which metrics a measurement is asked about, and what is demanded of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from truetick.analysis.metrics.figures import figure, figures, has_single_runs, metrics_of
from truetick.analysis.metrics.limits import hold_to_budget
from truetick.analysis.samples.traffic import is_overloaded, stretches_of, traffic_doubt
from truetick.catalog.metrics import LATENCY, METRICS, Metric, metric_named
from truetick.errors import UsageError
from truetick.results.comparison import Side
from truetick.results.metrics import Budget

_GROW_WITH_A_BACKLOG = (LATENCY, "mean", "p90", "p99", "wait", "ttft")


@dataclass(frozen=True)
class Goals:
    #: The one that the headline and a bisection go by.
    metric: str = LATENCY
    #: The smallest change in it that matters, where that is not the latency. None is the metric's own.
    threshold: float | None = None
    #: How much worse each may get.
    fail_above: Mapping[str, float] = field(default_factory=dict)
    #: As they were written, since a workload's own metric has no unit until it has run.
    budgets: Mapping[str, str] = field(default_factory=dict)
    outputs_must_agree: bool = False

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([self.metric, *self.fail_above, *self.budgets]))

    @property
    def is_gate(self) -> bool:
        return bool(self.fail_above or self.budgets or self.outputs_must_agree)

    @property
    def chances(self) -> int:
        """Of a false alarm, among which the allowance is shared."""
        return len(self.fail_above) + len(self.budgets)

    @property
    def runs(self) -> int:
        return max((metric.runs for metric in self._known), default=0)

    @property
    def is_about_time(self) -> bool:
        return any(metric.timed for metric in self._known)

    @property
    def needs_fresh_processes(self) -> bool:
        return any(metric.needs_fresh_process for metric in self._known)

    def threshold_of(self, name: str) -> float:
        """Under a limit, no change that is past it may count as too small to matter."""
        if name == self.metric and self.threshold:
            return self.threshold
        usual = metric_named(name).threshold
        return min(usual, self.fail_above.get(name) or usual)

    def held_to_budgets(self, side: Side, alpha: float) -> list[Budget]:
        found = ((figure(name, side, alpha), bound) for name, bound in self.budgets.items())
        metrics = metrics_of(side.subject)
        budgets = [hold_to_budget(each, metrics[each.name], bound, alpha) for each, bound in found if each]
        if doubt := traffic_doubt(side.processes):
            for budget in (each for each in budgets if each.name in _GROW_WITH_A_BACKLOG):
                if is_overloaded(stretches_of(side.processes)):
                    budget.outcome, budget.high, budget.outlook = "regressed", None, doubt
                elif budget.outcome != "regressed":
                    budget.outcome, budget.high, budget.outlook = "undecided", None, doubt
        return budgets

    @property
    def _known(self) -> list[Metric]:
        return [METRICS[name] for name in self.names if name in METRICS]


def require_metrics(names: list[str], side: Side) -> None:
    """Some can be ruled out only once a process has run."""
    for name in names:
        if name == LATENCY or figure(name, side):
            continue
        problem = f"{side.subject.label} gave no reading of the metric {name!r}."
        if name in METRICS and METRICS[name].quantile and not has_single_runs(side):
            problem = f"{side.subject.label} gives one time for many runs, which hides its {name}."
        raise UsageError(f"{problem} Choose from: {', '.join(found.name for found in figures(side))}.")
