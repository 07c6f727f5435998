"""What the exports for other tools share: a result as a list of named cases."""

from collections.abc import Iterator
from typing import NamedTuple

from truetick.errors import UsageError
from truetick.results.comparison import Change, Comparison
from truetick.results.document import Document
from truetick.results.measurement import Latency, Measurement
from truetick.results.suite import Entry, Suite


class ExportedCase(NamedTuple):
    #: It does not name a revision, so that it is the same from one commit to the next.
    name: str
    figures: Latency | Change | None
    #: Only a check has these.
    entry: Entry | None = None
    failure: str | None = None


def cases_of(result: Document, flag: str) -> list[ExportedCase]:
    if not isinstance(result, Measurement | Comparison | Suite):
        raise UsageError(
            f"{flag} is for the results of bench, compare and check, not for a {result.kind}. Use --csv."
        )
    return list(_cases(result))


def _cases(result: Measurement | Comparison | Suite) -> Iterator[ExportedCase]:
    if isinstance(result, Measurement):
        yield ExportedCase(result.subject.label, result.summary)
        return
    if isinstance(result, Comparison):
        changes = result.summary.comparisons
        workloads = [change.workload for change in changes]
        for change in changes:
            yield ExportedCase(
                change.title if workloads.count(change.workload) > 1 else change.workload, change
            )
    elif result.summary.check:
        for entry in result.summary.check.entries:
            part = None if entry.result is None else next(_cases(result.results[entry.result]))
            failure = entry.reason if entry.outcome == "failed" else None
            yield ExportedCase(entry.name, part.figures if part else None, entry, failure)
        return
    else:
        yield from (case for part in result.results for case in _cases(part))
    yield from (ExportedCase(each.workload, None, failure=each.message) for each in result.failures)
