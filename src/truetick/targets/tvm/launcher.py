"""Times a model on TVM's own RPC server, reached directly or through its tracker."""

import json
import logging
import os
from typing import Any

import msgspec

from truetick.builds.python.interpreters import TELEMETRY_OFF, inspect_interpreter
from truetick.errors import TargetError, UsageError, WorkloadError
from truetick.results.clock import Clock
from truetick.results.readings import Series
from truetick.results.subject import Subject
from truetick.results.trace import ForeignTrace
from truetick.results.values import Outputs
from truetick.targets.interfaces import Launcher, Loaded, Runner, Turn
from truetick.targets.process.cross_compiled import compiler_python, cross_compiled
from truetick.targets.process.worker_runner import outputs_in
from truetick.targets.tvm.session import TvmSession, parse_address, session_for
from truetick.worker.frames import Message
from truetick.worker.runtimes.tvm_program import recording
from truetick.worker.system import system
from truetick.workloads.inputs import TensorSpec
from truetick.workloads.job import Job

log = logging.getLogger(__name__)

#: The server does not tell what a reading costs. This is generous for a system's steady clock.
_CLOCK = Clock(name="TVM time_evaluator", step=100)
_TYPE_CODES = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}
#: An upload is given as long as a link this slow would take, besides the time limit.
_SLOWEST_BYTES_A_SECOND = 10**5


class TvmRpcLauncher(Launcher):
    now = system.awake

    def __init__(self, job: Job) -> None:
        settings = job.settings
        parse_address(settings.on)
        self._job = cross_compiled(job, settings.python, linked="cc" in settings.option)
        # Where it can be, the client is the same for every compiler.
        base = inspect_interpreter(settings.python)
        python, env = (
            (base.path, {})
            if base.version_of("apache-tvm")
            else (compiler_python(job, settings.python), settings.env)
        )
        self._session = session_for(settings.on, python, {**os.environ, **TELEMETRY_OFF, **env})
        self._closed = False

    def open(self, seed: int) -> Runner:
        return _RpcRunner(self._session, self._job)

    def delay(self) -> float:
        return self._session.delay

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._session.release()


class _RpcRunner(Runner):
    def __init__(self, session: TvmSession, job: Job) -> None:
        self._session, self._job = session, job
        self._number: int | None = None
        self._outputs = Outputs()
        #: What the hook has reported, while tracing.
        self._lines: list[list[str]] | None = None

    @property
    def can_trace(self) -> bool:  # type: ignore[override]
        """Tried only when it is asked for, as the board may have to compile the hook."""
        if self._job.settings.device != "cpu":
            return False
        if self._session.takes_hook is None:
            try:
                self._load_hook()
            except TargetError:
                raise
            except WorkloadError as error:
                log.warning(
                    "Kernels cannot be timed. Install g++ on the board, or name a cross-compiler with "
                    "--option cc=PROGRAM. %s",
                    error,
                )
                self._session.takes_hook = False
        return bool(self._session.takes_hook)

    def wait(self) -> Loaded:
        job, settings = self._job, self._job.settings
        self._number = self._session.join(job.timeout)
        loaded, _ = self._ask(
            "load",
            extra_seconds=os.path.getsize(str(job.source)) / _SLOWEST_BYTES_A_SECOND,
            source=job.source,
            function=settings.option.get("function", "main"),
            address=settings.device,
            threads=settings.threads,
        )
        self._feed = job.inputs.feed(msgspec.convert(loaded["signature"], list[TensorSpec] | None))
        if len(self._feed.sets) > 1:
            raise UsageError(
                f"{settings.on} uses the same input for every run. Give --input a file, not a folder."
            )
        arrays = self._feed.sets[0].values()
        headers = [{"dtype": array.dtype.str, "shape": array.shape} for array in arrays]
        self._ask("feed", blobs=[array.tobytes() for array in arrays], inputs=headers)
        return Loaded([_CLOCK])

    def first_run(self, keep_outputs: bool) -> Series:
        """Untimed: the server's timer always begins with a run that it does not report."""
        self._outputs = outputs_in(*self._ask("first_run", keep_outputs=keep_outputs))
        return Series(clock=_CLOCK.name, starts=[], ends=[])

    def time(self, turn: Turn) -> Series:
        count, began = turn.lead_in + turn.runs, system.awake()
        durations: list[int]
        if self._lines is None:
            durations = self._ask("time", count=count, batch=turn.batch)[0]["durations"]
        else:
            lines = [line.split("\t") for line in self._ask("trace", count=count)[0]["lines"].splitlines()]
            durations = [int(line[1]) - int(line[0]) for line in lines if len(line) == 2]
            self._lines += lines
        self._session.delay += max(0, system.awake() - began - sum(durations) / 1e9)
        return Series(
            clock=_CLOCK.name, starts=[0] * count, ends=durations, batch=turn.batch, lead_in=turn.lead_in
        )

    def outputs(self, input_set: int = 0) -> Outputs:
        return self._outputs

    def describe(self) -> Subject:
        job = self._job
        notes = [
            "Each sample was measured by TVM's timer on the board, and excludes copying inputs and outputs."
        ]
        if self._session.address["tracker"]:
            notes.append(
                "The tracker may assign a different board with this key to each process or pair of processes."
            )
        if job.settings.device != "cpu":
            notes.append("Profiling needs --device cpu over RPC.")
        return Subject(
            workload=job.workload,
            label=job.label,
            settings=job.settings,
            runtime="TVM over RPC",
            threads=1 if job.is_serial else job.settings.threads,
            inputs=self._feed.inputs,
            clocks=[_CLOCK],
            precision=job.precision,
            notes=[*job.notes, *notes, *self._feed.notes],
        )

    def start_trace(self) -> None:
        self._load_hook()
        self._lines = []

    def finish_trace(self, with_graph: bool) -> ForeignTrace:
        lines, self._lines = self._lines or [], None
        runs: list[list[tuple[str, int, int]]] = [[]]
        spans: list[tuple[int, int]] = []
        tensors = []
        for start, end, *call in lines:
            if call:
                runs[-1].append((call[0], int(start), int(end)))
                tensors += [] if spans else [list(map(_tensor, call[1:]))]
            else:
                spans.append((int(start), int(end)))
                runs.append([])
        events = recording(runs[:-1], tensors, spans) | {"clock": "steady_clock"}
        return ForeignTrace("tvm", json.dumps(events).encode())

    def close(self) -> None:
        number, self._number = self._number, None
        if number is not None:
            self._session.leave(number)

    def _load_hook(self) -> None:
        self._ask("load_hook", cc=self._job.settings.option.get("cc"), scratch=self._session.scratch)
        self._session.takes_hook = True

    def _ask(self, verb: str, extra_seconds: float = 0, **fields: Any) -> tuple[Message, list[bytes]]:
        return self._session.ask(verb, self._job.timeout + extra_seconds, number=self._number, **fields)


def _tensor(text: str) -> tuple[list[int], str]:
    code, bits, *shape = map(int, text.split())
    return (
        shape,
        f"{_TYPE_CODES[code]}{bits}" if code in _TYPE_CODES else "bool" if code == 6 else f"{bits}-bit",
    )
