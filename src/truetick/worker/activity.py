"""What a workload did with a turn's time: computed, waited for a core, or waited for something else."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import ExitStack

from .frames import Message
from .loop import Readings
from .runtimes.base import Runtime
from .system import system

#: Less than this share of the time is bookkeeping, and no sign of another thread or of waiting.
_NEGLIGIBLE = 0.03
_QUESTION_SECONDS = 0.05


class Activity:
    def __init__(self, runtime: Runtime, own_process: bool, until: ExitStack) -> None:
        self._runtime, self._own_process = runtime, own_process
        self._waited_ns = system.run_queue_wait(until)
        self._had_helpers = False

    def has_used_helpers(self) -> bool:
        """Other processes did some of its work, as opposed to answering a question at import."""
        return self._had_helpers or system.children_seconds() > _QUESTION_SECONDS

    def watch(self, lead_in: Callable[[], Readings], timed: Callable[[], Readings], exact: bool) -> Message:
        """Runs both. Unless `exact`, untimed work lies between the samples, and may hold the waits."""
        helpers = system.descendants() if self._own_process else []
        with ExitStack() as until:
            other_threads = system.thread_times(helpers, until)
            written = _written_elsewhere()
            starts, ends = lead_in()
            self._runtime.reap()
            others_before, sleeps = other_threads(), system.sleeps()
            own_before, _, rest_before = system.cpu_seconds()
            began = time.perf_counter_ns()
            waited_before = self._waited_ns()
            timed_starts, timed_ends = timed()
            waited_after = self._waited_ns()
            span = time.perf_counter_ns() - began
            has_slept = sleeps is None or system.sleeps() != sleeps
            helpers_cpu, others_waited = (now - then for now, then in zip(other_threads(), others_before))
        command = self._runtime.reap()
        own_after, rest_after, _ = system.cpu_seconds()
        own, rest = 1e9 * (own_after - own_before), 1e9 * max(0, rest_after - rest_before)
        waited = (waited_after or 0) - (waited_before or 0)
        inside = sum(timed_ends) - sum(timed_starts)
        idle = max(0, span - own - rest - helpers_cpu - waited - others_waited - command.waited_ns)
        helpers = system.descendants() if self._own_process else []
        has_helpers = bool(helpers) or (self._own_process and system.has_children())
        threads_cpu = max(0, rest - command.cpu_ns)
        alone = not has_helpers and threads_cpu <= _NEGLIGIBLE * (own + command.cpu_ns) + 5000
        self._had_helpers |= has_helpers
        if self._runtime.runs_in_process:
            waited -= span - inside  # Only what must have fallen inside the samples.
        elif idle < _NEGLIGIBLE * span:
            # The worker's wait and the command's overlap, but whatever was not computing was one of them.
            waited = min(waited + command.waited_ns, round(inside - own - rest))
        else:
            waited = command.waited_ns
        is_known = exact and waited_after is not None
        if "cpu-time" in system.lacks:
            # A clock that seldom moves in a turn would show busy threads as idle, or as absent.
            exact = alone = False
        return {
            "starts": starts + timed_starts,
            "ends": ends + timed_ends,
            # With more threads the wait may be the workload's own doing, and need not have delayed it.
            "waited_ns": max(0, waited) if is_known and alone else None,
            "queued_ns": max(0, waited + others_waited) if is_known and not alone else None,
            "idle_ns": (round(idle) if has_slept else 0) if exact else None,
            "background_ns": round(threads_cpu + helpers_cpu) if exact and not alone else None,
            "cpu_ns": round(rest + helpers_cpu + own * self._runtime.runs_in_process) if exact else None,
            "single_threaded": alone,
            "can_overlap": alone and self._own_process and is_known and written == _written_elsewhere(),
            "has_daemon": not all(map(system.is_suspended_with_us, helpers)),
        }


def start_own_clock(until: ExitStack) -> Callable[[], int]:
    """A reader of the ns since now, without waits for a core that other programs held."""
    waited_ns = system.run_queue_wait(until)
    rest_before = system.cpu_seconds()[1]
    start = time.perf_counter_ns()
    waited_before = waited_ns() or 0

    def elapsed() -> int:
        waited = (waited_ns() or 0) - waited_before
        duration = time.perf_counter_ns() - start
        # For as long as its own threads and children ran, it may have been waiting behind them.
        rest = round(1e9 * (system.cpu_seconds()[2] - rest_before))
        return duration if system.has_children() else duration - max(0, waited - rest)

    return elapsed


def _written_elsewhere() -> object:
    """Changes whenever the workload writes to anything but its log, and always where that is not known."""
    written = system.bytes_written()
    return object() if written is None else written - os.fstat(2).st_size
