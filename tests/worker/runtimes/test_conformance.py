"""What every runtime must do, on its real package. Each runs the same network with the same weights."""

import shutil
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import exports
import numpy as np
import pytest

import truetick
from support.runtimes import flags, require, write_cnn
from support.sampling import require_sampling
from truetick.analysis.operators.families import family_of
from truetick.catalog.runtimes import RUNTIMES
from truetick.measure.compare import compare
from truetick.measure.limits import Limits
from truetick.plan.choices import make_request
from truetick.targets.interfaces import Turn
from truetick.targets.registry import launcher_for
from truetick.worker.runtimes import find_class
from truetick.workloads.resolve import resolve

_SLOW = ("tvm", "torch")
_TITLES = {
    "onnxruntime": "onnxruntime",
    "tvm": "TVM",
    "executorch": "ExecuTorch",
    "litert": "LiteRT",
    "openvino": "OpenVINO",
    "torch": "PyTorch",
}


class Case(NamedTuple):
    model: str
    settings: dict


@pytest.fixture(
    scope="module", params=[pytest.param(r, marks=[pytest.mark.slow] * (r in _SLOW)) for r in RUNTIMES]
)
def case(request, tmp_path_factory):
    return Case(write_cnn(request.param, tmp_path_factory.mktemp("model")), require(request.param))


def by_numpy(x):
    w1, b1, w2, b2, w3, b3 = exports.weights()
    for weight, bias in ((w1, b1), (w2, b2)):
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
        x = np.maximum(
            np.einsum("nchwij,ocij->nohw", windows, weight, optimize=True) + bias[:, None, None], 0
        )
    return (x.mean((2, 3)) @ w3.T + b3).cumsum(1)


def test_bench_names_the_runtime_and_what_it_was_given(case):
    # TVM's untuned kernels use one, however many they are given.
    threads = 2 if case.settings["runtime"] == "tvm" else 1
    result = truetick.bench(case.model, runs=1, threads=threads, **case.settings)
    subject = result.subject
    assert subject.runtime.split()[0] == _TITLES[case.settings["runtime"]]
    assert subject.runtime.split()[1][0].isdigit()
    assert [(i.dtype, i.shape) for i in subject.inputs] == [("float32", list(exports.SHAPE))]
    assert (subject.threads, result.summary.count) == (1, 1)


def test_a_profile_has_both_convolutions_and_adds_up(case):
    result = truetick.profile(case.model, runs=3, threads=1, **case.settings)
    summary = result.summary
    total = sum(operator.time for operator in summary.operators) + summary.unattributed - summary.overlap
    assert total == pytest.approx(summary.total)
    assert (summary.unit, summary.overlap) == ("ns", 0)
    calls = Counter()
    for operator in summary.operators:
        # PyTorch lists each layer of its dispatch.
        if case.settings["runtime"] != "torch" or operator.name == "aten::conv2d":
            calls[family_of(operator.type)] += operator.calls
    assert calls["convolution"] == 2
    # OpenVINO reports no node under 1 us, so there the machine's speed would decide this.
    if case.settings["runtime"] != "openvino":
        assert any("cumsum" in operator.type.lower() for operator in summary.operators)
    # The runtime's clock against the worker's, around the same runs: a wrong unit is 1000 times off.
    turns = [turn for process in result.processes for turn in process.traced_turns]
    spans = [end - start for turn in turns for start, end in zip(turn.starts, turn.ends, strict=True)]
    assert min(spans) / 100 < summary.total <= max(spans) + 2000 * len(summary.operators)


@pytest.mark.slow
@pytest.mark.usefixtures("sampling")
def test_a_profile_has_native_functions_that_add_up(case):
    require_sampling()
    summary = truetick.profile(case.model, runs=3, threads=1, functions=True, **case.settings).summary
    run, in_functions = summary.sampling, sum(function.time for function in summary.functions)
    assert {function.kind for function in summary.functions} == {"native"}
    assert in_functions + run.system + run.waiting + run.unsampled - run.overlap == pytest.approx(run.total)


def test_it_computes_the_network_on_the_input_that_it_is_given(case, folder):
    x = np.random.default_rng(5).random(exports.SHAPE, np.float32)
    np.save("x.npy", x)
    job = resolve(make_request(case.model, {"input.*": "x.npy", **case.settings}, "cnn"), 300)
    with closing(launcher_for(job).open(0)) as runner:
        runner.wait()
        runner.first_run(keep_outputs=True)
        runner.time(Turn(2))
        (output,) = runner.outputs().values.values()
    np.testing.assert_allclose(output, by_numpy(x), rtol=1e-4, atol=1e-5)


@pytest.mark.slow
def test_compare_checks_outputs_and_lists_operators_against_another_runtime(case, folder):
    exports.write_onnx("cnn.onnx")
    sides = [("cnn.onnx", {}), case]
    jobs = [resolve(make_request(model, {"threads": 1, **more}, model), 300) for model, more in sides]
    (change,) = compare(*map(launcher_for, jobs), Limits(runs=1)).summary.comparisons
    assert (change.outputs.status, change.logs) == ("agree", [])
    assert "convolution" in {family_of(operator.type) for operator in change.operators}


@pytest.mark.slow
def test_it_serves_several_clients(case):
    result = truetick.bench(case.model, clients=3, runs=1, threads=1, **case.settings)
    (stretch,) = result.processes[0].turns
    assert (result.summary.count, stretch.served.clients, stretch.lead_in) == (1, 3, 3)


@pytest.mark.slow
def test_what_it_offers_to_tune_is_accepted_and_its_api_lines_run(case):
    adapter = find_class("runtimes", RUNTIMES[case.settings["runtime"]].adapter)
    option = {knob.option: knob.value for knob in adapter.knobs}
    if option:
        assert truetick.bench(case.model, runs=1, option=option, **case.settings).summary.count == 1
    lines = adapter.api_lines({"source": case.model, "threads": 3, "option": option, "device": "cpu"})
    assert any("3" in line.replace(case.model, "") for line in lines)
    python = Path(case.settings.get("python", sys.prefix), "bin", "python")
    quiet = "import sys; sys.modules['openvino_telemetry'] = sys.modules['openvino.tools.ovc'] = None"
    subprocess.run([python, "-c", "\n".join([quiet, *lines])], check=True)


def test_a_device_that_it_cannot_use_is_never_the_cpu(case, cli):
    outcome = cli("bench", case.model, "--device", "rocm:7", *flags(case.settings))
    assert outcome.status in (2, 3)
    assert "nothing was measured" in " ".join(outcome.err.lower().split())
    assert not outcome.out


def test_an_option_that_it_would_ignore_is_refused(case, cli):
    outcome = cli("bench", case.model, "--option", "speed=high", *flags(case.settings))
    assert outcome.status == 2
    assert "'speed'" in outcome.err


def test_where_it_is_missing_the_error_has_the_command(case, cli, bare_python):
    outcome = cli("bench", case.model, "--runtime", case.settings["runtime"], "--python", bare_python)
    assert outcome.status == 3
    assert "is not installed" in outcome.err
    assert "pip install" in " ".join(outcome.err.split())


def test_a_file_that_is_cut_short_is_bad_input(case, cli, folder):
    model = Path(case.model)
    shutil.copytree(model.parent, folder, dirs_exist_ok=True)
    Path(model.name).write_bytes(model.read_bytes()[:600])
    outcome = cli("bench", model.name, *flags(case.settings))
    assert outcome.status == 2, outcome.err
    assert "again" in outcome.err
