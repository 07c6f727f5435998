"""The output of benchmark programs: summaries, suites and tables of operators."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import tool_outputs as tools
from support.commands import codes
from support.recordings import level, message, read, rows
from truetick import UsageError
from truetick.importers.detect import run_times


def levels(suite):
    return {result.subject.label: result.summary.level for result in suite.results}


@pytest.mark.parametrize("name", tools.SUMMARIES)
def test_a_summary_has_no_samples_and_no_interval(name):
    text, expected = tools.SUMMARIES[name]
    result = read(text)
    summary = result.summary
    assert (summary.level, summary.count, summary.low, summary.high) == (expected, 400, None, None)
    assert (result.processes, codes(result)) == ([], [])


def test_a_mean_is_not_called_a_median(cli, folder):
    (folder / "a").write_text(tools.PERF_TEST_OLD)
    assert "(mean; no interval)" in cli("show", "a").out
    summary = cli("show", "a", "--json").json["summary"]
    assert (summary["mean"], summary["median"], summary["min"]) == (7_625_000, None, None)


@pytest.mark.parametrize("name", tools.SUMMARIES)
@given(st.data())
def test_a_label_that_is_reworded_never_gives_another_figure(name, data):
    text = tools.SUMMARIES[name][0]
    words = sorted(set(re.findall(r"[A-Za-z]{3,}", text)))
    for word in data.draw(st.sets(st.sampled_from(words), min_size=1, max_size=3)):
        text = text.replace(word, data.draw(st.text("qxzjk", min_size=3, max_size=6)))
    try:
        summary = read(text).summary
    except UsageError:
        return
    assert summary.median in (None, 7_500_000)
    assert summary.mean in (None, 7_620_000, 7_625_000)


@pytest.mark.parametrize("text", [tools.TRTEXEC_LOG, tools.TRTEXEC_7], ids=["new", "old"])
def test_trtexecs_compute_time_is_offered(text):
    assert any("--pick 'GPU Compute Time'" in note for note in read(text).subject.notes)
    assert read(text, pick="GPU Compute Time").summary.median == 6_500_000


def test_trtexecs_layers_and_its_summary_in_one_log():
    text = tools.TRTEXEC_LOG + tools.TRTEXEC_LAYERS
    assert (level(read(text)), level(read(text, pick="latency"))) == (2_000_000, 7_500_000)


def test_a_layer_is_as_exact_as_its_total_allows():
    assert rows(read(tools.TRTEXEC_7_LAYERS))["Softmax 1.25"] == 4000


def test_a_log_of_several_starts_is_not_pooled():
    suite = read(tools.PERF_TEST_OLD + tools.PERF_TEST_OLD.replace("7.625", "9.5"))
    assert list(levels(suite).values()) == [7_625_000, 9_500_000]


def test_another_percentile_in_the_medians_place_is_no_median():
    log = tools.BENCHMARK_APP.replace("Median: ", "90 percentile: ")
    report = tools.BENCHMARK_REPORT.replace("latency (ms)", "latency (90 percentile) (ms)")
    for summary in (read(log).summary, read(report).summary):
        assert (summary.median, summary.p90, summary.mean) == (None, 7_500_000, 7_620_000)


def test_what_a_tool_says_against_its_own_result_is_passed_on():
    assert "INVALID" in message(read(tools.LOADGEN.replace("VALID", "INVALID")), "tool-warning")
    assert "FAILED" in message(read(tools.TRTEXEC_LOG + "&&&& FAILED TensorRT.trtexec\n"), "tool-warning")


def test_a_summary_with_too_few_digits_says_so():
    coarse = re.sub(r"\d+\.\d\d ms", "0.02 ms", tools.LITERT_RESULTS)
    assert codes(read(coarse)) == ["coarse-times"]


@pytest.mark.parametrize("name", tools.SUITES)
def test_several_benchmarks_are_a_suite_from_which_one_can_be_picked(name):
    text = tools.SUITES[name][0]
    found = levels(read(text))
    assert list(found.values()) == pytest.approx([7_500_000, 40_500_000])
    assert {label: level(read(text, pick=label)) for label in found} == found
    with pytest.raises(UsageError, match="--pick absent does not match exactly one"):
        read(text, pick="absent")


def test_googles_statistics_are_no_repetitions():
    for text in (tools.GOOGLE_JSON, tools.GOOGLE_TABLE):
        assert run_times(read(text, pick="small")) == [7_250_000, 7_500_000, 9_500_000]
    output = json.loads(tools.GOOGLE_JSON)
    output["benchmarks"] = [row for row in output["benchmarks"] if row["run_type"] == "aggregate"]
    summary = read(json.dumps(output), pick="small").summary
    assert (summary.median, summary.mean) == (None, pytest.approx(8_083_333))


def test_googles_csv_after_a_spreadsheet_has_separated_thousands():
    assert level(read(tools.GOOGLE_CSV.replace("40500", '"40,500"'), pick="large")) == 40_500_000


def test_a_benchmark_that_failed_does_not_cost_the_others():
    suite = read(tools.google_json({"fine": ("ns", [0.5, 0.75, 1.0]), "broken": ("ns", "no model")}))
    assert levels(suite) == {"fine": 0.75}
    assert [(each.workload, "no model" in each.message) for each in suite.failures] == [("broken", True)]


def test_llama_benchs_tests_are_named_by_what_was_varied():
    first = tools.LLAMA_TESTS[0]
    tests = [first, first | {"n_threads": 4}, first | {"n_gen": 8, "n_depth": 64}]
    names = ["pp30 n_threads=2", "pp30 n_threads=4", "pp30+tg8 @ d64 n_threads=2"]
    logged = "".join(f"template: {{% if x %}}\n{json.dumps(test)}\n" for test in tests)
    assert list(levels(read(logged))) == names
    assert list(levels(read(tools.LLAMA_TABLE.replace("pp30", "pp 30 @ d64")))) == ["pp30 @ d64", "tg81"]


def test_torchs_total_includes_the_rows_that_it_dropped():
    result = read(tools.TORCH_TABLE)
    assert (result.summary.runs, rows(result)["aten::conv2d"]) == (4, 1_400_000)
    assert rows(result)["rows that the table leaves out"] == 100_000


def test_torchs_kernels_are_counted_once():
    table = """Name  Self CPU %  Self CPU  CPU total %  CPU total  Self CUDA  CUDA total  # of Calls
