import os
from pathlib import Path

import exports
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick
from support.commands import write
from support.runtimes import require
from truetick.analysis.operators.accounting import break_down
from truetick.importers.live import import_trace
from truetick.importers.openvino.counters import mean_after_warmup
from truetick.results.trace import ForeignTrace

_times = st.lists(st.integers(0, 10**6), min_size=1, max_size=30)


@pytest.fixture
def model(folder):
    require("openvino")
    exports.write_onnx("cnn.onnx")
    return "cnn.onnx"


@given(_times, _times)
def test_warmup_comes_out_of_a_running_mean(warmup, used):
    runs = warmup + used
    found = mean_after_warmup(sum(runs) // len(runs), len(runs), sum(warmup) // len(warmup), len(warmup))
    assert abs(found - sum(used) / len(used)) < len(runs) / len(used)


def test_a_slow_first_run_is_in_no_row():
    # One run of 38 ms, then three of 1 ms, leave the counter at 10.25 ms.
    recording = {
        "runs": [[0, 39_000_000], *([start, start + 1_100_000] for start in (10**8, 2 * 10**8, 3 * 10**8))],
        "warmup_runs": 1,
        "warmup_counters": {"conv": 38_000},
        "counters": {"conv": 10_250},
        "operators": [{"name": "conv", "type": "Convolution"}, {"name": "relu", "type": "Relu"}],
    }
    summary = break_down(import_trace(ForeignTrace("openvino", msgspec.json.encode(recording))))
    assert [(operator.name, operator.time) for operator in summary.operators] == [("conv", 1_000_000)]
    assert (summary.runs, summary.total, summary.unattributed) == (3, 1_100_000, 100_000)


@pytest.mark.slow
def test_a_profile_names_the_kernel_and_the_layers_fused_into_it(model):
    result = truetick.profile(model, runtime="openvino", runs=2)
    first = next(operator for operator in result.trace.operators if operator.type == "Convolution")
    assert first.kernel.endswith("_f32")
    assert {"conv1", "relu1"} <= set(first.source.split(", "))
    assert (first.input_shapes[0], result.subject.precision) == (list(exports.SHAPE), "float32")
    turns = result.processes[-1].traced_turns
    assert result.summary.runs == sum(len(turn.ends) for turn in turns[1:])


@pytest.mark.slow
def test_an_onnx_models_named_sizes_can_be_set(model):
    Path(model).write_bytes(exports.onnx_model(batch="batch").SerializeToString())
    result = truetick.compare(model, vary="runtime=onnxruntime,openvino", dim={"batch": 3}, runs=1)
    assert result.sides[0].candidate.subject.inputs[0].shape == [3, 3, 64, 64]
    assert result.sides[0].candidate.subject.threads == result.sides[0].baseline.subject.threads
    assert result.summary.comparisons[0].outputs.status == "agree"


def test_a_precision_is_either_used_or_refused(model, cli):
    outcome = cli(
        "bench", model, "--runtime", "openvino", "--option", "precision=bf16", "--runs", 1, "--json"
    )
    if outcome.status:
        assert "bf16 was requested" in outcome.err
    else:
        assert outcome.json["subject"]["precision"] == "bfloat16"


@pytest.mark.parametrize(
    ("option", "status", "message"),
    [
        ("device=NPU.9", 3, "finds no device NPU.9"),
        ("INFERENCE_NUM_THREADS=2", 2, "Use --threads"),
        ("PERFORMANCE_HINT=QUICK", 2, "QUICK"),
    ],
)
@pytest.mark.slow
def test_bad_options(model, cli, option, status, message):
    outcome = cli("bench", model, "--runtime", "openvino", "--option", option)
    assert (outcome.status, message in outcome.err) == (status, True), outcome.err


def test_its_telemetry_is_never_imported(model):
    os.mkdir("spy")
    write(
        "spy/openvino_telemetry.py", f"open({os.path.abspath('imported')!r}, 'w').close()\nraise ImportError"
    )
    write("work.py", "import openvino\ndef run(): pass")
    for workload, settings in ((model, {"runtime": "openvino"}), ("work.py:run", {})):
        truetick.bench(workload, env={"PYTHONPATH": "spy"}, runs=1, **settings)
    assert not os.path.exists("imported")
