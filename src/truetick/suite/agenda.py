"""Decides which entry of a check runs next, and for how long.

When --total-time is too short for every entry, equal shares would decide none. So each entry first gets a
glance, and the rest of the time goes to whole comparisons, the likeliest regression first.
"""

import math
import time
from collections.abc import Sequence

from truetick.analysis.intervals import fewest_values
from truetick.analysis.metrics.shifts import worse_by
from truetick.measure.limits import DEFAULT_SECONDS
from truetick.measure.long_run import Age
from truetick.suite.task import OUT_OF_TIME, EntryResult, SuiteLimits, Task, unmeasured

#: After this share of the time no more glances begin.
_GLANCING_SHARE = 2 / 3
#: An entry that a glance puts this far past its limit is decided at once.
_ALARMING = math.log(1.2)
#: Beyond the fewest that give an interval.
_MORE_PAIRS = 5
#: What a whole pair is timed for, beyond a glance.
_TIMED_SECONDS = 0.3


class Agenda:
    def __init__(self, tasks: Sequence[Task], deadline: float | None) -> None:
        now, self._size = time.monotonic(), len(tasks)
        self.deadline = math.inf if deadline is None else deadline
        self._glancing_ends = now + _GLANCING_SHARE * (self.deadline - now)
        self._waiting = (
            list(tasks) if deadline is None else sorted(tasks, key=lambda task: not task.is_touched)
        )
        #: By name, what each glance found.
        self.glances: dict[str, EntryResult] = {}
        self._glancing: set[str] = set()

    def waiting(self) -> list[Task]:
        """The most urgent first."""
        may_glance = time.monotonic() < self._glancing_ends

        def rank(task: Task) -> tuple[int, float]:
            glance = self.glances.get(task.name)
            if glance is None or glance.entry.gate is None:
                # It is likelier to have regressed than one that looked unchanged.
                return (1, 0) if may_glance else (2, 0 if task.is_touched else 0.01)
            gate = glance.entry.gate
            # Which way is worse differs among metrics, so any large change in another one counts.
            change = worse_by(1, gate.ratio, "lower")
            excess = (abs(change) if gate.metric else change) - math.log1p(gate.limit)
            return 0 if excess > _ALARMING else 2, -excess

        return sorted(self._waiting, key=rank)

    def take(self, task: Task, sharers: int) -> SuiteLimits:
        """`sharers` entries, this one included, must fit into the time that is left, one after another."""
        self._waiting.remove(task)
        if math.isinf(self.deadline):
            return SuiteLimits()
        left, glance = self.deadline - time.monotonic(), self.glances.get(task.name)
        limits = SuiteLimits(left, sharers, self._size)
        if glance and glance.result:
            pairs = max(fewest_values(task.alpha) + _MORE_PAIRS, task.least_pairs)
            limits.least = pairs * (glance.pair_seconds + _TIMED_SECONDS) + 2 * Age.seconds
        elif task.baseline and "runs" not in task.limits and sharers > 1 and left / sharers < DEFAULT_SECONDS:
            limits.glance = time.monotonic() < self._glancing_ends
            limits.least = DEFAULT_SECONDS / 2
            self._glancing |= {task.name} if limits.glance else set()
        return limits

    def settle(self, task: Task, done: EntryResult) -> EntryResult | None:
        """The entry's outcome, or None if it is to run again."""
        was_glance = task.name in self._glancing
        self._glancing.discard(task.name)
        if was_glance and done.entry.outcome == "undecided" and not done.interrupted:
            self.glances[task.name] = done
            self._waiting.append(task)
            return None
        if done.entry.outcome == "skipped" and (glance := self.glances.get(task.name)):
            glance.interrupted = done.interrupted
            return glance
        return done

    def drop(self, task: Task, done: EntryResult | None = None) -> EntryResult:
        """For one that will not run, for lack of time unless `done` has another reason."""
        self._waiting.remove(task)
        return done or self.glances.get(task.name) or unmeasured(task, "skipped", OUT_OF_TIME)
