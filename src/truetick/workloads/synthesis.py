"""Makes seeded inputs that a model will accept, from their names, types and shapes."""

import re
from collections.abc import Mapping

import numpy as np

from truetick.results.values import Array

_SEED = 20_240_229
_SEQUENCE_LENGTH = 128
_IMAGE_SIDE = 224
#: Where the graph does not show the table, ids stay below this.
_SAFE_IDS = 100


def default_size(symbol: str | None, axis: int, rank: int) -> int:
    name = (symbol or "").lower()
    for pattern, size in (
        ("batch", 1),
        ("past|cache", 0),
        ("channel", 3),
        ("height|width", _IMAGE_SIDE),
        ("seq|len|token", _SEQUENCE_LENGTH),
    ):
        if re.search(pattern, name):
            return size
    if axis == 0:
        return 1
    return (3 if axis == 1 else _IMAGE_SIDE) if rank == 4 else _SEQUENCE_LENGTH


def derived_size(symbol: str, sizes: Mapping[str, int]) -> int | None:
    """The size for a name that stands for a sum of others, as in models with a key-value cache."""
    new = sizes.get("sequence_length")
    if new is not None and symbol in ("past_sequence_length + 1", "total_sequence_length"):
        return sizes.get("past_sequence_length", 0) + new
    terms = [term.strip() for term in symbol.split("+")]
    if len(terms) > 1 and all(term.isdigit() or term in sizes for term in terms):
        return sum(int(term) if term.isdigit() else sizes[term] for term in terms)
    return None


def make_input(
    name: str, dtype: str, shape: list[int], rank: int, rows: int | None, longest_axis: int
) -> tuple[Array, str]:
    """The values, and a description of them.

    `rank` is the input's place among the sorted names, so that two exports of a model get the same values
    even where the names or the precision differ. `rows` is the size of the table that it indexes.
    """
    random = np.random.default_rng([_SEED, rank])
    kind, lowered = np.dtype(dtype).kind, name.lower()
    last = shape[-1] if shape else 1
    if rows == 1:
        return np.zeros(shape, dtype), "zeros, the only valid index"
    # A speed or a scale, as in a speech model, sets how much work is done, and must not be negative.
    is_factor = kind == "f" and len(shape) < 2 and re.search("scale|speed|temperature", lowered)
    if is_factor or "mask" in lowered:
        return np.ones(shape, dtype), "ones"
    if kind == "f":
        return np.asarray(random.standard_normal(shape, np.float32)).astype(dtype), "seeded normal values"
    if kind == "b":
        flags = np.asarray(random.random(shape) < 0.5)
        flags.flat[:1] = True
        return flags, "seeded flags"
    if re.search("token_type|segment", lowered):
        return _along_last_axis(np.arange(last) >= last // 2, shape, dtype), "two segments"
    if "position" in lowered:
        return _along_last_axis(np.arange(last) % (rows or max(last, 1)), shape, dtype), "positions"
    if rows is None and re.search(r"len(gth)?s?$", lowered):
        return np.full(shape, longest_axis, dtype), "the full length"
    limits = np.iinfo(dtype)
    if rows is None and limits.bits == 8:
        return np.asarray(random.integers(limits.min, limits.max + 1, shape)).astype(dtype), "seeded bytes"
    limit = min(rows or _SAFE_IDS, limits.max)
    return np.asarray(random.integers(1, limit, shape)).astype(dtype), f"seeded ids below {limit:,}"


def _along_last_axis(values: Array, shape: list[int], dtype: str) -> Array:
    return np.broadcast_to(values, shape or [1]).astype(dtype).reshape(shape)
