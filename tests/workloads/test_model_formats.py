"""Files that no runtime should be started on."""

from pathlib import Path

import exports
import pytest

from truetick.builds.python.environments import provides
from truetick.errors import UsageError
from truetick.workloads.model_formats import runtime_for
from truetick.workloads.openvino_model import inspect_model

_LITERT, _EXECUTORCH, _ZIP = b"\x18\0\0\0TFL3....", b"\x18\0\0\0ET12....", b"PK\x03\x04...."
_NET = b'<?xml version="1.0"?><net><data element_type="f16" shape="8, 8" offset="64" size="128" /></net>'


@pytest.mark.parametrize(
    ("name", "content", "chosen", "runtime"),
    [
        ("m.tflite", _LITERT, None, "litert"),
        ("m.TFLITE", _LITERT, "openvino", "openvino"),
        ("m.pte", _EXECUTORCH, None, "executorch"),
        ("m.pt2", _ZIP, None, "torch"),
        ("m.so", b"\x7fELF....", None, "tvm"),
        ("m.xml", _NET, None, "openvino"),
        ("m.onnx", b"\x08\x08", "tvm", "tvm"),
        ("m.model", _LITERT, "litert", "litert"),
    ],
)
def test_the_runtime_follows_from_the_file(folder, name, content, chosen, runtime):
    Path(name).write_bytes(content)
    assert runtime_for(Path(name), chosen) == runtime


@pytest.mark.parametrize(
    ("name", "content", "chosen", "message"),
    [
        (
            "m.pte",
            _LITERT,
            None,
            "is a LiteRT model, not an ExecuTorch program. Change its file extension to .tflite",
        ),
        ("m.onnx", _EXECUTORCH, None, "is an ExecuTorch program, not an ONNX model"),
        ("m.tflite", _LITERT, "tvm", "which tvm does not run. Use --runtime litert or openvino"),
        ("m.model", _EXECUTORCH, "litert", "Use --runtime executorch"),
        ("m.tflite", b"<html>Not found", None, "is not a LiteRT model, or is corrupt"),
        ("m.pt2", b"\x80\x04a pickle", None, "is not a PyTorch archive"),
        ("m.pth", _ZIP, "torch", "is a checkpoint"),
        ("m.pte", b"version https://git-lfs.github.com/spec/v1", None, "git lfs pull"),
        ("m.pte", _EXECUTORCH, "excutorch", "Did you mean 'executorch'"),
    ],
)
def test_a_file_for_another_runtime_is_named(folder, name, content, chosen, message):
    Path(name).write_bytes(content)
    with pytest.raises(UsageError, match=message):
        runtime_for(Path(name), chosen)


def test_openvinos_weights_must_be_there_and_whole(folder):
    Path("m.xml").write_bytes(_NET)
    with pytest.raises(UsageError, match=r"'m\.bin', which is missing"):
        inspect_model(Path("m.xml"), "m.xml")
    Path("m.bin").write_bytes(bytes(191))
    with pytest.raises(UsageError, match="too short"):
        inspect_model(Path("m.xml"), "m.xml")
    Path("m.bin").write_bytes(bytes(192))
    facts = inspect_model(Path("m.xml"), "m.xml")
    assert facts.external_files == [Path("m.bin")]


def test_python_code_takes_no_runtime_but_torch(cli, folder):
    outcome = cli("bench", f"{exports.__file__}:weights", "--runtime", "tvm")
    assert (outcome.status, "--runtime tvm" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "package", "expected"),
    [
        ("onnxruntime-gpu", "onnxruntime", True),
        ("onnxruntime-ep-webgpu", "onnxruntime", False),
        ("apache-tvm-ffi", "apache-tvm", False),
        ("torchvision", "torch", False),
        ("onnxruntime", "onnx", False),
    ],
)
def test_a_companion_package_does_not_stand_in_for_the_runtime(name, package, expected):
    assert provides(name, package) == expected


def test_a_provider_that_would_not_use_the_device_is_refused(cli, lrn_cnn):
    outcome = cli("bench", lrn_cnn, "--device", "cuda:0", "--option", "provider=Dnnl")
    assert (outcome.status, "does not run on cuda" in outcome.err) == (2, True)
