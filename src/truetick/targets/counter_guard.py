"""Holds a board's counter against an independent clock, so that no run reads short or at a wrong rate.

That clock is read before a request and after its reply, so it can only read long. A counter that is ahead of
it is wrong for certain. One that is behind may just have met a slow link, and has to be so repeatedly.
"""

import math
import time
from dataclasses import dataclass, field
from itertools import pairwise

from truetick.results.document import Finding
from truetick.results.errors import WorkloadError
from truetick.results.quantities import format_time
from truetick.targets.agent import Agent, Burst

#: An RC oscillator may be off by this much, and is not misdeclared.
_RATE_TOLERANCE = 0.03
_RATE_PROBE_SECONDS = (0.25, 0.5, 1.0, 2.0)
#: A delay of the link is seldom longer than this, and never several times in a row.
_LONGEST_DELAY = 0.2
_WRAP_PROBES = 4
_EMPTY_BURSTS = 3
_STILL_SECONDS = 0.1
_LARGEST_BATCH = 2**24


@dataclass
class CounterRecord:
    """What is known of one firmware's counter, across its boots."""

    #: Built by truetick for an emulator, so that its rate and overflow count need no witness.
    trusted: bool = False
    rate_checked: bool = False
    runs_fit_a_period: bool = False
    #: By code. The first evidence stands, so that each is said once.
    findings: dict[str, Finding] = field(default_factory=dict)

    def warn(self, code: str, message: str) -> None:
        self.findings.setdefault(code, Finding(code, "warning", message))


