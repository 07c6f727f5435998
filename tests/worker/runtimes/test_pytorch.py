"""These import torch in a process of their own: its threads and its profiler would stay in the tests'."""

import subprocess
import sys
import zipfile
from pathlib import Path

import exports
import pytest

import truetick
from support.commands import write
from support.runtimes import require

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _torch(folder):
    require("torch")


def run_script(source):
    done = subprocess.run([sys.executable, write("script.py", source)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_module_in_a_file_is_compared_with_its_export():
    write("net.py", "import exports\nmodel = exports.torch_module()")
    exports.write_onnx("cnn.onnx")
    settings = {"env": {"PYTHONPATH": Path(exports.__file__).parent}, "shape": {"x": exports.SHAPE}}
    result = truetick.compare("cnn.onnx", "net.py:model", runs=1, **settings)
    assert result.summary.comparisons[0].outputs.status == "agree"
    assert result.sides[0].candidate.subject.runtime.startswith("PyTorch")


def test_modules_in_this_process_are_profiled_apart_and_left_as_they_were():
    run_script(
        """
        import torch, truetick

        first = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.BatchNorm1d(8))
        second = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh()).eval()
        modes = []
        second.register_forward_hook(lambda *_: modes.append(torch.is_inference_mode_enabled()))
        result = truetick.compare(first, second, input={"x": torch.ones(4, 8)}, runs=1)
        sides = result.sides[0].baseline, result.sides[0].candidate
        names = [{operator.name for operator in side.traces[0].operators} for side in sides]
        assert ["aten::tanh" in side for side in names] == [False, True], names
        assert ["aten::batch_norm" in side for side in names] == [True, False], names
        assert (first.training, first[1].training, second.training) == (True, True, False)
        assert (set(modes), torch.is_inference_mode_enabled()) == ({True}, False)
        assert first[1].num_batches_tracked == 0
        assert "training mode" in sides[0].subject.notes[0]
        """
    )


def test_a_program_with_keywords_constants_and_an_open_size():
    run_script(
        """
        import torch

        class Scale(torch.nn.Module):
            def forward(self, pair, times, *, bias):
                return {"sum": (pair[0] + pair[1]) * times + bias}

        rows = {0: torch.export.Dim("rows")}
        arguments, keywords = ([torch.ones(4, 2), torch.ones(4, 2)], 3), {"bias": torch.ones(2).long()}
        shapes = {"pair": [rows, rows], "times": None, "bias": None}
        torch.export.save(torch.export.export(Scale(), arguments, keywords, dynamic_shapes=shapes), "m.pt2")
        """
    )
    result = truetick.bench("m.pt2", shape={"pair_0": "6x2"}, runs=1)
    assert [(i.name, i.dtype, i.shape) for i in result.subject.inputs] == [
        ("pair_0", "float32", [6, 2]),
        ("pair_1", "float32", [6, 2]),
        ("bias", "int64", [2]),
    ]


def test_an_archive_that_is_only_shown_is_not_unpickled(cli):
    with zipfile.ZipFile("m.pt2", "w") as archive:
        archive.writestr("m/data/sample_inputs/model.pt", b"cos\nmkdir\n(Sunpickled\ntR.")
    assert cli("show", "m.pt2").status == 2
    assert not Path("unpickled").exists()
