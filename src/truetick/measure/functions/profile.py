"""Samples a profile's live process, once its timing is over."""

import random

from truetick.errors import Error, TargetError
from truetick.measure.functions.sampler import SamplingRounds, SideSampler, can_place_operators
from truetick.measure.progress import report_status
from truetick.measure.side import LiveProcess
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.functions import Samples
from truetick.results.profile import Profile
from truetick.results.trace import Trace, TracedRun

#: Beside operators, and where the functions are all that the profile has.
BRIEF_SECONDS, FULL_SECONDS = 0.4, 1.5


def sample_into(
    result: Profile, live: LiveProcess, seconds: float, order: random.Random, asked: bool
) -> None:
    """A failure costs the functions, and not the operators."""
    try:
        sampler = sample(live, seconds, order, can_place_operators([result.trace]))
    except TargetError:
        raise
    except Error as error:
        message = f"Sampling failed, so the profile has no functions. {error}"
        result.findings.append(Finding("sampling-failed", "warning", message))
    else:
        if asked or not sampler.saw_nothing:
            add_samples(result, sampler.samples, sampler.findings(is_needed=asked))


def sample(
    live: LiveProcess, seconds: float, order: random.Random, with_operators: bool = False
) -> SideSampler:
    report_status("sampling functions")
    sampler = SideSampler(with_operators)
    SamplingRounds(order).take([(sampler, live)], seconds)
    return sampler


def add_samples(result: Profile, samples: Samples, findings: list[Finding]) -> None:
    from truetick.analysis.functions.times import function_times

    result.samples = samples
    result.summary.functions, result.summary.sampling = function_times(samples)
    result.findings += findings


def without_operators(samples: Samples) -> Trace:
    """The sampled runs, as a trace that has only their mean."""
    (process,) = samples.processes
    # In picoseconds, since a call of a function may take less than a hundred nanoseconds.
    run = TracedRun(start=0, end=round(1000 * process.wall), events=[])
    clock = Clock(name="sampled runs", rate=(10**12, 1))
    return Trace(clock=clock, operators=[], runs=[run], timeline=False, mean_of=process.runs)
