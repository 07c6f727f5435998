"""Compares files, without running anything."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from statistics import median

from msgspec.structs import replace

from truetick.analysis.compare.gate import gate_recordings
from truetick.analysis.compare.unpaired import FEWEST_BLOCKS, UnpairedSide, compare_unpaired, in_blocks
from truetick.catalog.metrics import LATENCY
from truetick.errors import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.detect import level_stated, read_file, require_measured, run_times
from truetick.quantities import format_time
from truetick.results.comparison import Comparison, ComparisonSummary, Side, Sides
from truetick.results.document import Finding
from truetick.results.measurement import Measurement
from truetick.results.profile import Profile
from truetick.results.readings import pooled_samples
from truetick.results.suite import Suite

_Timed = Measurement | Profile


def compare_files(
    paths: list[str], threshold: float, hints: Hints, fail_above: Mapping[str, float]
) -> Comparison:
    """Each file against the first."""
    for name in fail_above.keys() - {LATENCY}:
        raise UsageError(f"Files are compared by their latency alone. To gate {name}, give the workloads.")
    baseline, *candidates = (
        _results_in(path, name, hints) for path, name in zip(paths, _short_names(paths), strict=True)
    )
    pairs = [pair for candidate in candidates for pair in _counterparts(baseline, candidate)]
    result = Comparison(summary=ComparisonSummary([]), sides=[])
    for old, new in pairs:
        # A live profile also holds unprofiled runs, which are of use only if the other side has them too.
        plain = all(isinstance(side, Measurement) or side.processes for side in (old, new))
        evidence = _evidence(old, new, plain), _evidence(new, old, plain)
        if evidence[0].unit != evidence[1].unit:
            raise UsageError(
                f"{old.subject.label} is in {evidence[0].unit} and {new.subject.label} in "
                f"{evidence[1].unit}, so they cannot be compared. Give --tick-rate or --unit."
            )
        change, findings = compare_unpaired(*evidence, threshold)
        findings += dict.fromkeys([*_carried(old), *_carried(new)])
        if not plain and type(old) is not type(new):
            message = (
                f"Only {(old if isinstance(old, Profile) else new).subject.label} was recorded with a "
                "profiler on, which adds time of its own. Compare files of one kind."
            )
            findings.append(Finding("profiler-overhead", "warning", message))
        tools = [
            side.subject.runtime for side in (old, new) if isinstance(side, Profile) and not side.processes
        ]
        if len(set(tools)) > 1:
            message = (
                f"The files are from different profilers ({tools[0]}; {tools[1]}), which add different "
                "overheads and name operators differently, so rows may not match. Compare files of one kind."
            )
            findings.append(Finding("profiler-overhead", "warning", message))
        result.summary.comparisons.append(change)
        result.sides.append(Sides(evidence[0].side, evidence[1].side))
        if fail_above:
            change.gate = gate_recordings(change, result.sides[-1], fail_above[LATENCY])
        result.findings += [replace(f, about=change.title) if pairs[1:] else f for f in findings]
    return result


def _short_names(paths: list[str]) -> list[str]:
    """With only as many folders as tell them apart."""
    parts = [PurePath(path).parts for path in paths]
    depth = next(n for n in itertools.count(1) if len({each[-n:] for each in parts}) == len(set(parts)))
    return [str(PurePath(*each[-depth:])) for each in parts]


def _results_in(path: str, name: str, hints: Hints) -> dict[str, _Timed]:
    """By label. Each is then labelled with the file's name, as that is what tells the sides apart."""
    loaded = read_file(path, hints)
    results = loaded.results if isinstance(loaded, Suite) else [loaded]
    found: dict[str, _Timed] = {}
    for result in results:
        if isinstance(result, Measurement | Profile):
            require_measured(result, path)
            found[result.subject.label] = result
            result.subject.label = f"{result.subject.label} in {name}" if results[1:] else name
    if not found:
        raise UsageError(
            f"{path} is a {loaded.kind}, with no one workload's times. Use `truetick show` on it."
        )
    return found


def _counterparts(old: dict[str, _Timed], new: dict[str, _Timed]) -> Iterator[tuple[_Timed, _Timed]]:
    if len(old) == len(new) == 1:
        yield next(iter(old.values())), next(iter(new.values()))
    elif old.keys() == new.keys():
        yield from ((old[label], new[label]) for label in old)
    else:
        raise UsageError(
            f"The files hold different workloads: {', '.join(sorted(old.keys() ^ new.keys()))} are not in "
            "both. Record the same ones on each side."
        )


def _evidence(result: _Timed, other: _Timed, plain: bool) -> UnpairedSide:
    subject, summary = result.subject, result.summary
    by_process = [pooled_samples(process.turns, subject.clocks) for process in result.processes if plain]
    by_process = [times for times in by_process if times]
    times = [time for part in by_process for time in part] or run_times(result)
    level = median(times) if times else level_stated(result)
    if level <= 0:
        raise UsageError(f"Most runs in {subject.label} read zero, so there is no ratio. Use a finer clock.")
    extremes: tuple[float, float] | None
    if isinstance(result, Measurement):
        count, extremes, traces = result.summary.count, (result.summary.min, result.summary.max), []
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
    if is_table or not times:
        figure = "median" if isinstance(result, Measurement) else "total" if is_table else "mean"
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


def _carried(result: _Timed) -> list[Finding]:
    """Those that put its times in doubt. Where its time goes is for `show`."""
    return [
        replace(finding, message=f"{result.subject.label}: {finding.message}")
        for finding in result.findings
        if finding.severity != "info"
    ]
