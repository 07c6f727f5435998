"""PyTorch: an exported program, or a module or function in Python."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
import warnings
import zipfile
from collections.abc import Callable
from functools import partial
from typing import Any

from ..errors import BadInput, WorkerError
from ..frames import Message
from ..literals import parse_literal
from .base import Model, brief, coarsest, import_runtime
from .function import FunctionRuntime, find_function
from .pytorch_modules import has_compiled, marked_program, marking_modules


class PyTorch(Model):
    name = "PyTorch"
    devices = ("cpu", "cuda", "rocm")
    can_keep_on_device = True
    is_thread_safe = True

    @staticmethod
    def api_lines(spec: Message) -> list[str]:
        return ["import torch", f"torch.set_num_threads({spec['threads']})"]

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        os.environ.setdefault("KINETO_LOG_LEVEL", "5")
        torch = self._torch = import_runtime("torch", "torch")
        self._is_guest = callable(spec["source"])
        self._is_archive = not self._is_guest and not spec["source"].rpartition(":")[0].endswith(".py")
        self.has_load_time = not self._is_guest
        self._arguments = {
            name: value if self._is_guest else parse_literal(value) for name, value in spec["arg"].items()
        }
        self._code = FunctionRuntime(spec)
        self._device = self._find_device()
        if self._is_archive:
            if not hasattr(getattr(torch, "export", None), "load"):
                raise self.too_old("torch>=2.6")
            # The loader imports these, which is no part of loading a model.
            for module in ("torch._export.serde.serialize", "torch._dynamo"):
                with contextlib.suppress(WorkerError):
                    import_runtime(module, "torch")
        if not self._is_guest:
            torch.set_num_threads(self._threads)
        self._program: Any = None
        self._was_training: list[Any] = []
        self._events: list[Message] | None = None
        self._profiler: Any = None
        #: The sets of inputs that have been bound for tracing.
        self._traced_inputs = 0
        self._marks = contextlib.ExitStack()

    def load(self) -> None:
        source = self.spec["source"]
        if self._is_archive:
            self._program = self._read(source)
            self._module = self._program.module()
        else:
            self._code.load()
            self._module = source if self._is_guest else find_function(source)
        if isinstance(self._module, type):
            raise BadInput(f"{self._module.__name__} is a class. Give an instance of the class instead.")
        if not isinstance(self._module, self._torch.nn.Module):
            return
        if not self._is_archive:
            # In training, a run would also change the statistics of its batch normalisations.
            self._was_training = [part for part in self._module.modules() if part.training]
            self._module.eval()
        if not self._is_guest:
            self._module.to(self._device)
        places = {tensor.device for tensor in self._module.parameters()} - {self._device}
        if places:
            raise BadInput(
                f"The module's weights are on {places.pop()}, not {self._device}. Move the weights, or "
                "change device=."
            )

    def signature(self) -> list[Message] | None:
        if self._program is None:
            return None
        return [
            {
                "name": name,
                "dtype": str(value.dtype).removeprefix("torch."),
                "shape": [size if isinstance(size, int) else str(size) for size in value.shape],
            }
            for name, value in self._examples().items()
            if isinstance(value, self._torch.Tensor)
        ]

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        on_host = {name: self._torch.from_numpy(array) for name, array in inputs.items()}
        tensors = {name: tensor.to(self._device) for name, tensor in on_host.items()}
        infer = self._applied(tensors)
        self._traced_inputs += 1

        def with_copies() -> object:
            for name, tensor in tensors.items():
                tensor.copy_(on_host[name])
            return self._on_host(infer())

        call = infer if self.device_kind == "cpu" or self.spec.get("keep_on_device") else with_copies

        def as_step() -> object:
            with self._torch.profiler.record_function("ProfilerStep#0"):
                return call()

        return call if self._events is None else as_step

    def mode(self) -> Any:
        return self._torch.inference_mode()

    def outputs(self, returned: object) -> object:
        return self._on_host(self._code.outputs(returned))

    def _on_host(self, returned: object) -> object:
        return self._torch.utils._pytree.tree_map_only(self._torch.Tensor, self._torch.Tensor.cpu, returned)

    def explain(self, error: Exception) -> None:
        if isinstance(error, TypeError) and "argument" in str(error):
            raise BadInput(
                f"The module cannot be called with these inputs: {brief(error)}. Give each tensor under its "
                "parameter's name, as in --shape x=1x3x224x224 or --input x=FILE.npy."
            )
        if self._is_archive:
            super().explain(error)

    def device_stream(self) -> object | None:
        return (
            None if self.device_kind == "cpu" else self._torch.cuda.current_stream(self._device).cuda_stream
        )

    def version(self) -> str:
        return f"PyTorch {self._torch.__version__}"

    def threads(self) -> int:
        return int(self._torch.get_num_threads())

    def precision(self) -> str | None:
        weights = self._module.state_dict().values() if hasattr(self._module, "state_dict") else []
        tensors = [tensor for tensor in weights if isinstance(tensor, self._torch.Tensor)]
        return coarsest((str(tensor.dtype).removeprefix("torch."), tensor.numel()) for tensor in tensors)

    def notes(self) -> list[str]:
        notes = ["The module was in training mode, and was timed in eval mode."] if self._was_training else []
        if self._program is None and has_compiled():
            notes.append("This process has used torch.compile, so operators are not grouped by module.")
        return notes

    def can_trace(self) -> bool:
        return True

    def start_trace(self) -> None:
        self._events, self._traced_inputs = [], 0
        if self._program is not None:
            self._module = marked_program(self._program)

    def trace_turn(self, on: bool) -> None:
        """A process has one profiler, so each turn is a session of its own."""
        if on:
            activity = self._torch.profiler.ProfilerActivity
            activities = [activity.CPU] if self.device_kind == "cpu" else [activity.CPU, activity.CUDA]
            # Recording shapes slows operators. The first turn is warm-up, and shows all those of one input.
            shapes = not self._events or self._traced_inputs > 1
            self._profiler = self._torch.profiler.profile(activities=activities, record_shapes=shapes)
            if self._program is None and not has_compiled():
                self._marks.enter_context(marking_modules(self._torch, self._module))
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._profiler.start()
        elif self._profiler is not None and self._events is not None:
            profiler, self._profiler = self._profiler, None
            self._marks.close()
            profiler.stop()
            with tempfile.TemporaryDirectory(dir=self.spec["scratch"] or None) as folder:
                profiler.export_chrome_trace(os.path.join(folder, "trace.json"))
                with open(os.path.join(folder, "trace.json"), errors="replace") as file:
                    self._events += [e for e in json.load(file)["traceEvents"] if e.get("ph") == "X"]

    def finish_trace(self, runs: list[tuple[int, int]]) -> bytes:
        events, self._events = self._events or [], None
        if self._program is not None:
            self._module = self._program.module()
        if not any(event.get("cat") == "cpu_op" for event in events):
            raise WorkerError("The workload ran no PyTorch operator. Leave out --runtime torch.")
        return json.dumps({"traceEvents": [e for e in events if e.get("cat") != "Trace"]}).encode()

    def bind_probe(self, probe: Message) -> Callable[[], object] | None:
        from ..rates.pytorch import probe_call

        return probe_call(self._torch, probe)

    def close(self) -> None:
        for part in self._was_training:
            part.training = True

    def _find_device(self) -> Any:
        torch = self._torch
        if self.device_kind == "cpu":
            return torch.device("cpu")
        # It calls AMD's GPUs "cuda" too.
        if not (torch.version.hip if self.device_kind == "rocm" else torch.version.cuda):
            cause = f"was built without {self.device_kind}. Install a build with {self.device_kind} support"
        elif self.device_index >= (count := torch.cuda.device_count()):
            cause = f"finds {count} such devices. Check the index in --device, and the driver"
        else:
            device = torch.device("cuda", self.device_index)
            if not self._is_guest:
                torch.cuda.set_device(device)
            return device
        raise WorkerError(f"Nothing was measured on {self.spec['device']}: {self.version()} {cause}.")

    def _read(self, path: str) -> Any:
        try:
            with zipfile.ZipFile(path) as archive:
                is_compiled = any("data/aotinductor/" in name for name in archive.namelist())
            if not is_compiled:
                program = self._torch.export.load(path)
                if self.device_kind == "cpu":
                    return program
                return import_runtime("torch.export.passes", "torch").move_to_device_pass(
                    program, self._device
                )
        except Exception as error:
            raise BadInput(
                f"{self.version()} cannot load the model: {brief(error)}. Save it again with "
                "torch.export.save, or add --with torch==VERSION for the release that saved it."
            ) from None
        raise BadInput(
            "The file is an AOTInductor package. Load it in a Python file with "
            "`torch._inductor.aoti_load_package`, and give file.py:function with --runtime torch."
        )

    def _examples(self) -> dict[str, Any]:
        """A stand-in for each of the program's inputs. One that is no tensor was fixed at export."""
        values = {n.name: n.meta.get("val") for n in self._program.graph.nodes if n.op == "placeholder"}
        return {
            spec.arg.name: getattr(spec.arg, "value", values.get(spec.arg.name))
            for spec in self._program.graph_signature.input_specs
            if spec.kind.name == "USER_INPUT"
        }

    def _applied(self, tensors: dict[str, Any]) -> Callable[[], object]:
        if self._program is not None:
            leaves = list({**self._examples(), **tensors}.values())
            by_place, by_name = self._torch.utils._pytree.tree_unflatten(
                leaves, self._program.call_spec.in_spec
            )
            return partial(self._module, *by_place, **by_name)
        # Built-in modules call their one parameter `input`, and others `x`: let any name do.
        if len(tensors) == 1 and not self._takes(*tensors):
            return partial(self._module, *tensors.values(), **self._arguments)
        return partial(self._module, **self._arguments, **tensors)

    def _takes(self, name: str) -> bool:
        import inspect

        try:
            return name in inspect.signature(getattr(self._module, "forward", self._module)).parameters
        except (TypeError, ValueError):
            return False
