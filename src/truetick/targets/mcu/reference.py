"""Runs a model once in ONNX Runtime, to settle its inputs and learn what firmware should return."""

import dataclasses
from contextlib import closing

import numpy as np

from truetick.analysis.compare.outputs import compare_outputs
from truetick.results.document import Finding
from truetick.results.subject import Settings
from truetick.results.values import Outputs
from truetick.targets.process.local import LocalLauncher
from truetick.workloads.job import Job

#: This is not the run that --timeout is about.
_LEAST_TIMEOUT = 60.0


class Reference:
    def __init__(self, job: Job) -> None:
        # The job's source of inputs is shared, so the board gets the very same ones.
        local = dataclasses.replace(
            job, settings=Settings(threads=1), timeout=max(job.timeout, _LEAST_TIMEOUT)
        )
        with closing(LocalLauncher(local).open(0)) as runner:
            runner.wait()
            runner.first_run(keep_outputs=True)
            self._outputs, subject = runner.outputs(), runner.describe()
        self.shapes = {tensor.name: tensor.shape for tensor in subject.inputs}
        self._runtime, self._precision = subject.runtime, job.precision

    def check(self, outputs: Outputs) -> tuple[list[str], list[Finding]]:
        """A note on how near the outputs are, or a finding if they are not."""
        values = dict(outputs.values)
        for name, value in outputs.values.items():
            expected = self._outputs.values.get(name)
            # In C, a scalar is an array of one.
            if isinstance(value, np.ndarray) and isinstance(expected, np.ndarray) and expected.ndim == 0:
                values[name] = value.squeeze()
        check = compare_outputs(self._outputs, Outputs(values), None, [self._precision])
        text = f"Against {self._runtime}: {check.text[0].lower()}{check.text[1:]}"
        if check.status != "differ":
            return [text], []
        advice = (
            "The firmware may be computing the model incorrectly. Try real inputs (--input), or another "
            "board."
        )
        return [], [Finding("outputs-differ", "error", f"{text} {advice}")]
