"""Peak memory beside GNU time, and the share of a comparison's time that goes to the other metrics.

Their false alarms are counted in the trials of verdicts.py.
"""

import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

import truetick
from peers.workloads import WORKLOADS
from table import print_table
from truetick.measure.pairs.metric_watch import MetricWatch
from truetick.measure.pairs.pairing import Pairing
from truetick.measure.side import LiveProcess

HOLDER = "import time\nheld = b'x' * ({} << 20)\ndef run(): time.sleep(0.1)\n"
ONE_RUN = """
import numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession({!r}, options)
session.run(None, dict(x=numpy.ones(session.get_inputs()[0].shape, "float32")))
"""
TRIALS = 5


def gnu_time(*words):
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *words], capture_output=True, text=True, check=True)
    return 1024 * int(done.stderr.split()[-1])


def memory_rows(folder):
    def row(name, ours, peer):
        found = truetick.bench(*ours.pop("workloads", ()), runs=5, **ours).summary.peak_memory
        return name, f"{found / 1e6:.1f}", f"{peer / 1e6:.1f}", f"{found / peer:.3f}"

    for mebibytes in (100, 1000):
        script = folder / "holder.py"
        script.write_text(HOLDER.format(mebibytes))
        peer = gnu_time(sys.executable, script)
        yield row(f"a function that holds {mebibytes} MiB", {"workloads": [f"{script}:run"]}, peer)
    script.write_text(HOLDER.format(100) + "time.sleep(0.3)")
    words = [sys.executable, str(script)]
    yield row("a command that holds 100 MiB", {"cmd": shlex.join(words)}, gnu_time(*words))
    yield row(
        "two of those in a pipeline, beside their sum",
        {"cmd": " | ".join([shlex.join(words)] * 2)},
        2 * gnu_time(*words),
    )
    case = WORKLOADS["50 ms model"](folder, 0)
    loop = ONE_RUN.format(case.arguments[0])
    peer = gnu_time("env", "OPENBLAS_NUM_THREADS=1", "ORT_DISABLE_TELEMETRY=1", sys.executable, "-c", loop)
    yield row("an ONNX model", {"workloads": case.arguments[:1], "threads": 1}, peer)


@contextmanager
def metrics_timed(spent):
    """Adds up the time of reading and judging them, and of every pair that was added for their sake."""
    is_extra = False

    def timed(method, counts=lambda: True):
        def call(*arguments, **keywords):
            nonlocal is_extra
            began = time.perf_counter()
            returned = method(*arguments, **keywords)
            spent.append((time.perf_counter() - began) * counts())
            is_extra |= returned is True
            return returned

        return call

    with (
        mock.patch.object(LiveProcess, "read_usage", timed(LiveProcess.read_usage)),
        mock.patch.object(Pairing, "add_pair", timed(Pairing.add_pair, lambda: is_extra)),
        mock.patch.multiple(
            MetricWatch,
            **{
                name: timed(getattr(MetricWatch, name))
                for name in ("require", "wants_another_pair", "describe")
            },
        ),
    ):
        yield


def cost_rows(folder):
    for name, keywords in (
        ("1 ms model", {"threads": 1}),
        ("Python function", {"vary": {"arg.layers": [100, 100]}}),
    ):
        arguments = WORKLOADS[name](folder, 0).arguments
        shares = []
        for _ in range(TRIALS):
            spent, began = [], time.perf_counter()
            with metrics_timed(spent):
                truetick.compare(*arguments[: 1 if "vary" in keywords else 2], **keywords)
            shares.append(sum(spent) / (time.perf_counter() - began))
        yield name, f"{median(shares):.1%}", f"{max(shares):.1%}"


def main():
    with tempfile.TemporaryDirectory() as folder:
        print_table(["peak memory of", "truetick, MB", "GNU time, MB", "ratio"], memory_rows(Path(folder)))
        print_table(["identical sides of", "median share", f"largest of {TRIALS}"], cost_rows(Path(folder)))


if __name__ == "__main__":
    main()
