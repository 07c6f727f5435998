"""Tells impossible readings from slow runs in another tool's list of times, and repairs those that it can."""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from truetick.analysis.samples.wraps import Fit, format_rate, solve
from truetick.quantities import counted, format_time
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.readings import Correction

_HOUR = 3600 * 10**9
_YEAR = 8766 * _HOUR
#: A reading this many times the median is checked for a fault. If it fits none, it is still a slow run.
_SUSPECT = 100
#: How often an arbitrary reading may fit some fault: one that is impossible, and one that could be real.
_CHANCE_IF_IMPOSSIBLE = 0.005
_CHANCE_IF_POSSIBLE = 0.0002
_MOST_SOLVED = 2000


def audit_samples(
    values: Sequence[Decimal], clock: Clock, raw: bool
) -> tuple[list[Correction], list[Finding]]:
    """`values` are in ticks of `clock`, which is in ns unless they are `raw` counts."""
    times = [float(value) for value in values]
    if not any(times):
        return [], [dead_clock(f"All {counted(len(times), 'sample')}")]
    ns_per_tick = clock.to_unit(10**12) / 10**12
    longest = _YEAR / ns_per_tick if clock.rate else 2.0**62
    plausible = sorted(time for time in times if 0 < time < longest)
    middle = plausible[(len(plausible) - 1) // 2] if plausible else 0
    if middle:
        longest = min(longest, max(_HOUR / ns_per_tick, 10**4 * middle) if clock.rate else 10**6 * middle)
    usual = [time for time in plausible if time <= _SUSPECT * middle]
    # A coarse clock reads zero for a short run.
    zero_is_possible = not usual or usual[0] <= 10 * math.gcd(*map(round, usual[:1000]))
    suspects = [
        index
        for index, time in enumerate(times)
        if time < 0 or time > _SUSPECT * middle or (time == 0 and not zero_is_possible)
    ]
    corrections, fitted, unexplained = [], [], []
    windows = _windows(usual)
    for number, index in enumerate(suspects):
        impossible = not 0 < times[index] < longest
        chance = _CHANCE_IF_IMPOSSIBLE if impossible else _CHANCE_IF_POSSIBLE
        error = _max_error(values[index])
        fits = (solve(Fraction(values[index]), error, window, not raw, chance) for window in windows)
        fit = next(filter(None, fits), None) if times[index] and number < _MOST_SOLVED else None
        if fit:
            ticks = round(fit.time) if error <= fit.time / 100 else None
            corrections.append(Correction(index, ticks, "counter-wrap"))
            fitted.append((corrections[-1], fit))
        elif impossible:
            corrections.append(Correction(index, None, "impossible-sample"))
            unexplained.append(index)

    def shown(ticks: float) -> str:
        return format_time(ticks * ns_per_tick, clock.unit, 4)

    findings = []
    if fitted:
        first, fit = fitted[0]
        outcome = (
            "The sample has too few digits to recover the run's time, and is set aside."
            if first.ticks is None
            else f"The run really took {shown(first.ticks)}, which is used instead."
        )
        message = (
            f"Sample {first.index + 1} was recorded as {shown(times[first.index])}. That value fits "
            f"{_counter(fit, clock)} that {fit.how}. "
            f"{outcome}{_others([c.index for c, _ in fitted], 'fit a wrap')} In the timing code, subtract "
            "the start from the end as unsigned numbers of the counter's own width, before any scaling."
        )
        findings.append(Finding("counter-wrap", "warning", message))
    if unexplained:
        among = f" among runs of about {shown(middle)}" if middle else ""
        message = (
            f"Sample {unexplained[0] + 1} was recorded as {shown(times[unexplained[0]])}{among}. That time "
            "is impossible, and no counter overflow explains it, so the sample is set "
            f"aside.{_others(unexplained, 'are set aside')} Check the timing code, and log the raw counter "
            "values."
        )
        findings.append(Finding("impossible-sample", "warning", message))
    return corrections, findings


def dead_clock(what: str) -> Finding:
    message = (
        f"{what} came out as zero: the timer never advanced, so nothing was measured. Start the cycle "
        "counter, or give the platform's port a real clock, and record again."
    )
    return Finding("dead-clock", "error", message)


def _windows(usual: list[float]) -> list[tuple[float, float] | None]:
    """Where a faulty run's true time may lie, narrowest first."""
    if not usual:
        return [None]
    middle, trimmed = usual[len(usual) // 2], len(usual) // 50
    low, high = usual[trimmed], usual[-1 - trimmed]
    margin = max((high - low) / 2, middle / 500)
    return [(low - margin, high + margin), (0.9 * low, 1.1 * high), (low / 3, 3 * high)]


def _max_error(value: Decimal) -> float:
    """How far printing can have moved it: by its last digit, and by the step of a double."""
    _, digits, exponent = value.as_tuple()
    is_exact = len(digits) > 17 and Decimal(float(value)) != value
    return max(10.0 ** int(exponent), 1) + (0 if is_exact else math.ulp(value))


def _counter(fit: Fit, clock: Clock) -> str:
    rate = fit.rate or (clock.rate and Fraction(*clock.rate))
    return f"a {fit.width}-bit counter" + (f" at {format_rate(rate)}" if rate else "")


def _others(indices: list[int], what: str) -> str:
    if len(indices) == 1:
        return ""
    listed = ", ".join(str(index + 1) for index in indices[:6]) + (", ..." if indices[6:] else "")
    return f" In all, {len(indices):,} samples {what} ({listed})."
