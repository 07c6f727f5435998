"""One turn with the samplers on. Nothing of them is left when it ends."""

from __future__ import annotations

import math
import os
import random
import threading
import time
from bisect import bisect_right
from collections.abc import Callable
from contextlib import ExitStack

from ..frames import Message
from ..loop import time_runs
from ..runtimes.base import Runtime
from ..system import system
from ..system.base import CodeEvent, CpuSampler, Mapped, Notice, Sampled, SamplingRefused, Started
from .core_waits import queued_ns
from .libraries import AddressSpaces
from .python_stacks import CommandStacks, OwnStacks, PythonStacks

#: Not the workload's generator, whose sequence must stay as it is.
_random = random.Random()


class SampledTurn:
    def __init__(self, runtime: Runtime, request: Message, own_process: bool, until: ExitStack) -> None:
        self._runtime, self._request = runtime, request
        self._period: int = request["period"]
        helpers = system.descendants() if own_process else []
        self._spaces = AddressSpaces([os.getpid(), *helpers])
        self._waited_ns = system.run_queue_wait(until)
        self._other_threads = system.thread_times(helpers, until)
        self._totals = dict.fromkeys(("wall", "cpu", "system", "queued"), 0)
        self._main_waited = 0
        self._windows: list[tuple[int, int]] = []
        self.runs: list[tuple[int, int]] = []
        self._python: OwnStacks | None = None
        self._stacks: PythonStacks | None = None
        entry = runtime.python_entry()
        # Only the main thread can handle a signal.
        if entry is not None and threading.current_thread() is threading.main_thread():
            self._stacks = self._python = OwnStacks(entry, self._waited_ns, until)
        self._native: CpuSampler | None = None
        self._refusal = None
        try:
            handler = self._python.on_sample if self._python else None
            notice = Notice(handler, not request["gentle"], to_group=not runtime.runs_in_process)
            self._native = system.sample_cpu(helpers, self._period, notice, until)
        except SamplingRefused as refusal:
            self._refusal = str(refusal)
        if self._native and not runtime.runs_in_process:
            self._stacks = stacks = CommandStacks(runtime.spec["scratch"])
            until.enter_context(runtime.python_path(stacks.folder))
        self._set_ticks: Callable[[float, float], object] | None = None
        if self._python and not (self._native and request["gentle"]):
            self._set_ticks = system.ticker(self._python.on_tick, not request["gentle"], until)

    def take(
        self, call: Callable[[], object], before: Callable[[], object] | None, prepares: bool
    ) -> Message:
        """Where `before` `prepares` each run, the counters are read around each, to leave its work out."""
        self.runs += zip(*time_runs(call, self._request["lead_in"], 1, before))
        # Or every first sample would come one whole period into the turn.
        end = time.perf_counter_ns() + _random.randrange(self._period)
        while time.perf_counter_ns() < end:
            pass
        count, batch = self._request["runs"], self._request["batch"]
        if before and prepares:
            for _ in range(count):
                before()
                self._count(lambda: time_runs(call, 1, batch))
        else:
            self._count(lambda: time_runs(call, count, batch, before))
        events = self._native.stop() if self._native else []
        commands_of = None if self._runtime.runs_in_process else os.getpid()
        self._totals["queued"] += queued_ns(
            events, threading.get_native_id(), commands_of, self._is_timed, self._main_waited
        )
        samples = self._samples(events)
        return {
            **self._totals,
            **(self._stacks.reply() if self._stacks else {}),
            "runs": count * batch,
            "period": self._period,
            "refusal": self._refusal,
            "windows": self._windows,
            "samples": samples,
            "interpreters": self._spaces.interpreters() if self._stacks else [],
            "files": self._spaces.files(),
        }

    def _count(self, work: Callable[[], tuple[list[int], list[int]]]) -> None:
        self._runtime.reap()
        children, kernel = system.children_seconds(), system.kernel_seconds()
        helpers, others_waited = self._other_threads()
        waited, cpu = self._waited_ns() or 0, time.process_time_ns()
        if self._python and self._set_ticks:
            self._python.restart()
            # Beside native samples they only place the waits, and each wakes a thread that sleeps.
            seconds = self._period / 1e9 * (4.3 if self._native else 1)
            self._set_ticks(_random.uniform(0.01, 1) * seconds, seconds)
        start = time.monotonic_ns()
        try:
            readings = work()
        finally:
            end = time.monotonic_ns()
            if self._set_ticks:
                self._set_ticks(0, 0)
        cpu, waited = time.process_time_ns() - cpu, (self._waited_ns() or 0) - waited
        helpers_after, others_waited_after = self._other_threads()
        command = self._runtime.reap()
        totals = self._totals
        totals["wall"] += end - start
        totals["cpu"] += cpu + helpers_after - helpers + round(1e9 * (system.children_seconds() - children))
        totals["system"] += round(1e9 * (system.kernel_seconds() - kernel))
        totals["queued"] += others_waited_after - others_waited
        self._main_waited += waited + command.waited_ns
        self._windows.append((start, end))
        self.runs += zip(*readings)

    def _is_timed(self, moment: int) -> bool:
        window = bisect_right(self._windows, (moment, math.inf)) - 1
        return window >= 0 and moment <= self._windows[window][1]

    def _samples(self, events: list[CodeEvent]) -> list[object]:
        """Each has its time, its program unless that is this one, its Python stack and its addresses."""
        spaces, worker = self._spaces, os.getpid()
        kept = []
        for event in events:
            if isinstance(event, (Mapped, Started)):
                spaces.follow(event)
            if not (isinstance(event, Sampled) and self._is_timed(event.time)):
                continue
            # What it takes to start a command is no function of the command's.
            if event.pid != worker or self._runtime.runs_in_process:
                kept.append(
                    (event, None if event.pid == worker else spaces.program(event.pid), spaces.places(event))
                )
        stacks = (
            self._stacks.stacks_at([event for event, _, _ in kept]) if self._stacks else [None] * len(kept)
        )
        return [[event.time, program, stack, places] for (event, program, places), stack in zip(kept, stacks)]
