"""One loaded workload, and the requests that can be made of it."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from . import conditions, runtimes, tensors
from .activity import Activity, start_own_clock
from .errors import BadInput, WorkerError, describe
from .frames import Message, Reply
from .loop import clock_step, time_runs
from .recording import recorder
from .runtimes.base import Runtime, installed_packages
from .system import system

if TYPE_CHECKING:
    from .device.runs import DeviceRuns
    from .traffic import Clients


class Session:
    """Each public method but `answer` and `close` is a verb of the channel."""

    _runtime: Runtime
    #: From the server: sends a reply, and answers all further requests.
    converse: Callable[[Reply], None]

    def __init__(self, own_process: bool = True) -> None:
        self._own_process = own_process
        self._counters = system.counters()
        self._cleanup = ExitStack()
        self._input_sets: list[dict[str, Any]] = [{}]
        self._calls: list[Callable[[], object]] = []
        self._preparations: list[Callable[[], object]] = []
        self._outputs: Reply = ({}, [])
        self._ballast: list[bytes] = []
        self._recorded_at_first: Message = {}
        self.error: BaseException | None = None
        self._traced_runs: list[tuple[int, int]] | None = None
        self._device: DeviceRuns | None = None
        self._clients: Clients | None = None

    def answer(self, message: Message, blobs: list[bytes]) -> Reply:
        verb = message["verb"]
        try:
            reply: Reply = getattr(self, verb)(message, blobs)
        except WorkerError as problem:
            return {"error": str(problem), "bad_input": isinstance(problem, BadInput)}, []
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and not self._own_process:
                raise
            self.error = error
            stage = "loading" if verb == "load" else "a run"
            return {
                "error": f"The workload raised an error during {stage}: {describe(error)}.",
                "bad_input": False,
            }, []
        return reply

    def load(self, spec: Message, _: list[bytes]) -> Reply:
        if spec["cpus"]:
            _restrict_to(spec["cpus"])
        self._cpus = system.allowed_cpus()
        # Shifts what is allocated later, so that a lucky layout in memory cannot favour one side every time.
        self._ballast = [bytes(size) for size in spec["ballast"]]
        self._meters = [
            runtimes.find_class("meters", name)(self._own_process) for name in spec["meters"].values()
        ]
        recorder.reserved = spec.get("metrics", [])
        if not self._own_process:
            recorder.kinds.clear()
        recorder.take()
        self._runtime = runtimes.create(spec)
        for meter in self._meters:
            meter.imported()
        elapsed = start_own_clock(self._cleanup)
        self._runtime.serve_from_here = lambda: self.converse(self._finish_loading(spec, elapsed()))
        self._runtime.load()
        return self._finish_loading(spec, elapsed())

    def _finish_loading(self, spec: Message, load_ns: int) -> Reply:
        self._runtime = runtimes.settled(self._runtime)
        self._activity = Activity(self._runtime, self._own_process, self._cleanup)
        _refuse_idle_device_settings(spec, self._runtime)
        if spec["device"] != "cpu":
            from .device.runs import DeviceRuns

            self._device = DeviceRuns(self._runtime)
        for meter in self._meters:
            meter.loaded(self._runtime)
        before_each = runtimes.find_hook(spec["before_each"]) if spec["before_each"] else None
        self._preparations = conditions.preparations(before_each, spec["cold"], spec["pause"])
        self._preparations[:0] = filter(None, [self._runtime.before_each])
        return {
            "load_ns": load_ns if self._runtime.has_load_time else None,
            "signature": self._runtime.signature(),
            "clock_step": clock_step(),
            # Runs that are queued back to back overlap, which is throughput and not latency.
            "can_batch": self._runtime.can_batch and not (self._preparations or self._device),
            "queues_requests": self._runtime.queues_requests or self._runtime.event_loop() is not None,
        }, []

    def feed(self, message: Message, blobs: list[bytes]) -> Reply:
        remaining = iter(blobs)
        self._input_sets = [
            {header["name"]: tensors.unpack(header, next(remaining)) for header in headers}
            for headers in message["sets"]
        ]
        sizes = [sum(array.nbytes for array in inputs.values()) for inputs in self._input_sets]
        eviction = conditions.eviction_bytes() if self._runtime.spec["cold"] else 0
        blobs.clear()
        for meter in self._meters:
            meter.start(eviction + sum(sizes) - max(sizes))
        self._bind()
        return {}, []

    def first_run(self, message: Message, _: list[bytes]) -> Reply:
        if not self._calls:
            self._bind()
        with self._runtime.mode():
            for prepare in self._preparations:
                prepare()
        if self._device:
            self._device.settle()
        call, timer = self._calls[0], None
        try:
            with self._runtime.mode(), ExitStack() as metering:
                for meter in self._meters:
                    metering.enter_context(meter.first_run())
                start = time.perf_counter_ns()
                returned = call()
                end = time.perf_counter_ns()
        except Exception as error:
            self._runtime.explain(error)
            raise
        if self._device:
            end, timer = self._device.finish_first_run()
        self._runtime.reap()
        self._recorded_at_first = recorder.take()
        named = self._runtime.outputs(returned)
        if self._runtime.spec.get("origin") and self._runtime.runs_in_process:
            from .origin import origin_error

            if text := origin_error(self._runtime.spec["origin"], has_run=True):
                raise BadInput(text)
        if message["keep_outputs"]:
            # Copied now: only in the first run is a stateful workload in the same state on both sides.
            self._outputs = tensors.outputs_reply(named)
        return {"starts": [start], "ends": [end], "can_trace": self._runtime.can_trace(), "timer": timer}, []

    def time(self, turn: Message, _: list[bytes]) -> Reply:
        if not self._calls:
            self._bind()
        self._runtime.trace_turn(self._traced_runs is not None)
        recorder.take()
        try:
            with self._runtime.mode():
                reply = self._time_on(self._device, turn) if self._device else self._time(turn)
        finally:
            self._runtime.trace_turn(False)
        if self._traced_runs is not None:
            runs = self._device.traced_runs if self._device else zip(reply["starts"], reply["ends"])
            self._traced_runs.extend(runs)
        self._runtime.amend(reply, turn["runs"])
        reply["totals"] = recorder.take()
        if (cpu_ns := reply.pop("cpu_ns", None)) is not None:
            reply["totals"]["cpu"] = cpu_ns, turn["runs"] * turn["batch"]
        return reply, []

    def _time_on(self, device: DeviceRuns, turn: Message) -> Message:
        call, before = self._sequence(turn["first_input"])
        return device.time(call, turn["lead_in"] + turn["runs"], before, self._traced_runs is not None)

    def _time(self, turn: Message) -> Message:
        call, before = self._sequence(turn["first_input"])
        return self._activity.watch(
            lambda: time_runs(call, turn["lead_in"], turn["batch"], before),
            lambda: time_runs(call, turn["runs"], turn["batch"], before),
            exact=not self._preparations,
        )

    def serve(self, stretch: Message, _: list[bytes]) -> Reply:
        from .traffic import Clients

        if self._preparations:
            raise BadInput(
                "The workload has a set-up or a teardown for each run, which cannot be left out of the time "
                "under load. Remove that, or --clients and --rate."
            )
        if not self._clients or self._clients.count != stretch["clients"]:
            self._clients = Clients(self._runtime, self._input_sets, stretch["clients"])
        recorder.take()
        reply = self._clients.serve(stretch)
        self._runtime.amend(reply, 0)
        return {**reply, "totals": recorder.take()}, []

    def sample(self, turn: Message, _: list[bytes]) -> Reply:
        from .sampling.turn import SampledTurn

        if not self._calls:
            self._bind()
        call, before = self._sequence(turn["first_input"])
        with ExitStack() as until, self._runtime.mode():
            self._runtime.trace_turn(self._traced_runs is not None)
            until.callback(self._runtime.trace_turn, False)
            sampled = SampledTurn(self._runtime, turn, self._own_process, until)
            reply = sampled.take(call, before, bool(self._preparations))
        if self._traced_runs is not None:
            self._traced_runs += sampled.runs
            reply["readings"] = sampled.runs
        return reply, []

    def read_code(self, message: Message, _: list[bytes]) -> Reply:
        from .sampling.libraries import read_part

        return {}, [read_part(message["path"], message["offset"], message["size"])]

    def find_variants(self, message: Message, _: list[bytes]) -> Reply:
        from .sampling.libraries import chosen_variants

        return {"offsets": chosen_variants(message["path"], message["names"])}, []

    def outputs(self, message: Message, _: list[bytes]) -> Reply:
        """Those of the first run, or of a run that is made now on another input."""
        if not message.get("input"):
            return self._outputs
        return tensors.outputs_reply(self._runtime.outputs(self._untimed_run(message["input"])))

    def _untimed_run(self, input_set: int = 0) -> object:
        with self._runtime.mode():
            for prepare in self._preparations:
                prepare()
            returned = self._calls[input_set]()
        if self._device:
            self._device.settle()
        return returned

    def pin(self, message: Message, _: list[bytes]) -> Reply:
        self._unpinned = system.allowed_cpus()  # The workload may have chosen its own.
        cpu: Any = system.best_cpu() if message["cpu"] is None else message["cpu"]
        return {"cpu": cpu if cpu in system.allowed_cpus() and system.pin([cpu]) else None}, []

    def unpin(self, _: Message, __: list[bytes]) -> Reply:
        system.pin(self._unpinned)
        return {}, []

    def memory(self, _: Message, __: list[bytes]) -> Reply:
        family = [os.getpid(), *system.descendants()] if self._own_process else []
        return {"bytes": system.resident_memory(family)}, []

    def loaded_packages(self, message: Message, _: list[bytes]) -> Reply:
        # What another process loads cannot be seen from this one.
        is_hidden = self._runtime.runs_in_process and self._activity.has_used_helpers()
        answers = self._runtime.loaded_packages(message["names"])
        return {"loaded": {name: used for name, used in answers.items() if used or not is_hidden}}, []

    def time_probe(self, probe: Message, _: list[bytes]) -> Reply:
        from .rates import time_probe

        with self._runtime.mode():
            call = self._runtime.bind_probe(probe)
            return {"times": time_probe(call) if call else []}, []

    def start_trace(self, _: Message, __: list[bytes]) -> Reply:
        self._calls, self._clients = [], None  # They hold the model, which the runtime may now load again.
        self._runtime.start_trace()
        self._traced_runs = []
        return {}, []

    def finish_trace(self, message: Message, _: list[bytes]) -> Reply:
        content = self._runtime.finish_trace(self._traced_runs or [])
        self._calls, self._traced_runs = [], None
        graph = self._runtime.executed_graph() if message["with_graph"] else None
        return {"runtime": self._runtime.spec["runtime"]}, [content] if graph is None else [content, graph]

    def describe(self, _: Message, __: list[bytes]) -> Reply:
        fallback = self._runtime.check_placement(self._input_sets[0])
        notes = [*self._runtime.notes(), *(self._device.notes() if self._device else ())]
        notes += [note for meter in self._meters for note in meter.notes()]
        return {
            "runtime": self._runtime.version(),
            "threads": self._runtime.threads(),
            "precision": self._runtime.precision(),
            "generation": self._runtime.generation(),
            "notes": notes,
            "fallback": fallback,
            "environment": {
                "python": ".".join(map(str, sys.version_info[:3])),
                "packages": installed_packages(),
                "machine": system.describe(self._cpus),
                "device": self._device.facts() if self._device else None,
            },
        }, []

    def usage(self, _: Message, __: list[bytes]) -> Reply:
        machine = system.since(self._counters)
        values = {name: total / count for name, (total, count) in self._recorded_at_first.items()}
        for meter in self._meters:
            values.update(meter.read(self._untimed_run))
        return {"values": values, "recorded": dict(recorder.kinds), "machine": machine}, []

    def close(self) -> None:
        self._cleanup.close()
        if self._device:
            self._device.close()
        if hasattr(self, "_runtime"):
            self._runtime.close()

    def _bind(self) -> None:
        self._calls = [self._runtime.bind(inputs) for inputs in self._input_sets]

    def _sequence(self, first_input: int) -> tuple[Callable[[], object], Callable[[], object] | None]:
        """The call to time, and what to do before each sample."""
        calls, preparations = self._calls, self._preparations
        if len(calls) == 1 and not preparations:
            return calls[0], None
        current, position = calls[0], first_input

        def before() -> None:
            nonlocal current, position
            current = calls[position % len(calls)]
            position += 1
            for prepare in preparations:
                prepare()

        return calls[0] if len(calls) == 1 else lambda: current(), before


def _restrict_to(cpus: list[int]) -> None:
    allowed = system.allowed_cpus()
    if not set(cpus) <= set(allowed):
        choices = ",".join(map(str, allowed))
        raise BadInput(f"--cpus names a core that is not available. Choose from {choices}.")
    if not system.pin(cpus):
        raise BadInput("--cpus needs Linux, or the first 64 cores on Windows. Remove the option.")


def _refuse_idle_device_settings(spec: Message, runtime: Runtime) -> None:
    if spec["device"] == "cpu" and (spec["metric"] == "device" or spec["keep_on_device"]):
        flag = "--keep-on-device" if spec["keep_on_device"] else "--metric device"
        raise BadInput(f"{flag} needs a GPU. Add --device cuda, rocm or opencl, or remove {flag}.")
    if spec["keep_on_device"] and not runtime.can_keep_on_device:
        raise BadInput(
            "--keep-on-device applies only to model files. For a function, copy the inputs to the device "
            "once, at the top of its file."
            if spec["runtime"] in ("function", "pytest")
            else f"{runtime.version()} cannot keep inputs on {spec['device']}. Remove --keep-on-device."
        )
