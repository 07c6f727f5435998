"""A script, run in a process of its own: `onnx_to_c.py MODEL SHAPES` writes raw.c and graph.json.

emx-onnx-cgen copies the model's text into C comments, unescaped. So it is given a model with plain names,
and graph.json says what they stand for.
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any


def rename(graph: Any, tensors: dict[str, str], nodes: dict[str, dict[str, Any]]) -> None:
    def plain(name: str) -> str:
        return name and tensors.setdefault(name, f"t{len(tensors)}")

    graph.name, graph.doc_string = "graph", ""
    del graph.value_info[:]
    for value in (*graph.input, *graph.output, *graph.initializer):
        value.name = plain(value.name)
    for value in (*graph.input, *graph.output):
        for size in value.type.tensor_type.shape.dim:
            if size.dim_param:
                size.dim_param = plain(f"size {size.dim_param}")
    for node in graph.node:
        alias = f"n{len(nodes)}"
        nodes[alias] = {"name": node.name, "reads": list(node.input), "writes": list(node.output)}
        node.name = alias
        node.input[:] = [plain(name) for name in node.input]
        node.output[:] = [plain(name) for name in node.output]
        for attribute in node.attribute:
            if attribute.HasField("t"):
                attribute.t.name = ""
            if attribute.HasField("g"):
                rename(attribute.g, tensors, nodes)
            if any(b"*/" in text for text in (attribute.name.encode(), attribute.s, *attribute.strings)):
                raise ValueError(f"an attribute of {node.op_type} contains '*/', which would end a C comment")


def fix_shapes(graph: Any, shapes: dict[str, list[int]]) -> None:
    weights = {tensor.name for tensor in graph.initializer}
    for value in [value for value in graph.input if value.name in weights]:
        graph.input.remove(value)
    for value in graph.input:
        dims = value.type.tensor_type.shape.dim
        del dims[:]
        for size in shapes[value.name]:
            dims.add().dim_value = size
    for value in graph.output:
        if not all(size.dim_value for size in value.type.tensor_type.shape.dim):
            value.type.tensor_type.ClearField("shape")


def split_per_channel_products(onnx: Any, graph: Any) -> None:
    """The generator's QLinearMatMul takes only one scale for its weights, so others become their steps."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type != "QLinearMatMul" or not weights.keys() >= set(node.input[4:6]):
            continue
        a, a_scale, a_zero, b, b_scale, b_zeros, *rescaling = node.input
        zeros = onnx.numpy_helper.to_array(weights[b_zeros]).ravel()
        # Weights are nearly always symmetric. Others are left for the generator to refuse.
        if zeros.size == 1 or zeros.any():
            continue
        sums, floats, scale, product = (f"{node.output[0]} (step {step})" for step in range(4))
        steps = [
            onnx.helper.make_node("MatMulInteger", [a, b, a_zero], [sums]),
            onnx.helper.make_node("Cast", [sums], [floats], to=onnx.TensorProto.FLOAT),
            onnx.helper.make_node("Mul", [a_scale, b_scale], [scale]),
            onnx.helper.make_node("Mul", [floats, scale], [product]),
            onnx.helper.make_node("QuantizeLinear", [product, *rescaling], list(node.output)),
        ]
        for step in reversed(steps):
            step.name = node.name and f"{node.name}/{step.op_type}"
            graph.node.insert(index + 1, step)
        del graph.node[index]


def convert(path: str, shapes: dict[str, list[int]]) -> None:
    onnx, compiler = import_module("onnx"), import_module("emx_onnx_cgen.compiler")
    model = onnx.load(path)
    fix_shapes(model.graph, shapes)
    split_per_channel_products(onnx, model.graph)
    tensors = [
        {
            "name": value.name,
            "dtype": onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type).name,
            "is_output": is_output,
        }
        for values, is_output in ((model.graph.input, False), (model.graph.output, True))
        for value in values
    ]
    nodes: dict[str, dict[str, Any]] = {}
    rename(model.graph, {}, nodes)
    for field in ("doc_string", "domain", "metadata_props", "producer_name", "producer_version"):
        model.ClearField(field)
    used = {"", "ai.onnx", *(node.domain for node in model.graph.node)}
    for opset in [opset for opset in model.opset_import if opset.domain not in used]:
        model.opset_import.remove(opset)
    # The zeros keep temporaries off the heap, and weights in the source.
    options = compiler.CompilerOptions(large_temp_threshold_bytes=0, large_weight_threshold=0)
    source = compiler.Compiler(options).compile(onnx.shape_inference.infer_shapes(model, data_prop=True))
    Path("raw.c").write_text(source, encoding="utf-8")
    Path("graph.json").write_text(json.dumps({"nodes": nodes, "tensors": tensors}))


if __name__ == "__main__":
    try:
        convert(sys.argv[1], json.loads(sys.argv[2]))
    except Exception as error:
        sys.exit(" ".join(str(error).split()) or repr(error))
