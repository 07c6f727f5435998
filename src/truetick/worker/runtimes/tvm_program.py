"""Reads what a library of TVM's says of itself. It imports no TVM, so that the host can use it too."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ..frames import Message

BOOKKEEPING = "VM bookkeeping"
_IS_BOOKKEEPING = re.compile(
    r"vm\.builtin\.(alloc_|check_|match_|make_|null_value|tuple_|shape_of|read_if_cond|reshape|copy$)"
)
_ANNOTATION = re.compile(r'R\.Tensor\(\((.*)\), dtype="(\w+)"')
_SIZE = re.compile(r"(?:\([^)]*\)|[^,])+")


def functions_in(listing: str) -> list[str]:
    """From the text of the library's `as_text()`."""
    return re.findall(r"^@(\S+):$", listing, re.MULTILINE)


def signature_in(statistics: str, function: str) -> list[Message] | None:
    """From the text of the library's `stats()`, which holds the message of each check on a parameter.

    None where a parameter is not a tensor of known rank and type.
    """
    context = (
        rf"ErrorContext\(fn={re.escape(function)}, loc=param\[(\d+)\], param=(.*?), annotation=(.*?)\) \""
    )
    inputs = {}
    for index, name, annotation in re.findall(context, statistics):
        match = _ANNOTATION.match(annotation)
        if not match:
            return None
        sizes = [size.strip(' "') for size in _SIZE.findall(match[1]) if size.strip()]
        shape = [int(size) if size.isdigit() else size for size in sizes]
        inputs[int(index)] = {"name": name, "dtype": match[2], "shape": shape}
    return [inputs[index] for index in sorted(inputs)]


def is_bookkeeping(name: str) -> bool:
    return bool(_IS_BOOKKEEPING.match(name))


def recording(
    runs: Sequence[Sequence[tuple[str, int, int]]],
    tensors: Sequence[Sequence[tuple[list[int], str]]],
    spans: list[tuple[int, int]],
) -> Message:
    """From each run's calls as they ended (name, start, end), and the arguments of those in the first."""
    indices: dict[tuple[str, int], int] = {}
    operators: list[Message] = []
    events = []
    for number, run in enumerate(runs):
        seen: Counter[str] = Counter()
        for position, (name, start, end) in enumerate(run):
            seen[name] += not is_bookkeeping(name)
            key = name, seen[name]
            if key not in indices:
                indices[key] = len(operators)
                operators.append(operator_for(str(name), seen[name], [] if number else tensors[position]))
            events.append((indices[key], start, end))
    return {"runs": spans, "operators": operators, "events": events}


def operator_for(name: str, occurrence: int, tensors: Sequence[tuple[list[int], str]]) -> Message:
    """`tensors` has the shape and type of each argument. A kernel writes to its last."""
    if is_bookkeeping(name):
        return {"name": name, "type": BOOKKEEPING}
    shapes = [shape for shape, _ in tensors]
    return {
        # The compiler gives equal layers one kernel.
        "name": name if occurrence == 1 else f"{name} #{occurrence}",
        "type": re.sub(r"^fused_|(?<=[a-z])\d+(?=_|$)", "", name),
        "dtype": tensors[0][1] if tensors else None,
        "input_shapes": shapes[:-1],
        "output_shapes": shapes[-1:],
    }
