"""What a release stored still opens, and what it offered is still there. tests/data/v1 is never rewritten."""

import gzip
import json
from pathlib import Path

import msgspec
import pytest

import truetick
from truetick.cli.main import truetick as command
from truetick.measure.bisect.saved_search import SavedSearch

STORED = Path(__file__).parent / "data" / "v1"


def holds(whole, part):
    """Later releases may add fields, and nothing else."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def stored(name):
    return gzip.decompress((STORED / f"{name}.json.gz").read_bytes())


@pytest.mark.parametrize(
    "name", ["measurement", "device", "profile", "comparison", "suite", "check", "bisection", "checkup"]
)
def test_a_stored_result_opens_whole_and_is_drawn(name, cli):
    path = STORED / f"{name}.json.gz"
    assert holds(json.loads(truetick.load(path).to_json()), json.loads(stored(name)))
    drawn = cli("show", path)
    assert (drawn.status, bool(drawn.out)) == (0, True)


def test_a_stored_search_resumes_whole(tmp_path):
    (tmp_path / "state.json").write_bytes(stored("search"))
    state = json.loads(stored("search"))
    ((key, trail),) = state["trails"].items()
    resumed = SavedSearch(tmp_path, limits=state["limits"]).state_of(key)
    assert holds(json.loads(msgspec.json.encode(resumed)), trail)


def test_no_public_name_or_flag_has_gone():
    offered = json.loads((STORED / "surface.json").read_text())
    assert all(hasattr(truetick, name) for name in offered.pop("python").split())
    for name, flags in offered.items():
        parameters = command.get_command(None, name).params
        assert set(flags.split()) <= {flag for p in parameters for flag in (*p.opts, *p.secondary_opts)}
