"""Runtimes in order, and their operators by family, from records made here."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from truetick.analysis.compare.ranking import rankings
from truetick.analysis.operators.accounting import break_down
from truetick.analysis.operators.families import OUTSIDE, by_family, family_of, family_shares
from truetick.importers.common.rows import lay_out
from truetick.report.render.screen import Screen
from truetick.report.render.terminal import draw
from truetick.report.views.ranking import ranking
from truetick.results.clock import Clock
from truetick.results.comparison import Change, Comparison, ComparisonSummary, Side, Sides
from truetick.results.readings import Process, Series
from truetick.results.subject import Subject, Workload
from truetick.results.trace import Operator

_TYPES = {
    "convolution": "Conv|FusedConv|QLinearConv|ConvTranspose|GroupConvolution|conv2d_add_relu|"
    "DEPTHWISE_CONV_2D|Convolution (NHWC, F32) IGEMM|aten::mkldnn_convolution|aten::_slow_conv2d_forward",
    "matrix product": "MatMul|Gemm|FullyConnected|Fully Connected (NC, F32) GEMM|matmul_add|aten::addmm|"
    "aten::linear|aten::mm|BATCH_MATMUL|MatMulNBits",
    "attention": "MultiHeadAttention|aten::scaled_dot_product_attention",
    "normalisation": "LayerNormalization|LRN|Softmax|aten::native_batch_norm|MVN",
    "pooling and reduction": "MaxPool|avg_pool3d|ReduceMean|Mean (ND) Reduce2|CUMSUM|GlobalAveragePool",
    "elementwise": "Relu|BiasGelu|Add|aten::clamp_min|squeeze_multiply_add|aten::div_",
    "layout and copies": "ReorderInput|Transpose (ND, X32)|aten::copy_|QuantizeLinear|DequantizeLinear",
    "other": "NonMaxSuppression|Loop|",
}


def trace(*runs, types=("Conv", "Relu")):
    operators = [Operator(name=f"node{index}", type=kind) for index, kind in enumerate(types)]
    return lay_out(operators, runs, Clock(name="test"))


def side(runtime, traces=(), threads=1, precision="float32"):
    subject = Subject(
        workload=Workload(kind="model", name="m.onnx"),
        label=f"runtime={runtime}",
        runtime=f"{runtime} 1.0",
        threads=threads,
        precision=precision,
    )
    return Side(subject=subject, traces=list(traces))


def comparison(baseline, *candidates):
    changes = [
        Change(
            workload="m.onnx",
            baseline=baseline.subject.label,
            candidate=other.subject.label,
            verdict="slower" if low > 1 else "faster" if high < 1 else "undecided",
            ratio=(low * high) ** 0.5,
            low=low,
            high=high,
            baseline_median=1e6,
            candidate_median=1e6 * (low * high) ** 0.5,
        )
        for other, low, high in candidates
    ]
    sides = [Sides(baseline, other) for other, _, _ in candidates]
    return Comparison(summary=ComparisonSummary(changes), sides=sides)


def drawn(result):
    console = Console(file=io.StringIO(), width=110)
    for entrants in rankings(result):
        draw(Screen(console), ranking(entrants, "body"))
    return [" ".join(line.split()) for line in console.file.getvalue().splitlines()]


@pytest.mark.parametrize(("family", "types"), _TYPES.items())
def test_each_runtimes_name_for_an_operator_finds_its_family(family, types):
    assert {kind: family_of(kind) for kind in types.split("|")} == dict.fromkeys(types.split("|"), family)


@given(st.lists(st.lists(st.integers(1, 10**9), min_size=4, max_size=4), min_size=1, max_size=5))
def test_families_lose_no_time(runs):
    whole = trace(*runs, types=("Conv", "VM bookkeeping", "conv2d", "Relu"))
    summary = break_down(by_family(whole))
    times = {operator.name: operator.time for operator in summary.operators}
    assert times["convolution"] == pytest.approx(sum(run[0] + run[2] for run in runs) / len(runs))
    assert sum(times.values()) + summary.unattributed == pytest.approx(break_down(whole).total)
    shares = family_shares([whole])
    assert (sum(shares.values()), set(shares)) == (pytest.approx(1), {"convolution", "elementwise", OUTSIDE})


def test_a_stall_is_charged_to_no_family():
    assert family_shares([trace([30, 10], [30, 9000], [30, 10])]) == {
        "convolution": 0.75,
        "elementwise": 0.25,
    }


def test_sides_whose_intervals_overlap_share_a_place():
    result = comparison(side("a"), (side("b"), 3, 4), (side("c"), 0.5, 0.6), (side("d"), 0.4, 0.55))
    (entrants,) = rankings(result)
    assert [(entrant.subject.label[-1], entrant.place) for entrant in entrants] == [
        *(("d", 1), ("c", 1), ("a", 3), ("b", 4))
    ]
    assert "d and c cannot be told apart on m.onnx." in drawn(result)


def test_the_report_has_the_winner_the_terms_and_the_families():
    lines = drawn(comparison(side("a", [trace([30, 10])]), (side("b", [trace([50, 50])]), 0.5, 0.5)))
    assert "b is the fastest on m.onnx." in lines
    assert "Every side was given 1 thread, float32, the same inputs." in lines
    assert lines[-4:-1] == ["family b a", "convolution 50.0% 75.0%", "elementwise 50.0% 25.0%"]


def test_unequal_terms_are_said():
    lines = drawn(comparison(side("a", threads=None), (side("b", precision="bfloat16"), 0.5, 0.6)))
    assert "the sides differ in precision: b bfloat16; a float32." in " ".join(lines)
    assert "Not reported by a: threads." in lines


def test_a_split_that_is_mostly_the_profilers_cost_is_said_to_be():
    def profiled(runtime, plain, traced):
        made = side(runtime, [trace([30, 10])])
        made.subject.clocks = [Clock(name="test")]
        turns, traced_turns = ([Series(clock="test", starts=[0], ends=[end])] for end in (plain, traced))
        made.processes = [Process(turns=turns, traced_turns=traced_turns)]
        return made

    text = " ".join(drawn(comparison(profiled("a", 100, 110), (profiled("b", 100, 1200), 2, 3))))
    assert "The profiler slowed b (+1,100%), so" in text


def test_sides_without_an_interval_are_not_called_alike():
    result = comparison(side("a"), (side("b"), 2, 2), (side("c"), 40, 40))
    for change in result.summary.comparisons:
        change.verdict, change.low, change.high = "undecided", None, None
    assert "too few processes were measured to rank a, b and c on m.onnx." in drawn(result)[0]


def test_a_float16_model_need_not_be_computed_in_float16():
    lines = drawn(comparison(side("a", precision="float16"), (side("b", precision="float16"), 2, 3)))
    assert any("compute a float16 model in float32" in line for line in lines)


def test_releases_of_one_runtime_are_not_ranked():
    assert rankings(comparison(side("a"), (side("a"), 2, 3))) == []


def test_sides_that_are_far_apart_keep_one_unit_and_their_digits():
    lines = drawn(comparison(side("a"), (side("b"), 0.004, 0.004), (side("c"), 1234.5, 1234.5)))
    assert lines[2:5] == [
        "1 b 0.00400 ms -99.60% -99.60% to -99.60%",
        "2 a 1.00 ms baseline",
        "3 c 1,230 ms +123,350% +123,350% to +123,350%",
    ]
