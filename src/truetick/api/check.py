"""The verb that runs a suite as a CI gate."""

import os
from collections.abc import Sequence

from truetick.catalog import defaults
from truetick.plan.choices import as_list
from truetick.plan.limits import positive_seconds
from truetick.plan.verb import verb
from truetick.results.suite import Suite
from truetick.suite.run import run_suite


@verb
def check(
    file: str | os.PathLike[str] = defaults.SUITE_FILE,
    *,
    against: str | None = None,
    only: str | Sequence[str] | None = None,
    total_time: float | str | None = None,
    cluster: str | None = None,
) -> Suite:
    """Measure the entries of `file`, or compare each with the merge base of `against` and HEAD.

    `summary.check.outcome` is the worst of the entries' outcomes. If an entry fails, the others go on, and
    the `WorkloadError` holds the whole suite. While it runs, the current folder is that of `file`.
    """
    seconds = None if total_time is None else positive_seconds(total_time, "--total-time")
    return run_suite(os.fspath(file), against, as_list(only), seconds, cluster)