aten::mm  100.00%  1.000ms  100.00%  1.000ms  6.000ms  6.000ms  2
void blas::gemm<float>(int)  0.00%  0.000us  0.00%  0.000us  6.000ms  6.000ms  2
Self CPU time total: 1.000ms
Self CUDA time total: 6.000ms
"""
    assert (rows(read(table)), rows(read(table, pick="CPU"))) == ({"gemm": 6e6}, {"aten::mm": 1e6})


@pytest.mark.slow
def test_a_real_table_of_torch():
    torch = pytest.importorskip("torch", reason="needs PyTorch: pip install torch")
    layer, batch = torch.nn.Linear(8, 8), torch.ones(2, 8)
    with torch.profiler.profile(record_shapes=True, profile_memory=True) as profiler:
        for _ in range(3):
            with torch.profiler.record_function("predict"):
                layer(batch)
    averages = profiler.key_averages(group_by_input_shape=True)
    result = read(averages.table(sort_by="cpu_time_total", row_limit=4))
    assert result.summary.runs == 3
    assert 3 * level(result) == pytest.approx(1000 * averages.self_cpu_time_total, rel=0.002)


def test_the_inspectors_rows_are_not_counted_with_those_around_them():
    result = read(tools.INSPECTOR)
    assert rows(result) == {"addmm.out": 1_250_000, "Convolution #1": 500_000}
    assert run_times(result) == [1_750_000, 2_000_000, 2_250_000]


def test_ncnns_layers_repeat_for_each_run():
    result = read(tools.NCNN_LAYERS + tools.NCNN_LAYERS.replace("1.25", "2.25"))
    assert run_times(result) == [2_000_000, 3_000_000]


def test_nsys_kernels_that_are_missing_show_in_the_shares():
    assert rows(read(tools.NSYS_CSV)) == {"mix": 1_500_000, "scale": 500_000}
    assert codes(read(tools.NSYS_CSV.rsplit("\n", 2)[0])) == ["totals-disagree"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (tools.LOADGEN.replace("SingleStream", "Offline"), "Run SingleStream"),
        (tools.TRTEXEC_LOG.replace("median = 7.5 ms", "median = 7.5 qs"), "known unit"),
        (tools.BENCHMARK_APP.replace("7.25", "8.25"), "contradict each other"),
        (tools.BENCHMARK_APP.partition("[ INFO ] Count")[0], "no summary"),
        (tools.NSYS_TABLE.partition("\n\n")[0], "cuda_gpu_kern_sum"),
        (tools.TORCH_TABLE.replace("5.00%  400", "-5.00%  -400"), "with_stack"),
        (tools.TORCH_TABLE * 2, "several tables"),
        (tools.NCNN_LAYERS + tools.NCNN_LAYERS.replace("head", "tail"), "different operators"),
        # Cut down to one column, with no names left to tell the rows apart.
        (json.dumps([{"avg_ns": test["avg_ns"]} for test in tools.LLAMA_TESTS]), "whole output"),
        ("model_filename,n_prompt,n_gen,avg_ns\nm,30,0,75\nm,0,81,40\n,30,81,115\n", "such as a total"),
        ("build_commit,test_time,n_prompt,n_gen,avg_ns\nc,t,30,0,75\nTotal,,30,0,75\n", "such as a total"),
        (tools.INSPECTOR.replace("event_name", "what"), "Provide all of"),
        ("p50 (ms)\n0.5\n1.25\n1.3\n", "whole output"),
        ("Total Time (ns)\n1500000\n500000\n", "whole output"),
        ('[{"real_time": 7.25}, {"real_time": 40100}]', "provide the whole output"),
    ],
    ids=range(15),
)
def test_what_would_give_a_wrong_figure_is_refused(text, words):
    with pytest.raises(UsageError, match=words):
        read(text)
