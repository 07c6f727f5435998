"""Runs a job on its target, once no other command is timing there."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from truetick.measure.bench import bench
from truetick.measure.limits import Limits
from truetick.plan.denormals import denormal_findings
from truetick.results.errors import Interrupted
from truetick.results.measurement import Measurement
from truetick.targets.interfaces import Launcher
from truetick.targets.lock import exclusive
from truetick.targets.registry import launcher_for
from truetick.workloads.job import Job


@contextmanager
def launchers_for(*jobs: Job) -> Iterator[list[Launcher]]:
    with exclusive(*(job.settings.on for job in jobs)), ExitStack() as stack:
        yield [stack.enter_context(closing(launcher_for(job))) for job in jobs]


def bench_job(job: Job, limits: Limits) -> Measurement:
    with exclusive(job.settings.on):
        with closing(launcher_for(job)) as launcher:
            result = bench(launcher, limits)
        try:
            result.findings += denormal_findings(job)
        except KeyboardInterrupt:
            raise Interrupted(result) from None
    return result
