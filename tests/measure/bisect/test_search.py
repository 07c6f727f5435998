"""The search, on histories where the truth is known."""

import json
import logging
import math
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick
from truetick.analysis.bisect.segments import SegmentFit
from truetick.errors import Interrupted, TargetError, WorkloadError
from truetick.measure.bisect.run import BisectWorkload
from truetick.measure.bisect.saved_search import SavedSearch
from truetick.measure.bisect.search import bisect
from truetick.measure.limits import Limits
from truetick.results.functions import FunctionChange, SampledChange
from truetick.results.searches.bisection import Revision
from truetick.targets.simulated import Noise, SimulatedDevice, Work


class History:
    """`steps` maps a place to the ratio that it brings."""

    package = None
    findings = ()

    def __init__(self, count, steps=(), broken=(), seed=0, noise=None):
        self.line = [Revision(str(place), f"r{place}") for place in range(count)]
        self.steps, self.broken, self.seed = dict(steps), broken, seed
        self.device = SimulatedDevice(seed, noise)
        self.asked = []

    def work_at(self, place):
        conv = 10e6 * math.prod(ratio for at, ratio in self.steps.items() if at <= place)
        return Work(operators={"Conv1": conv - 2e6, "Relu1": 2e6})

    def launcher_at(self, revision):
        self.asked.append(place := int(revision.id))
        if place in self.broken:
            raise WorkloadError(f"{revision.label} does not build.\nThe compiler said no.")
        return self.device.launcher(self.work_at(place), revision.label)

    def branches(self, older, newer):
        return []

    def describe(self, older, newer):
        return None, []

    def search(self, scan=False, saved=None, searched=None, **limits):
        searched = searched or [BisectWorkload("net", self.launcher_at)]
        return bisect(searched, self, Limits(seed=self.seed, **limits), scan, saved or SavedSearch())


def named(result):
    return [int(culprit.bad) for culprit in result.summary.culprits]


@pytest.fixture
def shown(capsys):
    def text(result):
        truetick.show(result)
        return " ".join(capsys.readouterr().out.split())

    return text


@pytest.mark.parametrize("place", [1, 377, 999])
def test_one_small_step_is_found_in_few_builds_and_explained(place, shown):
    history = History(1000, {place: 1.05}, seed=place)
    result = history.search()
    (culprit,) = result.summary.culprits
    assert (result.summary.outcome, culprit.good, culprit.bad) == ("found", str(place - 1), str(place))
    assert culprit.low < 1.05 < culprit.high
    assert culprit.operators[0].name == "Conv1"
    assert len(set(history.asked)) <= 2 * math.log2(1000)
    assert f"Found: {place - 1} to {place}, latency about" in shown(result)
    assert "No other part of the range adds more than" in shown(result)
    assert history.device.open_runners == 0


@pytest.mark.parametrize(("steps", "words"), [({}, "is within 2% of"), ({40: 0.7}, "is faster than")])
def test_ends_that_show_no_regression_are_all_that_is_built(steps, words, shown):
    history = History(100, steps)
    result = history.search()
    assert (result.summary.outcome, named(result), set(history.asked)) == ("none", [], {0, 99})
    assert f"No regression: 99 {words} 0." in shown(result)


def test_ends_that_cannot_be_told_apart_in_time_are_not_called_the_same(shown):
    result = History(100, {40: 1.03}, noise=Noise(process_bias=0.2)).search(max_time=3)
    assert (result.summary.outcome, named(result)) == ("undecided", [])
    assert "the good and bad revisions were not shown to differ" in shown(result)


def test_a_slowdown_is_ruled_out_without_knowing_whether_it_got_faster(shown):
    history = History(100, {40: 0.93}, noise=Noise(process_bias=0.06))
    result = history.search(max_time=12, threshold=0.1, explain=False)
    assert (result.searches[0].ends.verdict, result.summary.outcome) == ("undecided", "none")
    assert "99 is at most 10% slower than 0" in shown(result)


@pytest.mark.parametrize(("liar", "lie"), [(31, 63), (47, 0)])
def test_it_recovers_from_a_step_that_pointed_the_wrong_way(liar, lie):
    history = History(64, {40: 1.2})
    honest = history.work_at
    history.work_at = lambda place: honest(lie if place == liar and history.asked.count(liar) == 1 else place)
    assert named(history.search()) == [40]
    assert history.asked.count(liar) > 1


def test_several_steps_are_all_found_oldest_first():
    result = History(300, {20: 1.1, 150: 1.5, 151: 1.25, 280: 1.15}).search()
    assert named(result) == [20, 150, 151, 280]
    assert [c.ratio for c in result.summary.culprits] == pytest.approx([1.1, 1.5, 1.25, 1.15], abs=0.03)
    assert result.searches[0].gradual is None


def test_a_neighbour_that_only_just_seems_slower_is_measured_until_it_is_cleared():
    noise = Noise(drift=0.1, bursts=0.2, burst_seconds=1, spikes=0.01, process_bias=0.019 / math.sqrt(2))
    history = History(1000, seed=78, noise=noise)
    history.work_at = lambda place: Work.taking(4e6 * (1.05 if place >= 835 else 1))
    assert named(history.search(explain=False)) == [835]


