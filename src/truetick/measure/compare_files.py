"""Compares files, without running anything."""

import itertools
from pathlib import PurePath
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from truetick.analysis.compare.gate import gate_recordings
from truetick.analysis.compare.unpaired import FEWEST_BLOCKS, UnpairedSide, compare_unpaired, in_blocks
from truetick.catalog.metrics import LATENCY
from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.detect import level_stated, read_file, require_measured, run_times
from truetick.measure.file_metrics import add_metrics
from truetick.measure.limits import Limits
from truetick.quantities import first_few, format_time
from truetick.results.comparison import Change, Comparison, ComparisonSummary, Side, Sides
from truetick.results.document import Failure, Finding
from truetick.results.measurement import Measurement
from truetick.results.profile import Profile
from truetick.results.readings import pooled_samples
from truetick.results.suite import Suite

_Timed = Measurement | Profile


_AS_A_COMMAND = (
    "A summary cannot settle this. Let truetick start the tool itself, as in `truetick compare --cmd OLD "
    "--cmd NEW --times-from stdout`, or have the tool save the time of each run."
)


class _File(NamedTuple):
    name: str
    #: By the name of the benchmark.
    results: dict[str, _Timed]
    #: Why each of the others has no time.
    failures: dict[str, str]
    #: It names its benchmarks.
    named: bool


def compare_files(paths: list[str], limits: Limits, hints: Hints) -> Comparison:
    """Each file against the first."""
    goals, threshold, fail_above = limits.goals, limits.threshold, limits.goals.fail_above
    if goals.outputs_must_agree:
        raise UsageError(
            "Files hold no outputs to compare. Give the workloads, or remove --fail-if-outputs-differ."
        )
    baseline, *candidates = (
        _results_in(path, name, hints) for path, name in zip(paths, _short_names(paths), strict=True)
    )
    result = Comparison(summary=ComparisonSummary([]), sides=[])
    pairs = [pair for candidate in candidates for pair in _counterparts(baseline, candidate, result)]
    for benchmark, old, new in pairs:
        change, sides, findings = _compare(old, new, threshold, fail_above.get(LATENCY))
        findings += add_metrics(change, old, new, goals)
        change.workload = benchmark or change.workload
        result.summary.comparisons.append(change)
        result.sides.append(sides)
        unpaired, *own = findings
        if len(result.sides) == 1:
            result.findings.insert(0, unpaired)
        result.findings += [replace(f, about=change.title) if pairs[1:] else f for f in own]
    if goals.is_gate and result.failures:
        # A benchmark that crashed or was dropped must not pass a gate.
        lost = first_few([failure.workload for failure in result.failures], 5)
        error = UsageError(f"The gate cannot cover {lost}. Record the same benchmarks on each side.")
        error.result = result
        raise error
    return result


def _compare(
    old: _Timed, new: _Timed, threshold: float, limit: float | None
) -> tuple[Change, Sides, list[Finding]]:
    # A live profile also holds unprofiled runs, which are of use only if the other side has them too.
    plain = all(isinstance(side, Measurement) or side.processes for side in (old, new))
    before, after = _evidence(old, new, plain), _evidence(new, old, plain)
    if before.unit != after.unit:
        raise UsageError(
            f"{old.subject.label} is in {before.unit} and {new.subject.label} in {after.unit}, so they "
            "cannot be compared. Give --tick-rate or --unit."
        )
    change, findings = compare_unpaired(before, after, threshold)
    findings += dict.fromkeys([*_carried(old), *_carried(new)])
    findings += [] if plain else _profiler_findings(old, new)
    sides = Sides(before.side, after.side)
    change.gate = None if limit is None else gate_recordings(change, sides, limit)
    # More runs would only widen a summary's extremes.
    if any(isinstance(side, Measurement) and not side.processes for side in (old, new)):
        change.outlook = change.outlook and _AS_A_COMMAND
        if change.gate:
            change.gate.outlook = change.gate.outlook and _AS_A_COMMAND
    return change, sides, findings


def _profiler_findings(*sides: _Timed) -> list[Finding]:
    profiled = [side for side in sides if isinstance(side, Profile) and side.trace.operators]
    tools = [side.subject.runtime for side in profiled if not side.processes]
    if len(profiled) == 1:
        message = (
            f"Only {profiled[0].subject.label} was recorded with a profiler on, which adds time of its own."
        )
    elif len(set(tools)) > 1:
        message = (
            f"The files are from different profilers ({tools[0]}; {tools[1]}), which add different overheads "
            "and name operators differently, so rows may not match."
        )
    else:
        return []
    return [Finding("profiler-overhead", "warning", f"{message} Compare files of one kind.")]


def _short_names(paths: list[str]) -> list[str]:
    """With only as many folders as tell them apart."""
    parts = [PurePath(path).parts for path in paths]
    depth = next(n for n in itertools.count(1) if len({each[-n:] for each in parts}) == len(set(parts)))
    return [str(PurePath(*each[-depth:])) for each in parts]


