"""Sees through the names that runtimes make up for nodes."""

import re
from collections import Counter
from collections.abc import Sequence

_TOKEN = re.compile(r"_token_\d+$")
_DECORATION = re.compile(r"^fused |_quant$|_nchwc$|/\w+Fusion/?$")


def stable_names(names: Sequence[str]) -> list[str]:
    """Names, given in order of execution, that mean the same node in every process.

    ONNX Runtime numbers the nodes that it adds differently in each session. They are numbered here by order.
    """
    numbered = {_TOKEN.sub("", name) for name in names if _TOKEN.search(name)}
    seen: Counter[str] = Counter()
    stable = []
    for name in names:
        stem = _TOKEN.sub("", name)
        seen[stem] += 1
        stable.append(f"{stem} #{seen[stem]}" if stem in numbered else name)
    return stable


def source_name(name: str) -> str:
    """The name of the node that this one was made from."""
    return _DECORATION.sub("", name)
