"""Keeps the engines that TensorRT builds, which can take minutes, for the processes that follow."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import json
import os
import shutil
import tempfile

from ..frames import Message
from ..system import system
from ..timers import open_device
from .base import installed_packages

#: The file by which `truetick cache` knows a finished folder.
_MARKER = "truetick-recipe.json"


class EngineCache:
    """TensorRT's own cache notices no change of weights, options or release, so each gets its own folder."""

    def __init__(self, spec: Message, gpu: str) -> None:
        with contextlib.closing(open_device(f"cuda:{gpu}")) as device:
            facts = device.facts()
        packages = installed_packages().items()
        recipe = {
            "model": spec["sha256"],
            "settings": {name: spec[name] for name in ("option", "shape", "dim", "input")},
            "variables": {name: v for name, v in os.environ.items() if name.startswith("ORT_TENSORRT_")},
            "packages": [f"{name}=={v}" for name, v in packages if name.startswith(("onnxr", "tensorrt"))],
            "tensorrt": _tensorrt_version(),
            "gpu": [facts["name"], facts["driver"]],
        }
        # Only this much is written down, as settings may hold secrets.
        self._description = json.dumps({"packages": recipe["packages"]})
        usual = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "truetick")
        name = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:16]
        self._kept = os.path.join(os.environ.get("TRUETICK_CACHE") or usual, "engines", name)
        # The hold that keeps `truetick cache` and eviction away, for as long as this process lives.
        self._hold = contextlib.ExitStack()
        with contextlib.suppress(OSError):
            os.makedirs(os.path.dirname(self._kept), exist_ok=True)
            system.lock(system.open_shared(f"{self._kept}.use"), self._hold, wait=True, shared=True)
        # A new one is built in private, or the other side of a pair could read half of it.
        is_kept = os.path.exists(os.path.join(self._kept, _MARKER))
        self._folder = self._kept if is_kept else os.path.join(spec["scratch"], "engines")
        self.options = {"trt_engine_cache_enable": "True", "trt_engine_cache_path": self._folder}

    def keep(self) -> None:
        """Call it after the first run, which builds the engine of a model with dynamic dimensions."""
        # If the cache cannot be written, or another process was first, only time is lost.
        with contextlib.suppress(OSError):
            if self._folder == self._kept:
                os.utime(self._kept)  # The least recently used are evicted first.
                return
            with tempfile.TemporaryDirectory(dir=os.path.dirname(self._kept)) as staging:
                copy = shutil.copytree(self._folder, os.path.join(staging, "copy"))
                with open(os.path.join(copy, _MARKER), "w") as file:
                    file.write(self._description)
                os.rename(copy, self._kept)


def _tensorrt_version() -> int | None:
    """Of the newest library on the loader's path, which need not come from a Python package."""
    for major in range(12, 7, -1):
        with contextlib.suppress(OSError, AttributeError):
            return int(
                ctypes.CDLL(
                    f"nvinfer_{major}.dll" if os.name == "nt" else f"libnvinfer.so.{major}"
                ).getInferLibVersion()
            )
    return None
