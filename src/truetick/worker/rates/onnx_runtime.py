"""ONNX models of one node, written by hand because the worker has neither onnx nor protobuf."""

from __future__ import annotations

from typing import Any

from ..frames import Message

_ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "float16": 10, "float64": 11}
_NODES = {"add": "Add", "matmul": "MatMul", "conv": "Conv"}
_IR_VERSION, _OPSET = 7, 13


def probe_model(probe: Message) -> tuple[bytes, dict[str, Any]] | None:
    """The model and its inputs."""
    import numpy as np

    kind, precision = probe["kind"], probe["precision"]
    is_integer = precision == "int8"
    if precision not in _ELEMENT_TYPES or (kind == "conv" and precision != "float32"):
        return None
    inputs = {
        "a": np.ones(probe["first"], "uint8" if is_integer else precision),
        "b": np.ones(probe["second"], precision),
    }
    node = _fields((1, "a"), (1, "b"), (2, "c"), (4, "MatMulInteger" if is_integer else _NODES[kind]))
    graph = [(1, node), (2, "probe"), (12, _value("c", "int32" if is_integer else precision))]
    # Constant weights are packed, as a model's are. For one row that gains nothing, and would copy them all.
    if kind == "conv" or (kind == "matmul" and probe["first"][0] > 1):
        weights = inputs.pop("b")
        sizes = [(1, size) for size in weights.shape]
        graph.append((5, _fields(*sizes, (2, _ELEMENT_TYPES[precision]), (8, "b"), (9, weights.tobytes()))))
    graph += [(11, _value(name, array.dtype.name, array.shape)) for name, array in inputs.items()]
    return _fields((1, _IR_VERSION), (7, _fields(*graph)), (8, _fields((2, _OPSET)))), inputs


def _value(name: str, dtype: str, shape: tuple[int, ...] = ()) -> bytes:
    sizes = [(2, _fields(*((1, _fields((1, size))) for size in shape)))] if shape else []
    return _fields((1, name), (2, _fields((1, _fields((1, _ELEMENT_TYPES[dtype]), *sizes)))))


def _fields(*fields: tuple[int, object]) -> bytes:
    """A protobuf message, from its fields' numbers and values."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        else:
            content = value if isinstance(value, bytes) else str(value).encode()
            parts += [_varint(number << 3 | 2), _varint(len(content)), content]
    return b"".join(parts)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
