"""The FLOPs and bytes of PyTorch's operators. Its profiler records their arguments, but not their results."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from truetick.analysis.roofline.counts import NORMALIZATION, SCALE_AND_SHIFT, SOFTMAX, Operand, moved
from truetick.results.trace import OperatorWork


class AtenTensor(Operand):
    """An argument. One that was expanded has fewer elements in memory than its shape says."""

    stored: int

    @property
    def bytes(self) -> int:
        return Operand((self.stored,), self.dtype).bytes


#: Tensors, and the values of the others: None where an argument was left out or not recorded.
_Arguments = Sequence[Any]


def aten_work(name: str, arguments: _Arguments) -> OperatorWork | None:
    """Of one call. An operator that only calls another, as linear calls addmm, is not listed."""
    rule = _RULES.get(name.removeprefix("aten::").removesuffix("_"))
    if not rule or not all(tensor.is_countable for tensor in _tensors(arguments)):
        return None
    try:
        work = rule(arguments)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        return None  # It is another overload, or the file is damaged.
    return work if work.bytes > 0 and work.flops >= 0 else None


def _tensors(arguments: _Arguments) -> list[Operand]:
    return [argument for argument in arguments if isinstance(argument, Operand)]


def _product(first: int, arguments: _Arguments) -> OperatorWork:
    left, right = arguments[first : first + 2]
    result = Operand([*left.shape[:-1], *right.shape[1:][-1:]], left.dtype)
    total = moved(*_tensors(arguments[: first + 2]), result)
    weights = right.bytes if len(right.shape) == 2 else 0
    return OperatorWork(2 * result.size * left.shape[-1], total, weights, left.precision)


def _each(values: Sequence[int], count: int) -> Sequence[int]:
    """One value stands for all axes."""
    return list(values) * count if len(values) == 1 else values


def _convolution(arguments: _Arguments) -> OperatorWork:
    image, weights, _, stride, padding, dilation, transposed, extra, groups = arguments[:9]
    axes = len(weights.shape) - 2
    settings = (_each(values, axes) for values in (stride, padding, dilation, extra))
    sizes = [
        (size - 1) * step - 2 * pad + gap * (kernel - 1) + more + 1
        if transposed
        else (size + 2 * pad - gap * (kernel - 1) - 1) // step + 1
        for size, kernel, step, pad, gap, more in zip(
            image.shape[2:], weights.shape[2:], *settings, strict=True
        )
    ]
    channels = weights.shape[1] * groups if transposed else weights.shape[0]
    result = Operand([image.shape[0], channels, *sizes], image.dtype)
    flops = 2 * (image if transposed else result).size * math.prod(weights.shape[1:])
    return OperatorWork(flops, moved(*_tensors(arguments[:3]), result), weights.bytes, image.precision)


def _attention(arguments: _Arguments) -> OperatorWork:
    """Its two products. A causal one needs only the scores on and below the diagonal."""
    query, key, value, _, is_causal = arguments[:5]
    rows, columns = query.shape[-2], key.shape[-2]
    square = min(rows, columns)
    scores = square * (square + 1) // 2 + (rows - square) * columns if is_causal else rows * columns
    flops = 2 * math.prod(query.shape[:-2]) * scores * (query.shape[-1] + value.shape[-1])
    result = Operand([*query.shape[:-1], value.shape[-1]], query.dtype)
    return OperatorWork(flops, moved(*_tensors(arguments), result), precision=query.precision)


def _per_element(flops: int, operands: int, arguments: _Arguments) -> OperatorWork:
    """A tensor after the first `operands` is where to put the result."""
    tensors = _tensors(arguments[:operands])
    # A Python number arrives as a tensor of float64 without axes, and does not widen the result.
    widest = max(tensors, key=lambda t: (bool(t.shape), "float" in t.dtype, Operand((), t.dtype).bytes))
    result = Operand(np.broadcast_shapes(*(tuple(tensor.shape) for tensor in tensors)), widest.dtype)
    return OperatorWork(flops * result.size, moved(*tensors, result))


def _normalization(flops: int, arguments: _Arguments) -> OperatorWork:
    result = Operand(*arguments[0])
    return OperatorWork(flops * result.size, moved(*_tensors(arguments), result))


def _sum(arguments: _Arguments) -> OperatorWork:
    tensor, axes = arguments[:2]
    results = tensor.size // math.prod(tensor.shape[axis] for axis in axes) if axes else 1
    return OperatorWork(tensor.size, moved(tensor, Operand([results], tensor.dtype)))


def _max_pool(arguments: _Arguments) -> OperatorWork:
    """It also writes where each maximum was."""
    image, window, stride, padding, dilation, rounds_up = arguments[:6]
    settings = (_each(values, 2) for values in (window, stride or window, padding, dilation))
    shape = list(image.shape[:-2])
    for size, kernel, step, pad, gap in zip(image.shape[-2:], *settings, strict=True):
        last = (size + 2 * pad - gap * (kernel - 1) - 1 + (step - 1 if rounds_up else 0)) // step
        shape.append(last + (last * step < size + pad))
    return OperatorWork(image.size, moved(image, Operand(shape, image.dtype), Operand(shape, "int64")))


def _selection(arguments: _Arguments) -> OperatorWork:
    table, axis, indices = arguments[:3]
    return OperatorWork(0, 2 * Operand([table.size // table.shape[axis], indices.size], table.dtype).bytes)


_NAMES: dict[str, Callable[[_Arguments], OperatorWork]] = {
    "mm bmm mv dot": partial(_product, 0),
    "addmm baddbmm addmv _addmm_activation": partial(_product, 1),
    "convolution _convolution": _convolution,
    "_scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_flash_attention": _attention,
    "add sub mul div pow maximum minimum": partial(_per_element, 1, 2),
    "clamp clamp_min clamp_max hardtanh leaky_relu elu gelu silu hardswish hardsigmoid sigmoid tanh exp log "
    "sqrt rsqrt erf sin cos neg abs reciprocal": partial(_per_element, 1, 1),
    "_softmax _log_softmax": partial(_per_element, SOFTMAX, 1),
    "native_layer_norm native_group_norm": partial(_normalization, NORMALIZATION),
    "native_batch_norm": partial(_normalization, SCALE_AND_SHIFT),
    "sum": _sum,
    "max_pool2d_with_indices": _max_pool,
    "index_select": _selection,
    "copy": lambda arguments: OperatorWork(0, moved(arguments[0], arguments[1])),
}
_RULES = {name: rule for names, rule in _NAMES.items() for name in names.split()}
