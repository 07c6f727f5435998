"""Checks that two sides still give the same answer."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from truetick.analysis.compare.accuracy import paired_outputs
from truetick.quantities import format_shape
from truetick.results.comparison import OutputCheck
from truetick.results.values import Array, Outputs

#: Of the largest magnitude in an output. The coarsest type among outputs and weights decides.
_TOLERANCES = {
    "float64": 1e-6,
    "complex128": 1e-6,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float16": 1e-2,
    "bfloat16": 5e-2,
    "int8": 5e-2,
}
#: Values this many times larger than the rest, such as a mask's -1e9, do not set the scale for the rest.
_APART = 100


@dataclass(frozen=True)
class _Deviation:
    name: str
    error: float
    tolerance: float
    #: Set where the difference has no size.
    mismatch: str | None = None
    detail: str = ""

    @property
    def excess(self) -> tuple[bool, float]:
        return self.error > self.tolerance, self.error


def not_compared(reason: str) -> OutputCheck:
    return OutputCheck(status="not-compared", text=f"Outputs were not compared: {reason}.")


def compare_outputs(
    baseline: Outputs,
    candidate: Outputs,
    tolerance: float | None,
    precisions: Iterable[str | None] = (),
    may_rename: bool = True,
) -> OutputCheck:
    """`tolerance` None chooses one from the data types; whole numbers must then be equal.

    With `may_rename`, outputs that have no namesake are paired in their order.
    """
    if not baseline.values and not candidate.values:
        return not_compared(baseline.reason)
    for side, outputs in (("baseline", baseline), ("candidate", candidate)):
        if not outputs.values:
            return not_compared(f"on the {side}'s side, {outputs.reason}")
    old, new = baseline.values, candidate.values
    if len(old) != len(new):
        return OutputCheck(
            status="differ",
            text=f"Outputs differ: the baseline has {len(old)}, and the candidate {len(new)}.",
        )
    gone, added = [name for name in old if name not in new], [name for name in new if name not in old]
    if gone and not may_rename:
        return not_compared(f"the baseline returns {gone[0]!r}, and the candidate {added[0]!r} instead")
    floor = max((_TOLERANCES.get(precision or "", 0) for precision in precisions), default=0)
    gaps = [_gap(name, *both, tolerance, floor) for name, both in paired_outputs(baseline, candidate).items()]
    worst = max(gaps, key=lambda gap: gap.excess)
    if worst.mismatch:
        return OutputCheck(status="differ", text=f"Outputs differ: {worst.name} {worst.mismatch}.")
    arrays = [value for value in old.values() if isinstance(value, np.ndarray)]
    if len(arrays) == len(old) and not any(np.isfinite(array).any() for array in arrays):
        what = "NaN or infinity" if any(array.size for array in arrays) else "empty arrays"
        return not_compared(f"both sides return only {what}. Give real inputs with --input")
    size = f"max difference / max value is {worst.error:.2g} (tolerance {worst.tolerance:.2g}{worst.detail})"
    text = f"Outputs agree: {size}." if worst.error else "Outputs agree exactly."
    check = OutputCheck(status="agree", text=text, error=worst.error, tolerance=worst.tolerance)
    if worst.error > worst.tolerance:
        check.status, check.text = "differ", f"Outputs differ: in {worst.name}, {size}."
    return check


def loosest_tolerance(outputs: Outputs, precision: str | None) -> float:
    """Of those that their own data types are given."""
    each = (Outputs({name: value}) for name, value in outputs.values.items())
    return max((compare_outputs(one, one, None, [precision]).tolerance or 0 for one in each), default=0)


def worst_of(checks: Sequence[OutputCheck]) -> int:
    """Of one check for each input."""

    def badness(check: OutputCheck) -> tuple[bool, bool, float]:
        differs = check.status == "differ"
        return differs, check.status == "agree", math.inf if check.error is None else check.error

    return max(range(len(checks)), key=lambda index: badness(checks[index]))


def over_all_inputs(checks: Sequence[OutputCheck], names: Sequence[str]) -> OutputCheck:
    """The worst input's check, in a sentence that says how many inputs it stands for."""
    worst = worst_of(checks)
    check, counts = checks[worst], Counter(check.status for check in checks)
    if check.status == "not-compared":
        return check
    claim, _, detail = check.text.removesuffix(".").partition(": ")
    if not names:
        return replace(check, text=f"{claim} on the one input{detail and ': '}{detail}.")
    count, total = counts[check.status], len(names)
    many = f"all {total:,} inputs" if count == total else f"{count:,} of the {total:,} inputs"
    text = f"{claim} on {many}." + (f" The worst is {names[worst]}: {detail}." if detail else "")
    if skipped := counts["not-compared"]:
        text += f" For {skipped:,} of the inputs there was nothing to compare."
    return replace(check, text=text, inputs=total - skipped, differing=counts["differ"], worst=names[worst])


def _scales(sizes: Array) -> Array:
    """The largest magnitude; for each value that of its own group, where they fall into distant ones."""
    largest = sizes.max(initial=0)
    if largest < _APART:
        return np.array(largest or 1)
    # Beside such large values, those under 1 may be nothing but rounding.
    ordered = np.sort(np.maximum(sizes, 1))
    tops = np.append(ordered[:-1][ordered[1:] / _APART >= ordered[:-1]], largest)
    return np.asarray(tops[np.searchsorted(tops, sizes)])


def _gap(
    name: str, old: Array | bytes, new: Array | bytes, tolerance: float | None, floor: float
) -> _Deviation:
    if isinstance(old, bytes) or isinstance(new, bytes):
        equal = isinstance(old, bytes) and isinstance(new, bytes) and old == new
        return _Deviation(name, 0, 0) if equal else _Deviation(name, math.inf, 0, "is not equal")
    if old.shape != new.shape:
        return _Deviation(
            name, math.inf, 0, f"had the shape {format_shape(old.shape)}, now {format_shape(new.shape)}"
        )
    if tolerance is None:
        inexact = [_TOLERANCES.get(a.dtype.name, 1e-6) for a in (old, new) if a.dtype.kind in "fc"]
        tolerance = max(floor, *inexact) if inexact else 0
    if np.array_equal(old, new):
        return _Deviation(name, 0, tolerance)
    wide = np.result_type(old, new, np.float64)
    finite = np.isfinite(old)
    if not np.isfinite(new[finite]).all() or not np.array_equal(old[~finite], new[~finite], equal_nan=True):
        return _Deviation(name, math.inf, tolerance, "has NaN or infinity in other places")
    a, b = old[finite].astype(wide), new[finite].astype(wide)
    scale = _scales(np.maximum(abs(a), abs(b)))
    a, b = a / scale, b / scale
    # Whole numbers past 2**53 can differ and still round to the same float.
    error = float(abs(a - b).max(initial=0)) or (0 if old.dtype.kind in "fc" else 1 / float(scale.max()))
    norms = float(np.linalg.norm(a) * np.linalg.norm(b))
    if error > 1e-2 and norms and a.size > 1:
        return _Deviation(
            name, error, tolerance, detail=f"; cosine similarity {np.vdot(a, b).real / norms:.4f}"
        )
    return _Deviation(name, error, tolerance)
