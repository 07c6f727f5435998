"""Real ONNX Runtime. Nothing here depends on how long anything took."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import models
import truetick
from truetick.workloads.onnx_model import inspect_model

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
value = helper.make_tensor_value_info


def save(path, nodes, inputs, outputs, **weights):
    tensors = [numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, tensors)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def adds_up(summary):
    parts = sum(row.time for row in summary.operators) + summary.unattributed - summary.overlap
    return parts == pytest.approx(summary.total)


def test_bench_gives_the_contract_and_show_redraws_it(cli, lrn_cnn):
    first = cli("bench", lrn_cnn, "--threads", 1, "--runs", 30, "-o", "result.json")
    document = cli("show", "result.json", "--json").json
    summary = document["summary"]
    assert (document["format"], document["version"], document["kind"]) == ("truetick", 1, "measurement")
    assert (summary["unit"], summary["count"]) == ("ns", 30)
    assert summary["low"] <= summary["median"] <= summary["high"]
    assert 0 < summary["min"] <= summary["median"] <= summary["p90"] <= summary["p99"] <= summary["max"]
    assert len(document["subject"]["workload"]["sha256"]) == 64
    assert all(
        word in first.out for word in ("median", "p99", "load", "first run", "Throughput", "Peak memory")
    )
    assert "p99 is little more than the maximum" in first.out
    assert cli("show", "result.json").out == first.out


def test_profile_has_shapes_providers_and_kernels(lrn_cnn):
    summary = truetick.profile(lrn_cnn, threads=1, runs=4).summary
    lrn = next(row for row in summary.operators if row.name == "lrn1")
    assert (lrn.type, lrn.provider, lrn.kernel) == ("LRN", "CPUExecutionProvider", "ai.onnx.LRN")
    assert (lrn.input_shapes, lrn.dtype, lrn.calls) == ([[1, 32, 32, 32]], "float32", 1)
    assert summary.runs == 4
    assert summary.overhead > 0
    assert adds_up(summary)


def test_a_loop_counts_its_body_once_and_awkward_names_survive(cli, folder):
    name = 'act "[bold]\\x'
    body = helper.make_graph(
        [helper.make_node("Identity", ["go"], ["again"]), helper.make_node("Tanh", ["v"], ["w"], name)],
        "body",
        [value("i", INT64, []), value("go", BOOL, []), value("v", FLOAT, [4096])],
        [value("again", BOOL, []), value("w", FLOAT, [4096])],
    )
    nodes = [
        helper.make_node("Tanh", ["x"], ["t"], name),
        helper.make_node("Loop", ["n", "yes", "t"], ["y"], "loop", body=body),
    ]
    save(
        "loop.onnx", nodes, [value("x", FLOAT, [4096])], [value("y", FLOAT, [4096])], n=np.int64(7), yes=True
    )
    outcome = cli("profile", "loop.onnx", "--threads", 1, "--runs", 3, "-o", "p.json")
    summary = truetick.load("p.json").summary
    rows = {row.name: row for row in summary.operators}
    assert (rows[name].calls, rows[f"loop/{name}"].calls, rows[f"loop/{name}"].parent) == (1, 7, "loop")
    assert summary.overlap == 0
    assert adds_up(summary)
    assert name in outcome.out


@pytest.mark.slow
def test_optimisation_off_and_on_are_matched_across_fusion(lrn_cnn):
    result = truetick.compare(lrn_cnn, vary={"option.optimization": ["off", "all"]}, threads=1, runs=2)
    (change,) = result.summary.comparisons
    groups = {tuple(row.baseline_nodes): row.candidate_nodes for row in change.operators}
    assert all(groups[f"conv{layer}", f"relu{layer}"] for layer in (1, 2, 3))
    assert groups["lrn1",] == ["lrn1"]
    assert change.outputs.status == "agree"


def test_unnamed_nodes_are_matched_too(folder):
    model = models.lrn_cnn()
    for node in model.graph.node:
        node.name = ""
    onnx.save(model, "m.onnx")
    (change,) = truetick.compare(
        "m.onnx", vary="option.optimization=off,all", threads=1, runs=1
    ).summary.comparisons
    assert sorted(len(row.baseline_nodes) for row in change.operators if row.type == "Conv") == [2, 2, 2]


@pytest.mark.slow
def test_other_weights_give_other_outputs_and_other_sizes_are_not_compared(folder):
    for name, scale in (("a.onnx", 1), ("b.onnx", 2)):
        nodes = [helper.make_node("Mul", ["x", "w"], ["y"])]
        save(name, nodes, [value("x", FLOAT, ["n"])], [value("y", FLOAT, ["n"])], w=np.float32(scale))
    (change,) = truetick.compare("a.onnx", "b.onnx", runs=1, explain=False).summary.comparisons
    assert (change.outputs.status, change.outputs.error) == ("differ", 0.5)
    (change,) = truetick.compare("a.onnx", vary="dim.n=1,2", runs=1, explain=False).summary.comparisons
    assert change.outputs.status == "not-compared"


def test_ids_stay_inside_the_table_and_default_sizes_are_stated(cli, folder):
    nodes = [
        helper.make_node("Cast", ["ids"], ["wide"], to=INT64),
        helper.make_node("Gather", ["table", "wide"], ["y"]),
    ]
    inputs = [value("ids", TensorProto.INT32, ["batch", "tokens"])]
    save("embed.onnx", nodes, inputs, [value("y", FLOAT, None)], table=np.ones((5, 4), "float32"))
    outcome = cli("bench", "embed.onnx", "--runs", 1, "--dim", "batch=3")
    assert "int32 3x128, seeded ids below 5" in outcome.out
    assert "defaulted to tokens=128." in outcome.out


def test_external_weights_work_count_in_the_hash_and_are_missed_by_name(cli, folder):
    (folder / "sub").mkdir()
    onnx.save(models.lrn_cnn(), "sub/m.onnx", save_as_external_data=True, location="m.data")
    weights = folder / "sub/m.data"
    first = truetick.profile("sub/m.onnx", runs=1)
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    assert truetick.bench("sub/m.onnx", runs=1).subject.workload.sha256 != first.subject.workload.sha256
    weights.write_bytes(weights.read_bytes()[:100])
    assert "too short" in cli("bench", "sub/m.onnx").err
    weights.unlink()
    outcome = cli("bench", "sub/m.onnx")
    assert outcome.status == 2
    assert "'m.data', which is missing" in outcome.err


def test_subnormal_weights_are_counted(folder):
    weights = np.float32([0, -0.0, 1e-39, -1e-45, 1.1754944e-38, 1, np.inf, np.nan] * 8)
    save(
        "m.onnx",
        [helper.make_node("Mul", ["x", "w"], ["y"])],
        [value("x", FLOAT, [64])],
        [value("y", FLOAT, [64])],
        w=weights,
    )
    assert inspect_model(folder / "m.onnx", "m.onnx").subnormal_weights == (16, 64)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["absent.onnx"], 2, "no such file"),
        (["empty.onnx"], 2, "is empty"),
        (["cut.onnx"], 2, "corrupt or cut short"),
        (["text.onnx"], 2, "corrupt or cut short"),
        (["pointer.onnx"], 2, "git lfs pull"),
        (["strange.onnx"], 2, "Strange"),
        (["lrn_cnn.onnx", "--shape", "x=1x3x9x9"], 2, "must have the shape 1 x 3 x 64 x 64"),
        (["lrn_cnn.onnx", "--option", "optimisation=off"], 2, "Did you mean 'optimization'"),
        (["lrn_cnn.onnx", "--option", "optimization=most"], 2, "one of off, basic"),
        (["lrn_cnn.onnx", "--option", "session.intra_op.allow_spining=0"], 2, "has no option"),
        (["lrn_cnn.onnx", "--option", "provider=Quantum"], 2, "Unknown provider"),
        (["lrn_cnn.onnx", "--option", "provider=TensorRT"], 3, "TensorrtExecutionProvider was requested"),
        (["lrn_cnn.onnx", "--option", "provider=NvTensorRTRTX"], 3, "onnxruntime-ep-nv-tensorrt-rtx"),
        (["lrn_cnn.onnx", "--device", "cuda:0"], 3, "CUDAExecutionProvider was requested"),
        (["lrn_cnn.onnx", "--runtime", "onnxruntim"], 2, "Did you mean 'onnxruntime'"),
        (["lrn_cnn.onnx", "--arg", "n=1"], 2, "does not apply"),
        (["lrn_cnn.onnx", "--threads", "0"], 2, "at least 1"),
        (["lrn_cnn.onnx", "--cpus", "9999"], 2, "--cpus"),
        (["lrn_cnn.onnx", "-o", "absent/r.json"], 2, "does not exist"),
        (["lrn_cnn.onnx", "--thread", "1"], 2, "--threads"),
    ],
)
@pytest.mark.slow
def test_bad_input(cli, lrn_cnn, folder, arguments, status, message):
    content = (folder / lrn_cnn).read_bytes()
    (folder / "empty.onnx").touch()
    (folder / "cut.onnx").write_bytes(content[:5000])
    (folder / "text.onnx").write_text("<html>Not found</html>")
    (folder / "pointer.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    save(
        "strange.onnx",
        [helper.make_node("Strange", ["x"], ["y"])],
        [value("x", FLOAT, [1])],
        [value("y", FLOAT, [1])],
    )
    outcome = cli("bench", *arguments)
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err
    assert len(outcome.err) < 600


def test_a_provider_that_starts_and_takes_no_node_is_an_error(cli, lrn_cnn):
    # This one is in the CPU wheel, and has no kernels.
    outcome = cli("bench", lrn_cnn, "--option", "provider=Azure")
    assert (outcome.status, outcome.out) == (3, "")
    assert "AzureExecutionProvider was requested" in outcome.err


def test_a_config_key_that_the_release_knows_is_passed_on(lrn_cnn):
    option = {"session.intra_op.allow_spinning": "0"}
    assert truetick.bench(lrn_cnn, option=option, runs=1).subject.settings.option == option
