"""A small inference engine in numpy, with two ways to compute a convolution."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from truetick import span

# Winograd's F(2x2, 3x3) makes a 2x2 tile with 16 multiplications instead of 36.
G = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], np.float32)
BT = np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]], np.float32)
AT = np.array([[1, 1, 1, 0], [0, 1, -1, -1]], np.float32)


def direct(image, weights):
    size = weights.shape[-1]
    padded = np.pad(image, ((0, 0), (size // 2,) * 2, (size // 2,) * 2))
    windows = sliding_window_view(padded, (size, size), axis=(1, 2))
    columns = windows.transpose(0, 3, 4, 1, 2).reshape(-1, image[0].size)
    return (weights.reshape(len(weights), -1) @ columns).reshape(-1, *image.shape[1:])


def winograd(image, weights):
    """Fewer multiplications, but with few channels the transforms cost more than they save."""
    padded = np.pad(image, ((0, 0), (1, 1), (1, 1)))
    tiles = sliding_window_view(padded, (4, 4), axis=(1, 2))[:, ::2, ::2]
    data = (BT @ tiles @ BT.T).transpose(3, 4, 0, 1, 2).reshape(4, 4, len(image), -1)
    products = (G @ weights @ G.T).transpose(2, 3, 0, 1) @ data
    result = AT @ products.transpose(2, 3, 0, 1) @ AT.T
    return result.reshape(-1, *tiles.shape[1:3], 2, 2).transpose(0, 1, 3, 2, 4).reshape(-1, *image.shape[1:])


PRIORITY = {"direct": 10, "winograd": 5}
KERNELS = {"direct": direct, "winograd": winograd}


def conv(name, image, weights):
    usable = ["direct", "winograd"] if weights.shape[-1] == 3 else ["direct"]
    kernel = max(usable, key=PRIORITY.get)
    with span(name, type="Conv", kernel=kernel):
        return KERNELS[kernel](image, weights)


def relu(name, image):
    with span(name, type="Relu"):
        return np.maximum(image, 0)


def pool(name, image):
    with span(name, type="MaxPool"):
        rows = np.maximum(image[:, ::2], image[:, 1::2])
        return np.maximum(rows[:, :, ::2], rows[:, :, 1::2])
