import json
import random

import pytest

import truetick
from support import recordings as files
from support import tool_outputs as tools
from support.commands import codes
from support.recordings import ort_events, ort_profile


@pytest.fixture
def compare(folder):
    def both(old, new, **options):
        for name, content in (("old", old), ("new", new)):
            text = "".join(f"{ms!r} ms\n" for ms in content) if isinstance(content, list) else content
            (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
        result = truetick.compare("old", "new", **options)
        assert codes(result)[0] == "unpaired"
        return result.summary.comparisons[0], codes(result)[1:]

    return both


def noisy(level, count, spread=0.005, seed=0):
    noise = random.Random(seed + level)
    return [level * noise.lognormvariate(0, spread) for _ in range(count)]


def test_headlines_have_only_the_folders_that_tell_files_apart(folder):
    paths = [folder / name for name in ("old/t.txt", "new/t.txt", "new/u.txt")]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("1 ms\n2 ms\n")
    subject = truetick.load(paths[0]).subject
    assert (subject.label, subject.workload.name) == ("t.txt", str(paths[0]))
    for other, labels in ((paths[1], ("old/t.txt", "new/t.txt")), (paths[2], ("t.txt", "u.txt"))):
        (change,) = truetick.compare(paths[0], other).summary.comparisons
        assert (change.baseline, change.candidate) == labels


def test_two_profiles_name_the_operator_that_changed(compare):
    old, new = (ort_profile(ort_events([round(us) for us in noisy(conv, 21)])) for conv in (600, 1360))
    change, _ = compare(old, new)
    assert (change.verdict, change.operators[0].name) == ("slower", "conv")
    assert change.low < 2 < change.high
    assert change.operators[0].delta == pytest.approx(760e3, rel=0.02)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (noisy(10, 60), noisy(10, 60, seed=1), "same"),
        (noisy(10, 60), noisy(9, 60), "faster"),
        (noisy(10, 10), noisy(10, 10, seed=1), "undecided"),
        (noisy(10, 10, 0.3), noisy(10.5, 10, 0.3), "undecided"),
        ([57.1554] * 5, [60.0001] * 5, "slower"),
        ([10] * 60, [11] * 60, "undecided"),
    ],
    ids=["many alike", "many apart", "too few for same", "too noisy", "exact", "rounded"],
)
def test_the_verdict_is_no_more_than_the_samples_support(compare, old, new, verdict):
    assert compare(old, new)[0].verdict == verdict


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([10.0], [30.0]),
        ([10.0, 10.1], [30.0, 30.1]),
        (files.OPENVINO, files.OPENVINO.replace("1.250", "4.250").replace("1.750", "4.750")),
    ],
    ids=range(3),
)
def test_a_run_or_two_give_a_ratio_but_no_verdict(compare, old, new):
    change, _ = compare(old, new)
    assert (change.verdict, change.low, change.high) == ("undecided", None, None)
    assert change.ratio > 2.5


def test_summaries_are_bounded_by_their_extremes(compare):
    slow = files.LITERT_SUMMARY.replace("min=4100 max=4500 avg=4200", "min=8200 max=9000 avg=8400")
    change, _ = compare(files.LITERT_SUMMARY, slow.replace("median=4180", "median=8360"))
    assert change.verdict == "slower"
    assert (change.low, change.ratio, change.high) == pytest.approx((8200 / 4500, 2, 9000 / 4100))


def test_a_command_that_was_timed_twice_is_compared_twice(folder):
    for name, levels in (("old", (1, 1)), ("new", (2, 1))):
        results = [{"command": "./infer", "times": noisy(level, 60)} for level in levels]
        (folder / name).write_text(json.dumps({"results": results}))
    changes = truetick.compare("old", "new").summary.comparisons
    assert [change.verdict for change in changes] == ["slower", "same"]


def test_a_table_of_means_is_not_called_a_median_or_one_run(compare):
    change, _ = compare(files.OPENVINO, files.OPENVINO)
    assert (change.ratio, change.baseline_median) == (1, None)
    assert "only a total or a summary" in change.outlook


