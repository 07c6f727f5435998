"""Turns --option and --threads into ONNX Runtime's session options."""

from __future__ import annotations

import os
from typing import Any

from ..errors import BadInput, suggestion
from ..frames import Message
from ..system import system
from .base import file_holds

_LEVELS = {
    "off": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_MODES = {"sequential": "ORT_SEQUENTIAL", "parallel": "ORT_PARALLEL"}
_SWITCH = {"on": True, "off": False, "true": True, "false": False, "1": True, "0": False}
_AS_DIGITS = {"True": "1", "False": "0"}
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
            options.add_session_config_entry(key, _AS_DIGITS.get(value, value))
    return options


def as_python(spec: Message) -> list[str]:
    """What `session_options` does, for a user to paste."""
    lines = ["options = ort.SessionOptions()", f"options.intra_op_num_threads = {spec['threads']}"]
    for key, value in spec["option"].items():
        if key == "optimization":
            level = _pick(key, value, _LEVELS)
            lines.append(f"options.graph_optimization_level = ort.GraphOptimizationLevel.{level}")
        elif key == "execution_mode":
            lines.append(f"options.execution_mode = ort.ExecutionMode.{_pick(key, value, _MODES)}")
        elif key in _SWITCHES + _COUNTS:
            lines.append(f"options.{key} = {_pick(key, value, _SWITCH) if key in _SWITCHES else int(value)}")
        elif key != "provider" and not key.startswith("provider."):
            lines.append(f"options.add_session_config_entry({key!r}, {_AS_DIGITS.get(value, value)!r})")
    return lines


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
    names = [
        name for name in os.listdir(folder) if ".so" in name or name.endswith((".dylib", ".dll", ".pyd"))
    ]
    return any(file_holds(os.path.join(folder, name), key.encode() + b"\0") for name in sorted(names)[::-1])
