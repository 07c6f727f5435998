"""Runs several measurements so that a failure or Ctrl-C loses none that was finished."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar, cast

from msgspec.structs import replace

from truetick.errors import Error, Interrupted
from truetick.results.comparison import Comparison, ComparisonSummary
from truetick.results.document import Document, Failure
from truetick.results.measurement import Measurement
from truetick.results.suite import Suite, SuiteSummary

Part = TypeVar("Part", bound=Document)
Whole = TypeVar("Whole", bound=Document)


def run_all(
    tasks: Iterable[tuple[str, Callable[[], Part]]],
    combine: Callable[[Sequence[Part], list[Failure]], Whole],
) -> Whole:
    """Each task is a name and a call. The others go on after one fails, and the error then holds them."""
    parts: list[Part] = []
    failures: list[Failure] = []
    errors: list[Error] = []
    try:
        for name, task in tasks:
            try:
                parts.append(task())
            except Error as error:
                errors.append(error)
                failures.append(Failure(name, str(error)))
                if error.result is not None:
                    parts.append(cast(Part, error.result))
    except KeyboardInterrupt as interrupt:
        if isinstance(interrupt, Interrupted) and interrupt.result:
            parts.append(cast(Part, interrupt.result))
        if not parts:
            raise Interrupted from None
        whole = combine(parts, failures)
        whole.interrupted = True
        raise Interrupted(whole) from None
    if not errors:
        return combine(parts, failures)
    first = errors[0]
    first.args = ("\n".join(dict.fromkeys(failure.message for failure in failures)),)
    first.result = combine(parts, failures) if parts else None
    raise first


def merge_measurements(parts: Sequence[Measurement], failures: list[Failure]) -> Measurement | Suite:
    findings = [replace(finding, about=part.subject.label) for part in parts for finding in part.findings]
    summary = SuiteSummary(len(parts), len(failures))
    return Suite(summary=summary, results=list(parts), failures=failures, findings=findings)


def merge_comparisons(parts: Sequence[Comparison], failures: list[Failure], several: bool) -> Comparison:
    """`several` has each finding say which comparison it is about."""
    findings = [
        replace(finding, about=part.summary.comparisons[0].title) if several else finding
        for part in parts
        for finding in part.findings
    ]
    return Comparison(
        summary=ComparisonSummary([change for part in parts for change in part.summary.comparisons]),
        sides=[sides for part in parts for sides in part.sides],
        findings=findings,
        failures=failures,
    )
