"""The benchmark programs that a user can give as `--runner`: their flags, and what their output says."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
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
    #: Patterns for the libraries that it loads as it runs, which are looked for beside it.
    libraries: tuple[str, ...] = ()

    @abstractmethod
    def measure(self, start: Start, adb: Adb, runs: int, traced: bool) -> ProgramReadings:
        """At least `runs` runs, after a warm-up."""

    def check_placement(self, printed: str, flags: Mapping[str, str]) -> list[Finding]:
        """Raise if nothing ran on the accelerator that `flags` ask for. Warn if only a part did."""
        return []


class BenchmarkModel(BenchmarkProgram):
    name = "LiteRT's benchmark_model"
    clock = Clock(name="benchmark_model", step=1000)
    model_flag, threads_flag = "graph", "num_threads"
    #: The tool from TensorFlow Lite knows only the first of these, and LiteRT's newer one only the second.
    _PROFILING = ("enable_op_profiling", "use_profiler")
    reserved = ("num_runs", "min_secs", "op_profiling_output_mode", *_PROFILING)
    notes = (
        "benchmark_model does not report individual runs, so each sample is the mean of the runs in one "
        "process.",
    )
    libraries = ("libLiteRt*.so",)

    def measure(self, start: Start, adb: Adb, runs: int, traced: bool) -> ProgramReadings:
        profiling = [f"--{name}=true" for name in self._PROFILING if traced]
        printed = start([f"--num_runs={runs}", "--min_secs=0", *profiling])
        unconsumed = " ".join(re.findall(r"Unconsumed cmdline flags: (.*)", printed)).split()
        if ignored := [word for word in unconsumed if word not in profiling]:
            raise UsageError(f"The runner does not know {' '.join(ignored)}. Check --option.")
        try:
            (found,) = litert.read(Source.of(printed.encode(), "The runner's output"), Hints())
        except UsageError:
            raise WorkloadError(
                "The runner printed no times. Check that --runner is a build of "
                f"{self.name}.{quoted_tail(printed)}"
            ) from None
        if isinstance(found, Statistics):
            mean, count, trace = found.mean or 0, found.count or runs, None
        else:
            assert isinstance(found, Operators)
            trace = found.trace
            mean, count = trace.runs[0].end - trace.runs[0].start, trace.mean_of or runs
        first = _time_after(r"First inference|Warmup \(first\)", printed)
        load = _time_after("in us: Init|Model initialization", printed)
        return ProgramReadings([round(mean * count)], count, first, load, trace, found.findings)

    def check_placement(self, printed: str, flags: Mapping[str, str]) -> list[Finding]:
        # Both tools carry on with the CPU, and exit with 0.
        for kind in ("GPU", "NPU", "NNAPI"):
            missing = re.search(rf"{kind} accelerat\w+ (could not be loaded|is unsupported).*", printed)
            is_asked_for = flags.get(f"use_{kind.lower()}", "").lower() in ("true", "1")
            if is_asked_for and missing and f"{kind} accelerator registered" not in printed:
                raise WorkloadError(
                    f"The runner could not use the {kind} and ran on the CPU, so nothing was measured. Put "
                    "LiteRT's accelerator libraries (libLiteRt*.so) in the runner's folder, or use a build "
                    f"that has the {kind} delegate.{quoted_tail(missing[0])}"
                )
        applied = re.findall(r"Explicitly applied (?!XNNPACK)(\S+) delegate.* (\w+) executed", printed)
        refused = re.search(r"Though (?!XNNPACK)(\S+) delegate is explicitly applied", printed)
        if refused and not applied:
            raise WorkloadError(
                f"The {refused[1]} delegate accepted none of the model's operators, so the model fell back "
                "to the CPU and nothing was measured. Check which operators and data types that delegate "
                "supports."
            )
        message = "Only a part of the model ran on the {} delegate. `truetick profile` shows the rest."
        partial = (name for name, how in applied if how == "partially")
        return [Finding("provider-fallback", "warning", message.format(name)) for name in partial]


def _time_after(label: str, printed: str) -> int | None:
    """In ns. The older tool prints whole microseconds with no unit, and the newer one milliseconds."""
    match = re.search(rf"(?:{label}): +(\d+(?:\.\d+)?)( ms)?", printed)
    return round(float(match[1]) * (10**6 if match[2] else 1000)) if match else None


class ExecutorRunner(BenchmarkProgram):
    name = "ExecuTorch's executor_runner"
    clock = Clock(name="ETDump", step=100)
    model_flag, threads_flag = "model_path", "cpu_threads"
    reserved = ("num_executions", "etdump_path")
    notes = (
        "Times come from the runner's ETDump, so they include the event tracer's overhead, which is not "
        "measured.",
    )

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
            raise WorkloadError(f"The runner's ETDump lacks the times of some runs. {NEEDS_TRACER}")
        trace.runs = trace.runs[warmup:]
        return ProgramReadings(durations[warmup - 1 :], 1, first, None, trace, found.findings)


NEEDS_TRACER = "Build the runner with -DEXECUTORCH_ENABLE_EVENT_TRACER=ON and -DEXECUTORCH_BUILD_DEVTOOLS=ON."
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
