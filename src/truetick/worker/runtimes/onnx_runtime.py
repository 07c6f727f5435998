"""ONNX Runtime."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from ..errors import BadInput, WorkerError
from ..frames import Message
from ..system import system
from . import onnx_options
from .base import Knob, Runtime, import_runtime, take_file
from .onnx_providers import CPU, TENSORRT, Provider

_DTYPES = {"float": "float32", "double": "float64"}
_ERRORS_ONLY = 3


class OnnxRuntime(Runtime):
    is_thread_safe = True
    knobs = (
        Knob("optimization", "extended"),
        Knob("session.intra_op.allow_spinning", "0"),
        Knob("session.dynamic_block_base", "4"),
        Knob("enable_cpu_mem_arena", "off"),
        Knob("execution_mode", "parallel"),
        Knob("session.set_denormal_as_zero", "1", changes_precision=True),
    )

    @staticmethod
    def api_lines(spec: Message) -> list[str]:
        opening = f"session = ort.InferenceSession({spec['source']!r}, options, providers=[{CPU!r}])"
        if spec["device"] != "cpu" or "provider" in spec["option"]:
            opening = "# Give these options to ort.InferenceSession, with your providers."
        return ["import onnxruntime as ort", *onnx_options.as_python(spec), opening]

    @staticmethod
    def preload() -> Any:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        return import_runtime("onnxruntime", "onnxruntime")

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        self._ort = self.preload()
        self._ort.disable_telemetry_events()
        self._provider = provider = Provider(self._ort, spec)
        self._options = onnx_options.session_options(self._ort, spec)
        self.can_keep_on_device = provider.stream is not None
        self._engines = None
        if provider.name == TENSORRT and not any("engine_cache" in key for key in provider.options):
            from .tensorrt_engines import EngineCache

            self._engines = EngineCache(spec, provider.options.get("device_id", "0"))
            provider.options |= self._engines.options

    def load(self) -> None:
        self._session = self._open(self._options)

    def signature(self) -> list[Message]:
        inputs = []
        for tensor in self._session.get_inputs():
            match = re.fullmatch(r"tensor\((\w+)\)", tensor.type)
            dtype = _DTYPES.get(match[1], match[1]) if match else tensor.type
            inputs.append({"name": tensor.name, "dtype": dtype, "shape": list(tensor.shape)})
        return inputs

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        self._output_names = [tensor.name for tensor in self._session.get_outputs()]
        if not self.spec.get("keep_on_device"):
            return partial(self._session.run, self._output_names, inputs)
        # ONNX Runtime calls the memory of AMD's GPUs "cuda" too.
        place = "cuda", int(self._provider.options["device_id"])
        binding, options = self._session.io_binding(), self._ort.RunOptions()
        options.add_run_config_entry("disable_synchronize_execution_providers", "1")
        for name, array in inputs.items():
            binding.bind_ortvalue_input(name, self._ort.OrtValue.ortvalue_from_numpy(array, *place))
        for name in self._output_names:
            binding.bind_output(name, *place)
        run = self._session.run_with_iobinding

        def on_device() -> object:
            run(binding, options)
            return binding

        return on_device

    def device_stream(self) -> int | None:
        return self._provider.stream

    def outputs(self, returned: Any) -> object:
        if self._engines:
            self._engines.keep()
        values = returned if isinstance(returned, list) else returned.copy_outputs_to_cpu()
        return dict(zip(self._output_names, values))

    def explain(self, error: Exception) -> None:
        kind = BadInput if type(error).__name__ == "InvalidArgument" else WorkerError
        raise kind(
            f"The model failed on its inputs: {_tidy(error)}. Give suitable inputs with --dim, --shape or "
            "--input."
        )

    def version(self) -> str:
        return f"onnxruntime {self._ort.__version__}"

    def threads(self) -> int:
        return self._options.intra_op_num_threads or system.physical_cores()

    def notes(self) -> list[str]:
        provider, notes = self._provider, []
        if provider.stream is not None:
            notes.append(
                "Per-operator times measure each node's kernel launch, not its execution on the GPU."
            )
        elif provider.name != CPU and self.spec["device"] == "cpu":
            notes.append(
                f"Each run on {provider.name} includes copying inputs and outputs, and waiting for the "
                "copies to finish."
            )
        if provider.device:
            hardware = provider.device.device
            notes.append(f"The plug-in {provider.name} was given the {hardware.vendor} {hardware.type.name}.")
        if self._engines:
            notes.append(
                "TensorRT's engine is built once and cached, so later load times exclude the build, and the "
                "confidence interval does not cover variation between builds. To rebuild the engine in "
                "every process, add --option provider.trt_engine_cache_enable=False."
            )
        return notes

    def check_placement(self, inputs: dict[str, Any]) -> str | None:
        name = self._provider.name
        if name == CPU:
            return None
        # A provider can start and still take no node. Only a profile tells.
        session = self._open(self._profiling_options())
        session.run(None, inputs)
        profile = take_file(session.end_profiling()).decode(errors="replace")
        counts = Counter(re.findall(r'"provider"\s*:\s*"(\w+)"', profile))
        nodes, taken = sum(counts.values()), counts.pop(name, 0)
        if not taken:
            raise WorkerError(
                f"{name} was requested, but no node of the model ran on it. Check which operators and data "
                "types that provider supports."
            )
        others = ", ".join(f"{count} ran on {other}" for other, count in counts.most_common())
        return f"{nodes - taken} of {nodes} nodes did not run on {name} ({others})" if others else None

    def can_trace(self) -> bool:
        return True

    def start_trace(self) -> None:
        # Profiling is fixed when a session is made. The old one goes first: its threads would spin.
        self._session = None
        self._session = self._open(self._profiling_options())

    def finish_trace(self, runs: list[tuple[int, int]]) -> bytes:
        return take_file(self._session.end_profiling())

    def executed_graph(self) -> bytes | None:
        self._session = None
        options = onnx_options.session_options(self._ort, self.spec)
        options.log_severity_level = _ERRORS_ONLY
        options.optimized_model_filepath = os.path.join(self.spec["scratch"], "executed.onnx")
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
        try:
            self._open(options)
            return take_file(options.optimized_model_filepath)
        except (WorkerError, OSError):
            # Providers that compile their nodes cannot save them. Operators are then matched by name.
            return None

    def bind_probe(self, probe: Message) -> Callable[[], object] | None:
        from ..rates.onnx_runtime import probe_model

        if self._provider.name != CPU or not (built := probe_model(probe)):
            return None
        options = onnx_options.session_options(self._ort, self.spec)
        return partial(self._provider.open(built[0], options).run, None, built[1])

    def _profiling_options(self) -> Any:
        options = onnx_options.session_options(self._ort, self.spec)
        options.enable_profiling = True
        options.profile_file_prefix = os.path.join(self.spec["scratch"], "profile")
        return options

    def _open(self, options: Any) -> Any:
        try:
            session = self._provider.open(self.spec["source"], options)
        except Exception as error:
            invalid = type(error).__name__ in (
                "InvalidProtobuf",
                "InvalidGraph",
                "InvalidArgument",
                "NoSuchFile",
            )
            advice = (
                "Export the model again."
                if invalid
                else "Try another release with --with onnxruntime==VERSION."
            )
            kind = BadInput if invalid else WorkerError
            raise kind(f"{self.version()} cannot load the model: {_tidy(error)}. {advice}") from None
        if self._provider.name not in session.get_providers():
            raise self._provider.not_started()
        # Otherwise a provider that fails in a run is replaced by the CPU, silently.
        session.disable_fallback()
        return session


def _tidy(error: Exception) -> str:
    """The message without its status code, C++ source position and function signature."""
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", " ".join(str(error).split()))
    text = re.sub(
        r"\S+\.(?:cc|h):\d+ [^(]*\((?:[^()]|\([^()]*\))*\)(?: const)?(?: \[with [^]]*\])? ", "", text
    )
    return text[:500].rstrip(".")
