"""`pytest -m gpu`: needs a GPU, and PyTorch built for it, with Triton."""

import subprocess
import sys
from pathlib import Path

import pytest

import truetick
from support.commands import codes, write

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def torch():
    module = pytest.importorskip("torch", reason="needs PyTorch: pip install torch")
    if not module.cuda.is_available():
        pytest.skip("needs a GPU that PyTorch can use")
    return module


@pytest.fixture
def device(torch):
    return "rocm:0" if torch.version.hip else "cuda:0"


@pytest.fixture
def kernel(torch):
    """Long enough on any GPU to outlast its launch many times over."""
    a = torch.randn(8192, 8192, device="cuda:0")
    out = torch.mm(a, a)
    torch.cuda.synchronize()
    return lambda: torch.mm(a, a, out=out)


@pytest.mark.parametrize("side_stream", [False, True])
def test_a_span_lies_between_pytorchs_events_and_does_not_wait(torch, device, kernel, side_stream):
    outer_start, inner_start, inner_end, outer_end = (torch.cuda.Event(enable_timing=True) for _ in range(4))
    with torch.cuda.stream(torch.cuda.Stream() if side_stream else None), truetick.timer(device) as timer:
        outer_start.record()
        timer.start()
        inner_start.record()
        for _ in range(10):
            kernel()
        inner_end.record()
        timer.stop()
        outer_end.record()
        assert not inner_end.query()
        (nanoseconds,) = timer.read()
    torch.cuda.synchronize()
    inner, outer = 1e6 * inner_start.elapsed_time(inner_end), 1e6 * outer_start.elapsed_time(outer_end)
    assert inner - timer.resolution <= nanoseconds <= outer + timer.resolution


def test_work_on_a_side_stream_is_noticed(torch, device, kernel):
    side = torch.cuda.Stream()

    def run():
        with torch.cuda.stream(side):
            kernel()

    assert "escaped-work" in codes(truetick.bench(run, device=device, runs=10))
    run.device_stream = side
    assert not {"escaped-work", "empty-stream"} & set(codes(truetick.bench(run, device=device, runs=10)))


def test_a_held_stream_does_not_deadlock_work_that_waits(torch, device, kernel):
    result = truetick.bench(lambda: kernel()[0, 0].item(), device=device, metric="device", cold=True, runs=5)
    assert (result.summary.count, "host-bound" in codes(result)) == (5, True)


def test_a_worker_profiles_spans_and_records_the_gpu(torch, device, folder):
    source = """
        import torch
        from truetick import span
        large, small = torch.randn(4096, 4096, device="cuda:0"), torch.randn(64, 64, device="cuda:0")
        def run():
            with span("large"):
                large @ large
            with span("small"):
                small @ small
    """
    result = truetick.profile(write("work.py", source) + ":run", device=device, runs=10)
    assert ([row.name for row in result.summary.operators], result.trace.skipped) == (["large", "small"], {})
    assert result.subject.environment.device.name == torch.cuda.get_device_name(0)
    states = [turn.device.state for process in result.processes for turn in process.warmup + process.turns]
    assert any(state and state.mhz for state in states)


def test_times_and_costs_agree_with_pytorchs_events_and_do_bench(torch):
    benchmark = Path(__file__).parents[3] / "benchmarks" / "gpu.py"
    done = subprocess.run([sys.executable, benchmark, "--only", "torch"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
