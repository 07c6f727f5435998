"""Finds the runtimes, and writes the example CNN for each."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import exports
import pytest

_MODULES = {"litert": "ai_edge_litert"}
_SUFFIXES = {"executorch": "pte", "openvino": "xml", "litert": "tflite", "torch": "pt2"}
#: Has the files of converters that take large installs: `python examples/exports.py --convert cnn.SUFFIX`.
_CONVERTED = Path(__file__).parents[1] / "data"


def require(runtime):
    """The settings that make `runtime` available."""
    if runtime == "executorch":
        folder = Path(os.environ.get("TRUETICK_TEST_EXECUTORCH") or Path(sys.prefix, "executorch"))
        if not (folder / "bin" / "python").exists():
            pytest.skip("needs ExecuTorch in an environment of its own: make runtimes")
        return {"runtime": runtime, "python": str(folder)}
    if importlib.util.find_spec(_MODULES.get(runtime, runtime)) is None:
        pytest.skip(f"needs {runtime}: make runtimes")
    return {"runtime": runtime}


def write_cnn(runtime, folder):
    """As the converter that the runtime's users have writes it."""
    require(runtime)
    path = Path(folder, f"cnn.{_SUFFIXES.get(runtime, 'onnx')}")
    if (_CONVERTED / path.name).exists():
        shutil.copy(_CONVERTED / path.name, path)
    else:
        # These runtimes start threads, which the tests' own process is better without.
        subprocess.run([sys.executable, exports.__file__, path], check=True)
    return str(path)


def flags(settings):
    return [word for name, value in settings.items() for word in (f"--{name}", value)]


def require_llama_cpp():
    """The folder that it is installed in."""
    prefix = Path(sys.prefix, "llama")
    if not (prefix / "bin" / "llama-bench").exists() or importlib.util.find_spec("gguf") is None:
        pytest.skip("needs llama.cpp and gguf: install micromamba, then make runtimes")
    return prefix.resolve()
