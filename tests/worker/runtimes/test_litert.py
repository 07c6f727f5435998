import os
import subprocess
from pathlib import Path

import exports
import msgspec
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
    RUN,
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


def with_int8_ends(path):
    """Has the model take and give int8, as converters do for a quantised one."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    model = schema.ModelT.InitFromPackedBuf(bytearray(Path(path).read_bytes()))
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
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    Path("int8.tflite").write_bytes(builder.Output())
    return "int8.tflite"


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
            event("invoke", RUN, 100, 100),
            event("Invoke", GRAPH, 102, 96),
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
    assert obstacle == (expected and f"has another (version {version})")


@pytest.mark.slow
def test_an_older_release_is_timed_and_says_why_it_is_not_profiled(model, cli):
    older = "--with", "ai-edge-litert==2.1.6"
    assert cli("bench", model, *older, "--runs", 1, "--json").json["subject"]["runtime"] == "LiteRT 2.1.6"
    outcome = cli("profile", model, *older)
    assert outcome.status == 2
    assert "LiteRT 2.1.6 has an older one. Add --with ai-edge-litert==" in " ".join(outcome.err.split())
