"""LiteRT, TFLite Micro, trtexec, OpenVINO, TVM, hyperfine and pyperf."""

import csv
import io
import json
import subprocess

import pytest

from support import recordings as files
from support.commands import codes, require_program
from support.recordings import level, message, read, rows
from truetick import UsageError

TFLM_ROWS = {"CONV_2D #0": 7000, "CONV_2D #1": 2000, "FULLY_CONNECTED #2": 900, "SOFTMAX #3": 100}
TVM_ROWS = {"fused_nn_conv2d_add_1": 1.5e6, "fused_nn_softmax": 0.3e6}
LITERT_ROWS = {"[stem/conv]:0": 3e6, "[head, sum]:1": 1e6}


@pytest.mark.parametrize(
    ("name", "expected", "unattributed", "runs"),
    [
        ("litert log", LITERT_ROWS, 0.2e6, 50),
        ("litert csv", LITERT_ROWS, 0, 50),
        ("tflm log", TFLM_ROWS, 0, 1),
        ("tflm csv", TFLM_ROWS, 0, 1),
        ("tflm tags", {"CONV_2D": 9000, "FULLY_CONNECTED": 900, "SOFTMAX": 100}, 0, 1),
        ("trtexec profile", {"Conv_0 + Relu_1": 0.75e6, "/head/Gemm": 0.25e6}, 0, 20),
        ("openvino", {"stem": 1.25e6, "head": 0.5e6}, 0, 1),
        ("tvm table", TVM_ROWS, 0.2e6, 1),
        ("tvm json", TVM_ROWS, 0.2e6, 1),
        ("tvm csv", TVM_ROWS, 0, 1),
        ("tvm debug", {"conv": 750_500, "split": 249_500}, 0, 1),
    ],
)
def test_a_table_gives_its_rows(name, expected, unattributed, runs):
    result = read(files.FILES[name][0])
    assert (rows(result), result.summary.unattributed, result.summary.runs) == (expected, unattributed, runs)
    assert set(codes(result)) <= {"unknown-tick-rate"}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("litert log", " 3.000", " 2.000"),
        ("tflm tags", "9000", "18000"),
        ("trtexec profile", '"percentage" : 25', '"percentage" : 5'),
        ("openvino", "1.750;1.750", "2.750;2.750"),
        ("tvm table", "1,500.00", "1,100.00"),
        ("tvm json", "2000.0", "900.0"),
        ("tvm debug", "1000.0", "1300.0"),
    ],
)
def test_rows_that_disagree_with_their_total_are_flagged(name, old, new):
    assert "totals-disagree" in codes(read(files.FILES[name][0].replace(old, new)))


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("litert log", "Timings ("),
        ("tflm tags", "SOFTMAX"),
        ("openvino", "head"),
        ("tvm table", "fused_nn_s"),
    ],
)
def test_a_table_without_its_last_lines_is_flagged(name, before):
    assert "truncated-trace" in codes(read(files.FILES[name][0].partition(before)[0]))


def test_rows_in_another_unit_than_their_total_are_converted():
    result = read(files.TVM_JSON.replace("2000.0", "2.0"))
    assert rows(result) == {name: time / 1000 for name, time in TVM_ROWS.items()}
    assert codes(result) == ["unit-mismatch"]


def resaved(text, delimiter=",", quoting=csv.QUOTE_MINIMAL, change=lambda row: row):
    table = csv.reader(text.splitlines(), delimiter=";" if ";" in text else ",", skipinitialspace=True)
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter, quoting=quoting).writerows(map(change, table))
    return saved.getvalue()


SPREADSHEETS = {
    "quoted": {"quoting": csv.QUOTE_ALL},
    "tabs": {"delimiter": "\t"},
    "decimal commas": {"delimiter": ";", "change": lambda row: [c.replace(".", ",") for c in row]},
    "empty columns": {"change": lambda row: [*row, "", ""]},
    "reversed": {"change": lambda row: row[::-1]},
    "capitals": {"change": lambda row: [cell.upper() for cell in row]},
}


