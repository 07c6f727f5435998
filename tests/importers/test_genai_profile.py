"""A language model's profile from ONNX Runtime, which has one run for each step."""

import json

import pytest

import truetick


def write_profile(path, steps):
    events, now = [{"cat": "Session", "name": "session_initialization", "ts": 0, "dur": 5, "tid": 1}], 10
    for tokens in steps:
        shapes = [{"float": [1, tokens, 64]}]
        args = {"op_name": "GroupQueryAttention", "input_type_shape": shapes, "output_type_shape": shapes}
        common = {"ts": now, "dur": 100 * tokens, "tid": 1, "pid": 1, "ph": "X"}
        events.append({"cat": "Node", "name": "/model/layers.0/attn_kernel_time", "args": args, **common})
        events.append({"cat": "Session", "name": "model_run", "args": {}, **common})
        now += 100 * tokens + 2
    path.write_text(json.dumps(events))
    return str(path)


@pytest.mark.parametrize("requests", [1, 3])
def test_the_prefill_is_kept_and_each_phase_has_its_own_shapes(tmp_path, cli, requests):
    path = write_profile(tmp_path / "profile.json", [16, 1, 1, 1] * requests)
    rows = [(o.phase, o.time, o.calls, o.input_shapes) for o in truetick.load(path).summary.operators]
    assert rows == [("prefill", 1.6e6, 1, [[1, 16, 64]]), ("decode", 3e5, 3, [[1, 1, 64]])]
    shown = " ".join(cli("show", path).out.split())
    assert "type in prefill" in shown
    assert "outside operators 6.0 2.0% total 1 306.0 100.0%" in shown


def test_runs_of_one_length_are_no_requests(tmp_path):
    summary = truetick.load(write_profile(tmp_path / "profile.json", [16] * 3)).summary
    assert [(o.phase, o.calls) for o in summary.operators] == [(None, 1)]
