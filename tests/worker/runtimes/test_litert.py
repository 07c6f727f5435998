import os
import subprocess
from pathlib import Path

import exports
import msgspec
import numpy as np
import pytest

import truetick
from support.commands import require_program, write
from support.runtimes import require
from truetick.analysis.operators.accounting import break_down
from truetick.importers.live import import_trace
from truetick.results.trace import ForeignTrace
from truetick.worker.errors import WorkerError
from truetick.worker.runtimes import litert_profiler
from truetick.worker.runtimes.litert_events import (
    DELEGATED,
    GRAPH,
    GRAPH_ENDED,
    OPERATOR,
    EventRecording,
    ProfilerEvent,
)


@pytest.fixture
def model(folder):
    require("litert")
    exports.write_litert("cnn.tflite")
    return "cnn.tflite"


def event(tag, kind, start=0, duration=0, node=0, subgraph=0):
    return ProfilerEvent(tag, kind, start, duration, node, subgraph)


def unpacked(path):
    from ai_edge_litert import schema_py_generated as schema

    return schema, schema.ModelT.InitFromPackedBuf(bytearray(Path(path).read_bytes()))


def saved(model, path):
    import flatbuffers

    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    Path(path).write_bytes(builder.Output())
    return path


def with_int8_ends(path):
    """Has the model take and give int8, as converters do for a quantised one."""
    schema, model = unpacked(path)
    (graph,) = model.subgraphs
    for ends, name, scale in ((graph.inputs, "DEQUANTIZE", 0.035), (graph.outputs, "QUANTIZE", 0.1)):
        tensor, code, operator = schema.TensorT(), schema.OperatorCodeT(), schema.OperatorT()
        tensor.name, tensor.type, tensor.shape = name, schema.TensorType.INT8, graph.tensors[ends[0]].shape
        tensor.quantization = schema.QuantizationParametersT()
        tensor.quantization.scale, tensor.quantization.zeroPoint = [scale], [9]
        code.builtinCode = code.deprecatedBuiltinCode = getattr(schema.BuiltinOperator, name)
        places = [[len(graph.tensors)], [ends[0]]]
        operator.inputs, operator.outputs = places if ends is graph.inputs else places[::-1]
        operator.opcodeIndex, ends[0] = len(model.operatorCodes), len(graph.tensors)
        graph.operators.insert(0 if ends is graph.inputs else len(graph.operators), operator)
        graph.tensors.append(tensor)
        model.operatorCodes.append(code)
    (signature,) = model.signatureDefs
    signature.inputs[0].tensorIndex, signature.outputs[0].tensorIndex = graph.inputs[0], graph.outputs[0]
    return saved(model, "int8.tflite")


def with_an_lstm(path):
    """Adds one on an input of its own, with the state and the intermediate tensors that converters write."""
    schema, model = unpacked(path)
    (graph,) = model.subgraphs

    def tensor(*shape, weights=False, state=False):
        made, buffer = schema.TensorT(), schema.BufferT()
        made.name, made.shape, made.isVariable = f"t{len(graph.tensors)}", shape, state
        if weights:
            buffer.data, made.buffer = np.full(shape, 0.01, "<f4").view(np.uint8).ravel(), len(model.buffers)
            model.buffers.append(buffer)
        graph.tensors.append(made)
        return len(graph.tensors) - 1

    rows, code, lstm = tensor(1, 5, 6), schema.OperatorCodeT(), schema.OperatorT()
    from_input, from_state, biases = (
        [tensor(*s, weights=True) for _ in range(4)] for s in ((8, 6), (8, 8), (8,))
    )
    state = [tensor(1, 8, state=True) for _ in range(2)]
    lstm.inputs = [rows, *from_input, *from_state, -1, -1, -1, *biases, -1, -1, *state, -1, -1, -1, -1]
    lstm.outputs, lstm.intermediates = [tensor(1, 5, 8)], [tensor(0) for _ in range(5)]
    lstm.builtinOptionsType = schema.BuiltinOptions.UnidirectionalSequenceLSTMOptions
    lstm.builtinOptions, lstm.opcodeIndex = (
        schema.UnidirectionalSequenceLSTMOptionsT(),
        len(model.operatorCodes),
    )
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.UNIDIRECTIONAL_SEQUENCE_LSTM
    model.operatorCodes.append(code)
    graph.operators.append(lstm)
    graph.inputs, graph.outputs, model.signatureDefs = (
        [*graph.inputs, rows],
        [*graph.outputs, *lstm.outputs],
        [],
    )
    return saved(model, "lstm.tflite")


@pytest.mark.slow
def test_an_lstm_is_profiled_and_compared(model):
    lstm = with_an_lstm(model)
    content = Path(lstm).read_bytes()
    rows = truetick.profile(lstm, runs=2).summary.operators
    assert [(r.output_shapes, r.calls) for r in rows if "LSTM" in r.type] == [([[1, 5, 8]], 1)]
    (change,) = truetick.compare(lstm, lstm, runs=1).summary.comparisons
    assert "UNIDIRECTIONAL_SEQUENCE_LSTM" in {operator.type for operator in change.operators}
    assert Path(lstm).read_bytes() == content


