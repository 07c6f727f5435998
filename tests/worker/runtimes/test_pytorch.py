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


def test_modules_are_found_without_changing_kernels_and_counts_agree_with_pytorchs():
    run_script(
        """
        import collections, torch, truetick
        from torch import nn
        from torch.utils.flop_counter import FlopCounterMode

        def rows(workload, x=None, **settings):
            given = {} if x is None else {"input": {"x": x}}
            return truetick.profile(workload, runs=2, **given, **settings).summary.operators

        def products(operators, *words):
            return sum(o.flops or 0 for o in operators if any(word in o.type for word in words))

        cnn = nn.Sequential(
            nn.Sequential(nn.Conv2d(4, 8, 3, stride=2, padding=1), nn.Conv2d(8, 8, 3, groups=2, dilation=2)),
            nn.ConvTranspose2d(8, 6, 3, stride=2, output_padding=1),
            nn.MaxPool2d(3, 2, ceil_mode=True),
            nn.Flatten(2),
            nn.Conv1d(6, 5, 3, padding="same"),
            nn.Linear(25, 7),
        ).eval()
        for batch in (1, 3):  # They take different kernels.
            x = torch.ones(batch, 4, 16, 16)
            with FlopCounterMode(display=False) as counter:
                cnn(x)
            found, counts = rows(cnn, x), counter.get_flop_counts()
            for path in ("0.0", "0.1", "1", "4", "5"):
                own = [o for o in found if o.module == path]
                assert products(own, "conv", "mm") == sum(counts[f"Sequential.{path}"].values()), (path, own)
        (pool,) = [o for o in found if o.module == "2" and o.bytes]
        assert pool.bytes == 3 * 6 * (100 * 4 + 25 * (4 + 8))

        torch.export.save(torch.export.export(cnn, (x,)), "cnn.pt2")
        by_place = [{(o.module, o.type, o.flops) for o in f if o.flops} for f in (found, rows("cnn.pt2"))]
        assert by_place[0] == by_place[1], by_place

        encoder = nn.Sequential(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)).eval()
        x = torch.ones(1, 8, 16)
        with torch.inference_mode(), torch.profiler.profile() as plain:
            encoder(x)
        found, calls = rows(encoder, x), collections.Counter()
        for o in found:
            calls[o.type] += o.calls
        assert calls == collections.Counter(event.name for event in plain.events())
        assert calls["aten::_transformer_encoder_layer_fwd"] == 1
        assert products(found, "mm") == 2 * 8 * 16 * (4 * 16 + 2 * 32) + 2 * 2 * 8 * 8 * 16
        assert not nn.modules.module._global_forward_hooks and not nn.modules.module._global_forward_pre_hooks

        # PyTorch's counter has no rule for attention on a CPU.
        q, grown = torch.ones(1, 2, 8, 4), []
        def step():
            encoder(x)
            nn.functional.scaled_dot_product_attention(q, q, q, is_causal=True)
            grown.append(1)
            torch.ones(len(grown)).tanh()
        found = rows(step, runtime="torch")
        assert products(found, "flash") == 2 * 2 * 36 * (4 + 4)
        assert {o.module for o in found} == {None, "encoder.0"}
        assert [o.flops for o in found if o.type == "aten::tanh"] == [None]

        graphs = []
        compiled = torch.compile(cnn, backend=lambda graph, _: graphs.append(graph) or graph.forward)
        assert {o.module for o in rows(compiled, torch.ones(1, 4, 16, 16))} == {None}
        assert len(graphs) == 1
        """
    )
