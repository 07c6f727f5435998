"""The metrics that other tools state beside their times: shown, compared, gated and passed on."""

import json

import pytest

import truetick
from support import tool_outputs as tools
from support.commands import write
from support.results import measurement
from truetick.errors import UsageError
from truetick.results.metrics import MetricValue

PERF_TEST = tools.PERF_TEST + (
    "First inference time cost: 19 ms\nNumber of inferences per second: 130.7\n"
    "Peak working set size: 50000000 bytes\n"
)
TAILS = {"p90": 8e6, "p99": 8.5e6}
BENCHMARK_MODEL = """count=5 first=6072 curr=1400 min=1300 max=6072 avg=1396.93 std=20
count=50 first=1800 curr=1810 min=1700 max=1900 avg=1817.43 std=20
Inference timings in us: Init: 32314, First inference: 6072, Warmup (avg): 1396.93, Inference (avg): 1817.43
Memory footprint delta from the start of the tool (MB): init=26 overall=27.5
Overall peak memory footprint (MB) via periodic monitoring: 32.5
"""
HYPERFINE = json.dumps({"results": [{"command": "a", "times": [0.5, 0.6], "user": 0.25, "system": 0.125}]})


def google(**counters):
    row = {"name": "net", "family_index": 0, "iterations": 20, "real_time": 7.5, "time_unit": "ms"}
    rows = [row | {"cpu_time": cpu} | counters for cpu in (3.0, 4.0)]
    return json.dumps({"context": {"num_cpus": 2}, "benchmarks": rows}, indent=1)


def metrics_in(text):
    return {
        metric.name: metric.value for metric in truetick.load(write("out.txt", text)).summary.metrics or ()
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (tools.TRTEXEC_LOG, TAILS | {"throughput": 133}),
        (tools.BENCHMARK_APP, {"load": 210.4e6, "first-run": 19.2e6, "throughput": 131.15}),
        (tools.BENCHMARK_REPORT, {"load": 210.4e6, "throughput": 131.15}),
        (tools.BENCHMARK_REPORT.replace(";210.40", "; 2.104E+02"), {"load": 210.4e6, "throughput": 131.15}),
        (tools.BENCHMARK_REPORT[:-3], {"load": 210.4e6}),
        (tools.BENCHMARK_REPORT.replace(".", ","), {}),
        (
            PERF_TEST,
            TAILS
            | {
                "load": 310e6,
                "first-run": 19e6,
                "throughput": 130.7,
                "memory": 5e7,
                "p95": 8.2e6,
                "p99.9": 9.5e6,
            },
        ),
        (tools.LITERT_RESULTS, {"load": 31e6, "first-run": 19.2e6, "p95": 8.2e6}),
        (tools.LITERT_JSON, {"load": 31e6}),
        (tools.LOADGEN + "QPS w/o loadgen overhead        : 131.15\n", TAILS | {"throughput": 131.15}),
        (
            BENCHMARK_MODEL,
            {"load": 32_314e3, "first-run": 6072e3, "memory": 32.5 * 2**20, "memory-growth": 27.5 * 2**20},
        ),
        (HYPERFINE, {"cpu": 375e6}),
        (
            google(items_per_second=24.5, flops=8.0, memory=2.0),
            {"cpu": 3.5e6, "throughput": 24.5, "flops": 8, "counter.memory": 2},
        ),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_file_keeps_what_its_tool_states(folder, text, expected):
    assert metrics_in(text) == pytest.approx(expected)


def test_a_figure_that_occurs_twice_is_left_out(folder):
    assert "load" not in metrics_in("[ INFO ] Compile model took 5.00 ms\n" + tools.BENCHMARK_APP)


@pytest.fixture
def files(folder):
    return write("old.txt", PERF_TEST), write("new.txt", PERF_TEST.replace("50000000", "60000000"))


def test_two_files_show_a_change_with_no_interval_and_no_verdict(cli, files):
    (change,) = truetick.compare(*files).summary.comparisons
    (memory,) = (metric for metric in change.metrics if metric.name == "memory")
    assert (memory.ratio, memory.low, memory.high, memory.verdict) == (
        pytest.approx(1.2),
        None,
        None,
        "undecided",
    )
    assert "peak memory 50.0 MB 60.0 MB +20%" in " ".join(cli("compare", *files).out.split())


@pytest.mark.parametrize(
    ("flag", "value", "status"),
    [
        ("--fail-above", "memory=10%", 1),
        ("--fail-above", "memory=20%", 0),
        ("--budget", "memory=55MB", 1),
        ("--budget", "p99=9ms", 0),
        ("--budget", "throughput=140/s", 1),
    ],
)
def test_stated_figures_are_gated_as_they_stand(cli, files, flag, value, status):
    outcome = cli("compare", *files, flag, value, "--strict", "-o", "result.json")
    assert outcome.status == status
    assert "cannot allow for their noise" in " ".join(outcome.out.split())
    (change,) = truetick.load("result.json").summary.comparisons
    (judged,) = [*change.all_gates, *(change.budgets or ())]
    assert (judged.low, judged.high) == (None, None)


def test_a_limit_on_a_stated_time_is_undecided(files):
    (change,) = truetick.compare(*files, fail_above={"p95": "1%"}).summary.comparisons
    assert change.outcome == "undecided"


def test_the_medians_that_a_tool_states_have_no_percentiles(files):
    with pytest.raises(UsageError, match=r"hides its p99\. Choose from: .*reported-p99"):
        truetick.bench(cmd="cat old.txt", times_from="stdout", runs=3, budget={"p99": "9ms"})


def test_a_metric_that_is_missing_or_has_no_direction_is_refused(files):
    with pytest.raises(UsageError, match=r"do not both hold the metric 'cpu'. Choose from: .*memory"):
        truetick.compare(*files, fail_above={"cpu": "5%"})
    counted = write("a.json", google(flops=8.0)), write("b.json", google(flops=9.0))
    with pytest.raises(UsageError, match="whether more or less of 'flops' is better"):
        truetick.compare(*counted, fail_above={"flops": "5%"})


@pytest.mark.parametrize(("limit", "outcome"), [("5%", "regressed"), ("20%", "undecided"), ("40%", "passed")])
def test_saved_measurements_are_gated_by_their_own_intervals(folder, limit, outcome):
    for name, value in (("old", 100e6), ("new", 120e6)):
        result = measurement()
        result.summary.metrics = [
            MetricValue(name="memory", unit="bytes", value=value, low=value - 5e6, high=value + 5e6)
        ]
        result.save(f"{name}.json")
    (change,) = truetick.compare("old.json", "new.json", fail_above={"memory": limit}).summary.comparisons
    assert (change.outcome, change.gate.low, change.gate.high) == (
        outcome,
        pytest.approx(115 / 105),
        pytest.approx(125 / 95),
    )


def test_a_command_that_times_itself_passes_them_on(files):
    budget = {"load": "1s", "reported-p99": "9ms"}
    summary = truetick.bench(cmd="cat old.txt", times_from="stdout", runs=3, budget=budget).summary
    found = {metric.name: metric.value for metric in summary.metrics}
    expected = {"load": 310e6, "first-run": 19e6, "reported-p99": 8.5e6, "reported-throughput": 130.7}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert [each.outcome for each in summary.budgets] == ["passed", "passed"]
