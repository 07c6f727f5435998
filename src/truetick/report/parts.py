"""The raw data of any kind of result, in one form."""

from collections.abc import Iterator

from truetick.results.bisection import Bisection, Search
from truetick.results.checkup import Checkup
from truetick.results.comparison import Comparison, Side, Sides
from truetick.results.document import Document
from truetick.results.measurement import Measurement
from truetick.results.profile import Profile
from truetick.results.readings import timed_samples
from truetick.results.searches.tuning import Tuning
from truetick.results.suite import Suite


def sides_of(result: Document) -> Iterator[tuple[str, Side]]:
    """Each thing that was run, with a label."""
    if isinstance(result, Measurement | Profile):
        traces = [result.trace] if isinstance(result, Profile) else []
        side = Side(subject=result.subject, processes=result.processes, traces=traces)
        side.samples = result.samples if isinstance(result, Profile) else side.samples
        yield result.subject.label, side
    elif isinstance(result, Comparison):
        for change, sides in zip(result.summary.comparisons, result.sides, strict=True):
            yield from _both(sides, f"{change.workload}: " if change.title != change.candidate else "")
    elif isinstance(result, Checkup):
        yield from _both(result.sides, "")
    elif isinstance(result, Tuning):
        for sides in (*result.matches, *(sides for part in result.comparisons for sides in part.sides)):
            yield from _both(sides, "")
    elif isinstance(result, Suite | Bisection):
        for part in result.results if isinstance(result, Suite) else result.comparisons:
            yield from sides_of(part)


def _both(sides: Sides, prefix: str) -> Iterator[tuple[str, Side]]:
    for role, side in (("baseline", sides.baseline), ("candidate", sides.candidate)):
        yield f"{prefix}{side.subject.label} ({role})", side


def samples_of(side: Side | Measurement) -> list[float]:
    return timed_samples(side.processes, side.subject.clocks)


def levels_of(result: Bisection, search: Search) -> dict[str, float]:
    """Each revision that was measured, against the good end."""
    return {level.bad: level.ratio for level in search.levels} or {
        result.summary.bad: search.ends.leading.ratio
    }
