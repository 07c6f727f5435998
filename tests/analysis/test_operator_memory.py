"""Memory by operator in ONNX Runtime, against tensors of known size."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import truetick

WIDTH = 250_000
ROW_BYTES = 4 * WIDTH


def tiled(path, rows):
    """Only `tile` and `sin` have `rows` rows."""
    nodes = [
        helper.make_node("Relu", ["x"], ["a"], "first"),
        helper.make_node("Tile", ["a", "repeats"], ["b"], "tile"),
        helper.make_node("Sin", ["b"], ["c"], "sin"),
        helper.make_node("ReduceMax", ["c"], ["y"], "max", axes=[0]),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, WIDTH]) for name in "xy")
    graph = helper.make_graph(nodes, "g", [x], [y], [numpy_helper.from_array(np.array([rows, 1]), "repeats")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return str(path)


def test_a_profile_has_each_operators_allocation(tmp_path):
    operators = truetick.profile(tiled(tmp_path / "m.onnx", 3), runs=2).trace.operators
    allocated = {operator.name: operator.memory.allocated for operator in operators}
    assert allocated == {"first": ROW_BYTES, "tile": 3 * ROW_BYTES, "sin": 3 * ROW_BYTES, "max": ROW_BYTES}


@pytest.mark.slow
def test_a_comparison_names_the_operators_that_grew(cli, folder):
    cli("compare", tiled("old.onnx", 2), tiled("new.onnx", 10), "--metric", "memory", "-o", "result.json")
    memory = truetick.load("result.json").summary.comparisons[0].memory
    assert {row.name: row.delta for row in memory.operators} == {"tile": 8 * ROW_BYTES, "sin": 8 * ROW_BYTES}
    assert memory.peak.delta == pytest.approx(16 * ROW_BYTES, abs=ROW_BYTES)
    shown = " ".join(cli("show", "result.json").out.split())
    assert "tile Tile 2.00 MB 10.0 MB +8.00 MB" in shown
