"""Commands that report their own times."""

import json
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick
from support import tool_outputs as tools
from support.commands import codes, write
from truetick.errors import UsageError
from truetick.results.subject import Settings
from truetick.workloads.reported_times import ReportReader


def read(text, match=None, **settings):
    content = text if isinstance(text, bytes) else text.encode()
    return ReportReader(Settings(times_from="stdout", match=match, **settings)).read(content)


@pytest.mark.parametrize(
    ("text", "match", "settings", "ns"),
    [
        ("compile 9 s\ntook 3.25 ms\ntook 4 us\n", r"took (\S+)", {}, [3_250_000, 4000]),
        ("took 3.25ms.", r"took (\S+)", {}, [3_250_000]),
        ("latency (ms): 3.2", r": (.*)", {}, [3_200_000]),
        ('{"time_us": 1.5e3}', r": ([^}]*)", {}, [1_500_000]),
        ("took 1,234.5 \u00b5s", r"took (\S+)", {}, [1_234_500]),
        ("took 3,25 ms", r"took (\S+)", {}, [3_250_000]),
        ("took \x1b[1m2\x1b[0m seconds\r\n", r"took (\S+)", {}, [2 * 10**9]),
        ("took 2 ms".encode("utf-16"), r"took (\S+)", {}, [2_000_000]),
        ("took 7", r"took (\d+)", {"unit": "us"}, [7000]),
        ("took 800 cycles", r"took (\d+)", {"tick_rate": "80MHz"}, [10_000]),
        ("run 3: 5.5 ms", r"run (\d+): (?P<time>\S+)", {}, [5_500_000]),
        ("ms 5.5", r"(?P<unit>\w+) (?P<time>\S+)", {}, [5_500_000]),
        ("1.5 ms\n2.5 ms\n", None, {}, [1_500_000, 2_500_000]),
        ("[0.25, 0.5]", None, {"unit": "s"}, [250_000_000, 500_000_000]),
        (
            json.dumps({"results": [{"command": "x", "mean": 0.2, "times": [0.1, 0.3]}]}),
            None,
            {},
            [10**8, 3 * 10**8],
        ),
    ],
)
def test_times_are_read_in_their_unit(text, match, settings, ns):
    assert read(text, match, **settings).times == ns


@pytest.mark.parametrize(
    ("text", "match", "settings", "words"),
    [
        ("took 7", r"took (\d+)", {}, "does not say its unit"),
        ("7\n8\n", None, {}, "--unit"),
        ("all done", None, {}, "--match"),
        ("took 7 ms", r"took (\d+)", {"unit": "s"}, "Remove --unit"),
        ("took 3.25 ms", r"took (\d+)", {}, "takes only '3'"),
        ("took 3.25 ms", r"(\d+) ms", {}, "takes only '25'"),
        ("real 1m3.2s", r"([\d.]+)s", {}, "takes only '3.2'"),
        ("took 1,234 ms", r"took (\S+)", {}, "two ways"),
        ("ran at 30 fps", r"at (\S+)", {"unit": "ms"}, "not in s, ms"),
        ("took 800 ticks", r"took (\d+)", {}, "--tick-rate"),
        ("run 3: 5 ms", r"run (\d+): (\d+)", {}, "several numbers"),
        ("took nan ms", r"took (\S+)", {}, "no plain number"),
        ("took 1e999999 ms", r"took (\S+)", {}, "not a possible time"),
        ("took -5 ms", r"took (\S+)", {}, "no possible time"),
        ("out of memory", r"took (\S+)", {}, "out of memory"),
        ("took 5 ms", r"took \S+", {}, "has no group"),
        ("took 5 ms", r"took (", {}, "not a regular expression"),
    ],
)
def test_nothing_is_guessed(text, match, settings, words):
    with pytest.raises(UsageError, match=words):
        read(text, match, **settings)


@given(st.integers(1, 10**11), st.sampled_from([("ns", 0), ("us", 3), ("ms", 6), ("s", 9)]))
def test_every_digit_survives(ns, unit):
    whole, part = divmod(ns, 10 ** unit[1])
    assert read(f"took {whole}.{part:0{unit[1]}} {unit[0]}", r"took (\S+)").times == [ns]


@pytest.mark.parametrize(
    ("text", "found"), [("0.03 s", ["coarse-times"]), ("0.031 s", ["coarse-times"]), ("0.0312 s", [])]
)
def test_too_few_digits_are_pointed_out(text, found):
    assert codes(read(text, r"(\S+) s")) == found


@pytest.mark.parametrize("match", [None, r"(\S+) s"])
def test_an_impossible_time_is_set_aside_and_never_silently(folder, match):
    write("times", "0.03001 s\n0.03002 s\n230584247 s\n0.03003 s\n")
    result = truetick.bench(cmd="cat times", times_from="stdout", match=match, runs=1)
    assert result.summary.max == 30_030_000
    assert {"impossible-sample", "counter-wrap"} & set(codes(result))


