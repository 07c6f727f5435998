"""On a made-up machine that does 100 FLOPs and moves 10 bytes in a nanosecond."""

import math
import time
from pathlib import Path

import exports
import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick
from support.results import profile_of
from support.runtimes import require, write_cnn
from truetick.analysis.roofline.rating import counted_rows, rate_operators
from truetick.errors import WorkloadError
from truetick.measure.best_rates import add_roofline
from truetick.results.document import Finding
from truetick.results.profile import Roofline
from truetick.results.trace import Operator, OperatorWork

MS = 10**6


@pytest.fixture
def cache(folder, monkeypatch):
    monkeypatch.setenv("TRUETICK_CACHE", str(folder / "cache"))
    return folder / "cache"


class Machine:
    def __init__(self, slowdown=1, disturbed=False):
        self.slowdown, self.disturbed, self.probes = slowdown, disturbed, []

    def time_probe(self, probe):
        self.probes.append(probe)
        first, second = math.prod(probe.first), math.prod(probe.second)
        if probe.kind == "add":
            ns = 12 * first / 10
        else:
            ns = max(2 * second * (784 if probe.kind == "conv" else probe.first[0]) / 100, 4 * second / 5)
        return [round(ns * self.slowdown * factor) for factor in ((1, 3, 3) if self.disturbed else (1, 1, 1))]


def made(*operators):
    """Each is a name, its work and its time."""
    operators = operators or (
        ("Conv", OperatorWork(400 * MS, MS, precision="float32"), 5 * MS),
        ("LRN", OperatorWork(MS, MS), 2 * MS),
        ("Mystery", None, MS),
    )
    events, now = [], 0
    for index, (*_, length) in enumerate(operators):
        events.append((index, now, now + length))
        now += length
    return profile_of([Operator(name=n, type=n, work=work) for n, work, _ in operators], [(0, now, events)])


def rated(machine, result=None):
    result = result or made()
    add_roofline(result, machine)
    return result


def figures(result):
    return [(row.bound, row.efficiency and round(row.efficiency, 3)) for row in result.summary.operators]


RIGHT = [("compute", 0.8), ("memory", 0.05), (None, None)]


def test_the_ranking_is_by_time_to_win_and_survives_saving(cache, cli):
    result = rated(Machine())
    assert figures(result) == RIGHT
    result.save("result.json")
    text = " ".join(cli("show", "result.json", "--html", "page.html", "--csv", "rows.csv").out.split())
    assert "LRN 1.900 2.000 memory 0.5 GB/s 5.0% Conv 1.000 5.000 compute 80 GFLOP/s 80%" in text
    assert "100 GFLOP/s in float32 and 10 GB/s" in text
    assert "Not rated: 12% of the time, in Mystery." in text
    assert "FLOPs and bytes, by operator" in Path("page.html").read_text()
    assert "400000000.0,1000000.0,compute" in Path("rows.csv").read_text()


def test_rates_are_measured_once_for_each_setup(cache):
    rated(Machine())
    assert (figures(rated(again := Machine())), again.probes) == (RIGHT, [])
    for change in (
        lambda subject: setattr(subject, "threads", 4),
        lambda subject: setattr(subject, "runtime", "another"),
        lambda subject: setattr(subject.settings, "on", "ssh://board"),
        lambda subject: setattr(subject.environment.machine, "cpu", "another"),
    ):
        change((result := made()).subject)
        assert figures(rated(Machine(1 / 2), result))[0] == ("compute", 0.4)


def test_low_rates_give_no_figures_and_are_replaced_at_the_next_profile(cache):
    first = rated(Machine(slowdown=4))
    assert figures(first) == [(None, None)] * 3
    assert [finding.code for finding in first.findings] == ["above-roofline"]
    assert figures(rated(Machine())) == RIGHT


@pytest.mark.parametrize(("disturbed", "seconds"), [(True, 3600), (False, 8 * 24 * 3600)])
def test_cached_rates_expire(cache, monkeypatch, disturbed, seconds):
    assert rated(Machine(1.2, disturbed)).summary.roofline.quiet != disturbed
    later = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: later)
    assert figures(rated(Machine())) == RIGHT


