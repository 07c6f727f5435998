"""The verb that finds where the time goes."""

from functools import partial
from typing import Any

from truetick.api.arguments import Duration, WorkloadArgument
from truetick.catalog.metrics import TIMERS
from truetick.errors import UsageError
from truetick.plan.batch import run_all
from truetick.plan.choices import as_list, flatten
from truetick.plan.jobs import profile_job
from truetick.plan.limits import parse_limits, parse_timeout
from truetick.plan.revisions import job_for
from truetick.plan.sides import plain_requests, sources_of
from truetick.plan.verb import verb
from truetick.results.profile import Profile


@verb
def profile(
    workload: WorkloadArgument | None = None,
    *,
    cmd: str | None = None,
    functions: bool | None = None,
    max_time: Duration = None,
    runs: int | None = None,
    timeout: Duration = None,
    **settings: Any,
) -> Profile:
    """Find where a workload's time goes: by operator or `span`, and by Python and native function."""
    limits = parse_limits(max_time, runs=runs, functions=functions)
    request, *others = plain_requests(sources_of(as_list(workload), cmd), flatten(settings))
    if others:
        raise UsageError("profile takes one workload. Give either a file or --cmd.")
    if request.settings.metric not in TIMERS or request.settings.score or request.settings.items:
        raise UsageError(
            "A profile is of time, so its metric is wall or device. For other metrics, use bench or compare."
        )
    job = job_for(request, parse_timeout(timeout, limits, [workload]))
    return run_all([(job.title, partial(profile_job, job, limits))], lambda results, _: results[0])