@pytest.mark.parametrize("how", SPREADSHEETS)
@pytest.mark.parametrize("name", ["openvino", "tvm csv", "tflm csv", "tflm tags", "hyperfine csv", "column"])
def test_a_csv_that_a_spreadsheet_saved_gives_the_same(name, how):
    text, expected = files.FILES[name]
    result = read("Results of Monday\n\n" + resaved(text, **SPREADSHEETS[how]))
    assert (level(result), codes(result)) == (expected, codes(read(text)))


@pytest.mark.parametrize("how", ["quoted", "decimal commas", "empty columns"])
def test_so_does_literts(how):
    tables, mark, totals = files.LITERT_CSV.replace(" 3,", " 2.75,").partition("Number of")
    result = read(resaved(tables, **SPREADSHEETS[how]) + mark + totals)
    assert sorted(rows(result).values()) == [1e6, 2.75e6]


def test_a_total_that_was_added_to_tvms_csv_is_no_operator():
    assert rows(read(files.TVM_CSV + "Total,3,,1800,,90\n")) == TVM_ROWS


def test_literts_mean_is_of_one_call():
    result = read(files.LITERT_CSV.replace("3, 75%, 100%, 0, 1", "1.5, 75%, 100%, 0, 2"))
    assert (rows(result), result.summary.operators[0].calls, codes(result)) == (LITERT_ROWS, 2, [])


def test_a_delegates_own_operators_stand_in_its_place():
    delegated = files.LITERT_CSV.replace("CONV_2D", "TfLiteGpuDelegateV2")
    internal = "DelegateOpInvoke, 2.6, 2.5, 100%, 100%, 0, 1, Delegate/convolution:0\n"
    apart = read(f"{delegated}Delegate internal:\n=== Run Order ===\n{internal}\n=== Top by Time ===\n")
    beside = read(files.LITERT_SUMMARY + delegated.replace("\nSum", f"\n{internal}Sum"))
    for result, unattributed in ((apart, 0.5e6), (beside, 0.7e6)):
        assert rows(result) == {"Delegate/convolution:0": 2.5e6, "[head, sum]:1": 1e6}
        assert (result.summary.unattributed, result.summary.types[0].type) == (unattributed, "convolution")


def test_literts_warm_up_is_not_taken_for_the_benchmark():
    summary = read(files.LITERT_SUMMARY).summary
    assert (summary.count, summary.mean, summary.low) == (50, 4.2e6, None)
    with pytest.raises(UsageError, match="ends before the benchmark did"):
        read(files.LITERT_SUMMARY.partition("INFO: count=50")[0])


def test_the_closing_line_that_literts_android_app_logs_gives_a_mean():
    result = read("E/tflite  (4242): " + files.LITERT_SUMMARY.rpartition("INFO: ")[2])
    assert result.summary.total == 4.2e6
    assert [(m.name, m.value) for m in result.summary.metrics][:2] == [("load", 3.1e6), ("first-run", 9e6)]


@pytest.mark.parametrize("tag", ["model", "Inference"])
def test_a_programs_own_lines_of_ticks_are_runs_and_not_operators(tag):
    result = read("".join(f"{tag} took {ticks} ticks (2 ms).\n" for ticks in (2400, 2500, 2600)))
    assert (result.summary.count, result.summary.median, result.summary.unit) == (3, 2500, "ticks")


def test_tflm_stays_in_ticks_until_it_is_given_a_rate():
    result = read(files.TFLM_LOG)
    assert result.summary.unit == "ticks"
    assert "suggest a tick rate of 875 kHz to 1 MHz" in result.subject.notes[-1]
    assert read(files.TFLM_LOG, tick_rate="2MHz").summary.total == 5e6


def test_tflm_forms_repeat_one_another_and_logs_repeat_runs():
    assert rows(read(files.TFLM_LOG + files.TFLM_TAGS)) == TFLM_ROWS
    cut = read(files.TFLM_LOG * 3 + files.TFLM_LOG.partition("FULLY")[0])
    assert (rows(cut), cut.summary.runs) == (TFLM_ROWS, 3)
    assert "truncated-trace" in codes(cut)