def test_of_two_signatures_the_one_that_is_timed_is_profiled(model):
    (_, both), (_, other) = unpacked(model), unpacked(model)
    (short,), (signature,) = other.subgraphs, other.signatureDefs
    # The same names, for a graph that ends at the dense layer.
    cumsum = short.operators.pop()
    short.operators[-1].outputs = cumsum.outputs
    signature.signatureKey, signature.subgraphIndex = "a_short_one", 1
    both.subgraphs.append(short)
    both.signatureDefs.insert(0, signature)
    result = truetick.profile(saved(both, "two.tflite"), runs=1)
    assert [row.source for row in result.summary.operators if row.type == "CUMSUM"] == ["cumsum"]
    assert any("has 2 signatures" in note for note in result.subject.notes)


@pytest.mark.slow
def test_without_xnnpack_the_built_in_kernels_are_timed_and_profiled(model, cli):
    result = truetick.compare(model, vary="option.xnnpack=off,on", runs=1)
    (change,) = result.summary.comparisons
    assert change.outputs.status == "agree"
    # The interpreter that is timed says so when it starts the delegate.
    assert [line.side for line in change.logs if "XNNPACK" in line.text] == ["candidate"]
    rows = truetick.profile(model, option={"xnnpack": "off"}, runs=1).summary.operators
    assert {row.provider for row in rows} == {"not delegated"}
    assert sorted(row.source for row in rows if row.type == "CONV_2D") == ["conv1", "conv2"]
    assert "takes on or off" in cli("bench", model, "--option", "xnnpack=some").err


def test_a_profile_says_what_xnnpack_took_at_the_size_that_was_given(model):
    exports.write_litert(model, batch=-1)
    result = truetick.profile(model, shape={"x": "3x3x64x64"}, runs=2)
    rows = {operator.name: operator for operator in result.summary.operators}
    assert rows["Convolution #2"].provider == "XNNPACK"
    assert "F32" in rows["Convolution #2"].kernel
    assert [(row.type, row.output_shapes) for row in rows.values() if row.provider == "not delegated"] == [
        ("CUMSUM", [[3, 10]])
    ]
    assert {row.calls for row in rows.values()} == {1}


@pytest.mark.slow
def test_a_quantised_model_gets_the_float_ones_input(model):
    result = truetick.compare(model, with_int8_ends(model), runs=1)
    check = result.summary.comparisons[0].outputs
    assert (check.status, check.error > 0) == ("agree", True)
    assert result.sides[0].candidate.subject.precision == "int8"
    raw = truetick.bench("int8.tflite", option={"quantize": "off"}, runs=1)
    assert raw.subject.inputs[0].dtype == "int8"


def test_delegated_operators_fall_between_the_others_and_inside_a_loop():
    body = [
        event("Invoke", GRAPH, 130, 8),
        event("Add (ND, F32)", DELEGATED, duration=5),
        event("", GRAPH_ENDED),
    ]
    recording = EventRecording(lambda *_: {})
    recording.add(
        [
            event("LiteRT::Run[buffer registration]", GRAPH, 90, 5),
            event("Invoke", GRAPH, 100, 100),
            event("Static Reshape (NC)", DELEGATED),
            event("Add (ND, F32)", DELEGATED, duration=20, node=1),
            event("WHILE", OPERATOR, 125, 40, node=3),
            *body,
            body[0]._replace(start=150),
            *body[1:],
            event("Add (ND, F32)", DELEGATED, duration=30, node=1),
            event("Invoke", GRAPH_ENDED),
        ]
    )
    summary = break_down(import_trace(ForeignTrace("litert", msgspec.json.encode(recording.as_message(1)))))
    assert {row.name: (row.time / 1000, row.calls, row.parent) for row in summary.operators} == {
        "Static Reshape #1": (0, 1, None),
        "Add #1": (20, 1, None),
        "WHILE @3": (30, 1, None),
        "Add #2": (10, 2, "WHILE @3"),
        "Add #3": (30, 1, None),
    }
    assert summary.unattributed == 10_000
    with pytest.raises(WorkerError, match="recorded 1 of 2 runs"):
        recording.as_message(2)


@pytest.mark.parametrize(
    ("version", "expected"), [("1.10.2", None), ("2.0.0", "another"), ("1.6.0", "another")]
)
def test_another_c_interface_is_not_called(folder, version, expected):
    require_program("gcc", "gcc")
    write("abi.c", f'int LiteRtGetRuntimeAbiVersion(const char **v) {{ *v = "{version}"; return 0; }}')
    subprocess.run(["gcc", "-shared", "-fPIC", "abi.c", "-o", "libLiteRt.so"], check=True)
    obstacle = litert_profiler.obstacle(os.getcwd())
    assert obstacle == (expected and f"has a different interface (version {version})")


@pytest.mark.slow
def test_an_older_release_is_timed_and_says_why_it_is_not_profiled(model, cli):
    older = "--with", "ai-edge-litert==2.1.6"
    assert cli("bench", model, *older, "--runs", 1, "--json").json["subject"]["runtime"] == "LiteRT 2.1.6"
    outcome = cli("profile", model, *older)
    assert outcome.status == 2
    assert "LiteRT 2.1.6 has an older interface. Add --with ai-edge-litert==" in " ".join(outcome.err.split())
