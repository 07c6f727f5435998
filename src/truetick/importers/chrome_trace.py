"""Chrome's trace format, in microseconds, with what PyTorch adds: steps, and GPU work tied to its launch."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable
from decimal import Decimal
from itertools import islice, pairwise

import msgspec

from truetick.importers.common.assembly import LooseEvent, LooseRun, assemble_runs, group_by_time
from truetick.importers.common.event_stream import EventStream
from truetick.importers.common.hints import Hints
from truetick.importers.common.records import Operators, Recorded, too_new
from truetick.importers.common.source import Source
from truetick.importers.torch_calls import MODULE_MARK, CallKey, TorchCalls, qualify_names
from truetick.quantities import counted
from truetick.results.clock import Clock
from truetick.results.trace import Operator

_Id = int | str | None
#: Each event, with when it was launched.
_GpuWork = list[tuple[LooseEvent, int]]
_ON_GPU = {"kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset"}
_LAUNCHES = {"cuda_runtime", "cuda_driver", "runtime", "xpu_runtime"}
_OPERATORS = {"cpu_op", "operator"}
#: These repeat time that other events hold.
_REPEATS = {"trace", "gpu_user_annotation", "cuda_sync"}
#: Kineto gives each of these an equal slice of the session, whatever it took.
_COUNTERS = "cuda_profiler_range"
_UNTIMED = "of kernels that hold counters, not time"
_PAIRS_FOR_ORDER = 10_000
_LATEST = Decimal(2**63 // 1000)
_ABSENT = msgspec.Raw(b"null")


class _ChromeArguments(msgspec.Struct, gc=False):
    correlation: _Id = None
    external_id: _Id = msgspec.field(default=None, name="External id")
    sizes: msgspec.Raw = msgspec.field(default=_ABSENT, name="Input Dims")
    types: msgspec.Raw = msgspec.field(default=_ABSENT, name="Input type")
    strides: msgspec.Raw = msgspec.field(default=_ABSENT, name="Input Strides")
    values: msgspec.Raw = msgspec.field(default=_ABSENT, name="Concrete Inputs")


class _ChromeEvent(msgspec.Struct, gc=False):
    ph: str = ""
    name: str = ""
    cat: str | None = None
    pid: _Id = None
    tid: _Id = None
    #: A double cannot hold a date to the nanosecond.
    ts: Decimal | None = None
    dur: Decimal | None = None
    args: _ChromeArguments | None = None


def read(source: Source, hints: Hints) -> list[Recorded]:
    version = re.search(rb'"schemaVersion"\s*:\s*(\d{1,9})', source.head)
    if version and int(version[1]) > 1:
        raise too_new(source.name, "a newer kind of trace")
    stream = EventStream(source.chunks(), _ChromeEvent, source.name)
    timeline = _ChromeTimeline()
    for event in stream:
        timeline.add(event)
    unended = sum(map(len, timeline.begun.values()))
    timeline.skipped.update({"that never ended": unended, "that could not be read": stream.damaged})
    # The format lets a bare array go without its closing bracket.
    bare = source.head.lstrip().startswith(b"[")
    cut_off = bool(unended) or stream.cut_inside or source.cut_off or not (stream.closed or bare)
    runs = timeline.runs(cut_off)
    trace = assemble_runs(Clock(name="trace"), runs, timeline.operator, flat=True)
    qualify_names(trace.operators, timeline.names)
    trace.skipped = dict(+timeline.skipped)
    notes = ["Rows show self time, summed by name."]
    if not timeline.steps:
        notes.append("The trace marks no steps, so the whole trace counts as one run, including any warm-up.")
    if timeline.on_gpu:
        notes.append("GPU rows have the type of the operator that launched them, and overlap the CPU's rows.")
    if timeline.behind:
        notes.append(
            f"In {counted(timeline.behind, 'step')} the GPU was still busy with earlier steps. That wait is "
            "subtracted, so that no time counts twice."
        )
    tool = "PyTorch trace" if version or timeline.by_external_id else "Chrome trace"
    found = Operators(tool=tool, trace=trace, notes=notes, findings=stream.findings())
    if timeline.skipped[_UNTIMED]:
        message = (
            "The trace was recorded with CUPTI's range profiler, which gives kernels no times, and slows "
            "their launches by running them again. For times, profile without profiler_metrics."
        )
        found.warn("profiler-overhead", message)
    if len(timeline.stepping) > 1:
        message = (
            f"{len(timeline.stepping)} processes mark steps in this trace, and these figures mix their work. "
            "Provide the trace of one process."
        )
        found.warn("mixed-runs", message)
    if cut_off:
        used = "Its last step is left out" if timeline.steps[1:] else "Its complete events are used"
        message = (
            f"The trace is cut off. {used}, but such traces are not written in order of time, so any run may "
            "lack events, GPU kernels above all. Profile fewer steps to get a whole one."
        )
        found.warn("truncated-trace", message)
    return [found]


class _ChromeTimeline:
    def __init__(self) -> None:
        self.steps: list[tuple[int, int]] = []
        #: The processes that mark steps.
        self.stepping: set[_Id] = set()
        self.on_gpu: list[tuple[LooseEvent, _ChromeArguments]] = []
        self.by_external_id: dict[_Id, LooseEvent] = {}
        self.begun: defaultdict[Hashable, list[_ChromeEvent]] = defaultdict(list)
        self.skipped: Counter[str] = Counter()
        #: Steps whose GPU work waited for that of earlier ones.
        self.behind = 0
        #: Of the operators, before they are made unique.
        self.names: list[str] = []
        self._calls = TorchCalls()
        self._has_details = False
        self._on_host: list[LooseEvent] = []
        self._launches: dict[_Id, LooseEvent] = {}
        self._shared: dict[Hashable, Hashable] = {}

    def add(self, event: _ChromeEvent) -> None:
        lane = event.pid, event.tid
        if event.ph == "B":
            self.begun[lane].append(event)
        elif event.ph == "X":
            self._add_span(event, _ns(event.ts), _ns(event.dur))
        elif event.ph == "E" and self.begun[lane]:
            opening = self.begun[lane].pop()
            start, end = _ns(opening.ts), _ns(event.ts)
            self._add_span(opening, start, None if start is None or end is None else end - start)
        else:
            self.skipped["that are not spans on a thread, such as marks and links"] += 1

    def _add_span(self, event: _ChromeEvent, start: int | None, duration: int | None) -> None:
        category, arguments = (event.cat or "").lower(), event.args or _ChromeArguments()
        if start is None or duration is None or duration < 0:
            self.skipped["with an impossible time"] += 1
            return
        if category == _COUNTERS:
            self.skipped[_UNTIMED] += 1
            return
        if category in _REPEATS:
            self.skipped["that repeat other events' time"] += 1
            return
        if event.name.lstrip().startswith("ProfilerStep#"):
            self.stepping.add(event.pid)
            self.steps.append((start, start + duration))
            return
        # Millions of events share a few keys and lanes.
        key, lane = CallKey(event.name or "unnamed", category), (event.pid, event.tid)
        if arguments.sizes is not _ABSENT:
            recorded = arguments.sizes, arguments.types, arguments.strides, arguments.values
            key = CallKey(key.name, category, arguments=tuple(map(bytes, recorded)))
        self._has_details = self._has_details or bool(key.arguments) or key.name.startswith(MODULE_MARK)
        share = self._shared.setdefault
        loose = LooseEvent(share(key, key), start, start + duration, share(lane, lane))
        if category in _ON_GPU:
            self.on_gpu.append((loose, arguments))
            return
        self._on_host.append(loose)
        if category in _LAUNCHES and arguments.correlation is not None:
            self._launches[arguments.correlation] = loose
        elif category in _OPERATORS:
            self.by_external_id.setdefault(arguments.external_id, loose)

    def runs(self, cut_off: bool) -> list[LooseRun]:
        """A step lasts until the GPU has finished what it launched."""
        everything = self._on_host + [event for event, _ in self.on_gpu]
        if not everything:
            return []
        steps = sorted(self.steps) or [(min(e.start for e in everything), max(e.end for e in everything))]
        runs, outside = group_by_time(
            steps[:-1] if cut_off and steps[1:] else steps, _as_ended(self._on_host)
        )
        if self._has_details:
            self._calls.place(runs)
        starts, callers = [run.start for run in runs], self._callers()
        launched_in: list[_GpuWork] = [[] for _ in runs]
        for event, arguments in self.on_gpu:
            launch = self._launches.get(arguments.correlation)
            caller = callers.get(id(launch)) or (
                self.by_external_id.get(arguments.external_id) if arguments.external_id else None
            )
            launcher, module = (caller.key.name, caller.key.module) if caller else ("", None)
            event.key = CallKey(event.key.name, event.key.category, launcher, module)
            event.can_contain = False
            launched = (launch or caller or event).start
            position = bisect_right(starts, launched) - 1
            if position < 0 or launched > runs[position].end or event.start < starts[position]:
                outside += 1
            else:
                runs[position].events.append(event)
                launched_in[position].append((event, launched))
        self._take_out_backlog(runs, launched_in)
        self.skipped["outside any step"] = outside
        # Stopping the profiler leaves a last step with nothing in it.
        self.skipped["of steps that hold no work"] = sum(not run.events for run in runs)
        return [
            run._replace(end=max([run.end, *(event.end for event, _ in work)]))
            for run, work in zip(runs, launched_in, strict=True)
            if run.events
        ]

    def operator(self, key: CallKey) -> Operator:
        operator = self._calls.describe(key) if key.launcher is None else _gpu_operator(key)
        self.names.append(operator.name)
        return operator

    def _take_out_backlog(self, runs: list[LooseRun], launched_in: list[_GpuWork]) -> None:
        """A GPU that is still at an earlier step's work would have that time counted in both steps."""
        busy_until = 0
        for run, work in zip(runs, launched_in, strict=True):
            if not work:
                continue
            backlog = min(busy_until - run.start, min(event.start - launched for event, launched in work))
            busy_until = max(busy_until, max(event.end for event, _ in work))
            if backlog > 0:
                self.behind += 1
                for event, _ in work:
                    event.start, event.end = event.start - backlog, event.end - backlog

    def _callers(self) -> dict[int, LooseEvent]:
        """The innermost operator around each launch, by the launch's identity."""
        callers = {}
        stacks: defaultdict[Hashable, list[LooseEvent]] = defaultdict(list)
        operators = [e for e in self._on_host if e.key.category in _OPERATORS]
        for event in sorted([*operators, *self._launches.values()], key=lambda e: (e.start, -e.end)):
            stack = stacks[event.lane]
            while stack and event.end > stack[-1].end:
                stack.pop()
            if event.key.category in _OPERATORS:
                stack.append(event)
            elif stack:
                callers[id(event)] = stack[-1]
        return callers


