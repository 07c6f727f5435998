"""The verb that finds the best settings."""

from collections.abc import Mapping, Sequence
from typing import Any

from truetick.api.arguments import Bounds, Duration, WorkloadArgument
from truetick.errors import UsageError
from truetick.plan.choices import flatten
from truetick.plan.goals import parse_goals
from truetick.plan.limits import parse_limits, parse_timeout
from truetick.plan.sides import plain_requests, sources_of
from truetick.plan.tuning import tune_workload
from truetick.plan.verb import verb
from truetick.results.searches.tuning import Tuning


@verb
def tune(
    workload: WorkloadArgument | None = None,
    *,
    cmd: str | None = None,
    vary: str | Sequence[str] | Mapping[str, Sequence[Any]] | None = None,
    budget: Bounds = None,
    max_time: Duration = None,
    threshold: float | str | None = None,
    tolerance: float | str | None = None,
    timeout: Duration = None,
    **settings: Any,
) -> Tuning:
    """Find the settings that do best on `metric`, keep `budget`, and leave the outputs as they are.

    For a model it tries threads, its runtime's main options and the other installed runtimes. `vary`
    (`{"threads": [1, 2]}`) gives the candidates instead. `summary.best` is empty if the defaults won.
    """
    goals = parse_goals(settings.get("metric"), None, budget)
    limits = parse_limits(max_time, None, None, threshold, tolerance, goals=goals)
    sources, common = sources_of([] if workload is None else [workload], cmd), flatten(settings)
    request, *others = plain_requests(sources, common)
    if others:
        raise UsageError("tune takes one workload. Give a model file, file.py:function or one --cmd.")
    return tune_workload(request.source, common, vary, limits, parse_timeout(timeout, limits, sources))
