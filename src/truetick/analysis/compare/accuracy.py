"""How near the candidate's outputs are to the baseline's, output by output, over all inputs."""

import re
from collections.abc import Iterable

import numpy as np

from truetick.results.comparison import OutputAccuracy
from truetick.results.values import Array, Outputs

_CLASS_SCORES = re.compile(r"logit|prob|score|class|softmax", re.IGNORECASE)
_FEATURES = re.compile(r"embed|hidden|feature|pool|state|box|present", re.IGNORECASE)


def paired_outputs(baseline: Outputs, candidate: Outputs) -> dict[str, tuple[Array | bytes, Array | bytes]]:
    """Under the baseline's names. Those that have no namesake are paired in their order."""
    old, new = baseline.values, candidate.values
    added = (name for name in new if name not in old)
    return {name: (value, new[name if name in new else next(added)]) for name, value in old.items()}


def accuracy_of(runs: Iterable[tuple[Outputs, Outputs]]) -> list[OutputAccuracy]:
    """Of the outputs that are finite numbers of one shape on both sides, on every input."""
    by_name: dict[str, list[tuple[float, float | None, Array | None] | None]] = {}
    for baseline, candidate in runs:
        if len(baseline.values) != len(candidate.values):
            return []
        for name, (old, new) in paired_outputs(baseline, candidate).items():
            by_name.setdefault(name, []).append(_nearness(name, old, new))
    found = []
    for name, inputs in by_name.items():
        if all(inputs):
            errors, cosines, matches = zip(*filter(None, inputs), strict=True)
            top1 = None if any(each is None for each in matches) else float(np.concatenate(matches).mean())
            cosine = min((each for each in cosines if each is not None), default=None)
            found.append(OutputAccuracy(name=name, max_error=max(errors), cosine=cosine, top1=top1))
    return sorted(
        found, key=lambda output: (1 if output.cosine is None else output.cosine, -output.max_error)
    )


def _nearness(
    name: str, old: Array | bytes, new: Array | bytes
) -> tuple[float, float | None, Array | None] | None:
    if (
        isinstance(old, bytes)
        or isinstance(new, bytes)
        or old.shape != new.shape
        or "c" in old.dtype.kind + new.dtype.kind
    ):
        return None
    if not (old.size and np.isfinite(old).all() and np.isfinite(new).all()):
        return None
    a, b = old.astype(np.float64).ravel(), new.astype(np.float64).ravel()
    scale = max(float(abs(a).max()), float(abs(b).max())) or 1
    a, b = a / scale, b / scale
    norms = float(np.linalg.norm(a) * np.linalg.norm(b))
    cosine = min(1, float(a @ b) / norms) if norms and a.size > 1 else None
    matches = (old.argmax(-1) == new.argmax(-1)).ravel() if _has_class_scores(name, old) else None
    return float(abs(a - b).max()) * scale, cosine, matches


def _has_class_scores(name: str, output: Array) -> bool:
    """Along its last axis. One row for each case is taken for them, unless its name says otherwise."""
    if not output.ndim or output.shape[-1] < 2 or (output.dtype.kind != "f" and output.dtype.itemsize > 1):
        return False
    is_image = output.ndim > 3
    return not is_image and (
        bool(_CLASS_SCORES.search(name)) or (output.ndim <= 2 and not _FEATURES.search(name))
    )
