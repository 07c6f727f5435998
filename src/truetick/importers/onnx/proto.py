"""The few fields of the ONNX format that truetick reads.

The onnx package would do, but importing it takes as long as a whole pair of processes.
"""

import functools
from collections.abc import Iterator
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

# Message: (field, number, type), where a star marks a repeated field.
_SCHEMA = {
    "Model": [("graph", 7, "Graph")],
    "Graph": [
        ("node", 1, "*Node"),
        ("initializer", 5, "*Tensor"),
        ("input", 11, "*Value"),
        ("output", 12, "*Value"),
    ],
    "Value": [("name", 1, "string"), ("type", 2, "Type")],
    "Type": [("tensor_type", 1, "TensorType")],
    "TensorType": [("elem_type", 1, "int32"), ("shape", 2, "Shape")],
    "Shape": [("dim", 1, "*Size")],
    "Size": [("dim_value", 1, "int64"), ("dim_param", 2, "string")],
    "Node": [
        ("input", 1, "*string"),
        ("output", 2, "*string"),
        ("name", 3, "string"),
        ("op_type", 4, "string"),
        ("attribute", 5, "*Attribute"),
        ("domain", 7, "string"),
    ],
    "Attribute": [("name", 1, "string"), ("i", 3, "int64"), ("t", 5, "Tensor"), ("g", 6, "Graph")],
    "Tensor": [
        ("dims", 1, "*int64"),
        ("data_type", 2, "int32"),
        ("float_data", 4, "*float"),
        ("name", 8, "string"),
        ("raw_data", 9, "bytes"),
        ("external_data", 13, "*Entry"),
    ],
    "Entry": [("key", 1, "string"), ("value", 2, "string")],
}


def parse_graph(content: bytes) -> Any | None:
    """The main graph of a model, or None if `content` is not a model."""
    try:
        model = _model_class().FromString(content)
    except DecodeError:
        return None
    return model.graph if model.graph.output else None


def tensors_in(graph: Any) -> Iterator[Any]:
    """Weights and constants, those of subgraphs included."""
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield attribute.t
            if attribute.HasField("g"):
                yield from tensors_in(attribute.g)


@functools.cache
def _model_class() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="onnx_subset.proto")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, number, declared in fields:
            kind = declared.lstrip("*")
            label = kinds.LABEL_REPEATED if kind != declared else kinds.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if kind in _SCHEMA:
                field.type, field.type_name = kinds.TYPE_MESSAGE, kind
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
