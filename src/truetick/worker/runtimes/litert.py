"""LiteRT. It is timed through its interpreter, and profiled through its C interface."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import Any

from ..errors import BadInput
from ..frames import Message
from . import litert_profiler
from .base import Knob, Model, brief, coarsest, import_runtime
from .litert_events import EventRecording


class LiteRt(Model):
    name = "LiteRT"
    options = ("quantize", "xnnpack")
    knobs = (Knob("xnnpack", "off"),)

    @staticmethod
    def api_lines(spec: Message) -> list[str]:
        resolver = "AUTO" if _is_on(spec, "xnnpack") else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
        return [
            "from ai_edge_litert.interpreter import Interpreter, OpResolverType",
            f"resolver = OpResolverType.{resolver}",
            f"interpreter = Interpreter({spec['source']!r}, num_threads={spec['threads']}, "
            "experimental_op_resolver_type=resolver)",
            "interpreter.allocate_tensors()",
        ]

    @staticmethod
    def preload() -> Any:
        return import_runtime("ai_edge_litert.interpreter", "ai-edge-litert")

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        self._package = import_runtime("ai_edge_litert", "ai-edge-litert")
        self._module = self.preload()
        self._numpy = import_runtime("numpy", "numpy")
        self._quantizes, self._xnnpack = _is_on(spec, "quantize"), _is_on(spec, "xnnpack")
        self._folder = os.path.dirname(self._package.__file__)
        self._profiled: litert_profiler.ProfiledModel | None = None

    def load(self) -> None:
        try:
            self._interpreter = self._open(model_path=self.spec["source"])
        except (ValueError, RuntimeError) as error:
            raise BadInput(
                f"{self.version()} cannot load the model: {brief(error)}. Convert it again, with built-in "
                "operators only, or try another release with --with ai-edge-litert==VERSION."
            ) from None
        self._inputs = self._interpreter.get_input_details()
        self._outputs = self._interpreter.get_output_details()
        self._shapes = [tuple(tensor["shape"]) for tensor in self._inputs]

    def signature(self) -> list[Message]:
        return [
            {
                "name": name,
                "dtype": "float32" if self._scale(tensor) else self._numpy.dtype(tensor["dtype"]).name,
                "shape": [int(size) if size >= 0 else None for size in tensor["shape_signature"]],
            }
            for name, tensor in zip(_names(self._inputs, "input"), self._inputs)
        ]

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        arrays = [self._quantized(tensor, array) for tensor, array in zip(self._inputs, inputs.values())]
        shapes = [array.shape for array in arrays]
        self._resize(shapes)
        if self._profiled:
            self._traced_shapes.add(tuple(shapes))
            outputs = self._interpreter.get_output_details()
            return self._profiled.bind(self._inputs, arrays, outputs)
        interpreter, places = self._interpreter, [tensor["index"] for tensor in self._outputs]
        given = [(tensor["index"], array) for tensor, array in zip(self._inputs, arrays)]

        def infer() -> object:
            if shapes != self._shapes:
                self._resize(shapes)
            for place, array in given:
                interpreter.set_tensor(place, array)
            interpreter.invoke()
            return [interpreter.get_tensor(place) for place in places]

        return infer

    def outputs(self, returned: Any) -> object:
        named = {}
        for name, tensor, values in zip(_names(self._outputs, "output"), self._outputs, returned):
            scale, zero = self._scale(tensor), tensor["quantization"][1]
            named[name] = (values.astype("float32") - zero) * scale if scale else values
        return named

    def version(self) -> str:
        return f"LiteRT {getattr(self._package, '__version__', '')}".strip()

    def precision(self) -> str | None:
        tensors = self._interpreter.get_tensor_details()
        return coarsest((self._numpy.dtype(t["dtype"]).name, t["shape"].prod()) for t in tensors)

    def notes(self) -> list[str]:
        notes = []
        if any(self._scale(tensor) for tensor in self._inputs):
            notes.append("Inputs are quantised with the model's own scales before timing starts.")
        if len(signatures := self._interpreter.get_signature_list()) > 1:
            notes.append(
                f"The model has {len(signatures)} signatures, and only its first graph is timed. To time "
                "another signature, convert the model with that signature alone."
            )
        if obstacle := litert_profiler.obstacle(self._folder):
            notes.append(
                f"Profiling needs the C interface of LiteRT 2.4, and {self.version()} {obstacle}. "
                "Add --with ai-edge-litert==2.4.1."
            )
        return notes

    def can_trace(self) -> bool:
        return litert_profiler.obstacle(self._folder) is None

    def start_trace(self) -> None:
        self._profiled = litert_profiler.ProfiledModel(
            self._folder, self.spec["source"], self.threads(), self._xnnpack
        )
        self._traced_shapes: set[object] = set()
        self._recording = EventRecording(self._describe_node)

    def trace_turn(self, on: bool) -> None:
        if self._profiled and on:
            self._profiled.restart()
        elif self._profiled:
            self._recording.add(self._profiled.events())

    def finish_trace(self, runs: list[tuple[int, int]]) -> bytes:
        self._profiled = None
        return json.dumps(self._recording.as_message(len(runs))).encode()

    def bind_probe(self, probe: Message) -> Callable[[], object] | None:
        from ..rates.litert import probe_model

        if not (built := probe_model(probe)):
            return None
        interpreter = self._open(model_content=built[0])
        for place, array in enumerate(built[1]):
            interpreter.set_tensor(place, array)
        invoke: Callable[[], object] = interpreter.invoke
        return invoke

    def _open(self, **model: object) -> Any:
        resolvers = self._module.OpResolverType
        resolver = resolvers.AUTO if self._xnnpack else resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = self._module.Interpreter(
            **model, num_threads=self.threads(), experimental_op_resolver_type=resolver
        )
        interpreter.allocate_tensors()
        return interpreter

    def _describe_node(self, index: int, kind: str) -> Message:
        """Of a node of the main graph that no delegate took."""
        if not hasattr(self, "_nodes"):
            self._nodes = self._interpreter._get_ops_details()
            self._tensors = {tensor["index"]: tensor for tensor in self._interpreter.get_tensor_details()}
        if index >= len(self._nodes) or self._nodes[index]["op_name"] != kind:
            return {}
        inputs, outputs = (
            [self._tensors[place] for place in self._nodes[index][side] if place in self._tensors]
            for side in ("inputs", "outputs")
        )
        return {
            "source": outputs[0]["name"] if outputs else None,
            "input_shapes": [tensor["shape"].tolist() for tensor in inputs],
            "output_shapes": [tensor["shape"].tolist() for tensor in outputs],
            "dtypes": [
                tensor["dtype"].__name__ for tensor in inputs + outputs if len(self._traced_shapes) == 1
            ],
        }

    def _resize(self, shapes: list[tuple[int, ...]]) -> None:
        if shapes != self._shapes:
            for tensor, shape in zip(self._inputs, shapes):
                self._interpreter.resize_tensor_input(tensor["index"], shape)
            try:
                self._interpreter.allocate_tensors()
            except RuntimeError as error:
                self.explain(error)
            self._shapes = shapes

    def _scale(self, tensor: Message) -> float:
        """Zero for a tensor that is passed as it is."""
        is_whole = self._numpy.dtype(tensor["dtype"]).kind in "iu"
        return float(tensor["quantization"][0]) if self._quantizes and is_whole else 0

    def _quantized(self, tensor: Message, array: Any) -> Any:
        if not self._scale(tensor):
            return array
        limits = self._numpy.iinfo(tensor["dtype"])
        steps = self._numpy.round(array / self._scale(tensor)) + tensor["quantization"][1]
        return self._numpy.asarray(steps.clip(limits.min, limits.max), tensor["dtype"])


def _is_on(spec: Message, option: str) -> bool:
    choice = spec["option"].get(option, "on").lower()
    if choice not in ("on", "off", "true", "false"):
        raise BadInput(f"Option {option} takes on or off, not {choice!r}.")
    return choice in ("on", "true")


def _names(tensors: list[Message], stem: str) -> list[str]:
    names = [tensor["name"] for tensor in tensors]
    is_usable = all(names) and len(set(names)) == len(names)
    return names if is_usable else [f"{stem}{index}" for index in range(len(names))]
