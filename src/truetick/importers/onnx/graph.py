"""Adds to profiled operators what only ONNX Runtime's optimised graph tells: their kernels and tensors."""

import re
from collections import defaultdict, deque
from typing import Any

from truetick.analysis.operators.naming import stable_names
from truetick.analysis.roofline.counts import Operand, operands_of, work_of
from truetick.importers.onnx.proto import parse_graph
from truetick.results.trace import Operator

_GENERATED_TENSOR = re.compile(r"reorder|.*_token_\d+")
_CAST_PREFIX = re.compile(r"^Inserted(PrecisionFree)?Cast_")
# A node in the blocked layout is named after the tensor that it stands for.
_BLOCKED_NODE = re.compile(r"(.+?)(?:_bn|_mul)?_nchwc(?:_token_\d+)?")
_WEIGHT_TYPES = {1: "float32", 2: "uint8", 3: "int8", 6: "int32", 7: "int64", 10: "float16", 11: "float64"}


def add_graph(operators: list[Operator], content: bytes) -> None:
    graph = parse_graph(content)
    if graph is None:
        return
    pairs = _pair_with_nodes([op for op in operators if op.parent is None], list(graph.node))
    # The graph comes from another session, in which generated names are numbered differently.
    renamed = {
        tensor: f"{stable}:{position}"
        for _, node, stable in pairs
        for position, tensor in enumerate(node.output)
        if _GENERATED_TENSOR.fullmatch(tensor)
    }
    writers = {}
    weights = {t.name: Operand(list(t.dims), _WEIGHT_TYPES.get(t.data_type, "")) for t in graph.initializer}
    for operator, node, _ in pairs:
        _count_with_packed_weights(operator, [weights.get(tensor) for tensor in node.input if tensor])
        operator.kernel = f"{node.domain or 'ai.onnx'}.{node.op_type}"
        operator.reads = [renamed.get(tensor, tensor) for tensor in node.input if tensor]
        operator.writes = [renamed.get(tensor, tensor) for tensor in node.output if tensor]
        writers.update(dict.fromkeys(operator.writes, operator))
        if node.op_type != "Cast":
            operator.writes += [_CAST_PREFIX.sub("", t) for t in node.output if _CAST_PREFIX.match(t)]
        if blocked := _BLOCKED_NODE.fullmatch(operator.name):
            operator.writes.append(blocked[1])
            operator.may_include_epilogue = node.op_type == "Conv"
        if node.op_type == "ReorderOutput" and (source := writers.get(operator.reads[0])):
            source.writes += [tensor for tensor in operator.writes if tensor not in source.writes]


def _count_with_packed_weights(operator: Operator, weights: list[Operand | None]) -> None:
    """The profile leaves out the weights that a kernel has packed. None stands for any other input."""
    listed, outputs = operands_of(operator)
    if not listed or len(listed) >= len(weights):
        return
    inputs = []
    for weight in weights:
        if listed and weight in (None, listed[0]):
            inputs.append(listed.pop(0))
        elif weight:
            inputs.append(weight)
    if len(inputs) == len(weights) and not listed:
        operator.work = work_of(operator.type, inputs, outputs)


def _pair_with_nodes(operators: list[Operator], nodes: list[Any]) -> list[tuple[Operator, Any, str]]:
    named = dict(zip(stable_names([node.name for node in nodes]), nodes, strict=True))
    # The profile calls an unnamed node <type>_<index>. Both list nodes in the order in which they run.
    unnamed: defaultdict[str, deque[Any]] = defaultdict(deque)
    for node in nodes:
        if not node.name:
            unnamed[node.op_type].append(node)
    pairs = []
    for operator, stable in zip(operators, stable_names([op.name for op in operators]), strict=True):
        if stable in named and named[stable].op_type == operator.type:
            pairs.append((operator, named[stable], stable))
        elif unnamed[operator.type]:
            pairs.append((operator, unnamed[operator.type].popleft(), stable))
    return pairs