def _results_in(path: str, name: str, hints: Hints) -> _File:
    """Each is then labelled with the file's name, as that is what tells the sides apart."""
    loaded = read_file(path, hints)
    results = [*loaded.results] if isinstance(loaded, Suite) else [loaded]
    failed = loaded.failures if isinstance(loaded, Suite) else []
    timed = [result for result in results if isinstance(result, Measurement | Profile)]
    if not timed:
        raise UsageError(
            f"{path} is a {loaded.kind}, with no one workload's times. Use `truetick show` on it."
        )
    first = timed[0].subject
    named = isinstance(loaded, Suite) or (
        first.workload.kind == "file" and first.label != PurePath(first.workload.name).name
    )
    found = _File(name, {}, {failure.workload: failure.message for failure in failed}, named)
    for result in timed:
        label = result.subject.label
        result.subject.label = f"{label} in {name}" if named else name
        try:
            require_measured(result, result.subject.label if named else path)
            found.results[label] = result
        except UsageError as error:
            found.failures[label] = str(error)
    if not found.results:
        raise UsageError(found.failures[label])
    return found


def _counterparts(old: _File, new: _File, comparison: Comparison) -> list[tuple[str | None, _Timed, _Timed]]:
    """With their name, by which they are matched. Those that have none are entered in `comparison`."""
    if len(old.results) == len(new.results) == 1 and not (old.failures or new.failures):
        (first, before), (second, after) = *old.results.items(), *new.results.items()
        if old.named and new.named and first != second:
            message = (
                f"{old.name} times {first} and {new.name} times {second}. Check that these do the same work."
            )
            comparison.findings.append(Finding("mixed-runs", "warning", message))
        return [(second if new.named else None, before, after)]
    if old.results.keys().isdisjoint(new.results):
        held = "; ".join(f"{file.name} has {first_few(list(file.results), 3)}" for file in (old, new))
        raise UsageError(f"The files hold different workloads: {held}. Record the same ones on each side.")
    for label in old.results:
        if label not in new.results:
            why = new.failures.get(label, f"It is in {old.name}, but not in {new.name}. Record it there too.")
            comparison.failures.append(Failure(label, why))
    if added := [label for label in new.results if label not in old.results]:
        message = f"Only {new.name} has a time for {first_few(added, 5)}, so there is nothing to compare."
        comparison.findings.append(Finding("no-baseline", "info", message))
    timed = old.results | new.results
    if broken := [label for label in old.failures | new.failures if label not in timed]:
        message = f"Neither file has a time for {first_few(broken, 5)}. `truetick show` says why."
        comparison.findings.append(Finding("no-baseline", "info", message))
    return [(label, each, new.results[label]) for label, each in old.results.items() if label in new.results]


def _evidence(result: _Timed, other: _Timed, plain: bool) -> UnpairedSide:
    subject, summary = result.subject, result.summary
    by_process = [pooled_samples(process.turns, subject.clocks) for process in result.processes if plain]
    by_process = [times for times in by_process if times]
    times = [time for part in by_process for time in part] or run_times(result)
    figure = _common_figure(result, other)
    if isinstance(result, Measurement) and (figure == "mean" or not times):
        level = getattr(summary, figure)
    else:
        level = median(times) if times else level_stated(result)
    if level <= 0:
        raise UsageError(f"Most runs in {subject.label} read zero, so there is no ratio. Use a finer clock.")
    extremes: tuple[float, float] | None
    if isinstance(result, Measurement):
        count, extremes, traces = result.summary.count, _stated_extremes(result), []
    else:
        count, extremes, traces = result.summary.runs, result.trace.extremes, [result.trace]
    # A table's one total is often a mean of runs that it does not count.
    is_table = len(times) == 1 and any(not (trace.timeline or trace.mean_of) for trace in traces)
    clock = subject.clocks[0] if subject.clocks else None
    batch = result.summary.batch if isinstance(result, Measurement) else 1
    notes = [
        note if note in other.subject.notes else f"{subject.label}: {note}"
        for note in subject.notes
        if "interval" not in note
    ]
    if is_table or not times or (figure == "mean" and isinstance(result, Measurement)):
        figure = figure if isinstance(result, Measurement) else "total" if is_table else "mean"
        notes.insert(0, f"{subject.label} has a {figure} of {format_time(level, summary.unit)}.")
    return UnpairedSide(
        side=Side(subject=replace(subject, notes=notes), processes=result.processes, traces=traces),
        unit=summary.unit,
        level=level,
        count=len(times) or count,
        blocks=list(by_process) if len(by_process) >= FEWEST_BLOCKS else in_blocks([] if is_table else times),
        step=clock.to_unit(clock.step) / batch if clock else 0,
        extremes=(min(times), max(times)) if times else extremes,
    )


def _common_figure(*sides: _Timed) -> str:
    """A mean against a median would show a change where there is none."""
    summaries = [side.summary for side in sides if isinstance(side, Measurement)]
    of_means = any(
        isinstance(side, Profile) and not (side.trace.timeline or run_times(side)[1:]) for side in sides
    )
    for figure in ("mean", "median") if of_means else ("median", "mean"):
        if all(getattr(summary, figure) is not None for summary in summaries):
            return figure
    labels = " and ".join(side.subject.label for side in sides)
    raise UsageError(f"Of {labels}, one has only a mean and the other only a median. Give files of one kind.")


def _stated_extremes(result: Measurement) -> tuple[float, float] | None:
    """As far apart as they may have been before they were rounded."""
    low, high, clocks = result.summary.min, result.summary.max, result.subject.clocks
    rounding = clocks[0].step // 2 if clocks else 0
    return None if low is None or high is None else (low - rounding, high + rounding)


def _carried(result: _Timed) -> list[Finding]:
    """Those that put its times in doubt. Where its time goes is for `show`."""
    return [
        replace(finding, message=f"{result.subject.label}: {finding.message}")
        for finding in result.findings
        if finding.severity != "info"
    ]
