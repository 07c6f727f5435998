"""Writes one small CNN for any runtime: `python examples/exports.py cnn.onnx cnn.tflite cnn.pt2`.

Every file has the same seeded weights, so their outputs can be compared. The ending chooses the format:
.onnx, .xml (OpenVINO), .tflite (LiteRT), .pt2 (PyTorch) or .pte (ExecuTorch, which needs torch to export).

ONNX and LiteRT files are put together directly, which needs no torch. With `--convert` they are written by
the usual converters instead: torch.onnx, which needs onnxscript, and litert-torch.
"""

import io
import sys
from pathlib import Path

import numpy as np

SHAPE = (1, 3, 64, 64)


def weights(seed=0):
    """Weight and bias of two convolutions and a dense layer. The cumulative sum after them has none."""
    random = np.random.default_rng(seed)
    shapes = [(16, 3, 3, 3), (16,), (16, 16, 3, 3), (16,), (10, 16), (10,)]
    return [(random.standard_normal(s) / np.sqrt(np.prod(s[1:]))).astype(np.float32) for s in shapes]


def onnx_model(seed=0, batch=1):
    from onnx import numpy_helper

    from models import Chain

    chain = Chain([batch, *SHAPE[1:]])
    names = [chain.weight(values) for values in weights(seed)]
    for layer in (1, 2):
        chain.add("Conv", f"conv{layer}", *names[2 * layer - 2 : 2 * layer], kernel_shape=[3, 3])
        chain.add("Relu", f"relu{layer}")
    chain.add("ReduceMean", "mean", axes=[2, 3], keepdims=0)
    chain.add("Gemm", "dense", *names[4:], transB=1)
    chain.weights.append(numpy_helper.from_array(np.array(1), "axis"))
    chain.add("CumSum", "cumsum", "axis")
    return chain.model()


def torch_module():
    import torch

    class Cnn(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv1, self.conv2 = torch.nn.Conv2d(3, 16, 3), torch.nn.Conv2d(16, 16, 3)
            self.dense = torch.nn.Linear(16, 10)

        def forward(self, x):
            return self.dense(self.conv2(self.conv1(x).relu()).relu().mean((2, 3))).cumsum(1)

    module = Cnn().eval()
    module.load_state_dict(dict(zip(module.state_dict(), map(torch.from_numpy, weights()), strict=True)))
    return module


def write_onnx(path):
    Path(path).write_bytes(onnx_model().SerializeToString())


def write_openvino(path):
    sys.modules["openvino_telemetry"] = None
    import openvino

    model = openvino.convert_model(io.BytesIO(onnx_model().SerializeToString()))
    openvino.save_model(model, path, compress_to_fp16=False)


def write_torch(path):
    import torch

    torch.export.save(torch.export.export(torch_module(), (torch.zeros(SHAPE),)), path)


def write_executorch(path):
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    program = torch.export.export(torch_module(), (torch.zeros(SHAPE),))
    lowered = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    Path(path).write_bytes(lowered.to_executorch().buffer)


def convert_to_onnx(path):
    import onnx
    import torch

    model = torch.onnx.export(torch_module(), (torch.zeros(SHAPE),), dynamo=True).model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of this machine.
    onnx.save(model, path)


def convert_to_litert(path):
    import litert_torch
    import torch

    litert_torch.convert(torch_module(), (torch.zeros(SHAPE),)).export(str(path))


def write_litert(path, batch=1):
    """Straight from the format's schema. A batch of -1 is left open."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    def record(kind, **fields):
        made = getattr(schema, f"{kind}T")()
        vars(made).update(fields)
        return made

    graph = record("SubGraph", tensors=[], operators=[], inputs=[0])
    model = record("Model", version=3, subgraphs=[graph], buffers=[record("Buffer")], operatorCodes=[])

    def activation(name, *shape):
        graph.tensors.append(record("Tensor", name=name, shape=[1, *shape], shapeSignature=[batch, *shape]))
        return len(graph.tensors) - 1

    def constant(values):
        is_float = values.dtype.kind == "f"
        content = values.astype("<f4" if is_float else "<i4").tobytes()
        model.buffers.append(record("Buffer", data=np.frombuffer(content, np.uint8)))
        kind = schema.TensorType.FLOAT32 if is_float else schema.TensorType.INT32
        place = len(model.buffers) - 1
        graph.tensors.append(record("Tensor", name=f"w{place}", shape=values.shape, type=kind, buffer=place))
        return len(graph.tensors) - 1

    def add(kind, options, constants, name, shape, **fields):
        code = getattr(schema.BuiltinOperator, kind)
        model.operatorCodes.append(
            record("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        )
        operator = record(
            "Operator",
            opcodeIndex=len(graph.operators),
            inputs=[*graph.outputs, *(constant(np.asarray(values)) for values in constants)],
            outputs=[activation(name, *shape)],
            builtinOptionsType=getattr(schema.BuiltinOptions, options),
            builtinOptions=record(options, **fields),
        )
        graph.operators.append(operator)
        graph.outputs = operator.outputs

    graph.outputs = [activation("x", *SHAPE[1:])]
    w1, b1, w2, b2, w3, b3 = weights()
    add("TRANSPOSE", "TransposeOptions", [[0, 2, 3, 1]], "channels_last", (64, 64, 3))
    valid_relu = {"padding": 1, "strideW": 1, "strideH": 1, "fusedActivationFunction": 1}
    add("CONV_2D", "Conv2DOptions", [w1.transpose(0, 2, 3, 1), b1], "conv1", (62, 62, 16), **valid_relu)
    add("CONV_2D", "Conv2DOptions", [w2.transpose(0, 2, 3, 1), b2], "conv2", (60, 60, 16), **valid_relu)
    add("MEAN", "ReducerOptions", [[1, 2]], "mean", (16,))
    add("FULLY_CONNECTED", "FullyConnectedOptions", [w3, b3], "dense", (10,))
    add("CUMSUM", "CumsumOptions", [1], "cumsum", (10,))
    x, y = (record("TensorMap", name=n, tensorIndex=i) for n, i in (("x", 0), ("y", graph.outputs[0])))
    model.signatureDefs = [record("SignatureDef", signatureKey="serving_default", inputs=[x], outputs=[y])]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    Path(path).write_bytes(builder.Output())


WRITERS = {
    ".onnx": write_onnx,
    ".xml": write_openvino,
    ".tflite": write_litert,
    ".pt2": write_torch,
    ".pte": write_executorch,
}
CONVERTERS = {".onnx": convert_to_onnx, ".tflite": convert_to_litert}

if __name__ == "__main__":
    writers = WRITERS | CONVERTERS if "--convert" in sys.argv else WRITERS
    for name in [word for word in sys.argv[1:] if word != "--convert"] or ["cnn.onnx"]:
        if Path(name).suffix not in writers:
            sys.exit(f"End the file's name with one of: {', '.join(writers)}.")
        writers[Path(name).suffix](name)
