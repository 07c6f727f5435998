"""Times a model as its runtime's users do: `bare_loops.py RUNTIME FILE`.

For each count on stdin, it prints the median in ns of that many runs on one thread.
"""

import os
import sys
import time
from statistics import median

os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENBLAS_NUM_THREADS="1", TVM_NUM_THREADS="1")
os.environ["EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT"] = "executorch"
sys.modules["openvino_telemetry"] = None


def loop(call):
    def times(count):
        found = []
        for _ in range(count):
            start = time.perf_counter_ns()
            call()
            found.append(time.perf_counter_ns() - start)
        return found

    return times


def onnxruntime(path, x):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return loop(lambda: session.run(None, {"x": x}))


def tvm(path, x):
    sys.modules["torch"] = None
    import tvm

    machine = tvm.relax.VirtualMachine(tvm.runtime.load_module(path), tvm.cpu())
    tensor = tvm.runtime.tensor(x)

    def times(count):
        result = machine.time_evaluator("main", tvm.cpu(), number=1, repeat=count)(tensor)
        return [seconds * 1e9 for seconds in result.results]

    return times


def executorch(path, x):
    from executorch.extension.pybindings import portable_lib
    from executorch.runtime import Runtime

    portable_lib._unsafe_reset_threadpool(1)
    program = Runtime.get().load_program(path)
    return loop(lambda: program.load_method("forward").execute([x]))


def litert(path, x):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(path, num_threads=1)
    interpreter.allocate_tensors()
    source, result = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]

    def call():
        interpreter.set_tensor(source, x)
        interpreter.invoke()
        return interpreter.get_tensor(result)

    return loop(call)


def openvino(path, x):
    import openvino

    config = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(path, "CPU", config).create_infer_request()
    tensors = {0: openvino.Tensor(x)}
    return loop(lambda: request.infer(tensors, share_outputs=True))


def torch(path, x):
    import torch

    torch.set_num_threads(1)
    module, tensor = torch.export.load(path).module(), torch.from_numpy(x)
    return torch.inference_mode()(loop(lambda: module(tensor)))


if __name__ == "__main__":
    import numpy as np

    x = np.random.default_rng(0).standard_normal((1, 3, 64, 64), np.float32)
    times = globals()[sys.argv[1]](sys.argv[2], x)
    for line in sys.stdin:
        print(median(times(int(line) + 2)[2:]), flush=True)
