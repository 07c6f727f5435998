"""Whether a link that adds 50 ms changes what a 1 ms model reads. `--quick` only checks that this runs."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import onnx

import models
import truetick
from support.servers import HERE, SSHD, Link, Sshd, TvmServers
from table import print_table
from truetick.targets.remote.connection import disconnect_all

ROUND_TRIP = 0.05
EFFORT = {"runs": 3} if "--quick" in sys.argv else {"max_time": 30}
# The peer: a loop on the host, which has the board do one run for each line.
ONE_RUN_A_LINE = """
import sys, numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
for _ in sys.stdin:
    session.run(None, {"x": numpy.ones((32, 128), numpy.float32)})
    print(flush=True)
"""


def model_of_a_millisecond(path, **settings):
    """Its layers are counted to suit this machine and runtime."""
    layers = 4 if settings else 50
    onnx.save(models.equal_layers(layers), path)
    took = truetick.bench(path, threads=1, runs=1 if "runs" in EFFORT else 50, **settings).summary.median
    onnx.save(models.equal_layers(max(1, round(layers * 1e6 / took))), path)
    return path


def compared(*workloads, **settings):
    result = truetick.compare(*workloads, threads=1, explain=False, **EFFORT, **settings)
    (change,) = result.summary.comparisons
    return change


def row(title, change):
    interval = f"{change.low:.3f} to {change.high:.3f}" if change.low and change.high else "none"
    return [
        title,
        f"{change.baseline_median / 1e6:.2f} ms",
        f"{change.ratio:.3f}",
        interval,
        f"{change.seconds:.0f} s",
    ]


def timed_from_the_host(model, port, local_ns):
    script = model.with_suffix(".py")
    script.write_text(ONE_RUN_A_LINE)
    command = [
        "ssh",
        "-p",
        str(port),
        "board",
        "env",
        "ORT_DISABLE_TELEMETRY=1",
        sys.executable,
        script,
        model,
    ]
    times = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as board:
        for _ in range(40):
            start = time.perf_counter_ns()
            board.stdin.write(b"\n")
            assert board.stdout.readline()
            times.append(time.perf_counter_ns() - start)
    ratio = statistics.median(times[5:]) / local_ns
    return ["peer: a timer on the host, over local", f"{local_ns / 1e6:.2f} ms", f"{ratio:.1f}", "", ""]


def ssh_rows(folder):
    model = model_of_a_millisecond(folder / "model.onnx")
    with closing(Sshd(folder)) as sshd, closing(Link(sshd.port, ROUND_TRIP)) as link:
        os.environ["PATH"] = f"{sshd.bin}:{os.environ['PATH']}"
        far = f"ssh://board:{link.port}"
        change = compared(model, side=[{"on": "local"}, {"on": far}])
        rows = [
            row("`ssh://` over local", change),
            row("`ssh://`, a model over itself", compared(model, model, on=far)),
            timed_from_the_host(model, link.port, change.baseline_median),
        ]
        disconnect_all()
    return rows


def tvm_rows(folder):
    settings = {"runtime": "tvm", "option": {"target": "llvm"}}
    model = model_of_a_millisecond(folder / "for_tvm.onnx", **settings)
    with closing(TvmServers(folder)) as servers, closing(Link(servers.port, ROUND_TRIP)) as link:
        sides = [{"on": "local"}, {"on": f"tvm-rpc://{HERE}:{link.port}"}]
        return [row("`tvm-rpc://` over local", compared(model, side=sides, **settings))]


def main():
    if not SSHD or not find_spec("tvm"):
        sys.exit("This needs sshd and TVM: apt-get install openssh-server; pip install 'apache-tvm[rpc]'")
    with tempfile.TemporaryDirectory() as name:
        rows = [*ssh_rows(Path(name)), *tvm_rows(Path(name))]
    print_table(["through a link of 50 ms", "baseline", "ratio", "95% interval", "took"], rows)


if __name__ == "__main__":
    main()
