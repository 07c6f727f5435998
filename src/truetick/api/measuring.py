"""The verbs that run workloads."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from truetick.analysis.compare.gate import alpha_for, gate_recordings
from truetick.measure import compare as comparing
from truetick.measure import profile as profiling
from truetick.measure.gate import gate
from truetick.measure.limits import Limits
from truetick.plan.batch import run_all
from truetick.plan.choices import as_list, flatten
from truetick.plan.jobs import bench_job, launchers_for
from truetick.plan.limits import parse_fail_above, parse_limits, parse_timeout
from truetick.plan.revisions import job_for
from truetick.plan.sides import comparison_groups, plain_requests, sources_of
from truetick.results.comparison import Comparison, ComparisonSummary
from truetick.results.document import Failure
from truetick.results.measurement import Measurement
from truetick.results.profile import Profile
from truetick.results.suite import Suite, SuiteSummary
from truetick.workloads.job import Job
from truetick.workloads.resolve import is_runnable

WorkloadArgument = str | os.PathLike[str] | Callable[..., object]
#: Seconds, or text such as "250ms".
Duration = float | str | None


def bench(
    *workloads: WorkloadArgument,
    cmd: str | Sequence[str] | None = None,
    max_time: Duration = None,
    min_time: Duration = None,
    runs: int | None = None,
    threshold: float | str | None = None,
    timeout: Duration = None,
    **settings: Any,
) -> Measurement | Suite:
    """Measure how long each workload takes. Several give a suite.

    A workload is a model file, "file.py:function" or a callable. `settings` have the names of the flags,
    as in `threads=1, dim={"batch": 8}, with_="onnxruntime==1.21.0"`.
    """
    limits = parse_limits(max_time, min_time, runs, threshold)
    requests = plain_requests(sources_of(workloads, cmd), flatten(settings))
    jobs = [job_for(request, parse_timeout(timeout, limits, workloads)) for request in requests]

    def combine(results: Sequence[Measurement], failures: list[Failure]) -> Measurement | Suite:
        if len(jobs) == 1:
            return results[0]
        findings = [msgspec.structs.replace(f, about=r.subject.label) for r in results for f in r.findings]
        summary = SuiteSummary(len(results), len(failures))
        return Suite(summary=summary, results=list(results), failures=failures, findings=findings)

    return run_all(((job.title, partial(bench_job, job, limits)) for job in jobs), combine)


def profile(
    workload: WorkloadArgument | None = None,
    *,
    max_time: Duration = None,
    runs: int | None = None,
    timeout: Duration = None,
    **settings: Any,
) -> Profile:
    """Find where a workload's time goes: by operator, or for a function by `span`."""
    limits = parse_limits(max_time, runs=runs)
    (request,) = plain_requests(sources_of(as_list(workload), None), flatten(settings))
    job = job_for(request, parse_timeout(timeout, limits, [workload]))
    return run_all([(job.title, partial(_profile, job, limits))], lambda results, _: results[0])


def compare(
    *workloads: WorkloadArgument,
    cmd: str | Sequence[str] | None = None,
    artifact: str | Sequence[str] | None = None,
    vary: str | Sequence[str] | Mapping[str, Sequence[Any]] | None = None,
    side: Sequence[str | Mapping[str, Any]] | None = None,
    max_time: Duration = None,
    runs: int | None = None,
    threshold: float | str | None = None,
    tolerance: float | str | None = None,
    fail_above: float | str | None = None,
    explain: bool = True,
    unit: str | None = None,
    tick_rate: float | str | None = None,
    timeout: Duration = None,
    **settings: Any,
) -> Comparison:
    """Say whether each workload differs from the first, and why.

    With `vary` ("onnxruntime==1.20.1,1.21.0", "git=main,HEAD" or `{"threads": [1, 2]}`) or `side`, each
    workload is compared with itself instead, across those settings and against the first of them.
    With `fail_above` ("5%"), each change gets a `gate`, and sampling ends once that is decided.
    """
    limit = None if fail_above is None else parse_fail_above(fail_above)
    limits = parse_limits(max_time, None, runs, threshold, tolerance, explain, limit)
    sources, common = sources_of(workloads, cmd, artifact), flatten(settings)
    paths = [source for source in sources if isinstance(source, str)]
    # ETDumps are often named .bin, as firmware is, so without a board that is a file to read.
    recorded = [path for path in paths if not is_runnable(path) or path.endswith(".bin")]
    if len(recorded) == len(sources) > 1 and not (common or vary or side):
        from truetick.api.recorded import compare_recorded

        result = compare_recorded(recorded, limits.threshold, unit, tick_rate)
        for change, sides in zip(result.summary.comparisons, result.sides, strict=True):
            change.gate = None if limit is None else gate_recordings(change, sides, limit)
        return result
    common |= flatten({"unit": unit, "tick_rate": tick_rate})
    groups = comparison_groups(sources, common, vary, side)
    patience = parse_timeout(timeout, limits, workloads)
    if limit is not None:
        limits = replace(limits, alpha=alpha_for(sum(len(group) - 1 for group in groups)))
    tasks = []
    for group in groups:
        baseline, *candidates = (job_for(request, patience) for request in group)
        share = replace(limits, max_time=limits.max_time and limits.max_time / len(candidates))
        tasks += [(job.title, partial(_compare, baseline, job, share, limit)) for job in candidates]
    return run_all(tasks, partial(merge_comparisons, several=len(tasks) > 1))


def merge_comparisons(parts: Sequence[Comparison], failures: list[Failure], several: bool) -> Comparison:
    """`several` has each finding say which comparison it is about."""
    findings = [
        msgspec.structs.replace(finding, about=part.summary.comparisons[0].title) if several else finding
        for part in parts
        for finding in part.findings
    ]
    return Comparison(
        summary=ComparisonSummary([change for part in parts for change in part.summary.comparisons]),
        sides=[sides for part in parts for sides in part.sides],
        findings=findings,
        failures=failures,
    )


def _profile(job: Job, limits: Limits) -> Profile:
    with launchers_for(job) as (launcher,):
        return profiling.profile(launcher, limits)


def _compare(baseline: Job, candidate: Job, limits: Limits, limit: float | None) -> Comparison:
    with launchers_for(baseline, candidate) as (old, new):
        return comparing.compare(old, new, limits) if limit is None else gate(old, new, limits, limit)
