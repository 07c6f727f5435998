"""Runs a job on its target, once no other command is timing there."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from truetick.catalog.parsers import HIGHEST_RATE
from truetick.errors import Interrupted, UsageError
from truetick.measure.bench import bench
from truetick.measure.compare import compare
from truetick.measure.functions.compare import add_functions
from truetick.measure.gate import gate
from truetick.measure.limits import Limits
from truetick.measure.profile import profile
from truetick.measure.traffic.capacity import find_capacity
from truetick.plan.denormals import denormal_findings
from truetick.results.comparison import Comparison
from truetick.results.measurement import Measurement
from truetick.results.profile import Profile
from truetick.targets.interfaces import Launcher
from truetick.targets.lock import exclusive
from truetick.targets.registry import launcher_for
from truetick.workloads.job import Job


@contextmanager
def launchers_for(*jobs: Job) -> Iterator[list[Launcher]]:
    with exclusive(*(job.settings.on for job in jobs)), ExitStack() as stack:
        yield [stack.enter_context(closing(launcher_for(job))) for job in jobs]


def bench_job(job: Job, limits: Limits) -> Measurement:
    is_search = job.settings.rate == HIGHEST_RATE
    if is_search and (limits.runs or limits.min_time or not limits.goals.budgets):
        raise UsageError(
            f"--rate {HIGHEST_RATE} finds the highest rate within a budget. Give one, as in --budget "
            "p99=20ms, and limit the search with --max-time rather than --runs or --min-time."
        )
    with exclusive(job.settings.on):
        with closing(launcher_for(job)) as launcher:
            began = launcher.now()
            result = (find_capacity if is_search else bench)(launcher, limits)
            spent = launcher.now() - began
        try:
            result.findings += denormal_findings(job, limits.max_time, spent)
        except KeyboardInterrupt:
            raise Interrupted(result) from None
    return result


def profile_job(job: Job, limits: Limits) -> Profile:
    if job.settings.clients or job.settings.rate:
        raise UsageError("profile times one run at a time. Remove clients and rate, or use bench.")
    with launchers_for(job) as (launcher,):
        return profile(launcher, limits)


def compare_jobs(baseline: Job, candidate: Job, limits: Limits) -> Comparison:
    with launchers_for(baseline, candidate) as (old, new):
        result = (gate if limits.goals.is_gate else compare)(old, new, limits)
        add_functions(result, old, new, limits)
        return result
