"""Lists of times, however they are written, and the faults of the counters behind them."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.commands import codes
from support.recordings import message, read
from truetick import UsageError
from truetick.importers.detect import run_times
from truetick.report.formats import render


def lines(pattern, head=""):
    times = ("2.25", "2.5", "3.75")
    return head + "".join(
        pattern.format(time=time, comma=time.replace(".", ","), n=n) + "\n" for n, time in enumerate(times, 1)
    )


SAY_THEIR_UNIT = [
    lines("{time}ms"),
    lines("{comma} ms"),
    lines("{time}", "ResNet 50\n\nlatency (ms)\n"),
    lines("{time}", "# times in ms\n"),
    lines("{n};{comma}", "Lauf;Zeit (ms)\n"),
    lines("2026-01-02 12:00:0{n},{time}", "timestamp,latency_ms\n"),
    lines("{n},{time},9{n}", "run,latency_ms,fps\n") + "mean,2.83,92\n",
    lines("{n},{time}", "run,latency_ms\n") + "p99,3.7\ncount,3\n,8.5\n",
    lines("{n};{comma}", "Lauf;Zeit (ms)\n") + "Summe;8,5\n",
    lines("max-autotune,{time}", "mode,latency_ms\n"),
    lines("{n},{time}", "Latency in ms\nrun,time\n"),
    lines("Total inference time: {time} ms") + "p99: 3.7 ms\n",
    lines("run {n}: {time} ms (avg 2.25 ms)"),
    lines("yolov8m <time>{time} ms"),
    '{"time_unit": "ms", "times": [2.25, 2.5, 3.75]}',
    lines("{n},{time},ms", "run,time,unit\n"),
    lines("| {n} | {time} |", "| run | ms |\n|---|---|\n"),
    lines('{{"step": {n}, "latency_ms": {time}}}'),
    lines("2026-01-02 12:00:0{n},123 - bench - INFO - took {time} ms"),
    lines("latency_ms={time}"),
    lines("Inference time (ms): {time}"),
    "2250 us\n2.5 ms\n0.00375 s",
    "2,250.0 µs\n2 500 µs\n3'750 µs",
    '{"unit": "ms", "run": {"timings": [2.25, 2.5, 3.75]}}',
]
NEED_A_UNIT = [
    lines("{time}"),
    lines("{time}", "Loaded in 2 s\n"),
    lines("{time}", "yolov8-s, second try\n"),
    lines("{n} {time}"),
    lines("{n};{comma}"),
    lines("run {n}: {time}"),
    lines("INFO:root:{time}"),
    lines("[1700000000.{n}] {time}"),
    lines("12:00:0{n}.123 -> {time}"),
    lines("[00:00:0{n}.123,456] <inf> main: {time}"),
    lines("Jan  2 12:00:0{n} host app[12]: {time}"),
    "2.25,2.5,3.75",
    "2,25;2,5;3,75",
    "2.25, 2.5,\n3.75\n",
    ">>> times\n[2.25, 2.5, 3.75]\n",
    "Out[3]: array([2.25, 2.5 ,\n       3.75], dtype=float32)",
    "[np.float64(2.25), np.float64(2.5), np.float64(3.75)]",
    "[2.25 2.5  3.75]",
    '{"onnx": [2.25, 2.5, 3.75]}',
]


@pytest.mark.parametrize(
    ("text", "unit"), [*((text, None) for text in SAY_THEIR_UNIT), *((text, "ms") for text in NEED_A_UNIT)]
)
def test_times_as_people_write_them(text, unit):
    result = read(text, unit)
    assert (run_times(result), codes(result)) == ([2.25e6, 2.5e6, 3.75e6], [])


@pytest.mark.parametrize("text", NEED_A_UNIT)
def test_a_unit_is_never_guessed(text):
    with pytest.raises(UsageError, match=r"--unit|time_ms"):
        read(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time\n1,250\n2,500\n", "decimal mark or may separate thousands"),
        ("1,250\n2,500\n3,750\n", "or two columns"),
        (lines("{time},{time}", "cpu_ms,gpu_ms\n"), "several columns"),
        (lines("copy {time} ms, compute {time} ms"), "more than one kind of time"),
        (lines("{time}", "peak memory (bytes)\n"), "is not a time"),
        (lines("{time}", "time (us)\n"), "but --unit says ms"),
        ("2.25\n2.5x\n3.75\n", "'2.5x' among its times"),
        ("\uff12\uff0e\uff12\uff15\n2.5\n3.75\n", "among its times"),
        ("2.25x\n2.5\n3.75\n", "'2.25x' among its times"),
        ("array([2.25, 2.5, ..., 3.75])", "shortened"),
        ("2.25\n2.5\n...\n3.75\n", "shortened"),
        ("p5: 2 ms\np90: 3 ms\np99: 9 ms\n", "only statistics"),
        ("percentile,latency_ms\n50,2\n90,3\n99,9\n", "may not be runs of one workload"),
        (lines("preprocess: 1 ms\ntotal: {time} ms"), "more than one kind of time"),
        (lines("took 1m {time}s"), "one exact number"),
        (lines("Inference took: {time} ms") + "Inference took: <1 ms\n", "one exact number"),
        (lines("{time}", "time (ms)\n") + lines("{time}", "time (us)\n"), "second heading"),
        (lines("{n},{time}", "run,time_ms\n") + lines("{n},{time}", "run,time_us\n"), "second heading"),
        ("Shopping\nBoil the eggs for 300 s.\nServe.\n", "not a profile or a list of times"),
        ("1e-9\n2e-9\n", "under 1 ns"),
        ("-1.5\n-2.5\n", "no possible time"),
    ],
)
def test_what_is_ambiguous_or_no_time_is_named(text, words):
    with pytest.raises(UsageError, match=words):
        read(text, "ms")


def test_whole_numbers_stay_ticks_until_a_rate_is_given():
    result = read("2400\n2480\n2560\n")
    assert (result.summary.unit, result.summary.median, codes(result)) == (
        "ticks",
        2480,
        ["unknown-tick-rate"],
    )
    assert read("2400\n2480\n2560\n", tick_rate="80MHz").summary.median == 31_000


@pytest.mark.parametrize("missing", ["NaN", "#DIV/0!", "None"])
def test_a_missing_sample_is_counted_wherever_it_is(missing):
    result = read(f"{missing}\n2.5\n{missing}\n3.5\n", "ms")
    assert result.summary.count == 2
    assert "2 samples" in message(result, "impossible-sample")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("old (ms)\n2\n2\n2\nnew (ms)\n6\n6\n6\n", ["old (ms)", "new (ms)"]),
        ("Warm-up\n" + "took 2 ms\n" * 3 + "Timing\n" + "took 6 ms\n" * 3, ["Warm-up", "Timing"]),
        ("batch=1 took 2 ms\nbatch=8 took 6 ms\n" * 3, ["batch=1", "batch=8"]),
        ("mode,time_ms\n" + "default,2\nmax-autotune,6\n" * 3, ["default", "max-autotune"]),
    ],
)
def test_two_lists_in_one_file_are_a_suite(text, labels):
    found = {result.subject.label: result.summary.median for result in read(text).results}
    assert found == dict(zip(labels, (2e6, 6e6), strict=True))


def test_runs_in_two_conditions_are_not_pooled_in_silence():
    rows = (f"{n},{40 + n % 2 * 45},{1 + n % 2 * 7}.{n // 2}\n" for n in range(8))
    table = "run,temperature,latency_ms\n" + "".join(rows)
    assert "'temperature' is '85' take 7.1x as long" in message(read(table), "mixed-runs")
    assert codes(read(table.replace(",8.", ",1."))) == []


def test_rounded_times_give_an_interval_no_narrower_than_their_last_digit():
    summary = read("30 ms\n" * 12).summary
    assert (summary.low, summary.high) == (29.5e6, 30.5e6)


def test_all_zeros_is_a_dead_clock():
    result = read("0\n" * 5, "us")
    assert codes(result) == ["dead-clock"]
    text = render(result, "markdown").decode()
    assert ("contains no measurement" in text, "0.00" in text) == (True, False)


#: What a run of `ticks` reads as when a counter of that period wraps during it.
FAULTS = {
    "came out negative": lambda ticks, period: ticks - period,
    "lost its sign": lambda ticks, period: period - ticks,
    "underflowed in 64 unsigned bits": lambda ticks, period: (ticks - period) % 2**64,
    "overflowed again": lambda ticks, period: (ticks - period) * 1000 % 2**64 / 1000,
}


def listed(times):
    return "\n".join(map(repr, times))


def test_two_overflows_in_a_row_reveal_the_counter_and_the_time():
    ticks = [2432926, 2432926, 2432917, 2432918, 2432918, 2432926]
    seconds = [count * 1000 // 80 / 1e9 for count in ticks]
    seconds[3] = (ticks[3] - 2**32) * 1000 % 2**64 // 80 / 1e9
    result = read(listed(seconds), "s")
    assert result.summary.mean == pytest.approx(30.4115e6, abs=100)
    for words in (
        "Sample 4 was recorded as 230,584,247 s",
        "32-bit counter at 80 MHz",
        "really took 30.41 ms",
    ):
        assert words in message(result, "counter-wrap")
    assert result.processes[0].turns[0].ends[3] > 10**17


@given(
    st.sampled_from(list(FAULTS)),
    st.sampled_from([24, 32]),
    st.sampled_from([32_768, 10**6, 25 * 10**6, 168 * 10**6]),
    st.integers(1000, 5000),
)
def test_a_fault_is_named_and_its_sample_repaired_or_set_aside(fault, width, rate, usual):
    ticks = [usual + n % 3 for n in range(9)]
    seconds = [count / rate for count in ticks]
    seconds[5] = FAULTS[fault](ticks[5], 2**width) / rate
    result = read(listed(seconds), "s")
    assert result.summary.mean == pytest.approx(1e9 * (usual + 1) / rate, rel=0.002)
    assert fault in message(result, "counter-wrap")


@pytest.mark.parametrize("fault", list(FAULTS)[:3])
def test_raw_ticks_are_repaired_exactly(fault):
    result = read(listed([5000, 5010, FAULTS[fault](5007, 2**32), 5003]))
    assert run_times(result) == [5000, 5010, 5007, 5003]


def test_a_run_past_half_the_range_overflows_a_signed_number():
    half = 2**31
    result = read(listed([half - 900, half - 500, half + 100 - 2**32, half - 100]))
    assert run_times(result)[2] == half + 100
    assert "signed number" in message(result, "counter-wrap")


def test_an_arbitrary_absurd_reading_is_set_aside_and_given_no_cause():
    noise = random.Random(0)
    for _ in range(60):
        seconds = [noise.gauss(0.03, 0.0005) for _ in range(8)]
        seconds[2] = noise.choice([1, -1]) * 10 ** noise.uniform(4, 12)
        result = read(listed(seconds), "s")
        assert (codes(result), result.summary.count) == (["impossible-sample"], 7)


@pytest.mark.parametrize("spike", [70.0, 950.0, 8000.0])
def test_a_slow_run_is_real_and_stays(spike):
    result = read(listed([2.01, 2.03, 1.98, spike, 2.0, 2.02]), "ms")
    assert (result.summary.max, result.summary.count, codes(result)) == (spike * 1e6, 6, [])
