"""The FLOPs and bytes of an operator, from the shapes of its tensors. What is not listed gets no figure.

Bytes are every input and output once, so both counts are the least that the usual algorithm needs.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from truetick.results.trace import Operator, OperatorWork

_ELEMENT_BYTES = {
    **dict.fromkeys(("bool", "int8", "uint8"), 1),
    **dict.fromkeys(("float16", "bfloat16", "int16", "uint16"), 2),
    **dict.fromkeys(("float32", "int32", "uint32"), 4),
    **dict.fromkeys(("float64", "int64", "uint64"), 8),
}
#: More elements than this are a damaged file's.
_MOST_ELEMENTS = 2**53


class Operand(NamedTuple):
    shape: Sequence[int]
    dtype: str

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * _ELEMENT_BYTES[self.dtype]

    @property
    def is_countable(self) -> bool:
        return self.dtype in _ELEMENT_BYTES and min([0, *self.shape]) == 0 and self.size < _MOST_ELEMENTS

    @property
    def precision(self) -> str:
        return "int8" if self.dtype == "uint8" else self.dtype


Operands = Sequence[Operand]
_Rule = Callable[[Operands, Operands], OperatorWork | None]


def work_of(operator_type: str, inputs: Operands, outputs: Operands) -> OperatorWork | None:
    """Of one call."""
    rule = _RULES.get(operator_type)
    if not (rule and inputs and outputs and all(tensor.is_countable for tensor in (*inputs, *outputs))):
        return None
    return rule(inputs, outputs) if outputs[0].size else None


def operands_of(operator: Operator) -> tuple[list[Operand], list[Operand]]:
    """Its inputs and outputs, or none where their data types are unknown."""
    shapes = [*operator.input_shapes, *operator.output_shapes]
    tensors = list(map(Operand, shapes, operator.dtypes)) if len(shapes) == len(operator.dtypes) else []
    return tensors[: len(operator.input_shapes)], tensors[len(operator.input_shapes) :]


def count_work(operators: Sequence[Operator]) -> None:
    for operator in operators:
        operator.work = operator.work or work_of(operator.type, *operands_of(operator))


def moved(*tensors: Operand) -> int:
    return sum(tensor.bytes for tensor in tensors)


def _product(
    inputs: Operands, outputs: Operands, second: int = 1, integer: bool = False
) -> OperatorWork | None:
    """2·M·N·K. ONNX Runtime leaves out the weights that it has packed, but the other shapes imply them."""
    left, result = inputs[0], outputs[0]
    right = inputs[second] if second < len(inputs) else None
    if right and len(right.shape) == 1 and left.shape[-1:] == right.shape and left.shape[:-1] == result.shape:
        return OperatorWork(2 * left.size, moved(*inputs, *outputs), precision=left.precision)
    if not (left.shape and result.shape):
        return None
    if len(left.shape) == 1 or left.shape[-2:-1] == result.shape[-2:-1]:
        depth = left.shape[-1]
    elif left.shape[-1:] == result.shape[-2:-1]:
        depth = left.shape[-2]
    else:
        return None
    total, width = moved(*inputs, *outputs), result.shape[-1]
    if right and sorted(right.shape[-2:]) == sorted((depth, width)):
        weights = right.bytes if len(right.shape) == 2 else 0
    elif right and len(right.shape) > 2:
        return None
    else:
        weights = Operand((depth, width), "int8" if integer else left.dtype).bytes
        total += weights
    return OperatorWork(2 * result.size * depth, total, weights, "int8" if integer else left.precision)


def _fully_connected(inputs: Operands, outputs: Operands) -> OperatorWork | None:
    """The weights are N by K, whatever the input's rank."""
    if len(inputs) < 2 or len(inputs[1].shape) != 2 or inputs[1].shape[:1] != outputs[0].shape[-1:]:
        return None
    flops = 2 * outputs[0].size * inputs[1].shape[1]
    return OperatorWork(flops, moved(*inputs, *outputs), inputs[1].bytes, inputs[0].precision)