def test_the_first_run_is_the_first_time_of_the_first_start(folder):
    write("times", "90.0 ms\n" * 9 + "5.00 ms\n" * 30)
    summary = truetick.bench(cmd="cat times", times_from="stdout", runs=2).summary
    assert (summary.first_run, summary.median, summary.count) == (90e6, 5e6, 78)


def test_only_the_commands_own_figures_are_compared(folder, cli):
    commands = "--cmd", "echo took 100.0 s", "--cmd", "echo took 250.0 s"
    result = cli(
        "compare", *commands, "--times-from", "stdout", "--match", r"took (\S+)", "--runs", 3, "--json"
    )
    (change,) = result.json["summary"]["comparisons"]
    assert (change["verdict"], change["ratio"]) == ("slower", pytest.approx(2.5))


@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("echo 5.00 ms > out", "out"),
        ("echo 5.00 ms >> out", "out"),
        ("echo 5.00 ms >&2; echo 9 ms", "stderr"),
    ],
)
def test_only_this_runs_times_are_read(folder, command, source):
    write("out", "9.00 ms\n")
    summary = truetick.bench(cmd=command, times_from=source, runs=1).summary
    assert (summary.count, summary.max) == (1, 5e6)


def test_a_profile_that_the_command_writes_names_the_operator(folder):
    for name, conv in (("old", 1000), ("new", 3000)):
        events = [
            {"ph": "X", "name": "conv", "ts": 0, "dur": conv, "pid": 1, "tid": 1},
            {"ph": "X", "name": "relu", "ts": conv, "dur": 1000, "pid": 1, "tid": 1},
        ]
        write(name, json.dumps({"traceEvents": events}))
    result = truetick.compare(cmd=["cat old", "cat new"], times_from="stdout", runs=3)
    (change,) = result.summary.comparisons
    assert change.ratio == pytest.approx(2)
    assert (change.operators[0].name, change.operators[0].delta) == ("conv", pytest.approx(2e6))


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--cmd", "true", "--times-from", "stale"], 3, "did not write stale"),
        (["--cmd", "echo no board; exit 4", "--times-from", "stdout"], 3, "no board"),
        (["--cmd", "true", "--match", "(1)"], 2, "Add --times-from"),
        (["--cmd", "true", "--times-from", "stdout", "--unit", "min"], 2, "Unknown unit"),
        (["work.py:run", "--times-from", "stdout"], 2, "Use --cmd"),
    ],
)
def test_bad_input(folder, cli, arguments, status, words):
    write("stale", "5 ms\n")
    write("work.py", "def run(): pass")
    outcome = cli("bench", *arguments)
    assert (outcome.status, words in outcome.err) == (status, True), outcome.err


@pytest.mark.parametrize("name", tools.OUTPUTS)
def test_a_benchmark_programs_output_gives_its_figure(name):
    text, expected = tools.OUTPUTS[name]
    pick = None
    if name in tools.SUITES:
        with pytest.raises(UsageError, match="--pick") as refusal:
            ReportReader(Settings(times_from="stdout")).read(text.encode())
        pick = str(refusal.value).split()[-1].rstrip(".")
    report = ReportReader(Settings(times_from="stdout", pick=pick)).read(text.encode())
    assert (median(report.times), report.findings) == (expected, [])


def test_one_benchmark_of_a_suite_is_gated(cli, folder):
    (folder / "old").write_text(tools.BENCHNCNN)
    (folder / "new").write_text(tools.BENCHNCNN.replace("41.70", "91.70").replace("40.50", "81.00"))
    commands = ["--cmd", "cat old", "--cmd", "cat new", "--times-from", "stdout", "--fail-above", "5%"]
    outcome = cli("compare", *commands, "--pick", "large", "--json")
    (change,) = json.loads(outcome.out)["summary"]["comparisons"]
    assert (outcome.status, change["ratio"]) == (1, pytest.approx(2))


def test_a_pattern_that_finds_several_statistics_keeps_the_median():
    reader = ReportReader(Settings(times_from="stdout", match=r"latency \(ns\) *: (\d+)"))
    report = reader.read(tools.LOADGEN.encode())
    assert (report.times, [finding.code for finding in report.findings]) == ([7_500_000], ["mixed-runs"])


def test_a_noisy_start_does_not_change_what_the_rows_are():
    reader = ReportReader(Settings(times_from="stdout"))
    reader.read(b"ms,memory\n2,80\n2,81\n2,82\n")
    assert reader.read(b"ms,memory\n2,80\n9,81\n5,82\n").times == [2e6, 9e6, 5e6]


def test_times_of_a_few_nanoseconds_are_coarse():
    output = tools.google_json({"add": ("ns", [3.4, 3.45, 3.5])}).encode()
    assert codes(ReportReader(Settings(times_from="stdout")).read(output)) == ["coarse-times"]
