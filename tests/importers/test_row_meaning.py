"""Whether the rows of a plain file are runs, operators, benchmarks or statistics."""

import json
import re
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.commands import codes
from support.recordings import level, read, rows
from truetick import UsageError
from truetick.importers.detect import run_times
from truetick.importers.times import words

TIMES = (4.0, 0.5, 12.0, 1.5)
NS = [1e6 * time for time in TIMES]
KNOWN = sorted(words.RUN | words.INDEX | words.COUNTER | words.INPUT | words.READING | words.TIMING)
NEW_WORDS = st.text("bcdfghjkvwxz", min_size=4, max_size=8)
WORDS = st.sampled_from([*KNOWN, *sorted(words.OPERATOR | words.BENCHMARK)]) | NEW_WORDS
HEADINGS = st.builds(
    lambda parts, joint, case: case(joint.join(parts)),
    st.lists(WORDS, min_size=1, max_size=2),
    st.sampled_from(" _"),
    st.sampled_from([str.lower, str.upper, str.title]),
)
NAMES = st.lists(NEW_WORDS, min_size=4, max_size=4, unique=True)
SIZES = st.sampled_from([("16", "64", "256", "1024"), ("0.1", "0.5", "0.9", "0.99")])
#: Each is a head and a row, in which the rows have a label `name` of the kind `heading`.
LAYOUTS = [
    ("{heading},latency_ms\n", "{name},{time}\n"),
    ("time (ms);{heading}\n", "{time};{name}\n"),
    ("| # | {heading} | ms |\n|---|---|---|\n", "| {n} | {name} | {time} |\n"),
    ("", '{{"{heading}": "{name}", "latency_ms": {time}}}\n'),
    ("", "{name}: {time} ms\n"),
    ("", "{heading} {name} took {time} ms\n"),
    ("", "took {time} ms ({heading}={name})\n"),
    ("", "{heading}: {name}\nlatency: {time} ms\n"),
    ("", "# {heading} {name}\n{time} ms\n"),
]


def written(layout, heading, names, times=TIMES):
    head, row = layout
    numbered = enumerate(zip(names, times, strict=True), 1)
    body = (row.format(heading=heading, name=name, time=time, n=n) for n, (name, time) in numbered)
    return head.format(heading=heading) + "".join(body)


def read_or_none(text):
    try:
        return read(text)
    except UsageError:
        return None


@pytest.mark.parametrize("layout", LAYOUTS, ids=range(len(LAYOUTS)))
@given(HEADINGS, NAMES)
def test_named_rows_are_never_runs_whatever_their_heading(layout, heading, names):
    result = read_or_none(written(layout, heading, names))
    if result and result.kind == "suite":
        assert [level(each) for each in result.results] == NS
    elif result:
        assert (result.kind, level(result)) == ("profile", sum(NS))


@pytest.mark.parametrize("layout", [LAYOUTS[n] for n in (0, 1, 3, 5, 6, 7)], ids=range(6))
@given(HEADINGS, SIZES)
def test_a_sweep_is_never_runs_whatever_was_swept(layout, heading, sizes):
    result = read_or_none(written(layout, heading, sizes))
    assert result is None or result.kind != "measurement"


@pytest.mark.parametrize("layout", LAYOUTS, ids=range(len(LAYOUTS)))
@given(NEW_WORDS, NAMES)
def test_a_new_heading_is_refused_and_the_advice_gives_the_right_figures(layout, heading, names):
    text = written(layout, heading, names)
    with pytest.raises(UsageError, match="--rows operators"):
        read(text)
    assert sorted(rows(read(text, rows="operators")).values()) == sorted(NS)
    assert [level(each) for each in read(text, rows="benchmarks").results] == NS


