from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetick.errors import UsageError
from truetick.quantities import format_time, parse_seconds, parse_share
from truetick.results.clock import Clock
from truetick.results.readings import Correction, Series, samples

moduli = st.sampled_from([2**16, 2**24, 2**32, 2**64, 48_000, 10**9])
directions = st.sampled_from(["up", "down"])


def reading(ticks, modulus, direction):
    return ticks % modulus if direction == "up" else modulus - 1 - ticks % modulus


@given(moduli, directions, st.integers(0, 2**70), st.data())
def test_a_span_shorter_than_a_period_is_exact(modulus, direction, start, data):
    span = data.draw(st.integers(0, modulus - 1))
    clock = Clock(name="c", modulus=modulus, direction=direction)
    assert (
        clock.elapsed(reading(start, modulus, direction), reading(start + span, modulus, direction)) == span
    )


@given(moduli, directions, st.integers(0, 2**70), st.integers(0, 2**70))
def test_any_span_is_exact_with_an_overflow_count(modulus, direction, start, span):
    clock = Clock(name="c", modulus=modulus, direction=direction)
    wraps = (start + span) // modulus - start // modulus
    readings = reading(start, modulus, direction), reading(start + span, modulus, direction)
    assert clock.elapsed(*readings, wraps) == span


@given(st.integers(0, 2**80), st.integers(1, 10**10), st.integers(1, 4096))
def test_ticks_become_the_nearest_whole_ns(ticks, count, seconds):
    exact = Fraction(ticks * seconds * 10**9, count)
    assert abs(Clock(name="c", rate=(count, seconds)).to_unit(ticks) - exact) <= Fraction(1, 2)


def test_the_wrap_that_read_as_seven_years_is_30_ms():
    clock = Clock(name="dwt", rate=(80_000_000, 1), modulus=2**32)
    series = Series(clock="dwt", starts=[2**32 - 1000], ends=[2_432_918 - 1000])
    assert samples(series, [clock]) == [30_411_475]


def test_an_unknown_rate_stays_ticks():
    clock = Clock(name="c", rate=None)
    assert (clock.unit, clock.to_unit(123)) == ("ticks", 123)


def test_samples_leave_out_the_lead_in_and_follow_corrections():
    corrections = [Correction(2, 40, "wrap"), Correction(3, None, "impossible")]
    series = Series(
        clock="c", starts=[0] * 4, ends=[99, 20, -5, -7], batch=4, lead_in=1, corrections=corrections
    )
    assert samples(series, [Clock(name="c")]) == [5, 10]


@pytest.mark.parametrize(
    ("text", "seconds"), [("30s", 30), ("250ms", 0.25), ("2m", 120), ("1.5", 1.5), (3, 3)]
)
def test_durations(text, seconds):
    assert parse_seconds(text, "--x") == pytest.approx(seconds)


@pytest.mark.parametrize("text", ["2", "0.5", "-1%", "two", "nan", "2ms"])
def test_an_ambiguous_or_wrong_share_is_refused(text):
    with pytest.raises(UsageError):
        parse_share(text, "--threshold")


@given(st.text(max_size=8))
def test_any_text_is_a_duration_or_a_clear_error(text):
    try:
        assert parse_seconds(text, "--x") >= 0
    except UsageError as error:
        assert "--x" in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    ("ns", "text"), [(1_234_567, "1.23 ms"), (37.14, "37.1 ns"), (99_960, "100 us"), (0, "0 ns")]
)
def test_times_have_three_figures(ns, text):
    assert format_time(ns) == text
