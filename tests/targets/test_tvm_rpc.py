"""`tvm-rpc://` against TVM's own server and tracker."""

import socket
import sys
from contextlib import closing
from importlib.metadata import version
from importlib.util import find_spec
from unittest.mock import Mock

import onnx
import pytest

import models
import truetick
from support.commands import require_program
from support.servers import HERE, Link, TvmServers, closed_port
from truetick.plan.choices import flatten, make_request
from truetick.plan.revisions import job_for
from truetick.targets.process.cross_compiled import cross_compiled
from truetick.targets.tvm import session as tvm_session
from truetick.worker.tvm_rpc import client as tvm_client

TVM = {"runtime": "tvm", "option": {"target": "llvm"}}
LINKED_HERE = {"target": "llvm", "cc": "g++"}
FLAGS = ["--runtime", "tvm", "--option", "target=llvm"]


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    if not find_spec("tvm"):
        pytest.skip("needs TVM: pip install 'apache-tvm[rpc]'")
    require_program("g++", "g++")
    with closing(TvmServers(tmp_path_factory.mktemp("board"))) as started:
        yield started


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    chain = models.Chain([8, 32])
    chain.add("MatMul", "first", chain.random_weight(32, 64))
    chain.add("Softmax", "second")
    onnx.save(chain.model(), path := tmp_path_factory.mktemp("model") / "it's $a model.onnx")
    return str(path)


@pytest.fixture(scope="module")
def library(servers, model):
    """As the tracker's test wants it, so that it is compiled once."""
    choices = flatten({"runtime": "tvm", "option": LINKED_HERE})
    return cross_compiled(job_for(make_request(model, choices, ""), timeout=60)).source


@pytest.mark.slow
def test_every_sample_is_kept_and_the_board_gives_the_answer_that_this_machine_does(servers, model, library):
    with closing(Link(servers.port)) as link:
        result = truetick.compare(library, side=["on=local", f"on=tvm-rpc://{HERE}:{link.port}"], runs=1)
    assert result.summary.comparisons[0].outputs.status == "agree"
    (process,) = result.sides[0].candidate.processes
    assert any(len(set(turn.ends)) > 1 for turn in process.warmup)
    local, remote = (
        side.traces[0].operators for side in (result.sides[0].baseline, result.sides[0].candidate)
    )
    assert remote == local


@pytest.mark.slow
def test_kernels_are_timed_on_a_board_from_the_tracker_with_a_linker_here(servers, model):
    result = truetick.profile(model, on=servers.tracked, runtime="tvm", option=LINKED_HERE, runs=5)
    kernels = {o.type: o.output_shapes for o in result.trace.operators if o.type != "VM bookkeeping"}
    assert kernels == {"matmul": [[8, 64]], "softmax": [[8, 64]]}
    assert result.summary.runs == 5
    assert all(operator.time > 0 for operator in result.summary.operators)


@pytest.mark.slow
def test_two_releases_of_the_compiler_are_compared_in_one_session_a_pair(servers, model):
    before = servers.sessions()
    assert version("apache-tvm") != "0.26.0"
    sides = [{"with": "apache-tvm==0.26.0"}, {"python": sys.executable}]
    result = truetick.compare(model, side=sides, on=servers.direct, runs=2, **TVM)
    (change,) = result.summary.comparisons
    assert change.outputs.status == "agree"
    assert {"matmul", "softmax"} <= {operator.type for operator in change.operators}
    assert servers.sessions() == before + 2


@pytest.mark.slow
def test_a_link_that_drops_is_a_message(cli, servers, library, monkeypatch):
    with closing(Link(servers.port)) as link:
        ask = tvm_session.TvmSession.ask

        def cut_before_timing(self, verb, *arguments, **fields):
            if verb == "time":
                link.cut()
            return ask(self, verb, *arguments, **fields)

        monkeypatch.setattr(tvm_session.TvmSession, "ask", cut_before_timing)
        outcome = cli("bench", library, "--on", f"tvm-rpc://{HERE}:{link.port}")
    assert outcome.status == 3
    assert "The connection dropped" in outcome.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("{closed}", "Check that the server or tracker is running"),
        ("{busy}", "one client at a time"),
        ("{tracker}/pi5", "Did you mean 'pi4'?"),
    ],
)
def test_a_board_that_cannot_be_had(cli, servers, library, monkeypatch, address, message):
    monkeypatch.setattr(tvm_session, "CONNECT_SECONDS", 1 if "busy" in address else 60)
    with socket.create_server((HERE, 0)) as busy:
        port = address.format(closed=closed_port(), busy=busy.getsockname()[1], tracker=servers.tracker_port)
        outcome = cli("bench", library, "--on", f"tvm-rpc://{HERE}:{port}")
    assert outcome.status == 3
    assert message in outcome.err


def test_an_output_that_numpy_cannot_hold_is_not_compared_and_is_no_failure():
    client, machine = tvm_client.Client(), Mock()
    machine.get_outputs.return_value = (Mock(dtype="bfloat16"),)
    client._ready = lambda _: Mock(machine=machine)
    reply, _ = client.answer({"verb": "first_run", "number": 0, "keep_outputs": True}, [])
    assert reply == {"tensors": [], "reason": "the workload returns an array of bfloat16, which numpy lacks"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*FLAGS, "--on", f"tvm-rpc://{HERE}"], "is not an address"),
        ([], "--runtime tvm"),
        (["--runtime", "tvm"], "--option target="),
        ([*FLAGS, "--cold"], "--cold does not apply"),
    ],
)
def test_bad_usage(cli, model, arguments, message):
    outcome = cli("bench", model, "--on", f"tvm-rpc://{HERE}:{closed_port()}", *arguments)
    assert outcome.status == 2
    assert message in outcome.err
