"""The benchmark programs that a user can give as `--runner`: their flags, and what their output says."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from truetick.errors import UsageError, WorkloadError
from truetick.importers.common.hints import Hints
from truetick.importers.common.records import Operators, Statistics
from truetick.importers.common.source import Source
from truetick.importers.executorch import etdump
from truetick.importers.litert import benchmark_model as litert
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.trace import Event, Operator, Trace, TracedRun
from truetick.targets.android.adb import Adb
from truetick.worker.supervisor import quoted_tail

#: Starts the program with these flags, and gives what it printed.
Start = Callable[[list[str]], str]


@dataclass
class ProgramReadings:
    """Of one start of the program, in ns."""

    durations: list[int]
    #: The runs in each of them.
    batch: int
    first_run: int | None
    load: int | None = None
    trace: Trace | None = None
    findings: list[Finding] = field(default_factory=list)


class BenchmarkProgram(ABC):
    name: str
    clock: Clock
    model_flag: str
    threads_flag: str
    #: Flags that truetick sets.
    reserved: tuple[str, ...]
    notes: tuple[str, ...]

    @abstractmethod
    def measure(self, start: Start, adb: Adb, runs: int, traced: bool) -> ProgramReadings:
        """At least `runs` runs, after a warm-up."""


class BenchmarkModel(BenchmarkProgram):
    name = "LiteRT's benchmark_model"
    clock = Clock(name="benchmark_model", step=1000)
    model_flag, threads_flag = "graph", "num_threads"
    reserved = ("num_runs", "min_secs", "enable_op_profiling", "op_profiling_output_mode")
    notes = ("benchmark_model reports no single runs, so each sample is the mean of one start's runs.",)

    def measure(self, start: Start, adb: Adb, runs: int, traced: bool) -> ProgramReadings:
        printed = start(
            [f"--num_runs={runs}", "--min_secs=0", f"--enable_op_profiling={str(traced).lower()}"]
        )
        if ignored := re.search(r"Unconsumed cmdline flags: (.*)", printed):
            raise UsageError(f"The runner does not know {ignored[1].strip()}. Check --option.")
        try:
            (found,) = litert.read(Source.of(printed.encode(), "The runner's output"), Hints())
        except UsageError:
            raise WorkloadError(
                f"The runner printed no times. Is it {self.name}?{quoted_tail(printed)}"
            ) from None
        load, first = (re.search(rf"{label}: (\d+)", printed) for label in ("in us: Init", "First inference"))
        if isinstance(found, Statistics):
            mean, count, trace = found.mean or 0, found.count or runs, None
        else:
            assert isinstance(found, Operators)
            trace = found.trace
            mean, count = trace.runs[0].end - trace.runs[0].start, trace.mean_of or runs
        first_ns, load_ns = (int(match[1]) * 1000 if match else None for match in (first, load))
        return ProgramReadings([round(mean * count)], count, first_ns, load_ns, trace, found.findings)


class ExecutorRunner(BenchmarkProgram):
    name = "ExecuTorch's executor_runner"
    clock = Clock(name="ETDump", step=100)
    model_flag, threads_flag = "model_path", "cpu_threads"
    reserved = ("num_executions", "etdump_path")
    notes = ("Times come from the runner's ETDump, so they include its tracer, whose cost is not measured.",)

    def measure(self, start: Start, adb: Adb, runs: int, traced: bool) -> ProgramReadings:
        path, warmup = adb.scratch_file(), 1 + runs // 4
        start([f"--num_executions={warmup + runs}", f"--etdump_path={path}"])
        content = adb.take(path)
        if not content:
            raise WorkloadError(f"The runner wrote no ETDump. {NEEDS_TRACER}")
        (found,) = etdump.read(Source.of(content, "The runner's ETDump"), Hints())
        assert isinstance(found, Operators)
        trace = found.trace
        first, *durations = [trace.clock.to_unit(run.end - run.start) for run in trace.runs] or [0]
        if len(durations) + 1 != warmup + runs or trace.clock.rate is None:
            raise WorkloadError(
                f"The runner's ETDump does not hold the times of all its runs. {NEEDS_TRACER}"
            )
        trace.runs = trace.runs[warmup:]
        return ProgramReadings(durations[warmup - 1 :], 1, first, None, trace, found.findings)


NEEDS_TRACER = "Build it with -DEXECUTORCH_ENABLE_EVENT_TRACER=ON and -DEXECUTORCH_BUILD_DEVTOOLS=ON."
PROGRAMS: dict[str, BenchmarkProgram] = {"litert": BenchmarkModel(), "executorch": ExecutorRunner()}


def joined(traces: Sequence[Trace]) -> Trace:
    """One trace of several starts, laid end to end. Where they give means, those are of equal counts."""
    indices: dict[str, int] = {}
    operators: list[Operator] = []
    runs: list[TracedRun] = []
    for trace in traces:
        for operator in trace.operators:
            if indices.setdefault(operator.name, len(operators)) == len(operators):
                operators.append(operator)
        places = [indices[operator.name] for operator in trace.operators]
        shift = (runs[-1].end if runs else 0) - trace.runs[0].start
        for run in trace.runs:
            events = [Event(places[e.operator], e.start + shift, e.end + shift, e.lane) for e in run.events]
            runs.append(TracedRun(start=run.start + shift, end=run.end + shift, events=events))
    count = sum(trace.mean_of or 0 for trace in traces)
    return replace(traces[0], operators=operators, runs=runs, mean_of=count or None, extremes=None)
