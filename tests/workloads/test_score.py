"""A scoring function that gives no usable number."""

import sys

import numpy as np
import pytest

from truetick.errors import WorkloadError
from truetick.results.values import Outputs
from truetick.workloads.score import Scorer


@pytest.mark.parametrize(
    ("result", "said"),
    [
        (lambda: sys.exit(0), r"failed on a.npy: SystemExit: 0 \(at test_score.py"),
        (lambda: {}["logits"], r"failed on a.npy: KeyError: 'logits' \(at test_score.py"),
        (lambda: None, "returned None on a.npy"),
        (lambda: float("nan"), "returned nan on a.npy"),
        (lambda: np.ones(2), r"returned array\(\[1., 1.\]\) on a.npy"),
    ],
)
def test_it_fails_the_measurement_and_says_why(result, said):
    with pytest.raises(WorkloadError, match=said):
        Scorer(lambda inputs, outputs: result())({}, Outputs({"result": np.ones(2)}), "a.npy")
