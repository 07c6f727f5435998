"""The verb that says whether a workload changed, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from truetick.analysis.compare.gate import alpha_for
from truetick.api.arguments import Bounds, Duration, WorkloadArgument
from truetick.importers.common.hints import parse_hints
from truetick.plan.batch import merge_comparisons, run_all
from truetick.plan.choices import flatten
from truetick.plan.goals import parse_goals, refuse_unmeasurable
from truetick.plan.jobs import compare_jobs
from truetick.plan.limits import parse_limits, parse_timeout, refuse_soak_under_load
from truetick.plan.revisions import job_for
from truetick.plan.sides import comparison_groups, sources_of
from truetick.plan.verb import verb
from truetick.results.comparison import Comparison
from truetick.workloads.resolve import is_runnable


@verb
def compare(
    *workloads: WorkloadArgument,
    cmd: str | Sequence[str] | None = None,
    artifact: str | Sequence[str] | None = None,
    vary: str | Sequence[str] | Mapping[str, Sequence[Any]] | None = None,
    side: Sequence[str | Mapping[str, Any]] | None = None,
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
    unit: str | None = None,
    tick_rate: float | str | None = None,
    pick: str | None = None,
    rows: str | None = None,
    timeout: Duration = None,
    **settings: Any,
) -> Comparison:
    """Say whether each workload differs from the first, and why.

    With `vary` ("onnxruntime==1.20.1,1.21.0", "git=main,HEAD" or `{"threads": [1, 2]}`) or `side`, each
    workload is compared with itself instead, across those settings and against the first of them.
    With `fail_above` ("5%" or `{"memory": "10%"}`) or `budget` (`{"p99": "20ms"}`), each change gets an
    `outcome`, and sampling ends once that is decided.
    """
    goals = parse_goals(settings.get("metric"), fail_above, budget, fail_if_outputs_differ)
    limits = parse_limits(max_time, None, runs, threshold, tolerance, explain, goals, soak, functions)
    sources, common = sources_of(workloads, cmd, artifact), flatten(settings)
    paths = [source for source in sources if isinstance(source, str)]
    # ETDumps are often named .bin, as firmware is, so without a board that is a file to read.
    recorded = [path for path in paths if not is_runnable(path) or path.endswith(".bin")]
    if len(recorded) == len(sources) > 1 and not (common.keys() - {"metric"} or vary or side):
        from truetick.measure.compare_files import compare_files

        hints = parse_hints(unit, tick_rate, pick=pick, rows=rows)
        return compare_files(recorded, limits, hints)
    common |= flatten({"unit": unit, "tick_rate": tick_rate, "pick": pick, "rows": rows})
    groups = comparison_groups(sources, common, vary, side)
    patience = parse_timeout(timeout, limits, workloads)
    refuse_unmeasurable(goals, (request for group in groups for request in group))
    refuse_soak_under_load(limits, (request for group in groups for request in group))
    limits = replace(limits, alpha=alpha_for(goals.chances * sum(len(group) - 1 for group in groups)))
    tasks = []
    for group in groups:
        baseline, *candidates = (job_for(request, patience) for request in group)
        seconds = limits.max_time and limits.max_time / len(candidates)
        share = replace(limits, max_time=seconds, sharers=len(candidates))
        tasks += [(job.title, partial(compare_jobs, baseline, job, share)) for job in candidates]
    return run_all(tasks, partial(merge_comparisons, several=len(tasks) > 1))
