"""Tests whether a model's subnormal weights are what makes it slow."""

import math
from contextlib import closing
from dataclasses import replace

import msgspec

from truetick.catalog.runtimes import RUNTIMES
from truetick.errors import Error
from truetick.measure.compare import compare
from truetick.measure.limits import Limits
from truetick.results.document import Finding
from truetick.targets.registry import launcher_for
from truetick.workloads.job import Job

#: Fewer than this share of the weights cannot cost enough to be worth a second measurement.
_FEWEST = 1e-4
_LONGEST_SECONDS = 10.0


def denormal_findings(job: Job, max_time: float | None, spent: float) -> list[Finding]:
    """Nothing unless flushing them helps: many CPUs handle subnormals at full speed.

    The test gets what is left of `max_time`, after the seconds `spent` on measuring.
    """
    count, weights = job.subnormal_weights
    option = RUNTIMES[job.runtime].flush_denormals if count else None
    if option is None or option in job.settings.option or count <= _FEWEST * weights:
        return []
    # A queue would magnify the gain.
    job = replace(job, settings=msgspec.structs.replace(job.settings, clients=None, rate=None))
    flushed = replace(
        job, settings=msgspec.structs.replace(job.settings, option=job.settings.option | {option: "1"})
    )
    evidence = f"{count:,} of the model's {weights:,} float32 weights are subnormal"
    advice = f"To measure the effect, run `truetick compare` with --vary option.{option}=0,1."
    untested = [Finding("denormals", "info", f"{evidence}, which slows some CPUs. {advice}")]
    left = math.inf if max_time is None else max_time - spent
    # A comparison starts more processes than the measurement did.
    if left < min(spent, _LONGEST_SECONDS):
        return untested
    limits = Limits(max_time=min(left, _LONGEST_SECONDS), threshold=0.1, tolerance="off", explain=False)
    try:
        with closing(launcher_for(job)) as plain, closing(launcher_for(flushed)) as other:
            (change,) = compare(plain, other, limits).summary.comparisons
    except Error:
        return []  # The target has no such option, and the measurement itself stands.
    if change.verdict == "undecided":
        return untested
    if change.verdict != "faster" or change.low is None or change.high is None:
        return []
    message = (
        f"{evidence}, and flushing them to zero made the model {1 / change.ratio:.2f}x faster "
        f"({1 / change.high:.2f}x to {1 / change.low:.2f}x). Add --option {option}=1, or set those weights "
        "to zero in the model."
    )
    return [Finding("denormals", "warning", message)]
