"""Two OpenCL kernels, marked as operators. Any OpenCL device will do, such as PoCL on the CPU.

truetick profile examples/opencl_kernels.py:run --device opencl
"""

import numpy as np
import pyopencl as cl

from truetick import span

SOURCE = """
kernel void matmul(global const float *a, global float *out) {
    size_t row = get_global_id(1), column = get_global_id(0), side = get_global_size(0);
    float sum = 0;
    for (size_t k = 0; k < side; k++) sum += a[row * side + k] * a[k * side + column];
    out[row * side + column] = sum;
}

kernel void relu(global float *out) { out[get_global_id(0)] = fmax(out[get_global_id(0)], 0.0f); }
"""
LARGEST_SIDE = 1024

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
program = cl.Program(context, SOURCE).build()
matmul, relu = cl.Kernel(program, "matmul"), cl.Kernel(program, "relu")
values = np.random.default_rng(0).standard_normal(LARGEST_SIDE**2, np.float32)
matrix = cl.Buffer(context, cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
product = cl.Buffer(context, cl.mem_flags.READ_WRITE, values.nbytes)


def run(side=128):
    """Returns as soon as the kernels are queued."""
    if side > LARGEST_SIDE:
        raise ValueError(f"side is at most {LARGEST_SIDE}")
    with span("matmul"):
        matmul(queue, (side, side), None, matrix, product)
    with span("relu"):
        relu(queue, (side * side,), None, product)
