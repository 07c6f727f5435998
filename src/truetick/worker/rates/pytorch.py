"""Single PyTorch operators."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ..frames import Message


def probe_call(torch: Any, probe: Message) -> Callable[[], object] | None:
    kind, precision = probe["kind"], probe["precision"]
    if "float" not in precision:
        return None
    first, second = (
        torch.ones(probe[name], dtype=getattr(torch, precision), device="cpu") for name in ("first", "second")
    )
    if kind == "conv":
        tensors = (tensor.contiguous(memory_format=torch.channels_last) for tensor in (first, second))
        return partial(torch.conv2d, *tensors)
    if kind == "add":
        return partial(torch.add, first, second, out=torch.empty_like(first))
    return partial(torch.nn.functional.linear, first, second)
