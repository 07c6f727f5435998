import os
import random
import signal
import venv

import onnx
import pytest
from hypothesis import settings

import models
from truetick.builds.python.interpreters import TELEMETRY_OFF
from truetick.measure.limits import Limits
from truetick.targets.process.local import LocalLauncher
from truetick.targets.remote.launcher import RemoteLauncher
from truetick.worker.system import system

os.environ.update(TELEMETRY_OFF)
# A runner or a shell may set these, and they change what is printed.
for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE", "PY_COLORS", "TRUETICK_DEBUG"):
    os.environ.pop(name, None)
# A background job ignores Ctrl-C, and nohup a hang-up. The commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
system.on_hang_up(signal.SIG_DFL)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="Count a skipped test as a failure.")
    parser.addoption("--seed", type=int, default=0, help="For what the product leaves to chance.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--fail-on-skip"):
        report.outcome = "failed"
        report.longrepr = f"Skipped under --fail-on-skip: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["TRUETICK_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["TRUETICK_LOCK"] = str(tmp_path_factory.mktemp("lock") / "timing.lock")


@pytest.fixture(scope="session", autouse=True)
def _seeded_turns(pytestconfig):
    """The public verbs take no seed, and the order of turns decides who meets which simulated noise."""
    default = pytestconfig.getoption("--seed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Limits, "new_random", lambda e: random.Random(default if e.seed is None else e.seed))
        yield


@pytest.fixture(autouse=True)
def _seeded_frames(pytestconfig):
    """A board's first sequence number changes the bytes on the line, and so which of them a test loses."""
    random.seed(pytestconfig.getoption("--seed"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def lrn_cnn(folder):
    onnx.save(models.lrn_cnn(), folder / "lrn_cnn.onnx")
    return "lrn_cnn.onnx"


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command in this process, which is quicker than `support.run_command`."""
    from support.commands import Outcome
    from truetick.cli.main import run

    monkeypatch.setenv("COLUMNS", "80")

    def invoke(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return invoke


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """An interpreter with the standard library alone."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    return str(folder / "bin" / "python")


@pytest.fixture
def sampling():
    """For a test of sampled functions."""


@pytest.fixture(autouse=True)
def _no_sampling_unless_asked(request, monkeypatch):
    """It would add a second to every real comparison that finds a change, and to every real profile."""
    for launcher in () if "sampling" in request.fixturenames else (LocalLauncher, RemoteLauncher):
        monkeypatch.setattr(launcher, "can_sample", False)
