"""One module a timer. None is imported until a device or `truetick.timer` is asked for."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module

from .base import BadDevice, DeviceDriver, Marks
from .host import HostMarks, WaitingMarks
from .stopwatch import Timer

_DEVICES = {
    "cuda": (".cuda", "CudaDevice"),
    "rocm": (".hip", "HipDevice"),
    "opencl": (".opencl", "OpenClDevice"),
}


def timer(
    device: str = "cpu",
    *,
    spans: int = 1,
    stream: object = None,
    synchronize: Callable[[], object] | None = None,
) -> Timer:
    """A timer on the device's own clock, with room for `spans` spans between one read and the next.

        with truetick.timer("cuda:0", spans=100) as timer:
            for _ in range(100):
                timer.start()
                model(x)
                timer.stop()
            nanoseconds = timer.read()

    `device` is cpu, cuda:N, rocm:N or opencl:N. `stream` is where the work is queued: a native handle, or
    the object of PyTorch, CuPy or pyopencl. It defaults to the current one of PyTorch or CuPy, or else to
    the default stream; for OpenCL, to the process's only pyopencl queue.

    With `synchronize`, the device may have any name: the timer calls it and then reads the host's clock.
    """
    if isinstance(spans, bool) or not hasattr(spans, "__index__") or spans < 1:
        raise ValueError(f"spans takes a whole number of at least 1, not {spans!r}.")
    name = str(device)  # Also takes a torch.device.
    if stream is not None and (synchronize is not None or name == "cpu"):
        raise ValueError(
            "stream= cannot be used with the host's clock. Name a device other than cpu, and leave out "
            "synchronize=."
        )
    with ExitStack() as opened:
        marks: Marks
        if synchronize is not None:
            if not callable(synchronize):
                raise ValueError(f"synchronize takes a function that waits for {name}, not {synchronize!r}.")
            marks = WaitingMarks(synchronize, f"the timer of {name} is not used")
        elif name == "cpu":
            marks = HostMarks()
        else:
            found = open_device(name)
            opened.callback(found.close)
            marks = found.marks(found.usual_stream() if stream is None else stream)
            if marks.fallback:
                warnings.warn(marks.fallback, RuntimeWarning, stacklevel=2)
        opened.callback(marks.close)
        marks.reserve(2 * spans)
        return Timer(marks, spans, opened.pop_all().close)


def open_device(name: str) -> DeviceDriver:
    kind, colon, index = name.partition(":")
    if kind not in _DEVICES or (colon and not (index.isascii() and index.isdigit())):
        raise BadDevice(
            f"There is no timer for {name!r}. Choose cpu, cuda:N, rocm:N or opencl:N, or give "
            "synchronize=FUNCTION to wait for the device and use the host's clock."
        )
    module, title = _DEVICES[kind]
    device: DeviceDriver = getattr(import_module(module, __name__), title)(int(index) if colon else None)
    return device
