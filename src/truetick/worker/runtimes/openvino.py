"""OpenVINO."""

from __future__ import annotations

import copy
import json
import math
import re
import sys
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

from ..errors import BadInput, WorkerError, suggestion
from ..frames import Message
from ..system import system
from .base import Knob, Model, brief, coarsest, hidden, import_runtime

_TYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}
_PRECISION = "INFERENCE_PRECISION_HINT"
_OWN_OPTIONS = ["device", "precision"]
#: These have flags, or would make the result say what is not so.
_RESERVED = {"INFERENCE_NUM_THREADS": "--threads", _PRECISION: "--option precision", "PERF_COUNT": "profile"}


class OpenVino(Model):
    name = "OpenVINO"
    options = None
    device_advice = "Choose an OpenVINO device with an option such as --option device=GPU."
    knobs = (Knob("ENABLE_CPU_PINNING", "YES"), Knob("precision", "auto", changes_precision=True))

    @staticmethod
    def api_lines(spec: Message) -> list[str]:
        device, options = spec["option"].get("device", "CPU").upper(), spec["option"]
        config = _usual_configuration(device, spec["threads"], options.get("precision", "f32").lower())
        config.update({key: value for key, value in options.items() if key not in _OWN_OPTIONS})
        return [
            "import openvino as ov",
            "config = {",
            *(f"    {key!r}: {value!r}," for key, value in config.items()),
            "}",
            f"model = ov.Core().compile_model({spec['source']!r}, {device!r}, config)",
        ]

    @staticmethod
    def preload() -> Any:
        # The converter is slow to import, and is what would send telemetry.
        with hidden("openvino.tools.ovc"):
            return import_runtime("openvino", "openvino")

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        self._ov = self.preload()
        if not hasattr(self._ov, "Core"):
            raise self.too_old("openvino>=2025.0")
        self._core = self._ov.Core()
        self._device: str = spec["option"].get("device", "CPU").upper()
        self._precision = spec["option"].get("precision", "f32").lower()
        self._config = self._configuration()
        #: While it is traced: the runs so far, and the counters after the first turn, which is warm-up.
        self._runs: int | None = None
        self._traced_inputs = 0
        self._warmup: tuple[int, dict[str, int]] | None = None

    def load(self) -> None:
        try:
            self._model = self._core.read_model(self.spec["source"])
        except RuntimeError as error:
            raise BadInput(
                f"{self.version()} cannot read the model: {_tidy(error)}. Export it again, or try another "
                "release with --with openvino==VERSION."
            ) from None
        self._names = [
            port.get_any_name() if port.get_names() else f"input{index}"
            for index, port in enumerate(self._model.inputs)
        ]
        self._compile(self._config)
        self._computes_in = self._compiled.get_property(_PRECISION).get_type_name()
        if self._precision not in ("auto", self._computes_in):
            raise WorkerError(
                f"{self._precision} was requested, but this {self._device} would compute in "
                f"{self._computes_in}. Nothing was measured: use --option precision=auto."
            )

    def signature(self) -> list[Message]:
        inputs = []
        for name, port in zip(self._names, self._model.inputs):
            sizes = port.partial_shape if port.partial_shape.rank.is_static else []
            shape = [size.get_length() if size.is_static else None for size in sizes]
            # numpy has no bfloat16, and OpenVINO would give float16 for it.
            dtype = _TYPES.get(port.element_type.get_type_name()) or port.element_type.to_dtype().name
            inputs.append({"name": name, "dtype": dtype, "shape": shape})
        return inputs

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        ports = {name: i for i, port in enumerate(self._model.inputs) for name in port.get_names()}
        ports.update((name, index) for index, name in enumerate(self._names))
        # An input that the model never reads may have been dropped.
        tensors = {ports[name]: self._ov.Tensor(array) for name, array in inputs.items() if name in ports}
        call = partial(self._request.infer, tensors, share_outputs=True)
        self._traced_inputs += 1

        def counted() -> object:
            self._runs = (self._runs or 0) + 1
            return call()

        return call if self._runs is None else counted

    def for_another_client(self) -> OpenVino:
        twin = copy.copy(self)
        twin._request = self._compiled.create_infer_request()
        return twin

    def outputs(self, returned: Any) -> object:
        return {
            port.get_any_name() if port.get_names() else f"output{index}": value
            for index, (port, value) in enumerate(returned.items())
        }

    def explain(self, error: Exception) -> None:
        super().explain(RuntimeError(_tidy(error)))

    def version(self) -> str:
        return f"OpenVINO {getattr(self._ov, '__version__', '').partition('-')[0]}".strip()

    def precision(self) -> str | None:
        constants = [node for node in self._model.get_ops() if node.get_type_name() == "Constant"]
        types = [(node.get_element_type().get_type_name(), math.prod(node.shape)) for node in constants]
        types.append((self._computes_in, sys.maxsize))
        return coarsest((_TYPES.get(name) or re.sub(r"^[iu]", "int", name), size) for name, size in types)

    def notes(self) -> list[str]:
        notes = []
        own = self._core.get_property(self._device, _PRECISION).get_type_name()
        if own != self._computes_in and "precision" not in self.spec["option"]:
            notes.append(
                f"OpenVINO was restricted to {self._computes_in}, although its default here is {own}. To "
                "use that default, add --option precision=auto."
            )
        if self._device != "CPU":
            notes.append(f"Each run on OpenVINO's {self._device} includes copying inputs and outputs.")
            notes.append(
                "Profiling works only on OpenVINO's CPU device. For another device, open benchmark_app's "
                "performance counters with `truetick show`."
            )
        streams = self._compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        if (self.spec.get("clients") or 1) > streams:
            notes.append(
                f"OpenVINO runs {streams} of the requests at a time, and the service time includes the wait "
                "for that. To run more, add --option NUM_STREAMS=N."
            )
        if self._model.is_dynamic():
            notes.append(
                "OpenVINO ran the model with dynamic dimensions. A model with static shapes may be faster."
            )
        return notes

    def can_trace(self) -> bool:
        return self._device == "CPU"

    def start_trace(self) -> None:
        self._compile({**self._config, "PERF_COUNT": "YES"})
        self._runs, self._warmup, self._traced_inputs = 0, None, 0

    def trace_turn(self, on: bool) -> None:
        if not on and self._runs and self._warmup is None:
            self._warmup = self._runs, self._counters()

    def finish_trace(self, runs: list[tuple[int, int]]) -> bytes:
        warmup_runs, warmup_counters = self._warmup or (0, {})
        recording = {
            "runs": runs,
            "warmup_runs": warmup_runs,
            "warmup_counters": warmup_counters,
            "counters": self._counters(),
            "operators": self._operators(),
        }
        self._runs = None
        return json.dumps(recording).encode()

    def bind_probe(self, probe: Message) -> Callable[[], object] | None:
        from ..rates.openvino import probe_model

        hints = {dtype: hint for hint, dtype in _TYPES.items()}
        if probe["precision"] not in hints:
            return None
        model, inputs = probe_model(self._ov, probe)
        config = {**self._config, _PRECISION: hints[probe["precision"]]}
        request = self._core.compile_model(model, self._device, config).create_infer_request()
        return partial(request.infer, inputs, share_outputs=True)

    def _configuration(self) -> dict[str, str]:
        if self._device != "CPU" and not any(
            self._device in (name, name.partition(".")[0]) for name in self._core.available_devices
        ):
            raise WorkerError(
                f"OpenVINO finds no device {self._device}, only {', '.join(self._core.available_devices)}. "
                "Nothing was measured: check the name, and the device's driver."
            )
        if self._precision not in ("auto", *_TYPES):
            raise BadInput(
                f"Option precision takes one of auto, {', '.join(_TYPES)}, not {self._precision!r}."
            )
        config = _usual_configuration(self._device, self.threads(), self._precision)
        properties = self._core.get_property(self._device, "SUPPORTED_PROPERTIES")
        known = [name for name, access in properties.items() if "W" in access and name not in _RESERVED]
        for key, value in self.spec["option"].items():
            if key in _RESERVED:
                raise BadInput(f"truetick sets {key} itself. Use {_RESERVED[key]}.")
            if key not in known + _OWN_OPTIONS:
                raise BadInput(
                    f"OpenVINO's {self._device} has no option {key!r}."
                    f"{suggestion(key, known + _OWN_OPTIONS)} Choose from {', '.join(_OWN_OPTIONS + known)}."
                )
            if key in known:
                config[key] = value
        return config

    def _compile(self, config: dict[str, str]) -> None:
        try:
            self._compiled = self._core.compile_model(self._model, self._device, config)
        except RuntimeError as error:
            kind = BadInput if "Wrong value" in str(error) else WorkerError
            raise kind(
                f"{self.version()} cannot compile the model: {_tidy(error)}. Check the --option values, or "
                "try another release with --with openvino==VERSION."
            ) from None
        self._request = self._compiled.create_infer_request()
        if self._device == "CPU":
            self._threads = self._compiled.get_property("INFERENCE_NUM_THREADS")

    def _counters(self) -> dict[str, int]:
        return {
            row.node_name: row.real_time // timedelta(microseconds=1)
            for row in self._request.get_profiling_info()
            if row.status == row.Status.EXECUTED
        }

    def _operators(self) -> list[Message]:
        nodes = {node.get_friendly_name(): node for node in self._compiled.get_runtime_model().get_ops()}
        # A dynamic model reports the shapes of its last run, which need not be those of the others.
        is_steady = self._traced_inputs == 1 or not self._model.is_dynamic()
        operators = []
        for row in self._request.get_profiling_info():
            operator = {"name": row.node_name, "type": row.node_type, "kernel": row.exec_type}
            if node := nodes.get(row.node_name):
                facts = {key: value.astype(str) for key, value in node.get_rt_info().items()}
                operator.update(
                    dtype=_TYPES.get(facts.get("runtimePrecision", ""), facts.get("runtimePrecision")),
                    source=facts.get("originalLayersNames", "").replace(",", ", ") or None,
                    input_shapes=_shapes(node.inputs()),
                    output_shapes=_shapes(node.outputs()),
                    dtypes=[_dtype(port) for port in (*node.inputs(), *node.outputs()) if is_steady],
                )
            operators.append(operator)
        return operators


def _usual_configuration(device: str, threads: int, precision: str) -> dict[str, str]:
    config = {"PERFORMANCE_HINT": "LATENCY"}
    if device == "CPU":
        # Pinned by OpenVINO, every process would be on the first cores.
        config.update(INFERENCE_NUM_THREADS=str(threads), ENABLE_CPU_PINNING="NO")
        if threads > system.physical_cores():
            config["ENABLE_HYPER_THREADING"] = "YES"
    if precision != "auto":
        config[_PRECISION] = precision
    return config


def _dtype(port: Any) -> str:
    name = port.get_element_type().get_type_name()
    return _TYPES.get(name) or re.sub(r"^(u?)i?(?=\d)", r"\1int", name)


def _shapes(ports: list[Any]) -> list[list[int]]:
    shapes = [port.get_partial_shape() for port in ports]
    return [list(shape.to_shape()) for shape in shapes] if all(shape.is_static for shape in shapes) else []


def _tidy(error: Exception) -> str:
    """The message without the C++ source positions that it passed through."""
    return brief(RuntimeError(re.sub(r"(Exception from|Check '.*?' failed at) \S+:\d+:", "", str(error))))
