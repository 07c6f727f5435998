"""The verb that measures how long a workload takes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from truetick.analysis.compare.gate import alpha_for
from truetick.api.arguments import Bounds, Duration, WorkloadArgument
from truetick.errors import UsageError
from truetick.plan.batch import merge_measurements, run_all
from truetick.plan.choices import flatten
from truetick.plan.goals import parse_goals, refuse_unmeasurable
from truetick.plan.jobs import bench_job
from truetick.plan.limits import parse_limits, parse_timeout, refuse_soak_under_load
from truetick.plan.revisions import job_for
from truetick.plan.sides import plain_requests, sources_of
from truetick.plan.verb import verb
from truetick.results.measurement import Measurement
from truetick.results.suite import Suite


@verb
def bench(
    *workloads: WorkloadArgument,
    cmd: str | Sequence[str] | None = None,
    max_time: Duration = None,
    min_time: Duration = None,
    runs: int | None = None,
    soak: Duration = None,
    threshold: float | str | None = None,
    budget: Bounds = None,
    timeout: Duration = None,
    **settings: Any,
) -> Measurement | Suite:
    """Measure how long each workload takes. Several give a suite.

    A workload is a model file, "file.py:function" or a callable. `settings` have the names of the flags,
    as in `threads=1, dim={"batch": 8}, with_="onnxruntime==1.21.0"`. With `budget` (`{"p99": "20ms"}`),
    `summary.budgets` has the outcome of each.
    """
    if "fail_above" in settings:
        raise UsageError(
            "--fail-above needs a baseline, so use compare. For an absolute bound, use --budget."
        )
    goals = parse_goals(settings.get("metric"), budget=budget)
    limits = parse_limits(max_time, min_time, runs, threshold, goals=goals, soak=soak)
    requests = plain_requests(sources_of(workloads, cmd), flatten(settings))
    refuse_unmeasurable(goals, requests)
    refuse_soak_under_load(limits, requests)
    limits = replace(limits, alpha=alpha_for(goals.chances * len(requests)))
    jobs = [job_for(request, parse_timeout(timeout, limits, workloads)) for request in requests]
    combine = merge_measurements if jobs[1:] else lambda results, _: results[0]
    return run_all(((job.title, partial(bench_job, job, limits)) for job in jobs), combine)
