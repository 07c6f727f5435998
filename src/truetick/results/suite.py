"""Several workloads' results, from `bench` or from `check`."""

from typing import Literal

from msgspec import Struct

from truetick.results.comparison import Comparison
from truetick.results.document import Document, Failure
from truetick.results.gate import Gate
from truetick.results.measurement import Measurement

#: Worst first. `new` is not in the baseline, `skipped` had no time left, and `measured` has no baseline.
EntryOutcome = Literal["failed", "regressed", "undecided", "skipped", "new", "passed", "measured"]


class Entry(Struct, kw_only=True):
    """What became of one entry of truetick.toml."""

    name: str
    outcome: EntryOutcome
    gate: Gate | None = None
    #: Its place in the suite's `results`.
    result: int | None = None
    #: Why it failed, was skipped or is new.
    reason: str | None = None
    #: The Dask worker that ran it.
    worker: str | None = None


class Check(Struct, kw_only=True):
    #: The worst of the entries'.
    outcome: EntryOutcome
    #: In the file's order, each exactly once.
    entries: list[Entry]
    #: As given to `--against`, its merge base with HEAD, and the commit that was checked.
    against: str | None = None
    baseline: str | None = None
    candidate: str | None = None
    #: The most that the chance of any false regression can be, over all the entries together.
    false_alarm_rate: float | None = None
    seconds: float = 0


class SuiteSummary(Struct):
    measured: int
    failed: int
    #: None for a suite that `check` did not make.
    check: Check | None = None


class Suite(Document, tag="suite", kw_only=True):
    summary: SuiteSummary
    #: Only `check --against` gives comparisons, and each holds one change.
    results: list[Measurement | Comparison]
    failures: list[Failure] = []
