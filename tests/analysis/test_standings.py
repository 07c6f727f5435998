import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetick.analysis.compare.standings import Meeting, Standings
from truetick.analysis.intervals import t_quantile


@given(st.lists(st.floats(-2, 2), min_size=1, max_size=8), st.randoms(use_true_random=False))
def test_exact_meetings_give_back_the_levels_whoever_met_whom(others, random):
    levels = [0, *others]
    met = [(random.randrange(number), number) for number in range(1, len(levels))]
    met += [random.sample(range(len(levels)), 2) for _ in range(3)]
    standings = Standings([Meeting(a, b, levels[b] - levels[a]) for a, b in met], 0.02)
    assert [standings.behind(number) for number in range(len(levels))] == pytest.approx(levels, abs=1e-9)


def test_two_that_met_only_a_third_are_less_surely_placed():
    standings = Standings([Meeting(0, 1, 0.1), Meeting(0, 2, 0.2)], 0.02)
    assert standings.doubt(1, 0) == pytest.approx(t_quantile(1) * 0.02)
    assert standings.doubt(1, 2) == pytest.approx(math.sqrt(2) * standings.doubt(1, 0))
    assert 3 not in standings


def test_a_pair_that_shows_itself_noisy_counts_for_less():
    standings = Standings([Meeting(0, 1, 0.1), Meeting(0, 1, 0.1), Meeting(0, 1, 0.2, error=1)], 0.02)
    assert standings.behind(1) == pytest.approx(0.1, abs=0.001)