class CounterGuard:
    def __init__(self, agent: Agent, record: CounterRecord) -> None:
        self._agent, self._record, self._link = agent, record, agent.link
        self._clock = agent.board.clock
        self._modulus = self._clock.modulus or 0
        self._period = self._clock.to_unit(self._modulus) / 1e9
        self._name = f"the counter {self._clock.name!r}"
        self._seconds_a_run = 0.0
        self._round_trip = 0.0

    def reading_cost(self) -> int:
        """In ticks. Also refuses a counter that stands still or runs backwards."""
        bursts = [self._agent.run(1, 0) for _ in range(_EMPTY_BURSTS)]
        self._round_trip = min(burst.witnessed_seconds for burst in bursts)
        cost = min(burst.line.ticks[-1] for burst in bursts)
        if cost > self._modulus // 2:
            raise WorkloadError(
                f"impossible-sample: {self._name} is declared to count {self._clock.direction}, and does "
                "the opposite. Correct counter.counts_down."
            )
        if len({stamp.reading for burst in bursts for stamp in burst.stamps}) == 1:
            self._check_alive(bursts[0].stamps[0].reading)
        return max(1, cost)

    def accepts(self, burst: Burst, runs: int) -> bool:
        """False if a reading of this burst may be short by whole periods. Raises if they usually are."""
        self._seconds_a_run = max(burst.counted_seconds / runs, self._clock.to_unit(1) / 1e9)
        if burst.line.repaired:
            self._record.warn(
                "impossible-sample",
                f"The overflow count of {self._name} missed a roll-over, so time seemed to run backwards. "
                "One period was added there. Check that its interrupt is served, and counted while pending.",
            )
        if self._record.trusted:
            return True
        if self._is_ahead(burst):
            self._refuse_leap(burst)
            self._report_rate(burst)
        unseen = burst.witnessed_seconds + self._link.resolution - burst.counted_seconds
        if unseen < (1 - _RATE_TOLERANCE) * self._period:
            return True
        if self._agent.board.counts_overflows and "impossible-sample" not in self._record.findings:
            return self._accepts_counted(burst, unseen)
        if not self._record.runs_fit_a_period:
            self._refuse_long_runs(burst.witnessed_seconds / runs)
            self._record.runs_fit_a_period = True
        if self._period > _LONGEST_DELAY:
            return self._set_aside(unseen)
        self._record.warn(
            "counter-wrap",
            f"Single runs could not be checked by {self._link.witness}, as {self._wraps()}. The usual run is "
            "shorter than that and exact, but a rare longer one would read short. Give the counter an "
            "overflow count, or use a wider one.",
        )
        return True

    def check_rate(self) -> None:
        """Times ever longer stretches of work, until the link's delay no longer hides the answer."""
        if self._record.trusted or self._record.rate_checked:
            return
        for seconds in _RATE_PROBE_SECONDS:
            burst = self._work_for(seconds)
            if self._is_ahead(burst):
                break
            longest = burst.witnessed_seconds + self._link.resolution - self._round_trip
            if burst.counted_seconds >= (1 - _RATE_TOLERANCE) * longest:
                self._record.rate_checked = True
                return
            # A counter that is behind would otherwise make each stretch far longer than was meant.
            self._seconds_a_run *= max(1, burst.witnessed_seconds / (2 * seconds))
        self._report_rate(burst)
        self._record.rate_checked = True

    def _check_alive(self, reading: int) -> None:
        time.sleep(max(_STILL_SECONDS, min(2.0, self._clock.to_unit(3) / 1e9)))
        if all(stamp.reading == reading for stamp in self._agent.run(1, 1).stamps):
            raise WorkloadError(
                f"dead-clock: {self._name} stayed at {reading} before, during and after a run, so there is "
                "no measurement. Start it, or choose another: QEMU and the Cortex-M0 have no DWT, but do "
                "have SysTick."
            )

    def _is_ahead(self, burst: Burst) -> bool:
        longest = burst.witnessed_seconds + self._link.resolution + self._clock.to_unit(2) / 1e9
        return burst.counted_seconds > (1 + _RATE_TOLERANCE) * longest

    def _refuse_leap(self, burst: Burst) -> None:
        leap = max(later - earlier for earlier, later in pairwise(burst.line.ticks))
        if leap > self._modulus // 2 and self._clock.to_unit(leap) / 1e9 > 20 * burst.witnessed_seconds:
            raise WorkloadError(
                f"impossible-sample: {self._name} leapt by {format_time(self._clock.to_unit(leap))} within "
                f"{_time(burst.witnessed_seconds)} of {self._link.witness}. It is narrower than declared, or "
                "something else sets it. Correct counter.top, or choose another counter."
            )

    def _accepts_counted(self, burst: Burst, unseen: float) -> bool:
        """Masked interrupts make an overflow count lose periods. If they always do, the rate is off."""
        excused = max(self._period, 2 * _LONGEST_DELAY) + _RATE_TOLERANCE * burst.counted_seconds
        if unseen < excused:
            return True
        self.check_rate()
        return "clock-mismatch" in self._record.findings or self._set_aside(unseen)

    def _set_aside(self, unseen: float) -> bool:
        self._record.warn(
            "counter-wrap",
            f"By {self._link.witness}, a turn took {_time(unseen)} more than was counted, and "
            f"{self._wraps()}. Either a run lost a period or the link was held up, so such turns were set "
            "aside. If slow runs matter, use a wider counter or a dependable overflow count.",
        )
        return False

    def _refuse_long_runs(self, seconds_a_run: float) -> None:
        """So many runs that one lost period in each adds up to far more than the link's delay."""
        wanted = min(4 * _LONGEST_DELAY / self._period, 2 / max(seconds_a_run, 1e-9))
        readings = max(1, min(math.ceil(wanted), self._agent.board.capacity // 2))
        excused = max(0.9 * self._period, min(_LONGEST_DELAY, readings * self._period / 2))
        for _ in range(_WRAP_PROBES):
            burst = self._agent.run(readings, 1)
            if burst.witnessed_seconds - self._round_trip - burst.counted_seconds < excused:
                return
        raise WorkloadError(
            f"counter-wrap: a run takes about {_time(burst.witnessed_seconds / readings)} by "
            f"{self._link.witness} and read {_time(burst.counted_seconds / readings)}: {self._wraps()}, and "
            "nothing counts that. Give it an overflow count or a divider, or use a wider one; or correct "
            "counter.hz if that is too high."
        )

    def _work_for(self, seconds: float) -> Burst:
        runs = math.ceil(seconds / self._seconds_a_run)
        batch = min(runs, _LARGEST_BATCH)
        if not self._agent.board.counts_overflows:
            batch = max(1, min(batch, int(self._period / 2 / self._seconds_a_run)))
        return self._agent.run(min(math.ceil(runs / batch), self._agent.board.capacity // 2), batch)

    def _report_rate(self, burst: Burst) -> None:
        hz, divider = self._clock.rate or (1, 1)
        witnessed = max(burst.witnessed_seconds - self._round_trip, burst.witnessed_seconds / 2)
        ratio = burst.counted_seconds / witnessed
        if not self._is_ahead(burst) and burst.witnessed_seconds < _LONGEST_DELAY:
            message = (
                f"The rate of {self._name} could not be checked: the event buffer holds only "
                f"{_time(burst.counted_seconds)} of readings. Enlarge it, or give an overflow count."
            )
            self._record.findings.setdefault("clock-mismatch", Finding("clock-mismatch", "info", message))
            return
        message = (
            f"In {_time(witnessed)} by {self._link.witness}, {self._name} showed "
            f"{_time(burst.counted_seconds)}: it runs at about {ratio * hz / divider / 1e6:.3g} MHz, not the "
            f"{hz / divider / 1e6:.4g} MHz declared, and times read about {ratio:.2f}x what they are. "
            "Correct counter.hz. Check that it does not stop in sleep, or lose overflows to masked interrupts."
        )
        self._record.findings.setdefault("clock-mismatch", Finding("clock-mismatch", "error", message))

    def _wraps(self) -> str:
        return f"{self._name} wraps every {_time(self._period)}"


def _time(seconds: float) -> str:
    return format_time(seconds * 1e9)
