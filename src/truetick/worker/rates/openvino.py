"""OpenVINO models of one node."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from ..frames import Message


def probe_model(openvino: Any, probe: Message) -> tuple[Any, list[Any]]:
    """The model and its inputs, in float32. The precision that it computes in is set when it is compiled."""
    import numpy as np

    ops = import_module("openvino.opset13")
    first, second = (np.ones(probe[name], "float32") for name in ("first", "second"))
    arrays = [first, second] if probe["kind"] == "add" else [first]
    inputs = [ops.parameter(list(array.shape), np.float32) for array in arrays]
    if probe["kind"] == "add":
        node = ops.add(*inputs)
    elif probe["kind"] == "matmul":
        node = ops.matmul(inputs[0], ops.constant(second), False, True)
    else:
        node = ops.convolution(inputs[0], ops.constant(second), [1, 1], [0, 0], [0, 0], [1, 1])
    return openvino.Model([node], inputs), [openvino.Tensor(array) for array in arrays]