def test_tflm_says_where_it_cannot_tell_runs_from_layers():
    def log(*tags):
        return read("".join(f"{tag} took 100 ticks (0 ms).\n" for tag in tags * 5))

    classifier = log("FULLY_CONNECTED", "FULLY_CONNECTED", "SOFTMAX").summary
    assert (classifier.runs, classifier.total) == (5, 300)
    plain = log("FULLY_CONNECTED", "RELU")
    assert (plain.summary.runs, plain.summary.total) == (1, 1000)
    assert any("all 10 are taken as one run" in note for note in plain.subject.notes)


def test_a_second_model_in_a_tflm_log_is_not_dropped_in_silence():
    result = read(files.TFLM_CSV + '"Event","Tag","Ticks"\n0,ADD,5\n1,MUL,6\n')
    assert rows(result) == TFLM_ROWS
    assert "1 of 2 runs" in message(result, "mixed-runs")


def test_ticks_with_points_between_thousands_are_refused():
    with pytest.raises(UsageError, match="may separate thousands"):
        read(files.TFLM_CSV.replace("7000", "7.000"))


def test_a_total_that_was_added_to_hyperfines_csv_is_no_command():
    result = read(files.HYPERFINE_CSV + "Total,0.0026,,,,,,\n")
    assert result.summary.median == 2.5e6
    assert any("1 row of totals" in note for note in result.subject.notes)


def test_tflm_rows_that_overflowed_or_never_ended():
    signed = read(files.TFLM_CSV.replace("7000", "-1294967296"))
    assert (rows(signed)["CONV_2D #0"], codes(signed)[0]) == (3e9, "counter-wrap")
    unended = read(files.TFLM_CSV.replace("7000", "4294967295"))
    assert (unended.summary.total, codes(unended)[0]) == (3000, "impossible-sample")


def test_tflm_with_no_clock_is_no_measurement():
    assert codes(read("CONV_2D took 0 ticks (0 ms).\nSOFTMAX took 0 ticks (0 ms).\n")) == ["dead-clock"]


@pytest.mark.parametrize(
    "text",
    [
        files.TFLM_LOG.replace("2000", "2#00"),
        files.TFLM_CSV.replace("1,CONV_2D,2000\n", ""),
        files.TFLM_CSV.replace("SOFTMAX,100", "SOFTMAX,1#0"),
    ],
    ids=range(3),
)
def test_a_row_that_a_serial_line_garbled_or_lost_is_counted(text):
    assert "1 row of the profiler could not be read" in message(read(text), "truncated-trace")


def test_a_tvm_report_of_counters_is_not_time():
    with pytest.raises(UsageError, match="not time"):
        read("Name     perf::CYCLES\nfused_a     1,570,698\n----------\nSum         1,570,698\n")


def test_a_tvm_mean_that_a_wrap_spoilt_is_flagged():
    text = files.TVM_SUMMARY.replace("2.6000", "288230308.75").replace("3.0000", "230584247264.6")
    assert codes(read(text)) == ["impossible-sample"]


def test_pyperfs_processes_are_its_evidence():
    result = read(files.PYPERF)
    assert (result.summary.processes, result.summary.batch, result.summary.max) == (3, 8, 3e6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (files.PYPERF.replace('"1.0"', '"2.0"'), "Upgrade"),
        (files.PYPERF.replace("second", "byte"), "not times"),
        (files.HYPERFINE.replace("{", '{"schema_version": 2, ', 1), "newer hyperfine"),
        (files.LITERT_LOG * 2, "several runs"),
        (files.TRTEXEC_PROFILE[:-30], "cut off"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_whole_is_refused(text, words):
    with pytest.raises(UsageError, match=words):
        read(text)


def test_real_exports_of_hyperfine(folder):
    require_program("hyperfine", "hyperfine")
    exports = ["--export-json", "a.json", "--export-csv", "a.csv"]
    subprocess.run(["hyperfine", "-Ni", "-r3", *exports, "true", "false"], check=True, capture_output=True)
    stated = [1e9 * entry["median"] for entry in json.loads((folder / "a.json").read_text())["results"]]
    for name in ("a.csv", "a.json"):
        suite = read((folder / name).read_bytes())
        assert [result.summary.median for result in suite.results] == pytest.approx(stated, abs=1)
    assert [(finding.code, finding.about) for finding in suite.findings] == [("mixed-runs", "false")]
