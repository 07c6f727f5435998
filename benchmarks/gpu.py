"""truetick's device timers beside their peers, taken in turns. Exits 1 if one is past its limit.

The OpenCL rows need pyopencl and a device. The others need a GPU and PyTorch built for it, with Triton.
"""

import argparse
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from itertools import compress
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

import truetick
from table import print_table

AGREEMENT = 0.98, 1.02
NO_DEARER = 0, 1
KERNEL_NS = 1_000_000
SPANS = 50


def in_turns(ours, peer, rounds):
    """The median of each, and of their ratios. Each returns ns, and they swap places every round."""
    pairs = []
    for round_ in range(1 + rounds):
        times = {side: side() for side in ((ours, peer) if round_ % 2 else (peer, ours))}
        pairs.append((times[ours], times[peer]))
    own, others = zip(*pairs[1:], strict=True)
    return median(own), median(others), median(a / b for a, b in pairs[1:])


def timed_by(timer, work):
    for _ in range(SPANS):
        timer.start()
        work()
        timer.stop()
    return median(timer.read())


def cost_of(span, finish):
    """The host's time for one empty span."""
    start = time.perf_counter_ns()
    for index in range(SPANS):
        span(index)
    cost = (time.perf_counter_ns() - start) / SPANS
    with suppress(RuntimeError):  # An empty span may read zero, which `read` refuses.
        finish()
    return cost


def torch_rows(rounds):
    import torch
    from triton.testing import do_bench

    device = "rocm:0" if torch.version.hip else "cuda:0"
    pairs = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(SPANS)]

    def by_events(work):
        for start, end in pairs:
            start.record()
            work()
            end.record()
        torch.cuda.synchronize()
        return 1e6 * median(start.elapsed_time(end) for start, end in pairs)

    def product(side):
        a = torch.randn(side, side, device="cuda:0")
        out = torch.empty_like(a)
        return lambda: torch.mm(a, a, out=out)

    kernel = next(work for work in map(product, range(256, 16384, 128)) if by_events(work) >= KERNEL_NS)

    def bench(**settings):
        return truetick.bench(kernel, device=device, runs=SPANS, **settings).summary.median

    def bare_loop():
        times = []
        for _ in range(SPANS):
            start = time.perf_counter_ns()
            kernel()
            torch.cuda.synchronize()
            times.append(time.perf_counter_ns() - start)
        return median(times)

    with truetick.timer(device, spans=SPANS) as timer:

        def own_span(_):
            timer.start()
            timer.stop()

        def torch_span(index):
            start, end = pairs[index]
            start.record()
            end.record()

        cases = {
            ("`timer`, 1 ms kernel", "`torch.cuda.Event`", AGREEMENT): (
                lambda: timed_by(timer, kernel),
                lambda: by_events(kernel),
            ),
            ("`bench --metric device --cold`", "`do_bench`", AGREEMENT): (
                lambda: bench(metric="device", cold=True),
                lambda: 1e6 * do_bench(kernel, return_mode="median"),
            ),
            ("`bench`", "a synchronised loop", AGREEMENT): (bench, bare_loop),
            ("cost of a span", "`torch.cuda.Event`", NO_DEARER): (
                lambda: cost_of(own_span, timer.read),
                lambda: cost_of(torch_span, torch.cuda.synchronize),
            ),
        }
        name = torch.cuda.get_device_name(0)
        return [(name, *case, *in_turns(*sides, rounds)) for case, sides in cases.items()]


def opencl_rows(rounds):
    import opencl_kernels as example

    queue, commands = example.queue, []

    def kernel():
        commands.append(example.matmul(queue, (side, side), None, example.matrix, example.product))

    def own_events(count=SPANS):
        return [command.profile.end - command.profile.start for command in commands[-count:]]

    # A mark is a command, which on a CPU costs tens of microseconds, so the kernel is longer than on a GPU.
    for side in range(128, example.LARGEST_SIDE + 1, 32):  # noqa: B007
        commands.clear()
        for _ in range(3):
            kernel()
        queue.finish()
        if median(own_events()) >= 5 * KERNEL_NS:
            break
    kernel.device_stream = queue

    def bench():
        result = truetick.bench(kernel, device="opencl", metric="device", runs=SPANS)
        # The same runs on both sides: lead-in runs lie between the samples.
        counts = [
            index >= turn.lead_in for turn in result.processes[-1].turns for index in range(len(turn.ends))
        ]
        return result.summary.median, median(compress(own_events(len(counts)), counts))

    rows = []
    with truetick.timer("opencl", spans=SPANS, stream=queue) as timer:
        for name, both in {
            "`timer`": lambda: (timed_by(timer, kernel), median(own_events())),
            "`bench --metric device`": bench,
        }.items():
            pairs = [both() for _ in range(rounds)]
            figures = *map(median, zip(*pairs, strict=True)), median(a / b for a, b in pairs)
            rows.append(
                (queue.device.name, f"{name}, 5 ms kernel", "the kernel's own event", AGREEMENT, *figures)
            )
    return rows


def has_gpu():
    if not find_spec("torch"):
        return False
    import torch

    return torch.cuda.is_available()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="One round, to see that it runs.")
    parser.add_argument("--only", choices=["torch", "opencl"], help="Fail if this one cannot run.")
    options = parser.parse_args()
    rounds = 1 if options.quick else 9
    rows = []
    if options.only == "opencl" or (not options.only and find_spec("pyopencl")):
        rows += opencl_rows(rounds)
    if options.only == "torch" or (not options.only and has_gpu()):
        rows += torch_rows(rounds)
    elif not options.only:
        print("PyTorch sees no GPU, so CUDA and HIP were not measured.", file=sys.stderr)
    table = [
        [device, what, peer, f"{ours / 1e3:.1f}", f"{other / 1e3:.1f}", f"{ratio:.3f}", low <= ratio <= high]
        for device, what, peer, (low, high), ours, other, ratio in rows
    ]
    headings = ["device", "truetick", "peer", "truetick, us", "peer, us", "ratio", "within limit"]
    print_table(headings, [[*row[:-1], "yes" if row[-1] else "no"] for row in table])
    return 0 if table and all(row[-1] for row in table) else 1


if __name__ == "__main__":
    sys.exit(main())
