"""Holds a board's counter against an independent clock, so that no run reads short or at a wrong rate.

That clock, the witness, is read before a request and after its reply, so it can only read long. A counter
that is ahead of it is wrong for certain. One that is behind may just have met a slow link, and has to be so
repeatedly.
"""

import math
import time
from dataclasses import dataclass, field
from itertools import pairwise

from truetick.errors import WorkloadError
from truetick.quantities import format_time
from truetick.results.document import Finding
from truetick.targets.mcu.agent import Agent, Burst, StampKind
from truetick.targets.mcu.counter_probes import (
    LONGEST_DELAY,
    RATE_TOLERANCE,
    Rate,
    idle_rate,
    is_ahead,
    overlong_run,
    working_rate,
)

_EMPTY_BURSTS = 3
_STILL_SECONDS = (0.1, 2.0)
#: Beyond both of these, what is left would be a biased sample.
_MOST_SET_ASIDE, _LARGEST_SHARE_SET_ASIDE = 3, 0.25
_WIDEN = "Give the counter an overflow count or a divider, or use a wider counter"


@dataclass
class CounterRecord:
    """What is known of one firmware's counter, across its boots."""

    #: Built by truetick for an emulator, so that its rate and overflow count need no witness.
    trusted: bool = False
    rate_checked: bool = False
    rate_agreed: bool = False
    #: Seconds that it has since fallen behind the witness, and how many call for another check.
    lag: float = 0.0
    longest_lag: float = LONGEST_DELAY
    #: Its seconds in one of the witness's, where they were found to differ.
    speed: float = 1.0
    runs_fit_a_period: bool = False
    bursts: int = 0
    set_aside: int = 0
    notes: list[str] = field(default_factory=list)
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
        self._wraps = f"{self._name} wraps every {_time(self._period)}"
        self._round_trip = 0.0
        #: By the counter, in the latest burst.
        self._seconds_a_run = 0.0

    def reading_cost(self) -> int:
        """In ticks. Also refuses a counter that stands still or runs backwards."""
        bursts = [self._agent.run(1, 0) for _ in range(_EMPTY_BURSTS)]
        self._round_trip = min(burst.witnessed_seconds for burst in bursts)
        cost = min(burst.line.ticks[-1] for burst in bursts)
        if cost > self._modulus // 2:
            raise WorkloadError(
                f"impossible-sample: {self._name} is declared to count {self._clock.direction}, but counts "
                "the other way. Correct counter.counts_down."
            )
        if len({stamp.reading for burst in bursts for stamp in burst.stamps}) == 1:
            self._check_alive(bursts[0].stamps[0].reading)
        return max(1, cost)

    def accepts(self, burst: Burst, runs: int) -> bool:
        """False if a reading of this burst may be short by whole periods. Raises if they often are."""
        record = self._record
        record.bursts += 1
        self._seconds_a_run = burst.counted_seconds / runs
        if burst.line.repaired:
            record.warn(
                "impossible-sample",
                f"The overflow count of {self._name} missed a wraparound, so time seemed to run backwards. "
                "truetick added one counter period to correct that reading. Check that the overflow "
                "interrupt is handled, and that a pending overflow is counted.",
            )
        if record.trusted:
            return True
        start, end = [stamp for stamp in burst.stamps if stamp.mark == StampKind.RUN_EDGE][-2:]
        if start == end:
            self._check_alive(end.reading)
        if is_ahead(self._agent, burst):
            self._refuse_leap(burst)
            self.check_rate()
            if record.speed == 1:
                self._report(Rate.of(burst, self._round_trip))
        if not self.is_proved(burst):
            counted = self._agent.board.counts_overflows and "impossible-sample" not in record.findings
            if not (self._accepts_counted if counted else self._accepts_uncounted)(burst):
                return False
        self._check_lag(burst)
        return True

    def is_proved(self, burst: Burst) -> bool:
        """By the witness alone, the burst cannot have lost a period."""
        return self._unseen(burst) < (1 - RATE_TOLERANCE) * self._period

    def check_rate(self) -> None:
        """Once for a firmware, after a run. The answer is a note or a finding."""
        record = self._record
        if record.trusted or record.rate_checked:
            return
        rate = working_rate(self._agent, self._round_trip, self._seconds_a_run)
        if rate is None:
            record.notes.append(
                f"The declared rate of {self._name} was not verified: the counter wraps too often to check "
                f"against {self._link.witness}."
            )
        elif rate.is_right:
            record.rate_agreed = True
            record.notes.append(
                f"The rate of {self._name} agrees with {self._link.witness} to within {RATE_TOLERANCE:.0%}."
            )
        else:
            self._refuse_lost_overflows(rate)
            self._report(rate)
        record.rate_checked = True

    def _check_lag(self, burst: Burst) -> None:
        """A counter that was right may slow down later, as when the firmware changes its clock."""
        record = self._record
        if not record.rate_agreed or record.speed != 1:
            return
        least = (1 - RATE_TOLERANCE) * (burst.witnessed_seconds - self._round_trip)
        record.lag = max(0.0, record.lag + least - burst.counted_seconds)
        if record.lag < record.longest_lag:
            return
        # An uneven link adds to the lag too, and must not cost a check again and again.
        record.lag, record.longest_lag = 0.0, 2 * record.longest_lag
        rate = working_rate(self._agent, self._round_trip, self._seconds_a_run)
        if rate and rate.speed < 1 - 2 * RATE_TOLERANCE:
            self._refuse_lost_overflows(rate)
            raise WorkloadError(
                f"clock-mismatch: {self._name} kept time at first, but later measured {_time(rate.counted)} "
                f"while {self._link.witness} measured {_time(rate.witnessed)}. Keep the core's clock fixed, "
                "or choose a counter that is independent of the core's clock and keeps running during sleep."
            )

    def _unseen(self, burst: Burst) -> float:
        """The most that the counter can have missed, in its own seconds."""
        return (burst.witnessed_seconds + self._link.resolution) * self._record.speed - burst.counted_seconds

    def _accepts_counted(self, burst: Burst) -> bool:
        """Masked interrupts make an overflow count lose periods."""
        self.check_rate()
        excused = max(0.9 * self._period, LONGEST_DELAY, RATE_TOLERANCE * burst.counted_seconds)
        return self._unseen(burst) - self._round_trip * self._record.speed < excused or self._set_aside(burst)

    def _accepts_uncounted(self, burst: Burst) -> bool:
        if not self._record.runs_fit_a_period:
            if overlong := overlong_run(self._agent, self._record.speed):
                raise WorkloadError(
                    f"counter-wrap: a run takes about {_time(overlong.witnessed)} by {self._link.witness} "
                    f"but was measured as {_time(overlong.counted)}, because {self._wraps} and overflows "
                    f"are not counted. {_WIDEN}; or correct counter.hz if the declared rate is too high."
                )
            self._record.runs_fit_a_period = True
        if self._period > LONGEST_DELAY:
            return self._set_aside(burst)
        self._record.warn(
            "counter-wrap",
            f"Individual runs could not be checked against {self._link.witness}, because {self._wraps}. A "
            "typical run is shorter than that period and is timed exactly. A rare longer run would be "
            f"under-reported, or discarded if it took over {_time(LONGEST_DELAY)}. {_WIDEN}.",
        )
        return self._unseen(burst) - self._round_trip * self._record.speed < LONGEST_DELAY or (
            self._set_aside(burst)
        )

    def _set_aside(self, burst: Burst) -> bool:
        record = self._record
        record.set_aside += 1
        evidence = (
            f"took {_time(self._unseen(burst))} longer by {self._link.witness} than by the counter, and "
            f"{self._wraps}. Either an overflow was missed or the connection was delayed"
        )
        advice = (
            "Use a wider counter, or an overflow count whose interrupt is never masked for a whole counter "
            "period."
        )
        if record.set_aside > max(_MOST_SET_ASIDE, _LARGEST_SHARE_SET_ASIDE * record.bursts):
            raise WorkloadError(
                f"counter-wrap: {record.set_aside} of {record.bursts} groups of runs have unreliable times. "
                f"The last group {evidence}. {advice}"
            )
        record.warn("counter-wrap", f"A group of runs {evidence}, so such groups were discarded. {advice}")
        return False

    def _check_alive(self, reading: int) -> None:
        """It may be coarse, or count only while there is work."""
        least, most = _STILL_SECONDS
        time.sleep(max(least, min(most, self._clock.to_unit(3) / 1e9)))
        if all(stamp.reading == reading for batch in (0, 1) for stamp in self._agent.run(1, batch).stamps):
            raise WorkloadError(
                f"dead-clock: {self._name} stayed at {reading} before, during and after a run, so there is "
                "no measurement. Start the counter, or choose another one: QEMU and the Cortex-M0 have no "
                "DWT, but do have SysTick. A debugger that disconnects may stop DWT."
            )

    def _refuse_leap(self, burst: Burst) -> None:
        leap = max(later - earlier for earlier, later in pairwise(burst.line.ticks))
        longest = burst.witnessed_seconds + self._link.resolution
        if leap > self._modulus // 2 and self._clock.to_unit(leap) / 1e9 > 20 * longest:
            raise WorkloadError(
                f"impossible-sample: {self._name} jumped by {format_time(self._clock.to_unit(leap))} within "
                f"{_time(longest)} of {self._link.witness}. The counter is narrower than declared, counts "
                "the other way, or is written by other code. Correct counter.top or counter.counts_down, or "
                "choose another counter."
            )

    def _refuse_lost_overflows(self, rate: Rate) -> None:
        if rate.speed > 1 or not self._agent.board.counts_overflows:
            return
        if abs(idle_rate(self._agent).speed - 1) < (1 - rate.speed) / 2:
            raise WorkloadError(
                f"counter-wrap: {self._name} keeps time while the board is idle, but measured only "
                f"{_time(rate.counted)} in {_time(rate.witnessed)} of work. The counter wraps every "
                f"{_time(self._period)}, and some overflows are missed. Leave interrupts enabled during a "
                "run, or use a wider counter."
            )

    def _report(self, rate: Rate) -> None:
        hz, divider = self._clock.rate or (1, 1)
        self._record.speed = max(rate.speed, math.ulp(1))
        self._record.notes.clear()
        message = (
            f"In {_time(rate.witnessed)} by {self._link.witness}, {self._name} measured "
            f"{_time(rate.counted)}. The counter runs at about {rate.speed * hz / divider / 1e6:.3g} MHz, "
            f"not the {hz / divider / 1e6:.4g} MHz declared, so reported times are about {rate.speed:.3g}x "
            "the true times. Correct counter.hz, and check that the counter does not stop while the core "
            "sleeps."
        )
        self._record.findings.setdefault("clock-mismatch", Finding("clock-mismatch", "error", message))


def _time(seconds: float) -> str:
    return format_time(seconds * 1e9)
