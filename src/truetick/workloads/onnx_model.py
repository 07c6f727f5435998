"""Checks an ONNX file, and reads what its inputs and weights imply."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from truetick.errors import UsageError
from truetick.importers.onnx.proto import parse_graph, tensors_in
from truetick.workloads.inputs import TensorSpec
from truetick.workloads.model_formats import ModelFacts

_FLOAT32 = 1
# ONNX's codes, coarsest first.
_PRECISIONS = {3: "int8", 2: "int8", 16: "bfloat16", 10: "float16", _FLOAT32: "float32", 11: "float64"}
_DTYPES = _PRECISIONS | {
    2: "uint8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    8: "string",
    9: "bool",
    12: "uint32",
    13: "uint64",
}
_KEEP_VALUES = {
    "Cast",
    "Expand",
    "Flatten",
    "Identity",
    "Reshape",
    "Slice",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
}
#: Smaller tensors are shapes, masks and zero points rather than weights.
_FEWEST_WEIGHTS = 64
_CHUNK = 2**18


def inspect_model(path: Path, name: str) -> ModelFacts:
    content = path.read_bytes()
    graph = parse_graph(content)
    if graph is None:
        raise UsageError(
            f"{name} is not an ONNX model, or is corrupt or cut short. Export or download it again."
        )
    tensors = list(tensors_in(graph))
    locations = sorted({_external(tensor)["location"] for tensor in tensors if tensor.external_data})
    for location in locations:
        if not (path.parent / location).is_file():
            raise UsageError(
                f"{name} keeps its weights in {location!r}, which is missing. Put that file beside the model."
            )
    weights = [tensor for tensor in tensors if math.prod(tensor.dims) >= _FEWEST_WEIGHTS]
    types = {tensor.data_type for tensor in weights}
    floats = [tensor for tensor in weights if tensor.data_type == _FLOAT32]
    subnormals = sum(_count_subnormals(_float_bits(tensor, path, name)) for tensor in floats)
    return ModelFacts(
        external_files=[path.parent / location for location in locations],
        index_bounds=_index_bounds(graph),
        signature=_signature(graph),
        precision=next((precision for code, precision in _PRECISIONS.items() if code in types), None),
        subnormal_weights=(subnormals, sum(math.prod(tensor.dims) for tensor in floats)),
    )


def _signature(graph: Any) -> list[TensorSpec]:
    weights = {tensor.name for tensor in graph.initializer}
    tensors = {value.name: value.type.tensor_type for value in graph.input if value.name not in weights}
    return [
        TensorSpec(
            name,
            _DTYPES.get(tensor.elem_type, f"{tensor.elem_type} in ONNX's numbering"),
            [
                size.dim_value
                if size.HasField("dim_value") and size.dim_value >= 0
                else size.dim_param or None
                for size in tensor.shape.dim
            ],
        )
        for name, tensor in tensors.items()
    ]


def _external(tensor: Any) -> dict[str, str]:
    return {"location": "", **{entry.key: entry.value for entry in tensor.external_data}}


def _float_bits(tensor: Any, model: Path, name: str) -> Any:
    if not tensor.external_data:
        raw = tensor.raw_data
        return (
            np.frombuffer(raw, "<u4", len(raw) // 4)
            if raw
            else np.array(tensor.float_data, "<f4").view("<u4")
        )
    place = _external(tensor)
    try:
        offset = int(place.get("offset", 0))
        return np.memmap(model.parent / place["location"], "<u4", "r", offset, math.prod(tensor.dims))
    except ValueError as error:
        raise UsageError(
            f"{place['location']!r} is too short for the weights of {name}. Download the weights again."
        ) from error


def _count_subnormals(bits: Any) -> int:
    # Without its sign, a subnormal lies between zero and the smallest exponent. Zero wraps out of range.
    chunks = (bits[start : start + _CHUNK] for start in range(0, bits.size, _CHUNK))
    return sum(int(np.count_nonzero((chunk & 0x7FFFFFFF) - np.uint32(1) < 0x007FFFFF)) for chunk in chunks)


def _index_bounds(graph: Any) -> dict[str, int]:
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    origins: dict[str, str] = {}
    bounds: dict[str, int] = {}
    for node in graph.node:
        if not node.input or not node.output:
            continue
        if node.op_type in ("Cast", "DequantizeLinear") and node.input[0] in shapes:
            shapes[node.output[0]] = shapes[node.input[0]]
        elif node.op_type in _KEEP_VALUES:
            origins[node.output[0]] = origins.get(node.input[0], node.input[0])
        elif node.op_type == "Gather" and len(node.input) == 2 and (shape := shapes.get(node.input[0])):
            axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 0)
            indices, rows = origins.get(node.input[1], node.input[1]), shape[axis % len(shape)]
            bounds[indices] = min(rows, bounds.get(indices, rows))
    return bounds
