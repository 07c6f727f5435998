"""Compares the sides' outputs on every input, from their first processes."""

from typing import Literal

from msgspec import UNSET
from msgspec.structs import replace

from truetick.analysis.compare.accuracy import accuracy_of
from truetick.analysis.compare.outputs import compare_outputs, not_compared, over_all_inputs, worst_of
from truetick.analysis.generation.likeness import compare_texts
from truetick.measure.side import SideState
from truetick.results.comparison import OutputCheck


class OutputWatch:
    def __init__(self, baseline: SideState, candidate: SideState, tolerance: float | Literal["off"] | None):
        self._sides = baseline, candidate
        self._tolerance = None if tolerance == "off" else tolerance
        self._check = not_compared("--tolerance is off") if tolerance == "off" else None
        #: The input that differs most, until a second process has shown that the baseline is not random.
        self._disputed: int | None = None
        baseline.wants_outputs = candidate.wants_outputs = self._check is None

    def update(self) -> None:
        """After each pair. Outputs can be large, so they are dropped once they have been compared."""
        baseline, candidate = self._sides
        if self._check is None and baseline.outputs and candidate.outputs:
            self._check = self._compare()
            baseline.wants_outputs = self._disputed is not None
            candidate.outputs.clear()
        if self._disputed is not None and len(baseline.outputs) > 1:
            first, second = (outputs[self._disputed] for outputs in baseline.outputs)
            if compare_outputs(first, second, self._tolerance, self._precisions()).status == "differ":
                self._check = not_compared(
                    "the baseline's outputs change from one process to the next. Seed its random numbers"
                )
            self._disputed = None
        if self._check and self._disputed is None:
            baseline.outputs.clear()

    def result(self) -> OutputCheck:
        self.update()
        assert self._check
        if self._disputed is None:
            return self._check
        doubt = "Only one pair ran, so the cause may be randomness in the workload."
        return replace(self._check, text=f"{self._check.text} {doubt}")

    def _compare(self) -> OutputCheck:
        baseline, candidate = self._sides
        if baseline.subject.generation and candidate.subject.generation:
            if baseline.subject.settings.depth != candidate.subject.settings.depth:
                return not_compared("the sides start from different depths")
            return compare_texts(baseline.outputs[0], candidate.outputs[0])
        inputs = [
            (side.loaded.input_sets, sorted((i.shape, i.sha256 or i.origin) for i in side.subject.inputs))
            for side in self._sides
        ]
        if inputs[0] != inputs[1]:
            return not_compared("the sides have different inputs")
        # Exporters rename a model's outputs at will, while a function's keys mean something.
        is_model = any(side.subject.workload.kind not in ("function", "callable") for side in self._sides)
        checks = [
            compare_outputs(old, new, self._tolerance, self._precisions(), is_model)
            for old, new in zip(baseline.outputs[0], candidate.outputs[0], strict=False)
        ]
        check = over_all_inputs(checks, baseline.loaded.input_names)
        if check.status != "not-compared":
            check.accuracy = (
                accuracy_of(zip(baseline.outputs[0], candidate.outputs[0], strict=False)) or UNSET
            )
        self._disputed = worst_of(checks) if check.status == "differ" else None
        return check

    def _precisions(self) -> list[str | None]:
        return [side.subject.precision for side in self._sides]
