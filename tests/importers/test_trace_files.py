"""ONNX Runtime's profiles and Chrome traces."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.commands import codes
from support.recordings import (
    chrome_trace,
    message,
    ort_event,
    ort_events,
    ort_node,
    ort_profile,
    read,
    rows,
    span,
    torch_step,
)
from truetick import UsageError
from truetick.importers.common import event_stream, source
from truetick.importers.onnx import profile as onnxruntime


def test_onnxruntime_runs_add_up_with_the_first_apart():
    summary = (result := read(ort_profile(ort_events()))).summary
    assert rows(result) == {"conv": 600_000, "relu": 100_000}
    assert (summary.runs, summary.total, summary.first_run) == (3, 760_000, 1_060_000)
    assert (summary.before, summary.between, summary.after) == (10_000, 20_000, 30_000)
    assert (summary.operators[0].dtype, summary.operators[0].input_shapes) == ("float32", [[1, 8]])


def test_a_loops_body_counts_once_and_fences_are_counted():
    events = [
        ort_event("Node", "loop_fence_before", 9, 0),
        *(ort_node("act", "Sin", start, 20) for start in (20, 50)),
        ort_node("loop", "Loop", 10, 70),
        ort_node("act", "Cos", 80, 15),
        ort_event("Session", "model_run", 0, 100),
    ]
    result = read(ort_profile(events))
    assert rows(result) == {"loop/act": 40_000, "loop": 30_000, "act": 15_000}
    assert result.trace.skipped == {"around nodes, such as fences": 1}


def test_parallel_nodes_are_overlap_and_no_share_passes_the_whole(cli, folder):
    nodes = [ort_node(f"branch{thread}", "Conv", 0, 100, thread) for thread in range(4)]
    (folder / "p").write_text(ort_profile([*nodes, ort_event("Session", "model_run", 0, 100)]))
    summary = cli("show", "p", "--json").json["summary"]
    assert (summary["total"], summary["overlap"]) == (100_000, 300_000)
    shown = cli("show", "p").out
    assert "100.0% of the summed operator time is in Conv" in shown
    assert "400.0%" not in shown


@pytest.mark.parametrize(("factor", "code"), [(1000, "unit-mismatch"), (30, "totals-disagree")])
def test_nodes_that_outlast_their_run_are_flagged(factor, code):
    events = [e | {"dur": e["dur"] * factor} if e["cat"] == "Node" else e for e in ort_events()]
    result = read(ort_profile(events))
    assert (codes(result), result.summary.total) == ([code], 760_000)
    assert (rows(result) == {"conv": 600_000, "relu": 100_000}) == (code == "unit-mismatch")


def test_a_few_stalled_runs_part_the_mean_from_the_median(cli, folder):
    (folder / "p").write_text(ort_profile(ort_events([600] * 10 + [8200])))
    shown = cli("show", "p").out
    assert "takes 1.52 ms per profiled run (mean of 10)" in shown
    assert "The mean profiled run (1.52 ms) is 2.0x the median (760 us), because 1 of 10 runs" in shown


@pytest.mark.parametrize("order", [None, "ts"])
def test_a_profile_that_is_cut_anywhere_gives_only_whole_runs(order):
    events = ort_events([600] * 3)[1:]
    text = ort_profile(sorted(events, key=lambda event: event[order]) if order else events)
    counts = set()
    for end in range(len(text) // 2, len(text) - 2, 13):
        result = read(text[:end])
        assert (rows(result), codes(result)) == ({"conv": 600_000, "relu": 100_000}, ["truncated-trace"])
        counts.add(result.summary.runs)
    assert counts >= {1, 2}


def test_a_cut_off_gzip_file_gives_its_whole_runs():
    result = read(gzip.compress(ort_profile(ort_events([600] * 200)).encode())[:-900])
    assert 10 < result.summary.runs < 199
    assert (result.summary.total, codes(result)) == (760_000, ["truncated-trace"])


def test_a_profile_that_hit_its_cap_says_so(monkeypatch):
    monkeypatch.setattr(onnxruntime, "_EVENT_CAP", 14)
    result = read(ort_profile(ort_events()[:14]))
    assert (result.summary.runs, codes(result)) == (2, ["truncated-trace"])


NAMES = ['say "hi"', 'a"b', "back\\slash", "end\\", "bell\x07\ttab\nline", 'x", y', "naïve 卷积"]


@pytest.mark.parametrize("name", NAMES)
def test_names_that_were_not_escaped_lose_nothing(name):
    result = read(ort_profile(ort_events(name="NAME")).replace("NAME", name))
    assert (rows(result), codes(result)) == ({name: 600_000, "relu": 100_000}, [])
    trace = read(
        chrome_trace([span("cpu_op", "NAME", 0, 5), span("cpu_op", "b", 5, 2)]).replace("NAME", name)
    )
    assert (rows(trace), codes(trace)) == ({name: 5000, "b": 2000}, [])


@given(st.integers(20, 900), st.sampled_from([None, 2]), st.sampled_from(NAMES[:3]))
def test_the_result_does_not_depend_on_where_a_large_file_is_split(size, indent, name):
    text = json.dumps(ort_events(name="NAME"), indent=indent).replace("NAME", name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "_CHUNK", size)
        patch.setattr(event_stream, "_BATCH", size)
        result = read(text)
    assert (rows(result), result.summary.runs, codes(result)) == ({name: 600_000, "relu": 100_000}, 3, [])


def test_an_event_that_cannot_be_read_is_counted_and_placed():
    text = ort_profile(ort_events()).replace('"dur": 600', '"dur": six', 1)
    result = read(text)
    start = text.rindex("{", 0, text.index("six"))
    assert f"1 event could not be read, the first at byte {start:,}" in message(result, "truncated-trace")
    assert result.trace.skipped == {"that could not be read": 1}


def test_a_kernel_is_tied_to_its_launcher_and_its_step_waits_for_it(cli, folder):
    text = chrome_trace(torch_step(1, 1000, 1100) + torch_step(2, 2000, 2100))
    summary = (result := read(text)).summary
    assert rows(result) == {
        "gemm": 300e3,
        "aten::addmm": 80e3,
        "aten::linear": 50e3,
        "cudaLaunchKernel": 20e3,
    }
    assert (summary.operators[0].parent, summary.operators[0].provider) == ("aten::addmm", "GPU")
    assert (summary.runs, summary.total, summary.overlap, summary.unattributed) == (2, 400e3, 60e3, 10e3)
    (folder / "p").write_text(text)
    assert ["gemm", "aten::addmm", "300.0", "1"] in [
        line.split() for line in cli("show", "p").out.split("\n")
    ]


def test_a_thread_that_waits_through_several_steps_does_not_lengthen_the_first():
    waiting = span("python_function", "wait", 1190, 50_000, thread=2)
    trace = chrome_trace([*torch_step(1, 1000, 1100), *torch_step(2, 2000, 2100), waiting])
    assert read(trace).summary.total == 400_000


def test_a_gpu_that_lags_is_not_counted_in_several_steps():
    steps = [event for n in range(5) for event in torch_step(n, 200 * n, 50 + 1000 * n, kernel=1000)]
    assert read(chrome_trace(steps)).summary.total == 1_050_000


def test_begin_and_end_pairs_keep_nanoseconds_at_a_real_date():
    marks = [("B", "outer", "000.000"), ("B", "inner", "000.001"), ("E", "", "000.004"), ("E", "", "000.010")]
    events = ",".join(f'{{"ph":"{ph}","name":"{name}","ts":1700000000000{ts}}}' for ph, name, ts in marks)
    # A bare array may go without its closing bracket.
    result = read(f"[{events},")
    assert (rows(result), codes(result)) == ({"outer": 7, "inner": 3}, [])


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_events_with_the_same_times_the_inner_has_the_time(order):
    events = [
        span("cpu_op", "conv2d", 0, 100),
        span("cpu_op", "mkldnn", 0, 100),
        span("cpu_op", "empty", 1, 2),
    ]
    assert rows(read(chrome_trace(events[::order]))) == {"conv2d": 0, "mkldnn": 98_000, "empty": 2000}


def test_ids_that_are_written_with_a_point_still_match():
    text = chrome_trace(torch_step(1, 1000, 1100))
    assert read(json.dumps(json.loads(text, parse_int=float))).summary == read(text).summary


def test_the_steps_of_two_processes_are_not_mixed_in_silence():
    events = [event | {"pid": rank} for rank in (1, 2) for event in torch_step(rank, 1000 + rank, 1100)]
    assert "2 processes" in message(read(chrome_trace(events)), "mixed-runs")


def test_a_function_that_calls_itself_lasts_no_longer_than_the_run():
    calls = [span("", "f", 0, 100), span("", "f", 10, 80), span("", "g", 20, 50)]
    result = read(chrome_trace(calls))
    assert rows(result) == {"f": 50_000, "g": 50_000}
    assert [(row.name, row.total) for row in result.summary.remainders] == [("f", 100_000)]


def test_a_cut_off_torch_trace_drops_its_last_step():
    text = chrome_trace([event for n in (1, 2, 3) for event in torch_step(n, 1000 * n, 1000 * n + 100)])
    result = read(text[:-60])
    assert (result.summary.runs, result.summary.total, codes(result)) == (2, 400_000, ["truncated-trace"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (chrome_trace(torch_step(1, 0, 100)).replace('"schemaVersion": 1', '"schemaVersion": 2'), "newer"),
        (chrome_trace([]), "no complete run"),
        (ort_profile(ort_events()[:3]), "no complete run"),
        (chrome_trace([span("", "f", n, 9000 - 2 * n) for n in range(2100)]), "nest more than 2,000"),
        ('{"traceEvents": [{"ph": "X", "args": ' + "[" * 100_000 + "]" * 100_000 + "}]}", "nests too deeply"),
        (ort_profile(ort_events([600] * 600)).replace('"pid": 1', '"pid": ?'), "1,000 damaged events"),
    ],
    ids=range(6),
)
def test_a_bad_trace_is_refused(text, words):
    with pytest.raises(UsageError, match=words):
        read(text)
