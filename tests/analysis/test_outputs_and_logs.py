import numpy as np
import pytest

from truetick.analysis.compare.logs import Log, one_sided_messages
from truetick.analysis.compare.outputs import compare_outputs
from truetick.results.comparison import LogMessage
from truetick.results.values import Outputs

NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (np.float32([1, 100]), np.float32([1.001, 100]), "agree"),
        (np.float32([1, 100]), np.float32([1.1, 100]), "differ"),
        (np.float32([1, 100]), np.float16([1.1, 100]), "agree"),
        (np.float32([1, NAN]), np.float32([1, NAN]), "agree"),
        (np.float32([1, 2]), np.float32([1, NAN]), "differ"),
        (np.float32([1, INF]), np.float32([1, -INF]), "differ"),
        (np.float32([NAN]), np.float32([NAN]), "not-compared"),
        (np.float32([0, 0]), np.float32([0, 1e-9]), "differ"),
        (np.float64([1e308]), np.float64([-1e308]), "differ"),
        (np.float32([1, 2]), np.float32([[1, 2]]), "differ"),
        (np.int64([2**60]), np.int64([2**60 + 1]), "differ"),
        (np.uint8([0]), np.uint8([255]), "differ"),
        (np.array([True]), np.array([False]), "differ"),
        (np.zeros(0), np.zeros(0), "not-compared"),
        (np.float32([-1e9, 1, 2]), np.float32([-1e9, 2, 1]), "differ"),
        (np.float32([-1e9, 1, 2]), np.float32([-1.00001e9, 1.00001, 2]), "agree"),
        (np.float32([5000, 1e-9]), np.float32([5000, -1e-9]), "agree"),
        (b'"cat"', b'"dog"', "differ"),
    ],
)
def test_outputs(old, new, status):
    assert compare_outputs(Outputs({"y": old}), Outputs({"y": new}), None).status == status


def test_outputs_pair_by_name_or_else_by_position():
    a, b = np.float32([1]), np.float32([2])
    assert compare_outputs(Outputs({"a": a, "b": b}), Outputs({"b": b, "a": a}), None).status == "agree"
    assert compare_outputs(Outputs({"a": a, "b": b}), Outputs({"p": a, "q": b}), None).status == "agree"
    assert compare_outputs(Outputs({"a": a, "b": b}), Outputs({"a": a}), None).status == "differ"


def test_quantised_weights_widen_the_tolerance_and_the_error_is_still_shown():
    check = compare_outputs(
        Outputs({"y": np.float32([100])}), Outputs({"y": np.float32([98])}), None, ["int8"]
    )
    assert (check.status, check.error) == ("agree", pytest.approx(0.02))
    assert "max value is 0.02" in check.text


def test_log_messages_fold_and_only_one_sided_ones_remain():
    old, new = Log(), Log()
    old.add("2026-01-01 10:00:00.1 [W session.cc:12] loaded /envs/a/lib.so\n")
    new.add("\x1b[93m2026-01-02 11:00:00.2 [W session.cc:99] loaded /envs/b/lib.so\x1b[m\n")
    new.add("".join(f"no kernel for node {index}\n" for index in range(30)))
    assert one_sided_messages(old, new) == [LogMessage("candidate", "no kernel for node 0", 30)]