def test_a_busy_machine_does_not_lower_what_was_seen_before(cache, monkeypatch):
    rated(Machine(disturbed=True))
    later, result = time.time() + 3600, made()
    monkeypatch.setattr(time, "time", lambda: later)
    result.findings.append(Finding("busy-machine", "warning", ""))
    assert (figures(rated(Machine(1.2), result)), result.summary.roofline.quiet) == (RIGHT, False)


def test_a_damaged_or_unusable_cache_only_costs_a_measurement(cache, monkeypatch):
    rated(Machine())
    (file,) = cache.glob("rates/*/rates.json")
    file.write_text('{"float32": ')
    assert figures(rated(Machine())) == RIGHT
    monkeypatch.setenv("TRUETICK_CACHE", str(file))
    assert figures(rated(Machine())) == RIGHT


def test_a_failed_probe_loses_no_profile(cache):
    class Broken:
        def time_probe(self, probe):
            raise WorkloadError("Out of memory.")

    result = rated(Broken())
    assert ([f.code for f in result.findings], result.summary.operators[0].flops) == (["no-roofline"], 4e8)


def test_a_gpus_launch_times_are_not_rated(cache):
    (result := made()).subject.settings.device = "cuda:0"
    assert figures(rated(Machine(), result)) == [(None, None)] * 3


def test_weights_that_only_fit_a_cache_one_by_one_are_held_to_main_memory():
    layer = OperatorWork(2**20, 2**21, 2**21, "float32")
    for layers, efficiency in ((1, 0.1), (64, 1)):
        result = made(*((f"fc{n}", layer, 2**21 // 10) for n in range(layers)))
        roofline = Roofline({"float32": 1e11}, {2**19: 1e11, 2**27: 1e10})
        rate_operators(result.summary, counted_rows(result.summary, result.trace), roofline)
        assert figures(result)[0] == ("memory", efficiency)


AMOUNTS = st.integers(1, 10**9)


@given(st.lists(st.tuples(AMOUNTS, AMOUNTS, AMOUNTS), min_size=1, max_size=4), st.floats(0.5, 3))
def test_efficiency_and_headroom_stay_in_range(operators, overhead):
    result = made(
        *((f"op{n}", OperatorWork(f, b, b // 2, "int8"), t) for n, (f, b, t) in enumerate(operators))
    )
    result.summary.overhead = overhead
    rows = counted_rows(result.summary, result.trace)
    rate_operators(result.summary, rows, Roofline({"int8": 1e11}, {2**19: 1e11, 2**22: 1e10}))
    for row in result.summary.operators:
        assert row.bound is None or (0 < row.efficiency <= 1 and 0 <= row.headroom <= row.time)


#: Of the example CNN.
CONVOLUTIONS = [2 * 62 * 62 * 16 * 27, 2 * 60 * 60 * 16 * 144]


@pytest.mark.parametrize(
    "runtime",
    [
        "onnxruntime",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("openvino", "litert", "torch")),
    ],
)
def test_each_runtime_counts_the_same_work_and_runs_its_probes(cache, runtime):
    option = {"xnnpack": "off"} if runtime == "litert" else {}
    result = truetick.profile(write_cnn(runtime, "."), **require(runtime), threads=1, runs=2, option=option)
    operators = result.summary.operators
    assert sorted(o.flops for o in operators if "conv" in o.type.lower() and o.flops) == CONVOLUTIONS
    assert not any(o.flops or o.bound for o in operators if "cumsum" in o.type.lower())
    (file,) = cache.glob("rates/*/rates.json")
    assert '"float32"' in file.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["onnxruntime", "openvino", "litert"])
def test_inputs_of_several_sizes_give_no_counts(cache, runtime):
    settings = require(runtime)
    if runtime == "litert":
        exports.write_litert(model := "cnn.tflite", batch=-1)
        settings["option"] = {"xnnpack": "off"}
    else:
        onnx.save(exports.onnx_model(batch="n"), model := "cnn.onnx")
    Path("inputs").mkdir()
    for batch in (1, 3):
        np.save(f"inputs/{batch}.npy", np.ones((batch, *exports.SHAPE[1:]), np.float32))
    result = truetick.profile(model, **settings, threads=1, runs=4, input={"x": "inputs"})
    assert [o.flops for o in result.summary.operators if "conv" in o.type.lower()] == [None, None]
