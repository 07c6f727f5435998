"""truetick's median for each runtime, over that of a bare loop which takes turns with it.

The loop has a process of its own. Name runtimes to time only those; `--quick` only checks that it runs.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from math import exp, log
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

import exports

from table import print_table
from truetick.analysis.intervals import student_interval
from truetick.plan.choices import make_request
from truetick.targets.interfaces import Turn
from truetick.targets.process.local import LocalLauncher
from truetick.workloads.resolve import resolve

ROOT = Path(__file__).parents[1]
QUICK = "--quick" in sys.argv
PAIRS, ROUNDS = (2, 3) if QUICK else (4, 32)
TURN_SECONDS = 0.01
EXECUTORCH = Path(os.environ.get("TRUETICK_TEST_EXECUTORCH") or Path(sys.prefix, "executorch"))
FILES = {
    "onnxruntime": "cnn.onnx",
    "tvm": "cnn.onnx",
    "executorch": "cnn.pte",
    "litert": "cnn.tflite",
    "openvino": "cnn.xml",
    "torch": "cnn.pt2",
}


def one_pair(launcher, command, seed):
    """The log of truetick's time over the peer's, and the peer's time."""
    order = random.Random(seed)
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        peer = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
        stack.callback(peer.kill)
        runner = stack.enter_context(closing(launcher.open(seed)))
        runner.wait()
        runner.first_run(keep_outputs=False)

        def theirs(runs):
            peer.send_signal(signal.SIGCONT)
            print(runs, file=peer.stdin, flush=True)
            time = float(peer.stdout.readline())
            peer.send_signal(signal.SIGSTOP)
            return time

        def ours(runs):
            series = runner.time(Turn(runs, lead_in=2))
            return median(
                end - start for start, end in list(zip(series.starts, series.ends, strict=True))[2:]
            )

        fitting = round(TURN_SECONDS * 1e9 / theirs(10))
        runs, count = max(3, fitting), ROUNDS if fitting >= 3 else max(3, ROUNDS // 4)
        ours(10)
        if (cpu := runner.pin(None)) is not None:
            os.sched_setaffinity(peer.pid, [cpu])
        rounds = [{side: side(runs) for side in order.sample([ours, theirs], 2)} for _ in range(count)]
    return median(log(r[ours] / r[theirs]) for r in rounds), median(r[theirs] for r in rounds)


def row(runtime, folder):
    path, settings = folder / FILES[runtime], {"runtime": runtime, "threads": 1}
    python = sys.executable
    if runtime == "executorch":
        python = settings["python"] = str(EXECUTORCH / "bin" / "python")
    launcher = LocalLauncher(resolve(make_request(str(path), settings, runtime), 300))
    if runtime == "tvm":
        path = launcher._job.source
    command = [python, str(ROOT / "benchmarks" / "peers" / "bare_loops.py"), runtime, str(path)]
    ratios, times = zip(*(one_pair(launcher, command, seed) for seed in range(PAIRS)), strict=True)
    interval = student_interval(ratios)
    return [
        runtime,
        "`time_evaluator`" if runtime == "tvm" else "a bare loop",
        f"{median(times) / 1e6:.2f} ms",
        f"{exp(interval.centre):.3f}",
        f"{exp(interval.low):.3f} to {exp(interval.high):.3f}",
    ]


def main():
    chosen = [name for name in sys.argv[1:] if name in FILES] or FILES
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(ROOT / "tests" / "data" / "cnn.pte", folder)
        files = sorted({FILES[runtime] for runtime in chosen} - {"cnn.pte"})
        subprocess.run([sys.executable, exports.__file__, *files], cwd=folder, check=True)
        headings = ["runtime", "peer", "peer's median", "truetick over it", "95% interval"]
        print_table(headings, [row(runtime, folder) for runtime in chosen])


if __name__ == "__main__":
    main()
