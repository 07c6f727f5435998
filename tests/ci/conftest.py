import os

import pytest

from support.github import mock_github


@pytest.fixture(autouse=True)
def _no_real_runner(monkeypatch):
    """These tests may themselves run on GitHub, whose variables name the real API."""
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "RUNNER_", "TRUETICK_GITHUB_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def github():
    with mock_github() as server:
        yield server
