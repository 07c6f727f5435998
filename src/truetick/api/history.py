"""The verb that reads what `check` recorded."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from truetick.errors import UsageError
from truetick.plan.choices import as_list
from truetick.plan.goals import parse_goals
from truetick.plan.verb import verb
from truetick.results.suite import SuiteHistory
from truetick.suite.history.review import ReviewOptions, review


@verb
def history(
    folder: str | os.PathLike[str],
    *,
    only: str | Sequence[str] | None = None,
    metric: str | None = None,
    fail_above: float | str | Sequence[str] | Mapping[str, float | str] | None = None,
    since: str | None = None,
    until: str | None = None,
    accept: str | None = None,
    reason: str | None = None,
) -> SuiteHistory:
    """The steps and the drift of each series that `check(record=folder)` kept, worst first.

    With `fail_above`, `summary.outcome` says whether any drift is past that limit. `accept` names the commit
    of a step that is no longer to count, and writes that to `folder` with the `reason`.
    """
    if reason and not accept:
        raise UsageError("--reason says why a step is accepted. Add --accept COMMIT.")
    goals = parse_goals(metric, fail_above)
    options = ReviewOptions(
        as_list(only), metric and goals.metric, goals.fail_above, since, until, accept, reason
    )
    return review(Path(folder).expanduser(), options)
