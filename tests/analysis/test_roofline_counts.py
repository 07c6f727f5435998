"""Every expected count is worked out by hand."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick
from truetick.analysis.roofline.counts import _RULES, Operand, work_of
from truetick.results.trace import OperatorWork


def f32(*shape):
    return Operand(list(shape), "float32")


def i8(*shape):
    return Operand(list(shape), "int8")


DENSE = OperatorWork(2 * 2 * 3 * 5, 4 * (6 + 15 + 10), 4 * 15, "float32")
CONV = OperatorWork(2 * 8 * 36 * 27, 4 * (192 + 216 + 288), 4 * 216, "float32")


@pytest.mark.parametrize(
    ("kind", "inputs", "output", "expected"),
    [
        ("MatMul", [f32(2, 3), f32(3, 5)], f32(2, 5), DENSE),
        ("MatMul", [f32(2, 3)], f32(2, 5), DENSE),  # The runtime has packed the weights.
        ("Gemm", [f32(3, 2), f32(5, 3)], f32(2, 5), DENSE),
        ("FullyConnected", [f32(1, 2, 3), f32(5, 3)], f32(1, 2, 5), DENSE),
        ("Gemm", [f32(2, 3), f32(5)], f32(2, 5), OperatorWork(60, DENSE.bytes + 20, 60, "float32")),
        (
            "MatMul",
            [f32(7, 2, 3), f32(7, 3, 5)],
            f32(7, 2, 5),
            OperatorWork(420, 7 * DENSE.bytes, 0, "float32"),
        ),
        ("MatMul", [f32(2, 3), f32(3)], f32(2), OperatorWork(12, 44, 0, "float32")),
        (
            "DynamicQuantizeMatMul",
            [f32(2, 3), f32(5)],
            f32(2, 5),
            OperatorWork(60, 24 + 20 + 40 + 15, 15, "int8"),
        ),
        ("Conv", [f32(1, 3, 8, 8), f32(8, 3, 3, 3)], f32(1, 8, 6, 6), CONV),
        ("Convolution", [f32(1, 3, 8, 8), f32(8, 3, 3, 3)], f32(1, 8, 6, 6), CONV),
        ("CONV_2D", [f32(1, 8, 8, 3), f32(8, 3, 3, 3)], f32(1, 6, 6, 8), CONV),
        ("Conv", [i8(1, 4, 3, 3), i8(4, 1, 3, 3)], i8(1, 4, 1, 1), OperatorWork(72, 76, 36, "int8")),
        (
            "DEPTHWISE_CONV_2D",
            [i8(1, 3, 3, 4), i8(1, 3, 3, 4)],
            i8(1, 1, 1, 4),
            OperatorWork(72, 76, 36, "int8"),
        ),
        (
            "ConvTranspose",
            [i8(1, 2, 4, 4), i8(2, 3, 2, 2)],
            i8(1, 3, 8, 8),
            OperatorWork(768, 248, 24, "int8"),
        ),
        ("Add", [f32(), f32(4, 5)], f32(4, 5), OperatorWork(20, 164)),
        ("Gather", [f32(30000, 8), Operand([2], "int64")], f32(2, 8), OperatorWork(0, 128)),
        ("Conv", [f32(1, 3, 8, 8), f32(8)], f32(1, 8, 6, 6), None),  # Its weights are packed, so unknown.
        ("MatMul", [f32(2, 3)], f32(7, 5), None),
        ("Add", [f32(-1, 5), f32(5)], f32(-1, 5), None),
        ("Add", [Operand([5], "string")], f32(5), None),
        ("Reshape", [f32(4, 5)], f32(20), None),
        ("MyMatMul", [f32(2, 3), f32(3, 5)], f32(2, 5), None),
    ],
)
def test_counts(kind, inputs, output, expected):
    assert work_of(kind, inputs, [output]) == expected


OPERANDS = st.lists(st.lists(st.integers(-1, 3), max_size=4).map(lambda shape: f32(*shape)), max_size=4)


@given(OPERANDS, OPERANDS)
def test_any_shapes_give_sane_counts_or_none(inputs, outputs):
    for kind in _RULES:
        if work := work_of(kind, inputs, outputs):
            assert work.flops >= 0
            assert 0 <= work.weights <= work.bytes


def shown(folder, events):
    (folder / "trace.json").write_text(json.dumps(events))
    return {row.name: row for row in truetick.load(folder / "trace.json").summary.operators}


@pytest.mark.parametrize(("rows", "flops"), [((2, 2, 2), 60), ((2, 2, 4), None)])
def test_a_file_has_counts_while_its_shapes_hold_and_never_an_efficiency(folder, rows, flops):
    events = []
    for run, count in enumerate(rows):
        shapes = {"input_type_shape": [{"float": [count, 3]}], "output_type_shape": [{"float": [count, 5]}]}
        node = {"cat": "Node", "name": "fc_kernel_time", "args": {"op_name": "MatMul", **shapes}}
        events.append({**node, "ph": "X", "ts": 100 * run + 1, "dur": 50})
        events.append({"cat": "Session", "name": "model_run", "ph": "X", "ts": 100 * run, "dur": 60})
    row = shown(folder, events)["fc"]
    assert (row.flops, row.bound, row.efficiency) == (flops, None, None)


def torch_event(name, start, length, *shapes, **more):
    arguments = {"Input Dims": shapes, "Input type": ["float"] * len(shapes), **more} if shapes else {}
    return {"ph": "X", "cat": "cpu_op", "name": name, "ts": start, "dur": length, "args": arguments}


def test_pytorchs_work_goes_to_the_call_that_does_it(folder):
    rows = shown(
        folder,
        [
            torch_event("aten::bmm", 0, 30, [2, 2, 3], [2, 3, 5]),
            *(torch_event("aten::addmm_", at, 10, [2, 5], [2, 3], [3, 5]) for at in (2, 15)),
            torch_event("aten::copy_", 40, 5, [4, 8], [4, 8], **{"Input Strides": [[8, 1], [0, 1]]}),
            torch_event("aten::mystery", 50, 5, [4, 8]),
        ],
    )
    assert {name: row.flops for name, row in rows.items()} == {
        "aten::bmm": None,
        "aten::addmm_": 120,
        "aten::copy_": 0,
        "aten::mystery": None,
    }
    assert rows["aten::copy_"].bytes == 4 * (32 + 8)


@pytest.mark.parametrize("damage", [None, 7, "x", [[-2, 3], [3, 5]], [["a"], {}], [[], []], [[10**400]] * 2])
@pytest.mark.parametrize("field", ["Input Dims", "Input type", "Input Strides", "Concrete Inputs"])
def test_damaged_shapes_cost_only_the_counts(folder, field, damage):
    row = shown(folder, [torch_event("aten::mm", 0, 30, [2, 3], [3, 5], **{field: damage})])["aten::mm"]
    assert (row.time, row.flops in (None, 60)) == (30_000, True)