def _convolution(
    inputs: Operands, outputs: Operands, second: int = 1, axis: int | None = None, transposed: bool = False
) -> OperatorWork | None:
    """Each output element takes one channel's weights, or if `transposed` each input element does.

    `axis` is that of the channels. Without it they are the first size of the weights.
    """
    image = inputs[0] if transposed else outputs[0]
    if len(inputs) <= second or not 3 <= len(image.shape) <= len(inputs[second].shape) or not image.size:
        return None
    weights = inputs[second]
    channels = weights.shape[0] if axis is None else image.shape[axis]
    if channels not in image.shape or weights.size % channels:
        return None
    flops = 2 * image.size * weights.size // channels
    return OperatorWork(flops, moved(*inputs, *outputs), weights.bytes, inputs[0].precision)


def _per_element(flops: int, inputs: Operands, outputs: Operands) -> OperatorWork:
    """Of the larger of its first input and output, which covers broadcasts and reductions."""
    return OperatorWork(flops * max(inputs[0].size, outputs[0].size), moved(*inputs, *outputs))


def _selection(_: Operands, outputs: Operands) -> OperatorWork:
    """It reads only what it writes, however large the table."""
    return OperatorWork(0, 2 * moved(*outputs))


#: FLOPs for each element. A call of a function, such as exp, counts as one.
SOFTMAX, NORMALIZATION, SCALE_AND_SHIFT = 5, 7, 2

#: ONNX's names, OpenVINO's, and LiteRT's in capitals. Reshape and its like are left out: they may not copy.
_NAMES: dict[str, _Rule] = {
    "MatMul FusedMatMul Gemm FusedGemm BATCH_MATMUL": _product,
    "MatMulInteger MatMulIntegerToFloat DynamicQuantizeMatMul": partial(_product, integer=True),
    "QLinearMatMul QGemm": partial(_product, second=3, integer=True),
    "FullyConnected FULLY_CONNECTED": _fully_connected,
    "Conv FusedConv NhwcFusedConv ConvInteger": _convolution,
    "QLinearConv": partial(_convolution, second=3),
    "Convolution GroupConvolution": partial(_convolution, axis=1),
    "CONV_2D DEPTHWISE_CONV_2D": partial(_convolution, axis=-1),
    "ConvTranspose": partial(_convolution, transposed=True),
    "Add Sub Mul Div Pow Sqrt Exp Log Neg Abs Erf Sin Cos Reciprocal Relu LeakyRelu PRelu Elu Clip Sigmoid "
    "HardSigmoid HardSwish Tanh Gelu FastGelu QuickGelu Where Equal Less Greater Subtract Multiply Divide "
    "ADD SUB MUL DIV RSQRT RELU RELU6 LOGISTIC TANH GELU HARD_SWISH "
    "MaxPool AveragePool AvgPool GlobalAveragePool GlobalMaxPool MAX_POOL_2D AVERAGE_POOL_2D "
    "ReduceMean ReduceSum ReduceMax ReduceMin MEAN SUM": partial(_per_element, 1),
    "BatchNormalization BiasGelu QuantizeLinear DequantizeLinear QUANTIZE DEQUANTIZE": partial(
        _per_element, SCALE_AND_SHIFT
    ),
    "DynamicQuantizeLinear": partial(_per_element, 2 + SCALE_AND_SHIFT),
    "Softmax LogSoftmax SOFTMAX": partial(_per_element, SOFTMAX),
    "LayerNormalization InstanceNormalization LRN LOCAL_RESPONSE_NORMALIZATION": partial(
        _per_element, NORMALIZATION
    ),
    "SkipLayerNormalization": partial(_per_element, 1 + NORMALIZATION),
    "Transpose Concat Pad Cast Expand Tile ReorderInput ReorderOutput TRANSPOSE CONCATENATION PAD": partial(
        _per_element, 0
    ),
    "Gather Slice GATHER STRIDED_SLICE": _selection,
}
_RULES = {name: rule for names, rule in _NAMES.items() for name in names.split()}