STATISTICS = {"min": 2.0, "mean": 3.5, "median": 3.0, "p95": 6.0, "max": 9.0, "std": 0.5}
SPELLINGS = {
    "min": ["Min", "minimum", "fastest"],
    "mean": ["Avg", "average", "MEAN"],
    "median": ["p50", "50th percentile", "Median"],
    "p95": ["P95", "95.00 percentile", "percentile(95%)"],
    "max": ["Max", "worst", "maximum"],
    "std": ["stddev", "std dev"],
}


@pytest.mark.parametrize(
    "layout",
    [
        ("", "{name}: {time} ms\n"),
        ("", "Inference ({name}): {time} ms\n"),
        ("", "{name} latency (ms): {time}\n"),
        ("", "{name} = {time} ms, "),
        ("", "{time} ms {name}, "),
        ("{heading},latency_ms\n", "{name},{time}\n"),
    ],
    ids=range(6),
)
@given(st.lists(st.sampled_from(list(STATISTICS)), min_size=2, unique=True), NEW_WORDS, st.data())
def test_statistics_are_never_samples_however_they_are_spelt(layout, kinds, heading, data):
    names = [data.draw(st.sampled_from(SPELLINGS[kind]) | NEW_WORDS) for kind in kinds]
    if len(set(names)) < len(names):
        return
    result = read_or_none(written(layout, heading, names, [STATISTICS[kind] for kind in kinds]))
    if result:
        assert (result.kind, result.processes) == ("measurement", [])
        assert result.summary.median in (None, 3e6)
        assert result.summary.mean in (None, 3.5e6)


@pytest.mark.parametrize(
    "text",
    [
        "module,latency (ms)\nstem,4\npool,0.5\nbody,12\nhead,1.5\n",
        "| Layer (type) | Time (ms) |\n|---|---|\n| a (Conv) | 4 |\n| b (Add) | 0.5 |\n| c (Conv) | 12 |\n"
        "| d (Gemm) | 1.5 |\n",
        "Conv_0: 4 ms\nRelu_1: 0.5 ms\nConv_2: 12 ms\nGemm_3: 1.5 ms\nTotal: 18 ms\n",
        "layer 1: 4 ms\nlayer 2: 0.5 ms\nlayer 3: 12 ms\nlayer 4: 1.5 ms\n",
        "op,calls,avg_ms,total_ms\na,2,2,4\nb,1,0.5,0.5\nc,4,3,12\nd,1,1.5,1.5\n",
        "op,ms\na,4\nb,0.5\nc,12\nd,1.5\nTotal of all layers,18\n",
        "run,op,ms\n1,a,3\n1,b,0.5\n1,c,12\n1,d,1.5\n2,a,5\n2,b,0.5\n2,c,12\n2,d,1.5\n",
        json.dumps([{"node": name, "time_ms": time} for name, time in zip("abcd", TIMES, strict=True)]),
    ],
    ids=range(8),
)
def test_tables_of_operators(text):
    result = read(text)
    assert (sorted(rows(result).values()), level(result), codes(result)) == (sorted(NS), 18e6, [])


@pytest.mark.parametrize("whole", ["end-to-end", "Whole model", "inference"])
def test_a_row_for_the_whole_run_is_no_operator(whole):
    result = read(f"layer,ms\nconv,4\nrelu,0.5\nfc,12\n{whole},18\n")
    assert (level(result), result.summary.unattributed) == (18e6, 1.5e6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("layer,ms\nconv,4\nrelu,0.5\nfc,12\nGesamt,18\n", "may include that of other rows"),
        ("module,ms\nbody,9\nbody.a,4\nbody.b,2\n", "may include that of other rows"),
        ("layer,cumulative_ms\nconv,1\nrelu,3\nfc,6\n", "do not add up to a run"),
        ("layer,calls,avg_ms\nconv,4,1\nfc,1,6\n", "do not add up to a run"),
        ("layer_time_ms\n4\n0.5\n12\n", "are runs of one workload"),
        ("name,ms\ndensenet,2\nconvnext,4\n", "--rows benchmarks"),
        ("freq_mhz,ms\n1200,4\n1500,3.2\n1800,2.7\n", "far apart"),
        (",freq_mhz,ms\n0,400,8\n1,800,4\n2,1600,2\n", "far apart"),
        ("run,width,ms\n1,16,2\n2,64,8\n3,256,32\n", "far apart"),
        ("run,ms\n1,20\n2,21\n1,2\n2,2.1\n3,2\n", "several lists"),
        ("100 runs took 1200 ms\n", "several runs together"),
        ("Starting\nEngine deserialization time: 184 ms\nDone\n", "is the time of a run"),
        ("980 us\n1.250 us\n990 us\n", "'1.250' may be a decimal point"),
    ],
)
def test_rows_that_could_be_read_in_two_ways_are_refused(text, words, cli, folder):
    (folder / "a").write_text(text)
    outcome = cli("show", "a")
    assert (outcome.status, words in " ".join(outcome.err.split())) == (2, True)


