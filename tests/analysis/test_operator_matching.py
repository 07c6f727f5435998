from hypothesis import given
from hypothesis import strategies as st

from truetick.analysis.operators.attribution import attribute
from truetick.analysis.operators.matching import match_operators
from truetick.analysis.operators.naming import stable_names
from truetick.analysis.operators.run_account import account_for
from truetick.results.clock import Clock
from truetick.results.trace import Event, Operator, Trace, TracedRun


def node(name, kind, reads="", writes="", shape=(1, 8), **fields):
    return Operator(
        name=name,
        type=kind,
        reads=reads.split(),
        writes=writes.split(),
        output_shapes=[list(shape)],
        **fields,
    )


def matched(old, new):
    names = lambda operators, indices: " ".join(operators[i].name for i in indices)  # noqa: E731
    return {(names(old, match.baseline), names(new, match.candidate)) for match in match_operators(old, new)}


def test_a_fusion_is_found_through_its_tensors_whatever_it_is_called():
    old = [
        node("mm", "MatMul", "x", "a"),
        node("bias", "Add", "a", "b"),
        node("erf", "Erf", "b", "c"),
        node("mul", "Mul", "b c", "y"),
    ]
    new = [node("mm", "MatMul", "x", "a"), node("BiasGelu_token_5", "BiasGelu", "a", "y")]
    assert matched(old, new) == {("mm", "mm"), ("bias erf mul", "BiasGelu_token_5")}


def test_one_replacement_is_one_type_whichever_way_each_node_moved():
    def trace(kind, lengths):
        operators = [node("a", kind, "x", "t"), node("b", kind, "t", "y")]
        events = [Event(0, 0, lengths[0]), Event(1, lengths[0], sum(lengths))]
        run = TracedRun(start=0, end=sum(lengths), events=events)
        return Trace(clock=Clock(name="test", rate=(10**9, 1)), operators=operators, runs=[run])

    found = attribute([trace("MatMul", [500, 500])], [trace("DynamicQuantizeMatMul", [100, 600])])
    assert [(row.type, row.baseline, row.candidate) for row in found.types] == [("MatMul", 1000, 700)]


def test_an_added_operator_is_not_blamed_on_its_neighbour():
    old = [node("a", "Conv", "x", "t"), node("b", "Conv", "t", "y")]
    new = [node("a", "Conv", "x", "t"), node("extra", "LRN", "t", "u"), node("b", "Conv", "u", "y")]
    assert matched(old, new) == {("a", "a"), ("b", "b"), ("", "extra")}


def test_a_residual_add_goes_with_the_convolution_that_took_it_in():
    old = [
        node("c1", "Conv", "x", "t1"),
        node("add", "Add", "t1 x", "t2"),
        node("relu", "Relu", "t2", "t3"),
        node("c2", "Conv", "t3", "y"),
    ]
    new = [
        node("t1_nchwc", "Conv", "x", "r1 t1", may_include_epilogue=True),
        node("y_nchwc", "Conv", "r1", "r2 y"),
    ]
    assert matched(old, new) == {("c1 add relu", "t1_nchwc"), ("c2", "y_nchwc")}


def test_a_model_whose_names_all_changed_is_matched_by_type_and_shape():
    def export(prefix):
        kinds = [("Conv", 8), ("Relu", 8), ("Conv", 16), ("Gemm", 4)]
        return [
            node(f"{prefix}{i}", kind, f"{prefix}t{i}", f"{prefix}t{i + 1}", [size])
            for i, (kind, size) in enumerate(kinds)
        ]

    assert matched(export("a"), export("b")) == {(f"a{i}", f"b{i}") for i in range(4)}


def test_without_a_graph_names_and_order_do_it():
    old = [node("fc1", "Gemm"), node("relu1", "Relu"), node("soft", "Softmax")]
    new = [node("fused fc1", "FusedGemm"), node("soft", "Softmax")]
    assert matched(old, new) == {("fc1 relu1", "fused fc1"), ("soft", "soft")}


def test_generated_numbers_do_not_count():
    first, second = ["Reorder", "a", "Reorder_token_11"], ["Reorder_token_12", "a", "Reorder"]
    assert stable_names(first) == stable_names(second) == ["Reorder #1", "a", "Reorder #2"]


tensors = st.sampled_from(["", "a", "b", "c", "a b", "7"])
operators = st.lists(
    st.builds(node, st.sampled_from("pqrs"), st.sampled_from(["Add", "Conv"]), tensors, tensors), max_size=7
)


@given(operators, operators)
def test_every_operator_is_in_exactly_one_match(old, new):
    matches = match_operators(old, new)
    assert sorted(i for match in matches for i in match.baseline) == list(range(len(old)))
    assert sorted(i for match in matches for i in match.candidate) == list(range(len(new)))


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.integers(0, 60), st.integers(0, 30), st.integers(0, 1)), max_size=10
    )
)
def test_any_events_add_up_and_no_time_is_negative(spans):
    run = TracedRun(
        start=5, end=70, events=[Event(op, start, start + length, lane) for op, start, length, lane in spans]
    )
    account = account_for([run], 4)
    busy = {tick for _, start, length, _ in spans for tick in range(start, start + length) if 5 <= tick < 70}
    assert sum(account.own) + account.unattributed - account.overlap == account.total == 65
    assert account.unattributed == 65 - len(busy)
    assert min(*account.own, account.before, account.between, account.after, account.overlap) >= 0
