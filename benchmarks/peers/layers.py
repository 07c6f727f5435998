"""Workloads made of equal layers. Every tool times these same calls."""

import os


def python_layers(layers):
    total = 0
    for _ in range(layers):
        table = {str(number): number for number in range(60)}
        total += sum(value for key, value in table.items() if key[-1] != "7")
    return total


def onnx_call(path, threads):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy as np
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    inputs = {"x": np.random.default_rng(0).standard_normal(session.get_inputs()[0].shape, np.float32)}
    return lambda: session.run(None, inputs)


def command_call(words):
    import subprocess

    return lambda: subprocess.run(words, check=True)
