"""The verb that finds which commit or release made a workload slower."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from truetick.api.arguments import Bounds, Duration, WorkloadArgument
from truetick.errors import UsageError
from truetick.plan.bisection import history_for, run_bisection
from truetick.plan.choices import flatten
from truetick.plan.goals import parse_goals, refuse_unmeasurable
from truetick.plan.limits import parse_limits, parse_timeout
from truetick.plan.sides import plain_requests, sources_of
from truetick.plan.verb import verb
from truetick.results.bisection import Bisection


@verb
def bisect(
    *workloads: WorkloadArgument,
    good: str,
    bad: str,
    package: str | None = None,
    repo: str | os.PathLike[str] | None = None,
    build: str | None = None,
    cmd: str | Sequence[str] | None = None,
    artifact: str | Sequence[str] | None = None,
    scan: bool = False,
    restart: bool = False,
    max_time: Duration = None,
    runs: int | None = None,
    soak: Duration = None,
    threshold: float | str | None = None,
    tolerance: float | str | None = None,
    fail_above: Bounds = None,
    budget: Bounds = None,
    fail_if_outputs_differ: bool = False,
    explain: bool = True,
    functions: bool | None = None,
    timeout: Duration = None,
    **settings: Any,
) -> Bisection:
    """Find the releases of `package`, or the commits of `repo`, that made each workload slower.

    `scan` measures across the whole range, for a regression that was later fixed. `max_time` and `runs` are
    for each comparison. After an interruption the same call resumes, unless `restart` is set.

    It follows `metric`, or else the one metric that `fail_above` or `budget` names. Those two are held
    against the bad end, and each search's `ends.outcome` says how that fared.
    """
    goals = parse_goals(settings.get("metric"), fail_above, budget, fail_if_outputs_differ)
    bounded = list({*goals.fail_above, *goals.budgets})
    if settings.get("metric") is None and len(bounded) == 1:
        goals, settings["metric"] = replace(goals, metric=bounded[0]), bounded[0]
    limits = parse_limits(max_time, None, runs, threshold, tolerance, explain, goals, soak, functions)
    seconds = parse_timeout(timeout, limits)
    common = flatten({"repo": repo, "build": build, **settings})
    requests = plain_requests(sources_of(workloads, cmd, artifact), common)
    if "git" in common or (package and (repo or build or artifact)):
        raise UsageError(
            "--package searches releases, so it cannot be combined with options for commits "
            "(--repo, --build, --artifact). Remove either --package or those options."
        )
    refuse_unmeasurable(goals, requests)
    history = history_for(requests, package, str(good), str(bad), seconds)
    return run_bisection(requests, common, history, limits, seconds, scan, restart)
