"""Settles every input of a workload: given or made, and checked against its signature."""

import hashlib
import math
import random
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from truetick.errors import UsageError, unknown
from truetick.quantities import format_shape
from truetick.results.subject import Input, Settings
from truetick.results.values import Array
from truetick.workloads.input_files import ALL_INPUTS, read_input_sets
from truetick.workloads.synthesis import default_size, derived_size, make_input

_NUMERIC = {"bool", "float16", "float32", "float64"} | {
    f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)
}
_MOST_ELEMENTS = 2**31
_MOST_NOTES = 4
_MOST_SETTINGS = 4


class TensorSpec(Struct):
    name: str
    dtype: str
    #: Each size is fixed, named or unknown. Empty for a scalar, and where even the rank is unknown.
    shape: list[int | str | None]


@dataclass(frozen=True)
class Feed:
    #: Runs cycle through these.
    sets: list[dict[str, Array]]
    #: Describes the first set.
    inputs: list[Input]
    #: What the user should know of the values that were made up.
    notes: list[str]
    #: Of the file that each set came from, where there are several.
    names: tuple[str, ...]


class InputSource:
    """Files are read at once, so that a bad one is refused before anything is installed or started."""

    def __init__(self, settings: Settings, arrays: dict[str, Array], index_bounds: dict[str, int]) -> None:
        self._settings = settings
        self._index_bounds = index_bounds
        self._origins: dict[str, str] = {}
        self._given: list[dict[str, Array]] = [{}]
        self._feed: Feed | None = None
        self._names: list[str] = []
        for name, location in settings.input.items():
            sets = {location: {name: arrays[name]}} if name in arrays else read_input_sets(name, location)
            self._add(location, list(sets.values()))
            self._names = self._names or (list(sets) if len(sets) > 1 else [])
        # Files are often sorted by size, which would bias a short measurement and look like a drift.
        random.Random(0).shuffle(self._given)
        random.Random(0).shuffle(self._names)

    def feed(self, signature: list[TensorSpec] | None) -> Feed:
        """The same for every process. A function has no signature, and gets what was given."""
        if self._feed is None:
            self._feed = self._make(self._signature_of_given() if signature is None else signature)
        return self._feed

    def _add(self, location: str, sets: list[dict[str, Array]]) -> None:
        if len(sets) > 1 and len(self._given) not in (1, len(sets)):
            raise UsageError(
                f"--input {location} has {len(sets)} files, and another folder has {len(self._given)}. Put "
                "the same number of files in each input's folder."
            )
        if any(arrays.keys() != sets[0].keys() for arrays in sets):
            raise UsageError(
                f"The files in {location} contain different arrays. Save the same array names in each file."
            )
        count = max(len(sets), len(self._given))
        self._given = [self._given[i % len(self._given)] | sets[i % len(sets)] for i in range(count)]
        origin = location if len(sets) == 1 else f"{len(sets)} files in {location}, in a shuffled order"
        self._origins |= dict.fromkeys(sets[0], origin)

    def _signature_of_given(self) -> list[TensorSpec]:
        if ALL_INPUTS in self._origins:
            raise UsageError("--input needs the argument's name, as in --input x=FILE.npy.")
        made = [TensorSpec(name, "float32", []) for name in self._settings.shape if name not in self._origins]
        return made + [
            TensorSpec(name, "string" if array.dtype.kind == "U" else array.dtype.name, [])
            for name, array in self._given[0].items()
        ]

    def _make(self, signature: list[TensorSpec]) -> Feed:
        specs = {spec.name: spec for spec in signature}
        if ALL_INPUTS in self._origins:
            if len(specs) != 1:
                raise UsageError(f"--input needs a name, as in NAME=FILE.npy. Inputs: {', '.join(specs)}.")
            self._origins[signature[0].name] = self._origins.pop(ALL_INPUTS)
            self._given = [{signature[0].name: arrays[ALL_INPUTS]} for arrays in self._given]
        for name in (*self._origins, *self._settings.shape):
            if name not in specs:
                raise unknown("input", name, specs)
        symbols = {size for spec in signature for size in spec.shape if isinstance(size, str)}
        for name in self._settings.dim.keys() - symbols:
            if not symbols:
                raise UsageError(
                    f"This model has no named dynamic dimensions, so --dim {name} does not apply. "
                    "Remove --dim; --shape sets the whole shape of an input."
                )
            raise unknown("dynamic dimension", name, symbols)
        cases = [self._complete(signature, given) for given in self._given]
        arrays, inputs = cases[0]
        for tensor in inputs:
            if tensor.name in self._origins:
                tensor.sha256 = hashlib.sha256(arrays[tensor.name].tobytes()).hexdigest()
        made = [tensor for tensor in inputs if not tensor.sha256]
        notes = [note for tensor in made if (note := _setting_note(tensor.name, arrays))]
        return Feed([arrays for arrays, _ in cases], inputs, notes[:_MOST_NOTES], tuple(self._names))

    def _complete(
        self, signature: list[TensorSpec], given: dict[str, Array]
    ) -> tuple[dict[str, Array], list[Input]]:
        shapes = self._settings.shape | {name: list(array.shape) for name, array in given.items()}
        for name in given.keys() & self._settings.shape.keys():
            if shapes[name] != self._settings.shape[name]:
                raise UsageError(f"--shape and --input disagree about {name}. Give only one of them.")
        known = dict(self._settings.dim)
        for spec in signature:
            if spec.dtype == "string" and spec.name not in given:
                raise UsageError(
                    f"Input {spec.name!r} is text, which truetick cannot generate. Save a numpy array of "
                    f"strings, and add --input {spec.name}=FILE.npy."
                )
            if spec.dtype not in (*_NUMERIC, "string"):
                raise UsageError(
                    f"Input {spec.name!r} is of type {spec.dtype}, and truetick passes only "
                    "arrays of numbers or text. "
                    "Call the model from a function, and give file.py:function."
                )
            if spec.name in shapes:
                _bind_sizes(spec, shapes[spec.name], known, self._settings.dim)
        sizes = _with_defaults(signature, known)
        for spec in signature:
            shapes.setdefault(spec.name, [_size(spec, axis, sizes) for axis in range(len(spec.shape))])
        longest_axis = max((size for shape in shapes.values() for size in shape[1:]), default=1)
        ranks = {name: rank for rank, name in enumerate(sorted(shapes))}
        arrays, inputs = {}, []
        for spec in signature:
            name, shape = spec.name, shapes[spec.name]
            if math.prod(shape) > _MOST_ELEMENTS:
                raise UsageError(
                    f"Input {name!r} would have the shape {format_shape(shape)}, which is too large. Give a "
                    "smaller shape with --shape or --dim."
                )
            if name in given:
                arrays[name], origin = _converted(spec, given[name]), self._origins[name]
            else:
                rows = self._index_bounds.get(name)
                arrays[name], origin = make_input(name, spec.dtype, shape, ranks[name], rows, longest_axis)
            defaulted = {
                symbol or f"axis {axis}": shape[axis]
                for axis, symbol in enumerate(spec.shape)
                if not isinstance(symbol, int) and symbol not in known
                if name not in given and name not in self._settings.shape
            }
            inputs.append(Input(name=name, dtype=spec.dtype, shape=shape, origin=origin, defaulted=defaulted))
        return arrays, inputs


