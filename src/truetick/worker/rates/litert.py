"""LiteRT models of one operator, written with the schema that comes with the runtime."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from ..frames import Message

_VALID_PADDING = 1


def probe_model(probe: Message) -> tuple[bytes, list[Any]] | None:
    """The model and its inputs."""
    import numpy as np

    kind, precision = probe["kind"], probe["precision"]
    if precision not in ("float32", "int8"):
        return None
    schema = import_module("ai_edge_litert.schema_py_generated")

    def record(table: str, **fields: object) -> Any:
        made = getattr(schema, f"{table}T")()
        vars(made).update(fields)
        return made

    def tensor(shape: list[int], buffer: int = 0, dtype: str = precision) -> Any:
        scale = record("QuantizationParameters", scale=[1.0], zeroPoint=[0]) if precision == "int8" else None
        element = getattr(schema.TensorType, dtype.upper())
        return record("Tensor", shape=shape, type=element, buffer=buffer, quantization=scale)

    first, second = list(probe["first"]), list(probe["second"])
    name, table, fields, result = "ADD", "AddOptions", {}, first
    if kind == "matmul":
        name, table, result = "FULLY_CONNECTED", "FullyConnectedOptions", [first[0], second[0]]
    elif kind == "conv":
        first, second = ([shape[0], *shape[2:], shape[1]] for shape in (first, second))
        result = [first[0], first[1] - second[1] + 1, first[2] - second[2] + 1, second[0]]
        name, table = "CONV_2D", "Conv2DOptions"
        fields = {"padding": _VALID_PADDING, "strideW": 1, "strideH": 1}
    inputs = [np.ones(first, precision), np.ones(second, precision)]
    constants = []
    if kind != "add":
        constants = [inputs.pop(), np.zeros(second[0], "int32" if precision == "int8" else precision)]
    tensors = [tensor(list(array.shape)) for array in inputs]
    tensors += [tensor(list(array.shape), n, array.dtype.name) for n, array in enumerate(constants, 1)]
    operator = record(
        "Operator",
        inputs=list(range(len(tensors))),
        outputs=[len(tensors)],
        builtinOptionsType=getattr(schema.BuiltinOptions, table),
        builtinOptions=record(table, **fields),
    )
    graph = record(
        "SubGraph",
        tensors=[*tensors, tensor(result)],
        operators=[operator],
        inputs=list(range(len(inputs))),
        outputs=operator.outputs,
    )
    code = getattr(schema.BuiltinOperator, name)
    model = record(
        "Model",
        version=3,
        subgraphs=[graph],
        buffers=[record("Buffer"), *(record("Buffer", data=c.reshape(-1).view("uint8")) for c in constants)],
        operatorCodes=[record("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code)],
    )
    builder = import_module("flatbuffers").Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output()), inputs
