"""From an ONNX model to C, and to an emulated board."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from tiny_cnn import tiny_cnn

import models
import truetick
from support.boards import QEMU, emulators, loops, require_cross_tools
from support.commands import codes, require_program
from truetick.builds.compilers.model_source import c_string
from truetick.errors import WorkloadError
from truetick.targets.mcu.agent import Agent

NODES = {"conv1", "relu", "pool", "conv2", "flat", "fc", "softmax"}


@pytest.fixture
def tiny(folder):
    pytest.importorskip("onnxruntime", reason="pip install emx-onnx-cgen onnxruntime")
    require_cross_tools()
    onnx.save(tiny_cnn(), "tiny.onnx")
    yield "tiny.onnx"
    assert emulators() == []


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_agent_alone_is_two_files_and_ports_add_theirs(cli, folder):
    assert cli("firmware", "-o", "plain").status == 0
    assert files_in("plain") == {"truetick.c", "truetick.h"}
    assert cli("firmware", "-o", "ported", "--port", "zephyr", "--port", "tflm").status == 0
    assert files_in("ported") > {"truetick.c", "truetick_tflm.h", "truetick_zephyr.c", "zephyr/module.yml"}


def test_an_edited_file_is_overwritten_only_by_force(cli, folder):
    assert [cli("firmware", "-o", "agent").status for _ in range(2)] == [0, 0]
    Path("agent/truetick.c").write_text("mine")
    outcome = cli("firmware", "-o", "agent", "--port", "cortex-m")
    assert (outcome.status, Path("agent/truetick.c").read_text()) == (2, "mine")
    assert files_in("agent") == {"truetick.c", "truetick.h"}
    assert cli("firmware", "-o", "agent", "--force").status == 0
    assert Path("agent/truetick.c").read_text() != "mine"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--port", "zephir"], "Did you mean 'zephyr'"),
        (["--board", "mps2-an386"], "need a model"),
        (["model.tflite"], "Give an .onnx model"),
        (["missing.onnx"], "no such file"),
    ],
)
def test_bad_usage_writes_nothing(cli, folder, arguments, said):
    outcome = cli("firmware", "-o", "out", *arguments)
    assert (outcome.status, Path("out").exists()) == (2, False)
    assert said in " ".join(outcome.err.split())


def test_any_name_is_plain_text_in_c():
    assert c_string('a"b\\??/é\n1') == r'"a\042b\134\077\077/\303\251\0121"'


def test_weights_beyond_the_flash_are_refused_before_any_build(cli, tiny):
    chain = models.Chain([1, 1100])
    chain.add("MatMul", "wide", chain.weight(np.zeros((1100, 1000))))
    onnx.save(chain.model(), "wide.onnx")
    outcome = cli("bench", "wide.onnx", "--on", QEMU)
    assert outcome.status == 3
    assert "too large for the board: it needs 4.40 MB of flash" in " ".join(outcome.err.split())


def test_a_package_that_has_no_part_in_the_firmware_is_refused(cli, tiny):
    outcome = cli("compare", tiny, "--on", QEMU, "--vary", "onnxruntime==1.20.1,1.21.0")
    assert outcome.status == 2
    assert "has no effect on a microcontroller" in " ".join(outcome.err.split())


def test_the_linker_s_complaint_about_ram_is_explained():
    with pytest.raises(WorkloadError, match=r"too large for the board: it needs .* more RAM than there is"):
        loops(CAPACITY=300_000)


@pytest.mark.slow
def test_a_model_runs_on_an_m3_and_faster_on_an_m4f(tiny):
    result = truetick.compare(tiny, vary={"on": [QEMU, "qemu:mps2-an386"]}, runs=3)
    (change,) = result.summary.comparisons
    assert change.ratio < 0.5
    assert {operator.name for operator in change.operators[:2]} == {"conv1", "conv2"}
    assert codes(result) == ["emulated"]
    for side in (result.sides[0].baseline, result.sides[0].candidate):
        assert any(note.startswith("Against onnxruntime") and "agree" in note for note in side.subject.notes)
        assert side.subject.footprint.keys() == {"flash", "ram", "arena", "stack"}


@pytest.mark.slow
def test_a_quantised_model_is_computed_and_comes_with_a_warning_about_its_kernels(tiny):
    chain = models.Chain([2, 16])
    constants = {
        "scale": np.float32(0.05),
        "zero": np.int8(3),
        "weights": chain.random.integers(-20, 20, (16, 4), np.int8),
        "scales": np.float32([0.002, 0.005, 0.01, 0.02]),
        "zeros": np.zeros(4, np.int8),
    }
    chain.weights += [onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()]
    chain.add("QuantizeLinear", "in", "scale", "zero")
    chain.add("QLinearMatMul", "dense", *constants, "scale", "zero")
    chain.add("DequantizeLinear", "out", "scale", "zero")
    onnx.save(chain.model(), "int8.onnx")
    result = truetick.bench("int8.onnx", on=QEMU, runs=1)
    assert set(codes(result)) == {"emulated", "no-int8-kernels"}
    assert any("outputs agree exactly" in note for note in result.subject.notes)


@pytest.mark.slow
def test_a_wrong_output_is_caught_by_onnx_runtime(tiny, monkeypatch):
    read = Agent.read
    monkeypatch.setattr(Agent, "read", lambda agent, tensor: read(agent, tensor)[:, ::-1])
    assert "outputs-differ" in codes(truetick.bench(tiny, on=QEMU, runs=1))


@pytest.mark.slow
def test_a_written_project_builds_with_make_and_has_hooks_on_every_node(cli, tiny):
    require_program("make", "make")
    assert cli("firmware", tiny, "-o", "project", "--board", "mps2-an500").status == 0
    subprocess.run(["make", "-s", "-C", "project"], check=True)
    summary = truetick.profile("project/firmware.elf", on="qemu:mps2-an500", runs=3).summary
    assert {operator.name for operator in summary.operators} == NODES
    assert summary.unattributed < 0.02 * summary.total


@pytest.mark.slow
def test_awkward_names_and_a_symbolic_size_survive(tiny):
    name = '*/ "é" ??/\\'
    chain = models.Chain(["n", 8])
    chain.add("Relu", name)
    chain.add("Neg", "")
    onnx.save(chain.model(), "awkward.onnx")
    result = truetick.profile("awkward.onnx", on=QEMU, dim={"n": 3}, runs=1)
    assert {operator.name for operator in result.summary.operators} == {name, "Neg_1"}
    assert result.subject.inputs[0].shape == [3, 8]
    assert "outputs-differ" not in codes(result)


@pytest.mark.slow
def test_an_unsupported_operator_is_named(cli, tiny):
    chain = models.Chain([1, 8])
    chain.add("QuickGelu", "gelu", domain="com.microsoft")
    model = chain.model()
    model.opset_import.add(domain="com.microsoft", version=1)
    onnx.save(model, "odd.onnx")
    outcome = cli("bench", "odd.onnx", "--on", QEMU)
    assert outcome.status == 3
    assert "QuickGelu" in outcome.err
