"""Turns --option, --threads and --device into ONNX Runtime's session options and providers."""

from __future__ import annotations

import os
from typing import Any

from ..errors import BadInput, WorkerError, suggestion
from ..frames import Message
from ..system import system
from .base import file_holds

CPU = "CPUExecutionProvider"
_DEVICE_PROVIDERS = {
    "cuda": ["CUDAExecutionProvider"],
    "rocm": ["MIGraphXExecutionProvider", "ROCMExecutionProvider"],
}
_RUN_ON = {"cuda": ("CUDA", "Tensorrt", "NvTensorRT"), "rocm": ("MIGraphX", "ROCM")}
_TAKE_A_STREAM = ("CUDAExecutionProvider", "TensorrtExecutionProvider", "ROCMExecutionProvider")
_LEVELS = {
    "off": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_MODES = {"sequential": "ORT_SEQUENTIAL", "parallel": "ORT_PARALLEL"}
_SWITCH = {"on": True, "off": False, "true": True, "false": False, "1": True, "0": False}
_SWITCHES = ["enable_cpu_mem_arena", "enable_mem_pattern", "enable_mem_reuse"]
_COUNTS = ["inter_op_num_threads", "log_severity_level"]
_NAMES = ["optimization", "execution_mode", "provider", *_SWITCHES, *_COUNTS]


def session_options(ort: Any, spec: Message) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = spec["threads"] or len(spec["cpus"])
    if not options.intra_op_num_threads and len(system.allowed_cpus()) != os.cpu_count():
        # Its own default counts the machine's cores, not those that it may use.
        options.intra_op_num_threads = system.physical_cores()
    for key, value in spec["option"].items():
        if key == "optimization":
            options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, _pick(key, value, _LEVELS))
        elif key == "execution_mode":
            options.execution_mode = getattr(ort.ExecutionMode, _pick(key, value, _MODES))
        elif key in _SWITCHES:
            setattr(options, key, _pick(key, value, _SWITCH))
        elif key in _COUNTS:
            if not value.isdigit():
                raise BadInput(f"Option {key} takes a whole number, not {value!r}.")
            setattr(options, key, int(value))
        elif key != "provider" and not key.startswith("provider."):
            _check_config_key(ort, key)
            options.add_session_config_entry(key, {"True": "1", "False": "0"}.get(value, value))
    return options


def provider(ort: Any, spec: Message) -> tuple[str, dict[str, str]]:
    """The provider that was asked for, and its options."""
    available = ort.get_available_providers()
    options = {key[len("provider.") :]: v for key, v in spec["option"].items() if key.startswith("provider.")}
    kind, _, index = spec["device"].partition(":")
    if kind != "cpu" and options.setdefault("device_id", str(int(index or 0))) != str(int(index or 0)):
        raise BadInput(f"provider.device_id is not that of --device {spec['device']}. Leave the option out.")
    if "provider" in spec["option"]:
        given = spec["option"]["provider"]
        known = ort.get_all_providers()
        wanted = [
            name for name in known if name.lower() in (given.lower(), f"{given.lower()}executionprovider")
        ]
        if not wanted:
            hint = suggestion(given, known)
            raise BadInput(f"Unknown provider {given!r}.{hint} This build has: {', '.join(available)}.")
    elif kind == "cpu":
        wanted = [CPU]
    elif kind in _DEVICE_PROVIDERS:
        wanted = _DEVICE_PROVIDERS[kind]
    else:
        raise BadInput(
            f"onnxruntime has no provider for --device {kind}. "
            "Leave it out, and name one with --option provider=NAME."
        )
    if wanted == [CPU] and options:
        raise BadInput(f"{CPU} takes no {', '.join(options)}. Name another with --option provider=NAME.")
    if kind != "cpu" and not wanted[0].startswith(_RUN_ON.get(kind, ())):
        raise BadInput(f"{wanted[0]} does not run on {kind}, so nothing was measured. Leave out --device.")
    for name in wanted:
        if name in available:
            return name, options
    advice = "add --with onnxruntime-gpu" if kind == "cuda" else "install a build that has it"
    raise WorkerError(
        f"{wanted[0]} was requested, and this onnxruntime has only {', '.join(available)}. "
        f"Nothing was measured: {advice}."
    )


def share_stream(name: str, options: dict[str, str], device: str) -> int | None:
    """Give the provider a stream that the timer knows. Events on the default one would miss its own."""
    if device == "cpu" or name not in _TAKE_A_STREAM:
        return None
    if "user_compute_stream" in options:
        raise BadInput("With --device, the provider is given the stream that is timed. Leave yours out.")
    from ..timers import open_device

    stream = open_device(device if ":" in device else f"{device}:0").new_stream()
    # This implies has_user_compute_stream, which TensorRT's provider refuses as an option.
    options["user_compute_stream"] = str(stream)
    return stream


def _pick(key: str, value: str, choices: dict[str, Any]) -> Any:
    if value.lower() not in choices:
        raise BadInput(f"Option {key} takes one of {', '.join(choices)}, not {value!r}.")
    return choices[value.lower()]


def _check_config_key(ort: Any, key: str) -> None:
    """ONNX Runtime ignores a key that it does not know, which would time a typo as if it were a setting."""
    if "." in key and (key.startswith("ep.") or _library_mentions(ort, key)):
        return
    raise BadInput(
        f"onnxruntime {ort.__version__} has no option {key!r}.{suggestion(key, _NAMES)} "
        f"Choose from {', '.join(_NAMES)}, provider.KEY, or a config key such as "
        "session.intra_op.allow_spinning."
    )


def _library_mentions(ort: Any, key: str) -> bool:
    folder = os.path.join(os.path.dirname(ort.__file__), "capi")
    names = [name for name in os.listdir(folder) if ".so" in name or name.endswith(".dylib")]
    return any(file_holds(os.path.join(folder, name), key.encode() + b"\0") for name in sorted(names)[::-1])
