import os

import pytest

import truetick
from support.repositories import Repo
from truetick.plan import bisection


def test_a_search_is_saved_under_the_key_that_the_first_release_gave_it(folder, monkeypatch):
    """Any change to it would leave interrupted searches where no later release looks."""
    repo = Repo(folder)
    good, bad = repo.commit("First"), repo.commit("Second")

    def folder_for(kind, recipe):
        raise LookupError(kind, recipe)

    monkeypatch.setattr(bisection, "folder_for", folder_for)
    with pytest.raises(LookupError) as asked:
        truetick.bisect(cmd="true", good=good, bad=bad, max_time=9, threads=2, with_="rich")
    limits = {"max_time": None, "min_time": 0, "runs": None, "threshold": 0.02, "alpha": 0.05}
    limits |= {"tolerance": None, "explain": True, "seed": None}
    workload = ["true", True, {"threads": 2, "with": ["rich"]}, [], []]
    assert asked.value.args == ("searches", [os.getcwd(), good[:10], bad[:10], 2, False, limits, workload])
