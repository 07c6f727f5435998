import os
import shutil
from pathlib import Path

import pytest

import truetick
from support.runtimes import flags, require, write_cnn


@pytest.fixture
def model(folder):
    return write_cnn("executorch", folder)


def test_xnnpacks_operators_are_inside_their_call_and_the_rest_is_named(model):
    result = truetick.profile(model, runs=2, **require("executorch"))
    rows = result.summary.operators
    assert {row.type for row in rows if row.provider == "not delegated"} == {"mean", "cumsum"}
    assert {row.parent for row in rows if row.type.startswith("Convolution")} == {"DELEGATE_CALL @0"}
    assert "DELEGATE_CALL @0" in [remainder.name for remainder in result.summary.remainders]
    assert "torch" not in result.subject.environment.packages


def test_a_missing_method_lists_those_that_there_are(model, cli):
    outcome = cli("bench", model, "--option", "method=decode", *flags(require("executorch")))
    assert (outcome.status, "Choose from forward" in outcome.err) == (2, True)


def test_a_program_for_a_backend_that_is_not_there(model, cli):
    Path(model).write_bytes(Path(model).read_bytes().replace(b"XnnpackBackend", b"UnknownBackend"))
    outcome = cli("bench", model, *flags(require("executorch")))
    assert (outcome.status, "XnnpackBackend" in outcome.err) == (3, True)


def test_a_build_without_the_tracer_is_named(model, cli):
    """The real package stands in for one, with the names of the tracer's events taken out of its library."""
    settings = require("executorch")
    (package,) = Path(settings["python"]).resolve().glob("lib/*/site-packages/executorch")
    shutil.copytree(package, "plain/executorch", copy_function=os.symlink)
    library = Path("plain/executorch/lib/libexecutorch.so")
    content = library.read_bytes().replace(b"OPERATOR_CALL\0", bytes(14))
    library.unlink()
    library.write_bytes(content)
    outcome = cli("profile", model, "--env", "PYTHONPATH=plain", *flags(settings))
    assert outcome.status == 2
    assert "was built without it" in " ".join(outcome.err.split())


@pytest.mark.slow
def test_its_own_environment_has_no_torch(model):
    subject = truetick.profile(model, with_="executorch==1.6.0", runs=1).subject
    assert (subject.runtime, "torch" in subject.environment.packages) == ("ExecuTorch 1.6.0", False)