def test_summaries_are_compared_with_their_times_in_sight(compare, cli):
    compare(files.HYPERFINE_CSV, files.HYPERFINE_CSV.replace("0.0025", "0.0028"))
    printed = cli("compare", "old", "new").out
    assert "old has a median of 2.50 ms" in printed
    assert "new has a median of 2.80 ms" in printed


def test_profiles_from_two_tools_are_flagged(compare):
    assert compare(files.OPENVINO, files.TVM_CSV)[1] == ["profiler-overhead"]
    assert compare(files.TVM_JSON, files.TVM_CSV)[1] == []


def test_a_change_in_the_slow_runs_alone_is_seen(compare):
    new = [ms * (3 if n % 10 == 0 else 1) for n, ms in enumerate(noisy(10, 200, seed=1))]
    change, findings = compare(noisy(10, 200), new)
    assert (change.verdict, change.basis, findings) == ("slower", "mean", ["tail-changed"])


def test_a_gain_that_the_slow_runs_undo_is_not_faster(compare):
    new = [ms * (5 if n % 10 == 0 else 1) for n, ms in enumerate(noisy(9, 200))]
    assert compare(noisy(10, 200), new)[0].verdict == "undecided"


def test_what_puts_one_side_in_doubt_is_carried_over(compare):
    cold = files.etdump([files.delegated_run(1000, setup=8150)])
    assert compare(files.warm_dump(), cold)[1] == ["first-run-setup"]
    assert compare([0.7] * 9, ort_profile(ort_events()))[1] == ["profiler-overhead"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [(files.TFLM_LOG, files.OPENVINO, "cannot be compared"), ([0.0] * 3, [1.0] * 3, "dead-clock")],
    ids=range(2),
)
def test_ticks_against_time_and_dead_clocks_are_refused(compare, old, new, words):
    with pytest.raises(truetick.UsageError, match=words):
        compare(old, new)


def google(folder, name, **benchmarks):
    times = {key: ("us", ms if isinstance(ms, str) else noisy(ms, 60)) for key, ms in benchmarks.items()}
    (folder / name).write_text(tools.google_json(times))


def test_suites_are_compared_by_name_and_not_by_place(folder, cli):
    google(folder, "old", conv=10, gemm=40)
    google(folder, "new", extra=5, gemm=40, conv=20)
    result = truetick.compare("old", "new")
    verdicts = {change.workload: change.verdict for change in result.summary.comparisons}
    assert (verdicts, codes(result)) == ({"conv": "slower", "gemm": "same"}, ["unpaired", "no-baseline"])
    gated = cli("compare", "old", "new", "--fail-above", "5%")
    assert (gated.status, gated.out.count("unpaired")) == (1, 1)
    assert cli("compare", "old", "new", "--fail-above", "5%", "--pick", "gemm").status == 0


@pytest.mark.parametrize("rest", [{}, {"conv": "out of memory"}, {"conv": 0}], ids=["gone", "failed", "zero"])
def test_a_benchmark_without_a_time_does_not_pass_a_gate(rest, folder, cli):
    google(folder, "old", conv=10, gemm=40)
    google(folder, "new", gemm=40, **rest)
    assert [failure.workload for failure in truetick.compare("old", "new").failures] == ["conv"]
    gated = cli("compare", "old", "new", "--fail-above", "5%")
    assert (gated.status, "cannot cover conv" in gated.err) == (2, True)


def test_two_benchmarks_of_different_names_are_flagged(folder):
    google(folder, "old", conv=10)
    google(folder, "new", gemm=40)
    assert codes(truetick.compare("old", "new")) == ["unpaired", "mixed-runs"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (tools.PERF_TEST_OLD, tools.PERF_TEST),
        (tools.PERF_TEST_OLD, [7.25, 7.25, 8.375]),
        ("Inference timings in us: Init: 9, Inference (avg): 7625\n", tools.PERF_TEST),
    ],
    ids=range(3),
)
def test_a_mean_is_compared_with_a_mean(compare, old, new):
    change, findings = compare(old, new)
    assert (change.ratio, findings) == (1, [])
    assert "--times-from" in change.outlook
