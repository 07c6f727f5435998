"""Fixtures for tests of device timers: the stand-in driver, and PoCL."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import pytest

from support.commands import require_program
from truetick.worker.timers import library

#: What the stand-in adds to a kernel that finds its stream idle.
LAUNCH_NS = 8000


class Driver:
    def __init__(self, path):
        self._library = ctypes.CDLL(str(path))
        self._library.launch.argtypes = ctypes.c_void_p, ctypes.c_int64
        self._library.make_stream.restype = ctypes.c_void_p

    def __getattr__(self, name):
        return getattr(self._library, name)

    def __getitem__(self, name):
        return ctypes.c_int.in_dll(self._library, name).value

    def __setitem__(self, name, value):
        kind = ctypes.c_double if isinstance(value, float) else ctypes.c_int
        kind.in_dll(self._library, name).value = value


@pytest.fixture(scope="session")
def stand_in_folder(tmp_path_factory):
    """For LD_LIBRARY_PATH."""
    require_program("cc", "gcc")
    folder = tmp_path_factory.mktemp("drivers")
    source, built = Path(__file__).with_name("gpu_stand_in.c"), folder / "libcuda.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", source, "-o", built], check=True)
    for name in ("libamdhip64.so.6", "libnvidia-ml.so.1"):
        (folder / name).symlink_to(built)
    return folder


@pytest.fixture
def driver(stand_in_folder, tmp_path, monkeypatch):
    """A fresh copy in this process, under a name by which no later test can find it."""
    path = shutil.copy(stand_in_folder / "libcuda.so.1", tmp_path / "stand_in.so")
    monkeypatch.setattr(library, "_loaded_copies", lambda stem: [str(path)])
    loaded = Driver(path)
    yield loaded
    assert loaded["broken_rules"] == 0


@pytest.fixture(scope="session")
def opencl():
    cl = pytest.importorskip("pyopencl", reason="needs pyopencl: pip install pyopencl")
    try:
        cl.get_platforms()[0].get_devices()[0]
    except (cl.Error, IndexError):
        pytest.skip("needs an OpenCL device: apt-get install pocl-opencl-icd")
    return cl
