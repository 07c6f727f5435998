"""Makes one result of all that a reader found: the one that was picked, or a suite."""

import shlex
from collections import Counter

from msgspec.structs import replace

from truetick.errors import UsageError
from truetick.importers.common.hints import Hints, pick_one
from truetick.importers.common.records import Recorded, Statistics
from truetick.importers.common.summaries import summarise
from truetick.quantities import format_time
from truetick.results.document import Failure
from truetick.results.file import Result
from truetick.results.measurement import Measurement
from truetick.results.suite import Suite, SuiteSummary

_MOST_ASIDES = 3


def combine(found: list[Recorded], name: str, hints: Hints) -> Result:
    uses: Counter[str | None] = Counter()
    for recorded in found:
        # Files are compared by label, and one command is often timed twice.
        uses[recorded.label] += 1
        if uses[recorded.label] > 1:
            recorded.label = f"{recorded.label} ({uses[recorded.label]})"
        if recorded.hinted:
            recorded.notes += hints.notes()
        elif hints.given:
            recorded.notes.append(
                f"{name} states its own unit, so --unit and --tick-rate do not apply to it."
            )
    if hints.pick is not None and not found[0].picked:
        chosen = found[_place_of([recorded.label or "" for recorded in found], name, hints)]
        return summarise(chosen, name)
    main = [recorded for recorded in found if not recorded.aside]
    if len(main) > 1:
        return _suite(main, name)
    main[0].notes += [_offer(recorded) for recorded in found if recorded.aside][:_MOST_ASIDES]
    if not main[0].named:
        main[0].label = None
    return summarise(main[0], name)


def pick_saved(saved: Result, name: str, hints: Hints) -> Result:
    if hints.pick is None:
        return saved
    parts = saved.results if isinstance(saved, Suite) else [saved]
    timed = [part for part in parts if isinstance(part, Measurement)]
    return timed[_place_of([part.subject.label for part in timed], name, hints)]


def _place_of(labels: list[str], name: str, hints: Hints) -> int:
    if not any(labels):
        raise UsageError(f"{name} has only one set of times. Remove --pick.")
    if (label := hints.choose(labels)) is None:
        raise pick_one(name, "these benchmarks", labels, hints)
    return labels.index(label)


def _offer(recorded: Recorded) -> str:
    median = recorded.median if isinstance(recorded, Statistics) else None
    figure = f", with a median of {format_time(median)}" if median else ""
    return f"The file also has {recorded.label}{figure}: use --pick {shlex.quote(recorded.label or '')}."


def _suite(found: list[Recorded], name: str) -> Suite:
    """One benchmark that cannot be read does not cost the others."""
    results, failures = [], []
    for recorded in found:
        try:
            result = summarise(recorded, name)
        except UsageError as error:
            failures.append(Failure(recorded.label or name, str(error)))
        else:
            assert isinstance(result, Measurement)
            results.append(result)
    if not results:
        raise UsageError(failures[0].message)
    findings = [replace(f, about=result.subject.label) for result in results for f in result.findings]
    summary = SuiteSummary(len(results), len(failures))
    return Suite(summary=summary, results=[*results], failures=failures, findings=findings)