def test_a_change_of_kernel_is_in_the_answer(shown):
    history = History(60, {37: 3})
    plain = history.work_at
    history.work_at = lambda at: replace(plain(at), kernels={"Conv1": "winograd" if at >= 37 else "direct"})
    assert shown(history.search()).endswith(
        "Found: 36 to 37, latency about +200%, in Conv, direct to winograd"
    )


@pytest.mark.parametrize("seed", [0, 5])
def test_beside_a_large_step_noise_widens_the_bound_and_not_the_wait(seed):
    steps = {3: 1.03, 7: 2.2}
    result = History(14, steps, seed=seed, noise=Noise(process_bias=0.06)).search(explain=False)
    (search,) = result.searches
    assert (named(result), search.suspects, search.gradual) == ([7], [], None)
    assert search.largest_step > 1.03
    assert max(len(probe.ratios) for probe in search.probes) <= 15


def test_the_noise_of_a_large_ratio_is_not_held_against_small_ones():
    noisy, quiet = [(0.7, 0.01), (1.3, 0.01), (1.0, 0.01)], [(0.0, 0.01), (0.01, 0.01), (-0.01, 0.01)]
    assert SegmentFit({(0, 1): noisy, (1, 2): quiet}, 0.005).each()[1].error < 0.01


def test_a_slope_is_called_gradual_and_no_commit_is_blamed(shown):
    history = History(200, dict.fromkeys(range(1, 200), 1.001))
    result = history.search()
    assert (result.summary.outcome, named(result)) == ("gradual", [])
    assert result.searches[0].gradual.ratio == pytest.approx(1.001**199, abs=0.03)
    assert len(set(history.asked)) < 30
    assert "The slowdown is gradual: latency about" in shown(result)


def test_a_step_on_a_slope_is_told_from_it(shown):
    result = History(200, dict.fromkeys(range(1, 200), 1.001) | {77: 1.5}).search()
    assert named(result) == [77]
    assert "gradual, apart from the steps named here" in shown(result)


def test_only_a_scan_finds_a_regression_that_was_later_fixed(shown):
    steps = {120: 2, 160: 0.5}
    assert History(300, steps).search().summary.outcome == "none"
    result = History(300, steps).search(scan=True)
    assert (named(result), [fix.bad for fix in result.summary.fixes]) == ([120], ["160"])
    assert "Faster: 159 to 160" in shown(result)


def test_a_scan_that_finds_nothing_says_how_much_it_saw(shown):
    result = History(300).search(scan=True)
    seen = 1 + len(result.searches[0].levels)
    assert 33 <= seen < 40
    assert f"No regression among {seen} of the 300 revisions." in shown(result)


@pytest.mark.parametrize(("bias", "is_rough"), [(0.001, False), (0.03, True)])
def test_a_scan_says_how_large_a_step_its_noise_could_hide(shown, bias, is_rough):
    result = History(2, noise=Noise(process_bias=bias)).search(scan=True)
    assert result.summary.outcome == "none"
    assert ("could have been missed" in shown(result)) == is_rough


def test_a_stripped_function_is_named_by_its_library_in_the_answer(shown):
    result = History(2, {1: 2}).search(explain=False)
    (change,) = result.comparisons[result.summary.culprits[0].comparison].summary.comparisons
    row = FunctionChange(name="0x10-0x20", module="libnet", delta=1e7, baseline=1e7, candidate=2e7)
    rest = FunctionChange(name="rest", delta=0, baseline=0, candidate=0)
    rows = dict.fromkeys(("unsampled", "system", "waiting", "overlap"), rest)
    change.functions = [row]
    change.sampling = SampledChange(total=row, **rows, pairs=3, seconds=1, text="", blamed=[row.name])
    assert ", in unnamed code of libnet" in shown(result)


def test_a_slowdown_in_the_tail_alone_is_found():
    history = History(32)
    history.work_at = lambda place: Work.taking(3e6, slow_runs=0.1 * (place >= 11))
    assert named(history.search()) == [11]


def test_broken_revisions_are_stepped_around_and_their_logs_kept(tmp_path):
    result = History(64, {50: 1.3}, broken=range(25, 40)).search(saved=SavedSearch(tmp_path))
    assert (named(result), result.summary.culprits[0].skipped) == ([50], [])
    skip = result.searches[0].skipped[0]
    assert skip.reason == f"r{skip.revision} does not build."
    assert "The compiler said no." in (tmp_path / skip.log).read_text()


def test_a_culprit_among_broken_revisions_is_given_as_a_range(shown):
    result = History(64, {31: 1.3}, broken=range(30, 33)).search()
    (culprit,) = result.summary.culprits
    assert (culprit.good, culprit.skipped, culprit.bad) == ("29", ["30", "31", "32"], "33")
    assert "any of these 4 may be the cause: 30, 31, 32, 33." in shown(result)


