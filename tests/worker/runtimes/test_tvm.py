import os
import shutil
import sys
import tarfile
from functools import partial
from pathlib import Path

import msgspec
import onnx
import pytest

import models
import truetick
from support.commands import write
from support.runtimes import require
from truetick.builds.compilers.tvm_library import TvmCompiler, parse_target
from truetick.errors import UsageError
from truetick.worker.runtimes.tvm_program import BOOKKEEPING, recording, signature_in

_ARM = "llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a72"


@pytest.fixture
def model(folder):
    require("tvm")
    made = models.equal_layers(3, rows="rows", width=16)
    made.graph.input[0].name = made.graph.node[0].input[0] = "1.input"
    onnx.save(made, "layers.onnx")
    return folder / "layers.onnx"


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("llvm", "llvm"),
        ('{"kind": "cuda", "arch": "sm_90"}', {"kind": "cuda", "arch": "sm_90"}),
        ("llvm -mattr=+neon,+sve -num-cores=4", {"kind": "llvm", "mattr": ["+neon", "+sve"], "num-cores": 4}),
    ],
)
def test_targets_are_read_in_both_forms(text, target):
    assert parse_target(text) == target


@pytest.mark.parametrize("text", ["", "{kind", "llvm skylake", "llvm '"])
def test_a_broken_target_is_bad_input(text):
    with pytest.raises(UsageError, match="cannot be parsed"):
        parse_target(text)


def test_the_signature_is_that_of_the_function_asked_for():
    def check(function, index, name, annotation):
        return f'"ErrorContext(fn={function}, loc=param[{index}], param={name}, annotation={annotation}) "'

    checks = [
        check("main", 1, "ids", 'R.Tensor((n,), dtype="int64")'),
        check("main", 0, "x", 'R.Tensor((2, n), dtype="float16")'),
        check("main", 2, "scale", 'R.Tensor((), dtype="float32")'),
        check("decode", 0, "cache", "R.Object"),
    ]
    assert [list(entry.values()) for entry in signature_in(", ".join(checks), "main")] == [
        ["x", "float16", [2, "n"]],
        ["ids", "int64", ["n"]],
        ["scale", "float32", []],
    ]
    assert signature_in(", ".join(checks), "decode") is None


def test_a_shared_kernel_has_a_row_for_each_call_and_bookkeeping_one_for_all():
    calls = ["vm.builtin.alloc_tensor", "fused_conv2d1_add12"] * 2 + ["vm.builtin.attention"]
    run = [(name, index, index + 1) for index, name in enumerate(calls)]
    found = recording([run, run], [[([1, 2], "float32"), ([3], "float32")]] * 5, [])
    assert [(operator["name"], operator["type"]) for operator in found["operators"]] == [
        ("vm.builtin.alloc_tensor", BOOKKEEPING),
        ("fused_conv2d1_add12", "conv2d_add"),
        ("fused_conv2d1_add12 #2", "conv2d_add"),
        ("vm.builtin.attention", "vm.builtin.attention"),
    ]
    assert [index for index, _, _ in found["events"]] == [0, 1, 0, 2, 3] * 2


def test_options_for_the_compiler_are_refused_for_a_library(folder, cli):
    Path("model.so").write_bytes(b"\x7fELF" + bytes(60))
    outcome = cli("bench", "model.so", "--option", "target=llvm")
    assert (outcome.status, "already compiled" in outcome.err) == (2, True)


def test_an_old_tvm_is_named(folder, cli):
    onnx.save(models.equal_layers(1), "m.onnx")
    write("tvm.py", "__version__ = '0.14.0'")
    outcome = cli("bench", "m.onnx", "--runtime", "tvm", "--env", f"PYTHONPATH={folder}")
    assert (outcome.status, "TVM 0.14.0 is too old" in outcome.err) == (3, True)


@pytest.mark.slow
def test_a_library_is_built_once_for_each_revision(model):
    def library(compiler):
        return compiler.library("hash", {"1.input": [4, 16]})

    # Two checkouts of one version of TVM, which differ in one file.
    package = next(Path(folder, "tvm") for folder in sys.path if Path(folder, "tvm").is_dir())
    shutil.copytree(package, "checkout/tvm", copy_function=os.symlink)
    write("checkout/tvm/new_pass.py", "LEVEL = 1")
    env = {**os.environ, "PYTHONPATH": "."}
    compiler = partial(TvmCompiler, model, sys.executable, env, {}, directory=Path("checkout"))
    first = compiler()
    built = library(first)
    stamp = built.stat().st_mtime_ns
    assert library(compiler()).stat().st_mtime_ns == stamp
    write("checkout/tvm/new_pass.py", "LEVEL = 2")
    second = compiler()
    assert second.version == first.version
    assert library(second) != built


@pytest.mark.slow
def test_an_exported_library_with_an_open_size_and_bfloat16_outputs(model, cli):
    made = onnx.load(model)
    made.graph.node.append(onnx.helper.make_node("Cast", ["layer2_out"], ["y"], to=onnx.TensorProto.BFLOAT16))
    made.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", onnx.TensorProto.BFLOAT16, None))
    onnx.save(made, "narrow.onnx")
    compiler = TvmCompiler(Path("narrow.onnx"), sys.executable, os.environ, {"fuse": "off"})
    library = shutil.copy(compiler.library("narrow", {}), "layers.so")
    result = truetick.compare(model, library, dim={"rows": 7}, runs=1)
    assert 1e-5 < result.summary.comparisons[0].outputs.error < 2**-7
    operators = result.sides[0].candidate.traces[0].operators
    kernels = [row for row in operators if row.type == "matmul"]
    assert sorted(row.name for row in kernels) == ["matmul", "matmul #2", "matmul #3"]
    assert {str(row.input_shapes + row.output_shapes) for row in kernels} == {"[[7, 16], [16, 16], [7, 16]]"}
    assert BOOKKEEPING in [row.type for row in operators]

    content = bytearray(Path(library).read_bytes())
    content[18:20] = (243).to_bytes(2, "little")
    Path("other.so").write_bytes(content)
    outcome = cli("bench", "other.so")
    assert (outcome.status, "compiled for riscv64" in outcome.err) == (2, True)
    Path("cut.so").write_bytes(Path(library).read_bytes()[:8192])
    outcome = cli("bench", "cut.so")
    assert (outcome.status, "truncated" in outcome.err) == (2, True)
    outcome = cli("bench", shutil.copy(msgspec._core.__file__, "plain.so"))
    assert (outcome.status, "no program for TVM" in outcome.err) == (2, True), outcome.err


@pytest.mark.slow
def test_it_cross_compiles_but_only_for_another_machine(model):
    compiler = TvmCompiler(model, sys.executable, os.environ, {"target": _ARM}, elsewhere=True)
    with tarfile.open(compiler.library("hash", {"1.input": [1, 16]}, linked=False)) as archive:
        assert {archive.extractfile(member).read(20)[18] for member in archive} == {183}
    with pytest.raises(UsageError, match="target is riscv64, but this machine is"):
        TvmCompiler(model, sys.executable, os.environ, {"target": "llvm -mtriple=riscv64-linux-gnu"})


@pytest.mark.slow
def test_a_model_that_does_not_compile_has_its_log(model, cli):
    made = onnx.load(model)
    made.graph.node[1].op_type = "Frobnicate"
    onnx.save(made, model)
    outcome = cli("bench", model, "--runtime", "tvm")
    assert (outcome.status, "Frobnicate" in outcome.err) == (3, True)
    assert "Traceback" in Path(outcome.err.split()[-1].rstrip(".")).read_text()
