"""What people paste from a terminal, where the number nearest to a unit is often not a run's time."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.commands import codes
from support.recordings import level, read
from truetick import UsageError
from truetick.importers.common.hints import Hints
from truetick.importers.times.matched import matched_times

MS = 1e6
HYPERFINE = """\
Benchmark 1: ./a
  Time (mean \xb1 \u03c3):     102.3 ms \xb1   1.2 ms    [User: 98.1 ms, System: 3.9 ms]
  Range (min \u2026 max):   100.9 ms \u2026 105.8 ms    28 runs

Benchmark 2: ./b --fast
  Time (mean \xb1 \u03c3):      1.023 s \xb1  0.012 s    [User: 0.981 s, System: 0.039 s]
  Range (min \u2026 max):    1.009 s \u2026  1.058 s    10 runs

Summary
  ./a ran
   10.00 \xb1 0.17 times faster than ./b --fast
"""


@pytest.mark.parametrize(
    "text",
    [
        "latency: 12.3 \xb1 0.4 ms",
        "12.3 +/- 0.4 ms",
        "latency_ms=12.3\xb10.4",
        "latency: 12.3 ms (\xb1 2%)",
        "latency: 12.3 ms (std 0.4 ms)",
        "Mean +- std dev: 12.3 ms +- 0.4 ms",
        "12.3 ms \xb1 45.6 \xb5s per loop (mean \xb1 std. dev. of 7 runs, 100 loops each)",
    ],
)
def test_a_figure_with_a_spread_is_a_mean(text):
    summary = read(text).summary
    assert (summary.mean, summary.median, summary.low) == (12.3 * MS, None, None)


@pytest.mark.parametrize(
    "text",
    [
        "| model | latency |\n|---|---|\n| a | 12.5 \xb1 0.4 ms |\n| b | 5.5 \xb1 0.1 ms |\n",
        "model,threads,latency (ms)\na,1,12.5 +- 0.4\nb,1,5.5 +- 0.1\n",
    ],
)
def test_a_table_with_spreads_gives_means(text):
    assert [each.summary.mean for each in read(text).results] == [12.5 * MS, 5.5 * MS]


def test_match_does_not_take_a_spread_for_the_time():
    with pytest.raises(UsageError, match=r"takes the spread '0\.4'"):
        matched_times(b"took 12.5 +- 0.4 ms", r"([0-9.]+) ms", Hints(), "stdout")
    [(time, _)], _ = matched_times(b"took 12.5 ms +- 0.4 ms", r"took ([0-9.]+)", Hints(), "stdout")
    assert time == 12.5 * MS


def test_a_spread_on_its_own_line_is_no_run():
    assert level(read("model(x)\n  Median: 1.25 ms\n  IQR:    0.04 ms (1.21 to 1.27)\n")) == 1.25 * MS


@pytest.mark.parametrize(
    "figure", ["10 to 12 ms", "10\u201312 ms", "10.1 - 12.3 ms", "1/20/2 ms", "12.1, 12.3, 19.2 ms"]
)
def test_the_last_of_several_numbers_is_not_the_time(figure):
    with pytest.raises(UsageError, match="one exact number"):
        read(f"starting\nloaded\nready\nlatency: {figure}\n")


@given(st.lists(st.integers(480, 520), min_size=6, max_size=30), st.sampled_from(["", "elapsed_ms\n"]))
def test_a_running_total_is_not_runs(times, heading):
    totals = heading + "".join(f"{sum(times[: n + 1])} ms\n" for n in range(len(times)))
    with pytest.raises(UsageError, match="running total"):
        read(totals)
    assert read(totals, rows="runs").summary.max == sum(times) * MS
    assert read("".join(f"{time} ms\n" for time in sorted(times))).summary.max == max(times) * MS


def test_keras_gives_the_time_of_a_step_and_not_its_whole_seconds():
    assert level(read("".join(f"1/1 [======] - 0s {ms}ms/step\n" for ms in (25, 24, 26)))) == 25 * MS


@pytest.mark.parametrize(
    "text",
    [
        "preprocess: 3 ms\ninference: 20 ms\npostprocess: 1 ms\n",
        "Pre-processing time: 3 ms\nInference time: 20 ms\nNMS time: 1 ms\nTotal time: 24 ms\n",
        "stage,ms\npreprocess,3\npostprocess,1\ninference,20\n",
    ],
)
def test_inference_is_one_stage_of_a_pipeline(text):
    summary = read(text, rows="operators").summary
    assert (summary.total, [row.time for row in summary.operators]) == (24 * MS, [20 * MS, 3 * MS, MS])


def test_inference_beside_unknown_rows_may_be_a_stage_or_the_whole():
    text = "resize: 3 ms\n{}: 20 ms\nsort: 1 ms\n"
    with pytest.raises(UsageError, match=r"'total' if .* 'model stage' if"):
        read(text.format("inference"), rows="operators")
    assert level(read(text.format("model stage"), rows="operators")) == 24 * MS
    assert level(read(text.format("total"), rows="operators")) == 20 * MS


def test_a_name_does_not_keep_its_colon():
    operators = read("Conv_3: 0.6 ms\nRelu_4: 0.1 ms\n").summary.operators
    assert [(row.name, row.type) for row in operators] == [("Conv_3", "Conv"), ("Relu_4", "Relu")]


def test_a_log_with_commas_is_not_a_damaged_table():
    images = "".join(f"image {n}/6 im{n}.jpg: 640x480 4 persons, 1 bus, 40.{n}ms\n" for n in range(1, 7))
    log = f"{images}Speed: 2.1ms preprocess, 41.5ms inference, 1.3ms postprocess per image at (1, 3, 64)\n"
    assert level(read(log, pick="inference")) == 41.5 * MS


def test_hyperfine_as_it_prints():
    found = [(each.subject.label, each.summary) for each in read(HYPERFINE).results]
    assert [(label, s.count, s.mean, s.min, s.max) for label, s in found] == [
        ("./a", 28, 102.3 * MS, 100.9 * MS, 105.8 * MS),
        ("./b --fast", 10, 1023 * MS, 1009 * MS, 1058 * MS),
    ]
    assert "tool-warning" in codes(read(f"{HYPERFINE}  Warning: Ignoring non-zero exit code.\n"))
