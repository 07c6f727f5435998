"""Builds the example models from seeded weights: `python examples/models.py lrn_cnn.onnx`."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Chain:
    """A model whose nodes each read the one before."""

    def __init__(self, shape, dtype=np.float32):
        self.dtype = np.dtype(dtype)
        self.element = helper.np_dtype_to_tensor_dtype(self.dtype)
        self.input = helper.make_tensor_value_info("x", self.element, shape)
        self.nodes, self.weights, self.last = [], [], "x"
        self.random = np.random.default_rng(0)

    def weight(self, values):
        self.weights.append(numpy_helper.from_array(values.astype(self.dtype), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def random_weight(self, *shape):
        return self.weight(self.random.standard_normal(shape) / np.sqrt(np.prod(shape[1:])))

    def add(self, op_type, name, *inputs, **attributes):
        self.nodes.append(
            helper.make_node(op_type, [self.last, *inputs], [f"{name}_out"], name, **attributes)
        )
        self.last = f"{name}_out"

    def model(self):
        output = helper.make_tensor_value_info(self.last, self.element, None)
        graph = helper.make_graph(self.nodes, "example", [self.input], [output], self.weights)
        # Old enough for every ONNX Runtime from 1.15 on.
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def lrn_cnn():
    """A small CNN whose LRN layers got slower in ONNX Runtime 1.21.0."""
    chain = Chain([1, 3, 64, 64])
    for layer, (before, after) in enumerate([(3, 32), (32, 32), (32, 64)], 1):
        weights = chain.random_weight(after, before, 3, 3), chain.random_weight(after)
        chain.add("Conv", f"conv{layer}", *weights, kernel_shape=[3, 3], pads=[1, 1, 1, 1])
        chain.add("Relu", f"relu{layer}")
        chain.add("MaxPool", f"pool{layer}", kernel_shape=[2, 2], strides=[2, 2])
        chain.add("LRN", f"lrn{layer}", size=5)
    chain.add("GlobalAveragePool", "gap")
    chain.add("Flatten", "flat")
    chain.add("Gemm", "fc", chain.random_weight(10, 64), chain.random_weight(10), transB=1)
    return chain.model()


def gemm_f16_mlp():
    """Two float16 layers, for which ONNX Runtime 1.29.0 alone picks a very slow kernel."""
    chain = Chain([32, 128], np.float16)
    for layer in (1, 2):
        chain.add("Gemm", f"fc{layer}", chain.random_weight(128, 128), chain.random_weight(128), transB=1)
        chain.add("Relu", f"relu{layer}")
    return chain.model()


def equal_layers(layers, rows=32, width=128):
    """`layers` equal MatMuls with one shared weight, so that the time is proportional to their number."""
    chain = Chain([rows, width])
    # A rotation keeps the values' size, however deep the chain.
    weight = chain.weight(np.linalg.qr(chain.random.standard_normal((width, width)))[0])
    for layer in range(layers):
        chain.add("MatMul", f"layer{layer}", weight)
    return chain.model()


MODELS = {"lrn_cnn": lrn_cnn, "gemm_f16_mlp": gemm_f16_mlp}

if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or ["lrn_cnn.onnx"]):
        if path.stem not in MODELS:
            sys.exit(f"Name the file after one of: {', '.join(MODELS)}.")
        onnx.save(MODELS[path.stem](), path)
