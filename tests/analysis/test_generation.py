"""The arithmetic of replies, and what is said of them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetick.analysis.compare.scaling import Scaling, ScalingPoint
from truetick.analysis.compare.verdict import Pair
from truetick.analysis.generation.likeness import compare_texts, setup_differences
from truetick.analysis.generation.phase_changes import phase_changes
from truetick.analysis.generation.phases import phase_breakdowns
from truetick.analysis.generation.replies import audit_replies, reply_metrics, with_token_totals
from truetick.analysis.metrics.figures import figure
from truetick.analysis.metrics.shifts import shift_of
from truetick.report.blocks import Table
from truetick.report.views.common.change import verdict
from truetick.report.views.common.scaling import _phase_curves, scaling_blocks
from truetick.results.clock import Clock
from truetick.results.comparison import Change, Side, Sides
from truetick.results.readings import Process, Series, TimedReply
from truetick.results.subject import GenerationSetup, Subject, Workload
from truetick.results.trace import Event, Operator, Trace, TracedRun
from truetick.results.values import Outputs

MS, CLOCK = 10**6, Clock(name="clock")


def reply(first=100 * MS, gap=10 * MS, tokens=5, **fields):
    fields = {"new_tokens": tokens, "prompt_tokens": 50, **fields}
    return TimedReply(arrivals=[first + n * gap for n in range(tokens)], **fields)


def turn(*replies, cores=1):
    ends = [each.arrivals[-1] for each in replies]
    totals = {"cpu": (cores * sum(ends), len(ends))}
    series = Series(clock="clock", starts=[0] * len(ends), ends=ends, replies=list(replies), totals=totals)
    return with_token_totals(series)


def side(*turns, label="model", **setup):
    subject = Subject(workload=Workload(kind="model", name="m"), label=label, clocks=[CLOCK], threads=1)
    subject.generation = GenerationSetup(new_tokens=5, **setup)
    return Side(subject=subject, processes=[Process(turns=[each]) for each in turns])


def trace(attention=60 * MS, name="ATTN", matmul=40 * MS):
    names = [("prefill", name), ("prefill", "MATMUL"), ("decode", "MATMUL")]
    operators = [Operator(name=f"{phase}/{kind}", type=kind, phase=phase) for phase, kind in names]
    first = attention + matmul
    events = [Event(0, 0, attention), Event(1, attention, first), Event(2, first + MS, first + 40 * MS)]
    return Trace(
        clock=CLOCK, operators=operators, runs=[TracedRun(start=0, end=first + 40 * MS, events=events)]
    )


def test_the_first_token_belongs_to_the_prefill():
    assert reply_metrics(reply()) == {"ttft": 100 * MS, "prefill": 500, "tpot": 10 * MS, "decode": 100}
    assert reply_metrics(reply(tokens=1, prompt_tokens=None)) == {"ttft": 100 * MS}
    assert reply_metrics(reply(tokens=0)) == {}


def test_chunks_and_cached_tokens_do_not_distort_a_speed():
    assert reply_metrics(reply(gap=30 * MS, new_tokens=15))["tpot"] == 10 * MS
    assert reply_metrics(reply(cached_tokens=40))["prefill"] == 100


def test_a_wait_comes_off_the_phase_that_it_fell_in():
    waited = reply(first=150 * MS, gap=12 * MS, waits=(50 * MS, 8 * MS))
    assert reply_metrics(waited, without_waits=True) == reply_metrics(reply())
    assert reply_metrics(waited)["ttft"] == 150 * MS


@given(
    st.lists(
        st.lists(st.tuples(*[st.integers(1000, 10**10)] * 2), min_size=1, max_size=3), min_size=1, max_size=4
    )
)
def test_a_speed_agrees_with_its_time(processes):
    measured = side(*(turn(*(reply(*times) for times in own)) for own in processes))
    value = {name: figure(name, measured).value for name in ("ttft", "prefill", "tpot", "decode")}
    assert value["prefill"] * value["ttft"] == pytest.approx(50e9)
    assert value["decode"] * value["tpot"] == pytest.approx(1e9)


@pytest.mark.parametrize(
    ("taken", "codes"),
    [
        (turn(reply(cached_tokens=1)), []),
        (turn(reply(cached_tokens=49)), ["prompt-cached"]),
        (turn(reply(), reply(tokens=3)), ["ended-early"]),
        (turn(reply(tokens=2, new_tokens=5)), ["token-chunks"]),
        (turn(reply(), cores=2), ["hidden-threads"]),
        (turn(reply(first=5000, gap=2000), cores=3), []),
    ],
)
def test_what_puts_a_reply_in_doubt_is_noticed(taken, codes):
    assert [finding.code for finding in audit_replies(side(taken))] == codes


def test_unlike_setups_are_named():
    old, new = side(turn(reply()), dtype="float32"), side(turn(reply(), cores=2), dtype="bfloat16")
    found = [(d.what, d.baseline, d.candidate) for d in setup_differences(Sides(old, new))]
    assert found == [("dtype", "float32", "bfloat16"), ("busy cores", "1.0", "2.0")]
    assert setup_differences(Sides(old, old)) == []


def test_texts_part_at_their_first_other_token():
    def wrote(tokens, prompt=b"p"):
        return [Outputs({"prompt": prompt, "tokens": json.dumps(json.dumps(list(tokens))).encode()})]

    assert compare_texts(wrote("abcd"), wrote("abxd")).parts_at == 3
    assert compare_texts(wrote("abcd"), wrote("abc")).status == "agree"
    assert compare_texts(wrote("a"), wrote("b", b"q")).status == "not-compared"


def test_the_phases_of_a_profile_add_up():
    phases = phase_breakdowns(trace())
    assert [(own.total, own.unattributed) for own in phases.values()] == [(100 * MS, 0), (40 * MS, MS)]


def compared(first, attention=60 * MS, **traced):
    """The candidate's first token takes that long, and the baseline's 100 ms."""
    old, new = side(*[turn(reply())] * 8), side(*[turn(reply(first=first))] * 8)
    old.traces = [trace(60 * MS + n) for n in range(3)]
    new.traces = [trace(attention + n, **traced) for n in range(3)]
    sides, pairs = Sides(old, new), [Pair(0, 0, 0, 1)] * 8
    change = Change(
        workload="b", baseline="a", candidate="b", verdict="faster", ratio=0.6, low=None, high=None
    )
    change.metrics = [shift_of(name, sides, pairs, 0.05).as_change() for name in ("prefill", "decode")]
    change.phases = phase_changes(change, sides, are_alike=True)
    return change


def test_a_comparison_says_which_phase_changed_and_where():
    text = verdict(compared(50 * MS, attention=10 * MS)).text
    assert "prefill is faster, in ATTN (speed +100" in text
    assert "decode is the same" in text


def test_a_type_that_was_only_renamed_is_not_blamed():
    assert compared(120 * MS, name="NEW", matmul=60 * MS).phases[0].culprits == ["MATMUL"]
    assert compared(120 * MS, name="NEW", attention=80 * MS).phases[0].culprits == ["NEW"]


def test_speed_against_depth_has_a_curve_for_each_phase():
    shallow, deep = compared(200 * MS), compared(400 * MS)
    points = [ScalingPoint(n, 1, None, None, change) for n, change in enumerate((None, shallow, deep))]
    scaling = Scaling("m", "depth", points, False)
    assert not any(isinstance(block, Table) for block in scaling_blocks(scaling))
    curves = {curve.title: list(curve.points.values()) for curve in _phase_curves(scaling, "depth", shallow)}
    assert curves == {
        "Prefill speed by depth": pytest.approx([500, 250, 125]),
        "Decode speed by depth": pytest.approx([100] * 3),
    }
