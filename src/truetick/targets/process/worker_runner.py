"""A `Runner` whose far end is the worker, over any channel."""

import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from truetick.analysis.generation.replies import with_token_totals
from truetick.catalog.metrics import METRICS, TIMERS
from truetick.catalog.runtimes import ADAPTERS
from truetick.catalog.settings import SETTINGS
from truetick.errors import UsageError, WorkloadError
from truetick.results.clock import Clock
from truetick.results.document import Finding
from truetick.results.functions import RawSamples
from truetick.results.metrics import OUTPUTS, RecordedMetric
from truetick.results.readings import MachineCounters, Series, TimedReply
from truetick.results.subject import Environment, GenerationSetup, Subject
from truetick.results.trace import ForeignTrace, Trace
from truetick.results.values import Array, Outputs
from truetick.targets.interfaces import Loaded, RateProbe, Runner, StretchPlan, Turn, Usage
from truetick.targets.process.device_turns import DeviceTurns
from truetick.worker.frames import Message
from truetick.workloads.inputs import TensorSpec
from truetick.workloads.job import Job

_CLOCK = "perf_counter_ns"


class Channel(ABC):
    #: A folder at the worker's end, which goes when the channel closes.
    scratch = ""
    #: The exception behind the latest error, where it was raised in this process.
    cause: BaseException | None = None

    @abstractmethod
    def send(self, message: Message, blobs: Sequence[bytes] = ()) -> None: ...

    @abstractmethod
    def receive(self, timeout: float) -> tuple[Message, list[bytes]]: ...

    @abstractmethod
    def close(self, gently: bool) -> None:
        """`gently` lets the user's code run its exit handlers."""

    def take_log(self) -> str:
        return ""

    def last_words(self) -> str:
        """The last lines printed, ready to follow an error message."""
        return ""


