"""Chooses ONNX Runtime's execution provider, built in or a plug-in, from --option and --device."""

from __future__ import annotations

from typing import Any

from ..errors import BadInput, WorkerError, suggestion
from ..frames import Message
from .base import brief, import_runtime

CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
_TENSORRT_RTX = "NvTensorRTRTXExecutionProvider"
_DEVICE_PROVIDERS = {"cuda": [CUDA], "rocm": ["MIGraphXExecutionProvider", "ROCMExecutionProvider"]}
_RUN_ON = {"cuda": ("CUDA", "Tensorrt", "NvTensorRT"), "rocm": ("MIGraphX", "ROCM")}
_TAKE_A_STREAM = (CUDA, TENSORRT, "ROCMExecutionProvider")
#: Without these extras, the wheel needs CUDA's libraries from the system.
_GPU_BUILD = "'onnxruntime-gpu[cuda,cudnn]'"
_PACKAGES = {
    CUDA: _GPU_BUILD,
    TENSORRT: _GPU_BUILD,
    _TENSORRT_RTX: "onnxruntime-ep-nv-tensorrt-rtx",
    "OpenVINOExecutionProvider": "onnxruntime-ep-openvino",
    "WebGpuExecutionProvider": "onnxruntime-ep-webgpu",
}


class Provider:
    """The one that was asked for, ready to open sessions."""

    def __init__(self, ort: Any, spec: Message) -> None:
        self._ort = ort
        given, prefix = spec["option"].items(), "provider."
        self.options: dict[str, str] = {key[len(prefix) :]: v for key, v in given if key.startswith(prefix)}
        kind, _, index = spec["device"].partition(":")
        number = str(int(index or 0))
        if kind != "cpu" and self.options.setdefault("device_id", number) != number:
            raise BadInput(
                f"provider.device_id conflicts with --device {spec['device']}. Remove --option "
                "provider.device_id."
            )
        self.name, plug_in = _find(ort, spec["option"].get("provider"), kind)
        if self.name == CPU and self.options:
            raise BadInput(
                f"{CPU} does not accept the option {', '.join(self.options)}. Choose another execution "
                "provider with --option provider=NAME."
            )
        if self.name in (CUDA, TENSORRT) and hasattr(ort, "preload_dlls"):
            ort.preload_dlls()  # It does not otherwise look in NVIDIA's Python packages.
        #: Of a plug-in: which of its devices it runs on.
        self.device = self._register(plug_in) if plug_in else None
        self.stream = share_stream(self.name, self.options, spec["device"])

    def open(self, model: str | bytes, session_options: Any) -> Any:
        if self.device:
            session_options.add_provider_for_devices([self.device], self.options)
            return self._ort.InferenceSession(model, session_options)
        chain = {self.name: self.options}
        if self.name == TENSORRT and CUDA in self._ort.get_available_providers():
            # As in production. Otherwise the nodes that TensorRT refuses would run on the CPU.
            chain[CUDA] = {k: v for k, v in self.options.items() if k in ("device_id", "user_compute_stream")}
        return self._ort.InferenceSession(model, session_options, list(chain), list(chain.values()))

    def not_started(self) -> WorkerError:
        advice = f" For CUDA's libraries, add --with {_GPU_BUILD}." if self.name in (CUDA, TENSORRT) else ""
        return WorkerError(
            f"{self.name} was requested, but onnxruntime could not start it and would have used another "
            f"provider. Check the provider's driver and libraries.{advice}"
        )

    def _register(self, plug_in: Any) -> Any:
        try:
            self._ort.register_execution_provider_library(self.name, plug_in.get_library_path())
        except Exception as error:
            raise WorkerError(
                f"onnxruntime {self._ort.__version__} cannot load the plug-in {plug_in.__name__}: "
                f"{brief(error)}. Try a newer release with --with onnxruntime==VERSION."
            ) from None
        offered = [device for device in self._ort.get_ep_devices() if device.ep_name == self.name]
        # A plug-in is handed its device, so these two options choose among those that it offers.
        kind, number = self.options.pop("device_type", "").upper(), self.options.get("device_id", "0")
        for index, device in enumerate(d for d in offered if kind in ("", d.device.type.name)):
            if device.ep_options.get("device_id", str(index)) == number:
                return device
        kinds = ", ".join(device.device.type.name for device in offered)
        advice = (
            f"The provider offers: {kinds}. Choose with --option provider.device_type=TYPE and --option "
            "provider.device_id=N."
        )
        raise WorkerError(
            f"{self.name} is installed, but found no {kind or 'device'} {number} on this machine, so "
            f"nothing was measured. {advice if offered else 'Check the driver and hardware support.'}"
        )


def share_stream(name: str, options: dict[str, str], device: str) -> int | None:
    """Give the provider a stream that the timer knows. Events on the default one would miss its own."""
    if device == "cpu" or name not in _TAKE_A_STREAM:
        return None
    if "user_compute_stream" in options:
        raise BadInput(
            "With --device, truetick gives the provider the stream to time. Remove --option "
            "provider.user_compute_stream."
        )
    from ..timers import open_device

    stream = open_device(device if ":" in device else f"{device}:0").new_stream()
    # This implies has_user_compute_stream, which TensorRT's provider refuses as an option.
    options["user_compute_stream"] = str(stream)
    return stream


def _find(ort: Any, given: str | None, kind: str) -> tuple[str, Any]:
    """The provider's full name, and its plug-in's module unless it is built in."""
    if given is None and kind not in ("cpu", *_DEVICE_PROVIDERS):
        raise BadInput(
            f"onnxruntime has no execution provider for --device {kind}. Leave out --device, and name a "
            "provider with --option provider=NAME."
        )
    asked = _DEVICE_PROVIDERS.get(kind, [CPU]) if given is None else [given, f"{given}ExecutionProvider"]

    def among(names: list[str]) -> list[str]:
        return [name for wanted in asked for name in names if name.lower() == wanted.lower()]

    built_in = ort.get_available_providers()
    plug_ins = {} if among(built_in) else _plug_ins()
    available = [*built_in, *plug_ins]
    known = [*available, *ort.get_all_providers(), *_PACKAGES]
    if not among(known):
        hint = suggestion(asked[0], known)
        raise BadInput(f"Unknown provider {asked[0]!r}.{hint} This build has: {', '.join(available)}.")
    name = (among(available) or among(known))[0]
    if kind != "cpu" and not name.startswith(_RUN_ON.get(kind, ())):
        raise BadInput(f"{name} does not run on {kind}, so nothing was measured. Leave out --device.")
    if name not in available:
        advice = (
            f"add --with {_PACKAGES[name]}" if name in _PACKAGES else "install a build that has that provider"
        )
        raise WorkerError(
            f"{name} was requested, and this onnxruntime has only {', '.join(available)}. "
            f"Nothing was measured: {advice}."
        )
    return name, plug_ins.get(name)


def _plug_ins() -> dict[str, Any]:
    """The installed ones' modules, by the names of their providers."""
    import pkgutil

    names = [found.name for found in pkgutil.iter_modules() if found.name.startswith("onnxruntime_ep_")]
    modules = [import_runtime(name, name.replace("_", "-")) for name in names]
    return {module.get_ep_name(): module for module in modules if hasattr(module, "get_ep_name")}
