"""The verb that runs a suite as a CI gate."""

import os
from collections.abc import Sequence
from pathlib import Path

from truetick.catalog import defaults
from truetick.errors import UsageError
from truetick.plan.choices import as_list
from truetick.plan.limits import positive_seconds
from truetick.plan.verb import verb
from truetick.results.suite import Suite
from truetick.suite.history.recorder import RecordOptions
from truetick.suite.run import run_suite


@verb
def check(
    file: str | os.PathLike[str] = defaults.SUITE_FILE,
    *,
    against: str | None = None,
    only: str | Sequence[str] | None = None,
    total_time: float | str | None = None,
    cluster: str | None = None,
    record: str | os.PathLike[str] | None = None,
    anchor: str | None = None,
    backfill: str | None = None,
) -> Suite:
    """Measure the entries of `file`, or compare each with the merge base of `against` and HEAD.

    `summary.check.outcome` is the worst of the entries' outcomes. If an entry fails, the others go on, and
    the `WorkloadError` holds the whole suite. While it runs, the current folder is that of `file`.

    `record` is a folder to add the ratios to, for `history`. `anchor` names the old commit that is compared
    with now and then, and `backfill` a commit after which all that the folder lacks are recorded too.
    """
    seconds = None if total_time is None else positive_seconds(total_time, "--total-time")
    if record is None and (anchor or backfill):
        raise UsageError("--anchor and --backfill are for a history. Add --record DIR.")
    if record is not None and against is None:
        raise UsageError(
            "--record keeps ratios between commits, so it needs a baseline. Add --against HEAD~1."
        )
    if record == "":
        raise UsageError("--record was given an empty name. Give it a folder.")
    options = (
        None if record is None else RecordOptions(Path(record).expanduser().absolute(), anchor, backfill)
    )
    return run_suite(os.fspath(file), against, as_list(only), seconds, cluster, options)