class WorkerRunner(Runner):
    def __init__(self, channel: Channel, job: Job, seed: int) -> None:
        self._channel = channel
        self._job = job
        self._findings: list[Finding] = []
        self._device: DeviceTurns | None = None
        self._has_begun = False
        sizes = random.Random(seed)
        channel.send(
            {
                **{s.name: getattr(job.settings, s.attribute) for s in SETTINGS.values() if s.stage == "run"},
                "verb": "load",
                "runtime": job.runtime,
                "adapter": ADAPTERS[job.runtime].adapter,
                "metric": job.settings.metric,
                "metrics": [*METRICS, *TIMERS, OUTPUTS],
                "meters": {
                    name: metric.meter
                    for name, metric in METRICS.items()
                    if metric.meter and job.workload.kind != "server"
                },
                "generation": job.generation,
                "source": job.source,
                "sha256": job.workload.sha256,
                "arg": job.arguments,
                "before_each": job.before_each,
                "scratch": channel.scratch,
                "origin": job.origin and vars(job.origin),
                "ballast": [
                    sizes.randrange(2**bits) for bits in range(4, 15) for _ in range(sizes.randrange(9))
                ],
            }
        )

    def wait(self) -> Loaded:
        loaded, _ = self._receive(self._job.build_seconds)
        self._feed = self._job.inputs.feed(msgspec.convert(loaded["signature"], list[TensorSpec] | None))
        headers = [
            [{"name": name, "dtype": array.dtype.str, "shape": array.shape} for name, array in inputs.items()]
            for inputs in self._feed.sets
        ]
        blobs = [array.tobytes() for inputs in self._feed.sets for array in inputs.values()]
        self._ask("feed", blobs, sets=headers)
        self._clocks = [Clock(name=_CLOCK, step=loaded["clock_step"])]
        can_age = self._job.workload.kind not in ("command", "server")
        return Loaded(
            self._clocks,
            loaded["load_ns"],
            loaded["can_batch"],
            self._feed.names,
            can_age,
            loaded["queues_requests"],
        )

    def first_run(self, keep_outputs: bool) -> Series:
        self._channel.send({"verb": "first_run", "keep_outputs": keep_outputs})
        reply, _ = self._receive(self._job.build_seconds)
        self.can_trace = reply["can_trace"]
        if timer := reply["timer"]:
            self._device = DeviceTurns(self._job, timer, self._clocks)
            self._findings += self._device.findings
        return Series(clock=_CLOCK, starts=reply["starts"], ends=reply["ends"])

    def begin(self, turn: Turn) -> None:
        self._channel.send({"verb": "time", **vars(turn)})
        self._has_begun = True

    def time(self, turn: Turn) -> Series:
        if not self._has_begun:
            self.begin(turn)
        self._has_begun = False
        reply, _ = self._receive(extra_seconds=self._job.settings.pause * (turn.lead_in + turn.runs))
        self.single_threaded = reply.get("single_threaded", False)
        self.can_overlap = reply.get("can_overlap", False)
        self.has_daemon = reply.get("has_daemon", False)
        series = Series(
            clock=_CLOCK,
            starts=reply["starts"],
            ends=reply["ends"],
            batch=turn.batch,
            lead_in=turn.lead_in,
            waited_ns=reply.get("waited_ns"),
            queued_ns=reply.get("queued_ns"),
            idle_ns=reply.get("idle_ns"),
            background_ns=reply.get("background_ns"),
            totals={name: (float(total), count) for name, (total, count) in reply["totals"].items() if count},
        )
        if replies := reply.get("replies"):
            series.replies = msgspec.convert(replies, list[TimedReply])
            series = with_token_totals(series)
        return self._device.complete(series, reply["device"]) if self._device else series

    def serve(self, stretch: StretchPlan) -> Series:
        self._channel.send({"verb": "serve", **vars(stretch), "requests": stretch.total})
        reply, _ = self._receive(extra_seconds=stretch.seconds)
        wanted = (reply["cpu_ns"] or 0) + reply["core_wait_ns"]
        series = stretch.series(
            _CLOCK, reply["arrived"], reply["begun"], reply["ended"], reply["late"], wanted
        )
        assert series.served
        series.served.waited_ns = reply["core_wait_ns"] * reply["is_alone"]
        totals = reply["totals"] | ({"cpu": (reply["cpu_ns"], stretch.total)} if reply["cpu_ns"] else {})
        series.totals |= {name: (float(total), count) for name, (total, count) in totals.items() if count}
        self.single_threaded = self.can_overlap = False
        for number, timing in list(enumerate(reply["timings"]))[stretch.lead_in : len(series.ends)]:
            timing["queued_ns"] = reply["begun"][number] - reply["arrived"][number]
            series.replies.append(msgspec.convert(timing, TimedReply))
        return with_token_totals(series)

    def describe(self) -> Subject:
        reply, _ = self._ask("describe")
        if reply["fallback"]:
            message = (
                f"{reply['fallback']}, and fell back to another provider. "
                "Run `truetick profile` to see which operators fell back, and what they cost."
            )
            self._findings.append(Finding("provider-fallback", "warning", message))
        return Subject(
            workload=self._job.workload,
            label=self._job.label,
            settings=self._job.settings,
            runtime=reply["runtime"],
            environment=msgspec.convert(reply["environment"], Environment),
            inputs=self._feed.inputs,
            clocks=self._clocks,
            threads=1 if self._job.is_serial else reply["threads"],
            precision=reply["precision"] or self._job.precision,
            generation=msgspec.convert(reply["generation"], GenerationSetup | None) or msgspec.UNSET,
            notes=[*self._job.notes, *reply["notes"], *self._feed.notes],
        )

    def outputs(self, input_set: int = 0) -> Outputs:
        if self._job.workload.kind == "command":
            return Outputs(reason="a command returns none")
        return outputs_in(*self._ask("outputs", input=input_set))

    def usage(self) -> Usage:
        if self._device:
            self._device.check_coverage()
        reply, _ = self._ask("usage")
        machine = msgspec.convert(reply["machine"], MachineCounters)
        values = {metric: value for metric, value in reply["values"].items() if value is not None}
        if self.is_forked:
            # The pages of the runtime that only its import touched are not counted in a copy.
            values.pop("memory", None)
        recorded = {name: RecordedMetric(*kind) for name, kind in reply["recorded"].items()}
        return Usage(values, machine, self._channel.take_log(), self._findings, recorded=recorded)

    def pin(self, cpu: int | None) -> int | None:
        pinned: int | None = self._ask("pin", cpu=cpu)[0]["cpu"]
        return pinned

    def unpin(self) -> None:
        self._ask("unpin")

    def memory(self) -> int | None:
        resident: int | None = self._ask("memory")[0]["bytes"]
        return resident

    def loaded_packages(self, names: list[str]) -> dict[str, bool]:
        return dict(self._ask("loaded_packages", names=names)[0]["loaded"])

    def time_probe(self, probe: RateProbe) -> list[int]:
        return list(self._ask("time_probe", **vars(probe))[0]["times"])

    def start_trace(self) -> None:
        self._ask("start_trace")

    def finish_trace(self, with_graph: bool) -> Trace | ForeignTrace:
        reply, blobs = self._ask("finish_trace", with_graph=with_graph)
        return ForeignTrace(reply["runtime"], *blobs)

    def sample(self, turn: Turn, period_ns: int, gentle: bool) -> RawSamples:
        self._channel.send({"verb": "sample", **vars(turn), "period": period_ns, "gentle": gentle})
        reply, _ = self._receive(extra_seconds=self._job.settings.pause * (turn.lead_in + turn.runs))
        return msgspec.convert(reply, RawSamples)

    def read_code(self, path: str, offset: int, size: int) -> bytes:
        return self._ask("read_code", path=path, offset=offset, size=size)[1][0]

    def find_variants(self, path: str, names: list[str]) -> dict[str, int]:
        return dict(self._ask("find_variants", path=path, names=names)[0]["offsets"])

    def close(self) -> None:
        self._channel.close(gently=self._job.workload.kind == "function")

    def _ask(self, verb: str, blobs: Sequence[bytes] = (), **fields: Any) -> tuple[Message, list[bytes]]:
        self._channel.send({"verb": verb, **fields}, blobs)
        return self._receive()

    def _receive(self, extra_seconds: float = 0) -> tuple[Message, list[bytes]]:
        try:
            reply, blobs = self._channel.receive(self._job.timeout + extra_seconds)
        except WorkloadError as error:
            raise WorkloadError(f"{self._job.title}: {error}") from None
        if "error" in reply:
            # A runtime's log repeats its exception, while a command's is all that it has to say.
            printed = self._channel.last_words() if self._job.workload.kind != "model" else ""
            kind = UsageError if reply["bad_input"] else WorkloadError
            raise kind(f"{self._job.title}: {reply['error']}{printed}") from self._channel.cause
        return reply, blobs


def outputs_in(reply: Message, blobs: Sequence[bytes]) -> Outputs:
    values: dict[str, Array | bytes] = {
        header["name"]: blob
        if header["dtype"] == "text"
        else np.frombuffer(blob, header["dtype"]).reshape(header["shape"])
        for header, blob in zip(reply["tensors"], blobs, strict=True)
    }
    return Outputs(values, reply.get("reason", Outputs.reason))
