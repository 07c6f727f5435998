"""Builds a model that suits a microcontroller: `python examples/tiny_cnn.py tiny_cnn.onnx [CHANNELS]`."""

import sys

import onnx

from models import Chain


def tiny_cnn(channels=4):
    """Sorts an 8x8 image into 10 classes, with seeded weights. `channels` sets the work of conv2."""
    chain = Chain([1, 1, 8, 8])
    chain.add("Conv", "conv1", chain.random_weight(4, 1, 3, 3), kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    chain.add("Relu", "relu")
    chain.add("MaxPool", "pool", kernel_shape=[2, 2], strides=[2, 2])
    chain.add("Conv", "conv2", chain.random_weight(channels, 4, 3, 3), kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    chain.add("Flatten", "flat")
    chain.add("Gemm", "fc", chain.random_weight(10, 16 * channels), chain.random_weight(10), transB=1)
    chain.add("Softmax", "softmax")
    return chain.model()


if __name__ == "__main__":
    path, *channels = sys.argv[1:] or ["tiny_cnn.onnx"]
    onnx.save(tiny_cnn(*map(int, channels)), path)