def _as_ended(events: list[LooseEvent]) -> list[LooseEvent]:
    """Only the order tells which of two with the same times is inside. PyTorch lists the outer one first."""
    outer_first = sum(
        (a.start <= b.start and b.end <= a.end) - (b.start <= a.start and a.end <= b.end)
        for a, b in islice(pairwise(events), _PAIRS_FOR_ORDER)
        if a.lane == b.lane and a.end > a.start and b.end > b.start
    )
    return events[::-1] if outer_first > 0 else events


def _ns(microseconds: Decimal | None) -> int | None:
    if microseconds is None or not microseconds.is_finite() or microseconds.copy_abs() >= _LATEST:
        return None
    return round(microseconds * 1000)


def _gpu_operator(key: CallKey) -> Operator:
    short, launcher = short_kernel_name(key.name), key.launcher or None
    return Operator(
        name=short,
        type=launcher or short,
        kernel=key.name,
        provider="GPU",
        parent=launcher,
        module=key.module,
    )


def short_kernel_name(name: str) -> str:
    """Without its namespaces, template arguments and parameters."""
    plain = name.removeprefix("void ").replace("(anonymous namespace)::", "")
    return re.split(r"<|(?<! )\(", plain, maxsplit=1)[0].rpartition("::")[2] or name
