"""What a PyTorch trace says of each call beyond its time: the module that it ran in, and its work."""

import ast
import functools
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from truetick.analysis.operators.run_account import parents_first
from truetick.analysis.roofline.aten import AtenTensor, aten_work
from truetick.importers.common.assembly import LooseEvent, LooseRun
from truetick.results.trace import Operator, OperatorWork

#: The worker's marks around each module's call.
MODULE_MARK = "truetick.module:"
_DTYPES = {
    "float": "float32",
    "double": "float64",
    "c10::Half": "float16",
    "c10::BFloat16": "bfloat16",
    "long int": "int64",
    "long": "int64",
    "long long": "int64",
    "int": "int32",
    "short int": "int16",
    "signed char": "int8",
    "unsigned char": "uint8",
}
_NOT_TENSORS = {"", "Scalar", "ScalarList", "TensorList", "GenericList"}
_LONGEST_VALUE = 200


class CallKey(NamedTuple):
    name: str
    category: str
    #: Of GPU work: the operator that launched it.
    launcher: str | None = None
    module: str | None = None
    #: With `record_shapes`: the JSON of its arguments' sizes, types, strides and values.
    arguments: tuple[bytes, ...] = ()


@dataclass
class _TorchCall:
    event: LooseEvent
    key: CallKey
    children: list["_TorchCall"] = field(default_factory=list)
    work: OperatorWork | None = None


class TorchCalls:
    """Makes one operator of all the calls with the same name in the same module."""

    def __init__(self) -> None:
        #: For each run that has shapes, the work of each call.
        self._works: defaultdict[CallKey, defaultdict[int, list[OperatorWork | None]]] = defaultdict(
            lambda: defaultdict(list)
        )
        #: How many times a run called it.
        self._counts: defaultdict[CallKey, set[int]] = defaultdict(set)
        self._arguments: defaultdict[CallKey, set[tuple[bytes, ...]]] = defaultdict(set)

    def place(self, runs: Sequence[LooseRun]) -> None:
        """Gives the events of the host their final keys."""
        shared: dict[Hashable, CallKey] = {}
        for number, run in enumerate(runs):
            calls = list(_nested(run.events))
            for call in calls:
                call.event.key = shared.setdefault(call.key[:4], CallKey(*call.key[:4]))
            for key, count in Counter(call.event.key for call in calls).items():
                self._counts[key].add(count)
            if any(call.key.arguments for call in calls):
                _count(calls)
                for call in calls:
                    self._works[call.event.key][number].append(call.work)
                    self._arguments[call.event.key].add(call.key.arguments)

    def describe(self, key: CallKey) -> Operator:
        if key.name.startswith(MODULE_MARK):
            return Operator(name=key.module or key.name, type="Python code", module=key.module, wrapper=True)
        operator = Operator(name=key.name, type=key.name, module=key.module)
        if key not in self._works or len(self._counts[key]) > 1:
            return operator
        operator.work = _mean_work(list(self._works[key].values()))
        if len(recorded := self._arguments[key]) == 1:
            tensors = [value for value in _decoded(*recorded) if isinstance(value, AtenTensor)]
            operator.input_shapes = [list(tensor.shape) for tensor in tensors]
            operator.dtype = tensors[0].dtype if tensors else None
        return operator


def qualify_names(operators: Sequence[Operator], names: Sequence[str]) -> None:
    """Operators that shared one of `names` are told apart by their modules, where those differ."""
    uses, places = Counter(names), Counter(zip(names, [o.module for o in operators], strict=True))
    for operator, name in zip(operators, names, strict=True):
        if uses[name] > 1 and places[name, operator.module] == 1:
            operator.name = f"{operator.module}/{name}" if operator.module else name


def _nested(events: Sequence[LooseEvent]) -> Iterator[_TorchCall]:
    """Parents first, each with its children and the innermost module around it."""
    stacks: defaultdict[Hashable, list[_TorchCall]] = defaultdict(list)
    for event in parents_first(list(events[::-1])):
        stack, key = stacks[event.lane], event.key
        while stack and not (event.start < stack[-1].event.end and event.end <= stack[-1].event.end + 1):
            stack.pop()
        module = stack[-1].key.module if stack else None
        if key.name.startswith(MODULE_MARK):
            module = key.name.removeprefix(MODULE_MARK)
        call = _TorchCall(event, CallKey(key.name, key.category, None, module, key.arguments))
        if stack:
            stack[-1].children.append(call)
        stack.append(call)
        yield call


def _count(calls: Sequence[_TorchCall]) -> None:
    """Rows have self time, so the work must go to the call that does it, and to no other."""
    for call in calls:
        call.work = call.work or _work(call.key.name, call.key.arguments)
        # Each backend has a convolution of its own, which may be called once for each group.
        if call.work and "conv" in call.key.name:
            inner = [child for child in call.children if "conv" in child.key.name]
            for child in inner:
                child.work = _scaled(call.work, 1 / len(inner))
            call.work = None if inner else call.work
    # Children first: FLOPs and bytes of a call with all those inside it.
    inside: dict[int, tuple[float, float]] = {}
    for call in reversed(calls):
        flops = sum(inside[id(child)][0] for child in call.children)
        size = sum(inside[id(child)][1] for child in call.children)
        if work := call.work:
            if flops >= work.flops if work.flops else size >= work.bytes / 2:
                call.work = None
            else:
                flops, size = flops + work.flops, size + work.bytes
        inside[id(call)] = flops, size


def _mean_work(runs: list[list[OperatorWork | None]]) -> OperatorWork | None:
    """None unless every call was counted, in one precision, and all runs did the same."""
    works = [work for work in runs[0] if work]
    if len(works) < len(runs[0]) or any(run != runs[0] for run in runs):
        return None
    if len({work.precision for work in works}) > 1:
        return None
    sums = map(sum, zip(*((work.flops, work.bytes, work.weights) for work in works), strict=True))
    flops, size, weights = sums
    return _scaled(OperatorWork(flops, size, weights, works[0].precision), 1 / len(works))


def _scaled(work: OperatorWork, factor: float) -> OperatorWork:
    return OperatorWork(work.flops * factor, work.bytes * factor, work.weights * factor, work.precision)


@functools.lru_cache(4096)
def _work(name: str, recorded: tuple[bytes, ...]) -> OperatorWork | None:
    return aten_work(name, _decoded(recorded)) if recorded else None


def _decoded(recorded: tuple[bytes, ...]) -> list[Any]:
    try:
        sizes, types, strides, values = map(msgspec.json.decode, recorded)
        absent = [None] * len(sizes)
        return list(map(_argument, sizes, types, strides or absent, values or absent))
    except (msgspec.DecodeError, TypeError, ValueError):
        return []


def _argument(sizes: Any, kind: str, strides: Any, value: str | None) -> Any:
    if kind in _NOT_TENSORS:
        try:
            return ast.literal_eval((value or "None")[:_LONGEST_VALUE])
        except (SyntaxError, ValueError):
            return None
    tensor = AtenTensor(msgspec.convert(sizes, list[int]), _DTYPES.get(kind, str(kind)))
    steps = strides or [1] * len(sizes)
    tensor.stored = math.prod(size for size, step in zip(sizes, steps, strict=True) if step or not size)
    return tensor
