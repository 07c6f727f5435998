"""A `Runner` whose far end is the C agent, over any link."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from truetick.analysis.samples.counters import wraps_between
from truetick.errors import Error, WorkloadError
from truetick.results.document import Finding
from truetick.results.readings import Correction, Series
from truetick.results.subject import Environment, Subject
from truetick.results.trace import Operator, Trace
from truetick.results.values import Outputs
from truetick.targets.interfaces import Loaded, Runner, Turn, Usage
from truetick.targets.mcu.agent import Agent, Burst, StampKind
from truetick.targets.mcu.counter_guard import CounterGuard, CounterRecord
from truetick.targets.mcu.link import BoardRestarted, Link
from truetick.targets.mcu.memory import BoardMemory, read_memory
from truetick.targets.mcu.reference import Reference
from truetick.targets.mcu.trace import trace_of
from truetick.workloads.inputs import TensorSpec
from truetick.workloads.job import Job

_Answer = TypeVar("_Answer")
_MOST_RESTARTS_IN_A_ROW = 3


@dataclass
class Firmware:
    """What a launcher knows of the firmware, shared by all its runners."""

    boot_seconds: float
    #: Each runner begins just after the image was written to the board.
    flashed: bool = False
    environment: Environment = field(default_factory=Environment)
    footprint: dict[str, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    operators: dict[str, Operator] = field(default_factory=dict)
    reference: Reference | None = None
    counter: CounterRecord = field(default_factory=CounterRecord)


class BoardRunner(Runner):
    def __init__(self, link: Link, job: Job, firmware: Firmware) -> None:
        self._link, self._job, self._firmware = link, job, firmware
        self._agent = Agent(link, job.timeout)
        self._findings: list[Finding] = []
        self._notes: list[str] = []
        self._outputs = Outputs()
        #: Which set of inputs the board holds.
        self._held: int | None = None
        self._is_warm = False
        self._events_in_a_run = 2
        self._traced: list[tuple[Burst, bool]] | None = None

    def wait(self) -> Loaded:
        with self._named_errors():
            self._link.connect()
            self._agent.greet(self._firmware.boot_seconds, self._firmware.flashed)
            board = self._agent.board
            if board.has_run:
                self._notes.append("The board was not restarted, so its first run was not a cold start.")
            self._inputs = [tensor for tensor in board.tensors if not tensor.is_output]
            self._feed = self._job.inputs.feed(
                [TensorSpec(t.name, t.dtype, [*t.shape]) for t in self._inputs]
            )
            self._guard = CounterGuard(self._agent, self._firmware.counter)
            self._clock = replace(board.clock, step=self._despite_restarts(self._guard.reading_cost))
        names = self._feed.names
        return Loaded([self._clock], can_batch=not (names or board.has_before_each), input_names=names)

    def first_run(self, keep_outputs: bool) -> Series:
        reference = self._firmware.reference

        def run_and_read() -> tuple[Burst, bool]:
            self._hold(0)
            burst = self._agent.run(1, 1)
            if keep_outputs or reference:
                self._outputs = self._read_outputs()
            # That the usual run fits a period says nothing of the first, which is often the longest.
            is_counted = self._agent.board.counts_overflows
            return burst, self._guard.accepts(burst, 1) and (is_counted or self._guard.is_proved(burst))

        with self._named_errors():
            burst, is_valid = self._despite_restarts(run_and_read)
            self._is_warm = True
            self._despite_restarts(self._guard.check_rate)
        self.can_trace = burst.missed > 0
        self._events_in_a_run = 2 + burst.missed
        if reference:
            notes, findings = reference.check(self._outputs)
            self._notes += notes
            self._findings += findings
        return self._series([(burst, is_valid)], Turn(1))

    def time(self, turn: Turn) -> Series:
        bursts, done, total = [], 0, turn.lead_in + turn.runs
        with self._named_errors():
            while done < total:
                inputs = (turn.first_input + done) % len(self._feed.sets)
                burst, is_valid = self._despite_restarts(
                    partial(self._burst, total - done, turn.batch, inputs)
                )
                bursts.append((burst, is_valid))
                readings = sum(stamp.mark == StampKind.RUN_EDGE for stamp in burst.stamps) // 2
                # Samples that are set aside stay on record, and are taken again.
                done += readings if is_valid else max(0, min(readings, turn.lead_in - done))
        if self._traced is not None:
            self._traced += bursts
        return self._series(bursts, turn)

    def describe(self) -> Subject:
        firmware, memory = self._firmware, self._memory()
        own_inputs = [] if self._inputs else ["The firmware provides its own inputs."]
        return Subject(
            workload=self._job.workload,
            label=self._job.label,
            settings=self._job.settings,
            runtime=self._agent.board.runtime or None,
            environment=firmware.environment,
            inputs=self._feed.inputs,
            clocks=[self._clock],
            precision=self._job.precision,
            footprint=firmware.footprint | memory.parts,
            notes=[*self._notes, *firmware.counter.notes, *own_inputs, *memory.notes],
        )

    def outputs(self, input_set: int = 0) -> Outputs:
        def run_and_read() -> Outputs:
            self._hold(input_set)
            self._agent.run(1, 1)
            return self._read_outputs()

        with self._named_errors():
            return self._despite_restarts(run_and_read) if input_set else self._outputs

    def usage(self) -> Usage:
        values = self._memory().values
        log, firmware = self._agent.exchange.take_text(), self._firmware
        findings = [*firmware.findings, *self._findings, *firmware.counter.findings.values()]
        return Usage(values, log=log, findings=findings, clock_speed=firmware.counter.speed)

    def start_trace(self) -> None:
        self._traced = []

    def finish_trace(self, with_graph: bool) -> Trace:
        bursts, self._traced = self._traced or [], None
        with self._named_errors():
            return trace_of(bursts, self._clock, self._firmware.operators)

    def close(self) -> None:
        self._link.close()

    def _memory(self) -> BoardMemory:
        def read() -> BoardMemory:
            if self._agent.board.knows_stack:
                self._hold(0)
            return read_memory(self._agent, self._firmware.footprint.get("ram"))

        with self._named_errors():
            return self._despite_restarts(read)

    def _burst(self, most: int, batch: int, inputs: int) -> tuple[Burst, bool]:
        """As many readings as the board's buffer holds."""
        capacity, profiled = self._agent.board.capacity, self._traced is not None
        self._hold(inputs)
        while True:
            room = capacity // (self._events_in_a_run if profiled else 2)
            if room == 0:
                raise WorkloadError(
                    f"the event buffer is full: a profiled run records {self._events_in_a_run} events, and "
                    f"the buffer has room for {capacity}. Enlarge `events` in the firmware, or skip "
                    "profiling (`truetick bench`, or `compare --no-explain`)."
                )
            readings = min(most, room) if len(self._feed.sets) == 1 else 1
            burst = self._agent.run(readings, batch, profiled)
            if not (profiled and burst.missed):
                return burst, self._guard.accepts(burst, readings * batch)
            # These runs had more operators than the first one.
            self._events_in_a_run = -(-(capacity + burst.missed) // readings)

    def _read_outputs(self) -> Outputs:
        tensors = (tensor for tensor in self._agent.board.tensors if tensor.is_output)
        return Outputs({t.name: self._agent.read(t) for t in tensors}, "the firmware declares none")

    def _hold(self, inputs: int) -> None:
        if self._held != inputs:
            self._held = None
            for tensor in self._inputs:
                self._agent.write(tensor, self._feed.sets[inputs][tensor.name])
            self._held = inputs

    def _despite_restarts(self, action: Callable[[], _Answer]) -> _Answer:
        """Nothing that was under way at a restart is kept."""
        for attempt in range(_MOST_RESTARTS_IN_A_ROW):
            try:
                if attempt:
                    self._recover()
                return action()
            except BoardRestarted:
                message = (
                    "The board restarted during the measurement, and the interrupted runs were repeated. "
                    "Check the board's power and watchdog, and check the firmware for faults."
                )
                self._findings.append(Finding("board-reset", "warning", message))
        raise WorkloadError(
            f"the board restarted {_MOST_RESTARTS_IN_A_ROW} times in a row. Look for a fault, a stack that "
            "is too small, or a watchdog timeout that expires during back-to-back runs."
        )

    def _recover(self) -> None:
        before, self._held = self._agent.board, None
        self._agent.greet(self._firmware.boot_seconds)
        if self._agent.board != before:
            raise WorkloadError(
                "the board restarted with different firmware. Make sure that nothing else flashes the board "
                "during a measurement."
            )
        if self._is_warm:
            # The first run after a boot is not a sample.
            self._hold(0)
            self._agent.run(1, 1)

    def _series(self, bursts: list[tuple[Burst, bool]], turn: Turn) -> Series:
        starts: list[int] = []
        ends, wraps, corrections = [], [], []
        counted = self._agent.board.counts_overflows
        for burst, is_valid in bursts:
            edges = [
                e for e in zip(burst.stamps, burst.line.ticks, strict=True) if e[0].mark == StampKind.RUN_EDGE
            ]
            for (start, began), (end, ended) in zip(edges[::2], edges[1::2], strict=True):
                index = len(starts)
                starts.append(start.reading)
                ends.append(end.reading)
                wraps.append(wraps_between(start.overflows, end.overflows))
                if not is_valid:
                    corrections.append(Correction(index, None, "it may have lost whole periods"))
                elif counted and self._clock.elapsed(start.reading, end.reading, wraps[-1]) != ended - began:
                    corrections.append(Correction(index, ended - began, "the overflow count was late"))
        return Series(
            clock=self._clock.name,
            starts=starts,
            ends=ends,
            wraps=wraps if counted else None,
            batch=turn.batch,
            lead_in=turn.lead_in,
            corrections=corrections,
        )

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            raise type(error)(f"{self._job.title}: {error}{self._agent.exchange.last_words()}") from None