def test_a_long_broken_run_is_bounded_without_trying_all_of_it():
    history = History(1000, {500: 1.3}, broken=range(300, 700))
    (culprit,) = history.search().summary.culprits
    assert (culprit.good, culprit.bad) == ("299", "700")
    assert len(set(history.asked)) < 40


def test_a_broken_end_is_an_error():
    with pytest.raises(WorkloadError, match="r9 does not build"):
        History(10, broken=[9]).search()


def test_a_machine_that_stops_working_is_not_taken_for_broken_revisions(tmp_path):
    history = History(64, {40: 1.3})
    working = history.launcher_at

    def failing(revision):
        history.broken = range(64) if len(history.asked) > 5 else ()
        return working(revision)

    with pytest.raises(WorkloadError) as caught:
        history.search(saved=SavedSearch(tmp_path), searched=[BisectWorkload("net", failing)])
    assert (caught.value.result.summary.outcome, caught.value.result.searches[0].skipped) == ("undecided", [])
    assert (tmp_path / "state.json").exists()


def test_a_link_that_drops_once_costs_no_revision():
    history = History(64, {31: 1.3})

    def launcher_at(revision):
        launcher = history.launcher_at(revision)
        if revision.id == "31" and history.asked.count(31) == 1:
            raise TargetError("The connection was lost.")
        return launcher

    result = history.search(searched=[BisectWorkload("net", launcher_at)])
    assert (named(result), result.searches[0].skipped) == ([31], [])


def test_several_workloads_give_one_table_and_one_that_fails_loses_no_other(shown, tmp_path):
    cases = {"resnet": {9: 6.4}, "squeezenet": {9: 1.3}, "mobilenet": {}, "bert": {20: 2}}
    searched = [BisectWorkload(name, History(32, steps).launcher_at) for name, steps in cases.items()]
    searched.insert(1, BisectWorkload("vgg", History(32, broken=[0]).launcher_at))
    with pytest.raises(WorkloadError) as caught:
        History(32).search(searched=searched)
    result = caught.value.result
    found = [(culprit.workload, culprit.bad) for culprit in result.summary.culprits]
    assert found == [("resnet", "9"), ("squeezenet", "9"), ("bert", "20")]
    table = shown(result).partition("workload overall cause change operators")[2]
    assert re.search(r"resnet .*? \+5[34]\d% Conv .* mobilenet same no regression", table), table
    result.save(tmp_path / "saved.json")
    assert shown(truetick.load(tmp_path / "saved.json")) == shown(result)


def interrupted(folder, after=95, limits=(), **history):
    first = History(256, {100: 1.3}, **history)

    def launcher_at(revision):
        if after in first.asked[:-1] and first.asked[-1] != after:
            raise KeyboardInterrupt
        return first.launcher_at(revision)

    with pytest.raises(Interrupted) as caught:
        first.search(saved=SavedSearch(folder, limits=limits), searched=[BisectWorkload("net", launcher_at)])
    return caught.value.result


def test_an_interrupted_search_reports_its_range_and_resumes(tmp_path, shown):
    partial = interrupted(tmp_path)
    assert (partial.interrupted, partial.summary.outcome) == (True, "undecided")
    assert "So far, 95 to 127 measured" in shown(partial)
    second = History(256, {100: 1.3})
    assert named(second.search(saved=SavedSearch(tmp_path))) == [100]
    assert 255 not in second.asked
    assert not (tmp_path / "state.json").exists()


@pytest.mark.parametrize(("limits", "skipped"), [([60], ["100"]), ([600], [])])
def test_what_was_skipped_is_tried_again_only_under_other_time_limits(tmp_path, limits, skipped):
    interrupted(tmp_path, after=100, limits=[60], broken=[100])
    (culprit,) = History(256, {100: 1.3}).search(saved=SavedSearch(tmp_path, limits=limits)).summary.culprits
    assert culprit.skipped == skipped


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text[:500], "is damaged"),
        (lambda text: json.dumps({**json.loads(text), "version": 2, "trails": 7}), "has format 2"),
    ],
)
def test_a_saved_search_that_cannot_be_read_begins_again(tmp_path, caplog, monkeypatch, spoil, words):
    interrupted(tmp_path, after=127)
    state = tmp_path / "state.json"
    assert state.read_text().startswith('{"format":"truetick-bisect","version":1,')
    state.write_text(spoil(state.read_text()))
    monkeypatch.setattr(logging.getLogger("truetick"), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "truetick"):
        assert SavedSearch(tmp_path).state_of("0..255 net").ends is None
    assert words in caplog.text


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=8), st.data())
def test_comparisons_that_agree_give_back_each_stretch_exactly(rises, data):
    spans = [(data.draw(st.integers(0, place)), place + 1) for place in range(len(rises))] + [(0, len(rises))]
    fit = SegmentFit({(a, b): [(sum(rises[a:b]), 0.001)] for a, b in spans}, 0.005)
    assert [rise.size for rise in fit.each()] == pytest.approx(rises, abs=1e-6)