@pytest.mark.parametrize(
    "text",
    [
        "Session ready after 184 ms\nAverage: 30 ms\n",
        "Speed: 1.2ms preprocess, 30ms inference, 0.8ms postprocess per image\n" * 3,
        "model,min_ms,cpu_ms,median_ms\nnet,29,30,30\n",
    ],
    ids=range(3),
)
def test_the_choice_that_a_refusal_offers_is_the_time_of_a_run(text):
    with pytest.raises(UsageError) as refusal:
        read(text)
    (pick,) = shlex.split(re.search(r"as in --pick (.+?)\.(?: |$)", str(refusal.value))[1])
    assert level(read(text, pick=pick)) == 30e6


@pytest.mark.parametrize(
    "layout",
    [
        ("image,latency_ms\n", "{name}.jpg,{time}\n"),
        ("run,label,latency_ms\n", "{n},{name},{time}\n"),
        ("latency_ms,memory_mb\n", "{time},8{n}\n"),
        ("", "Inference took {time} ms\ntop class {name}\n"),
        ("", "took {time} ms, score 0.{n}\n"),
        ("request_id,latency_ms\n", "{name},{time}\n"),
        ("ts,cpu,latency_ms\n", "170000000{n}123,0.4{n}7,{time}\n"),
        ("total_ms\n", "{time}\n"),
        ("", "max_len=128 took {time} ms\n"),
    ],
    ids=range(9),
)
def test_runs_may_differ_in_what_they_were_given_or_gave(layout):
    text = written(layout, "", ["cat", "dog", "owl", "cow", "fox"], [2.0, 2.125, 2.25, 2.0, 2.0])
    assert run_times(read(text)) == [2e6, 2.125e6, 2.25e6, 2e6, 2e6]


def test_a_rate_beside_noisy_times_is_no_setting():
    assert run_times(read(written(LAYOUTS[0], "fps", [1000 / time for time in TIMES]))) == NS


def test_run_numbers_as_pandas_writes_them():
    assert run_times(read(written(LAYOUTS[0], "run", ["1.0", "2.0", "3.0", "4.0"]))) == NS


def test_an_operator_without_a_time_is_missed():
    result = read(written(LAYOUTS[0], "layer", "abcd", ["NaN", *TIMES[1:]]))
    assert (level(result), codes(result)) == (14e6, ["impossible-sample"])


def test_a_benchmarks_name_holds_its_settings_and_not_its_results():
    suite = read("model,width,note,ms\na,16,ok,1\na,64,ok,2\nb,16,hot,3\n")
    assert [each.subject.label for each in suite.results] == ["a width=16", "a width=64", "b width=16"]


def test_the_user_can_say_that_rows_are_runs():
    assert run_times(read(written(LAYOUTS[0], "prompt", "abcd"), rows="runs")) == NS


def test_a_point_that_could_separate_thousands_is_named():
    assert any("'1.250'" in note for note in read("1.250 ms\n1.300 ms\n").subject.notes)
    assert not any("point" in note for note in read("1.250 ms\n1.3 ms\n").subject.notes)
