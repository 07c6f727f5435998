"""Values as bytes with a type and a shape, so that nothing is ever pickled."""

from __future__ import annotations

import json
import struct
import sys
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from .errors import WorkerError
from .frames import Message, Reply

#: `dtype` is numpy's code for the type, or "text" for anything compared as JSON.
Packed = tuple[Message, bytes]
_MOST_OUTPUTS = 10_000
#: Packages whose arrays are copied to the host by `get`.
_DEVICE_ARRAYS = ("cupy", "pyopencl", "pycuda")


class Incomparable(Exception):
    """A returned value that cannot be compared. The message names it."""

    def reply(self) -> Reply:
        return {"tensors": [], "reason": f"the workload returns {self}"}, []


def unpack(header: Message, blob: bytes) -> Any:
    try:
        import numpy
    except ImportError:
        raise WorkerError("Inputs are numpy arrays, and numpy is not installed. Add --with numpy.") from None
    # The copy is aligned and writable, as a user's own array would be.
    return numpy.frombuffer(blob, dtype=header["dtype"]).reshape(header["shape"]).copy()


def outputs_reply(value: object) -> Reply:
    """What the host reads as a run's outputs, or the reason why it has none."""
    try:
        packed = list(islice(_flatten(value, "result"), _MOST_OUTPUTS + 1))
    except Incomparable as what:
        return what.reply()
    except RecursionError:
        return Incomparable("a structure that contains itself").reply()
    if len(packed) > _MOST_OUTPUTS:
        return Incomparable(f"more than {_MOST_OUTPUTS:,} separate values").reply()
    return {"tensors": [header for header, _ in packed]}, [blob for _, blob in packed]


def _flatten(value: Any, name: str) -> Iterator[Packed]:
    numpy = sys.modules.get("numpy")
    if value is None:
        return
    if type(value).__module__.partition(".")[0] in _DEVICE_ARRAYS and hasattr(value, "get"):
        value = value.get()
    if isinstance(value, float):
        yield {"name": name, "dtype": "<f8", "shape": []}, struct.pack("<d", value)
    elif isinstance(value, int) and abs(value) < 2**63:
        yield {"name": name, "dtype": "<i8", "shape": []}, struct.pack("<q", value)
    elif isinstance(value, int):
        yield _text(name, hex(value))
    elif isinstance(value, (str, bytes, bytearray)):
        yield _text(name, value if isinstance(value, str) else value.hex())
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _flatten(item, str(key) if name == "result" else f"{name}.{key}")
    elif isinstance(value, (list, tuple)):
        yield from _flatten_sequence(value, name)
    elif numpy is not None and (hasattr(value, "__array__") or hasattr(value, "detach")):
        yield _array(numpy, value, name)
    else:
        raise Incomparable(f"a {type(value).__name__}")


def _flatten_sequence(values: list[Any] | tuple[Any, ...], name: str) -> Iterator[Packed]:
    kinds = set(map(type, values))
    if kinds <= {int, bool} and all(abs(item) < 2**63 for item in values):
        yield {"name": name, "dtype": "<i8", "shape": [len(values)]}, struct.pack(f"<{len(values)}q", *values)
    elif float in kinds and kinds <= {int, float}:
        yield {"name": name, "dtype": "<f8", "shape": [len(values)]}, struct.pack(f"<{len(values)}d", *values)
    elif kinds == {str}:
        yield _text(name, values)
    elif kinds == {dict} and len(values) > 1 and all(item.keys() == values[0].keys() for item in values):
        # A row for each case, as classifiers return: one output a key keeps a large batch comparable.
        for key in values[0]:
            yield from _flatten([item[key] for item in values], f"{name}[:].{key}")
    else:
        for index, item in enumerate(values):
            yield from _flatten(item, f"{name}[{index}]")


def _array(numpy: Any, value: Any, name: str) -> Packed:
    try:
        if hasattr(value, "detach"):
            value = value.detach().cpu()
            value = value.float() if "bfloat16" in str(value.dtype) else value
        array = numpy.asarray(value)
    except Exception as error:
        raise Incomparable(f"a {type(value).__name__}") from error
    if array.dtype.kind in "biufc":
        return {"name": name, "dtype": array.dtype.str, "shape": list(array.shape)}, array.tobytes()
    if all(isinstance(item, str) for item in array.flat):
        return _text(name, array.tolist())
    raise Incomparable(f"an array of {array.dtype}")


def _text(name: str, value: object) -> Packed:
    return {"name": name, "dtype": "text", "shape": []}, json.dumps(value).encode()