def _setting_note(name: str, arrays: dict[str, Array]) -> str | None:
    """A number or a few often steer the work, as a loop's count or a voice's speed does."""
    array = arrays[name]
    if array.ndim and array.dtype.kind == "f":
        beside_data = any(other.size > _MOST_SETTINGS for other in arrays.values())
        if not (beside_data and array.ndim == 1 and 0 < array.size <= _MOST_SETTINGS):
            return None
        values = ", ".join(f"{value:.3g}" for value in array)
        return (
            f"Input {name} was given {values}, which may decide how much work is done. Give real values "
            "with --input."
        )
    if array.size != 1:
        return None
    shape = ", or --shape if it is not a scalar" if not array.ndim else ""
    value = f"{array.item():.3g}" if array.dtype.kind == "f" else array.item()
    return f"Input {name} was given the single value {value}. Give a real value with --input{shape}."


def _bind_sizes(spec: TensorSpec, shape: list[int], known: dict[str, int], chosen: dict[str, int]) -> None:
    """Check a given shape, and learn the symbolic sizes that it settles for the other inputs."""
    wanted = [chosen.get(size, size) if isinstance(size, str) else size for size in spec.shape]
    if wanted and (
        len(wanted) != len(shape)
        or any(isinstance(size, int) and size != actual for size, actual in zip(wanted, shape, strict=True))
    ):
        expected = " x ".join("?" if size is None else str(size) for size in wanted)
        raise UsageError(
            f"Input {spec.name!r} must have the shape {expected}, not {format_shape(shape)}. "
            "Correct --shape, --dim or --input."
        )
    for size, actual in zip(spec.shape, shape, strict=False):
        if isinstance(size, str):
            known.setdefault(size, actual)


def _with_defaults(signature: list[TensorSpec], known: dict[str, int]) -> dict[str, int]:
    sizes = dict(known)
    for spec in signature:
        for axis, symbol in enumerate(spec.shape):
            if isinstance(symbol, str):
                sizes.setdefault(symbol, default_size(symbol, axis, len(spec.shape)))
    derived = {symbol: derived_size(symbol, sizes) for symbol in sizes.keys() - known.keys()}
    return sizes | {symbol: size for symbol, size in derived.items() if size is not None}


def _size(spec: TensorSpec, axis: int, sizes: dict[str, int]) -> int:
    size = spec.shape[axis]
    if size is None:
        return default_size(None, axis, len(spec.shape))
    return sizes[size] if isinstance(size, str) else size


def _converted(spec: TensorSpec, array: Array) -> Array:
    """numpy's defaults are float64 and int64, so a narrower type of the same kind is taken as meant."""
    wanted = np.dtype(str if spec.dtype == "string" else spec.dtype)
    if array.dtype.kind == wanted.kind == "U":
        return array
    if array.dtype.kind == wanted.kind == "f":
        return array.astype(wanted)
    if array.dtype.kind in "biu" and wanted.kind in "biu" and np.array_equal(array.astype(wanted), array):
        return array.astype(wanted)
    raise UsageError(
        f"Input {spec.name!r} must be {spec.dtype}, not {array.dtype}. Convert the array with numpy's astype."
    )
