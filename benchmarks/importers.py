"""How soon `truetick show` opens large files, and in how much memory. Each figure is of a whole process.

ExecuTorch's Inspector needs an environment of its own, with torch 2.13.0 and executorch 1.4.1:

    python benchmarks/importers.py --etdump large.etdump.gz --inspector ENVIRONMENT/bin/python
"""

import argparse
import gzip
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from table import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

SHOW = [str(Path(sys.executable).with_name("truetick")), "show"]
JSON_LOAD = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))"]
IMPORT_INSPECTOR = "import sys; from executorch.devtools import Inspector"
NODES = 198


def write_onnxruntime(path, events):
    """About 500 bytes an event, as ONNX Runtime writes them."""
    noise, now = random.Random(0), 100

    def line(category, name, start, duration, arguments=""):
        return (
            f'{{"cat" : "{category}","pid" :4242,"tid" :4242,"dur" :{duration},"ts" :{start},"ph" : "X",'
            f'"name" :"{name}","args" : {{{arguments}}}}}'
        )

    arguments = (
        '"thread_scheduling_stats" : "","output_type_shape" : [{{"float":[1,12,32,384]}}],'
        '"output_size" : "589824","parameter_size" : "589824","activation_size" : "589824",'
        '"mem_arena_held_delta" : "0","mem_in_use_delta" : "589824","node_index" : "{}",'
        '"input_type_shape" : [{{"float":[1,12,32,384]}},{{"float":[384,384]}}],'
        '"provider" : "CPUExecutionProvider","op_name" : "MatMul"'
    )
    with open(path, "w") as file:
        file.write("[\n" + line("Session", "session_initialization", 0, 90))
        for _ in range(events // (NODES + 2) - 1):
            start = now
            for node in range(NODES):
                duration = noise.randrange(5, 90)
                name = f"/encoder/layer.{node}/attention/MatMul_kernel_time"
                file.write(",\n" + line("Node", name, now + 3, duration, arguments.format(node)))
                now += duration + 4
            for name in ("SequentialExecutor::Execute", "model_run"):
                file.write(",\n" + line("Session", name, start, now - start))
            now += 20
        file.write("\n]\n")


def write_etdump(path, events):
    from support.recordings import delegated_run, etdump

    Path(path).write_bytes(etdump([delegated_run(100_000 * run) for run in range(events // 6)]))


def write_torch(path, events):
    from support.recordings import chrome_trace, torch_step

    steps = (torch_step(n, 1000 * n, 1000 * n + 100) for n in range(events // 5))
    Path(path).write_text(chrome_trace([event for step in steps for event in step]))


def write_times(path, count):
    noise = random.Random(0)
    Path(path).write_text("".join(f"{noise.gauss(30, 1):.4f} ms\n" for _ in range(count)))


def write_log(path, count):
    noise = random.Random(0)
    lines = (
        f"run {n}: {noise.gauss(30, 1):.3f} ms\ntop class {noise.randrange(1000)}\n" for n in range(count)
    )
    Path(path).write_text("".join(lines))


def write_operators(path, count):
    noise = random.Random(0)
    rows = (f"conv_{n},Conv,{noise.uniform(1, 90):.2f}\n" for n in range(count))
    Path(path).write_text("layer,type,time_us\n" + "".join(rows))


def write_google(path, count):
    from support.tool_outputs import google_json

    noise = random.Random(0)
    times = {f"gemm/{n}": ("us", [noise.gauss(30, 1) for _ in range(10)]) for n in range(count)}
    Path(path).write_text(google_json(times))


def run(*command):
    """Seconds and peak MB."""
    # Both sides get cached bytecode, as an installed package has, and find the programs beside them.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    environment["PATH"] = os.pathsep.join([str(Path(command[0]).parent), os.environ["PATH"]])
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def typical(figures):
    return median(seconds for seconds, _ in figures), max(memory for _, memory in figures)


def beside(what, ours, peer, theirs, target):
    shown = ["{:.2f} s, {:,.0f} MB".format(*figures) for figures in (ours, theirs)]
    return [what, shown[0], f"{peer}, {shown[1]}", f"{theirs[0] / ours[0]:.1f}x", target]


def etdump_row(etdump, inspector, folder):
    plain = folder / "given.etdump"
    with (gzip.open if etdump.suffix == ".gz" else open)(etdump, "rb") as given, open(plain, "wb") as copy:
        shutil.copyfileobj(given, copy)
    run(*SHOW, plain)
    run(inspector, "-c", IMPORT_INSPECTOR)
    ours = [run(*SHOW, plain) for _ in range(3)]
    theirs = run(inspector, "-c", f"{IMPORT_INSPECTOR}; Inspector(sys.argv[1]).to_dataframe()", plain)
    ours += [run(*SHOW, plain) for _ in range(2)]
    what = f"{etdump.name}, {plain.stat().st_size / 1e6:.1f} MB"
    return beside(what, typical(ours), "Inspector", theirs, "1 s, 150 MB, 20x")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--etdump", type=Path, help="a large ETDump, gzipped or not")
    parser.add_argument("--inspector", type=Path, help="a Python that has ExecuTorch's Inspector")
    parser.add_argument("--quick", action="store_true", help="files a twentieth of the size, once")
    options = parser.parse_args()
    if bool(options.etdump) != bool(options.inspector):
        parser.error("--etdump and --inspector go together")
    shrink, rounds = (20, 1) if options.quick else (1, 2)
    kinds = [
        ("ONNX Runtime events", write_onnxruntime, 1_000_000),
        ("ETDump events", write_etdump, 200_000),
        ("PyTorch events", write_torch, 300_000),
        ("times in a list", write_times, 500_000),
        ("times in a log", write_log, 100_000),
        ("operators in a table", write_operators, 50_000),
        ("benchmarks of Google Benchmark", write_google, 2_000),
    ]
    peers, growth = [], []
    # A process starts with its parent's peak memory, so the files are made in another.
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(1) as maker:
        small, large = Path(name, "small"), Path(name, "large")
        if options.etdump:
            peers.append(etdump_row(options.etdump, options.inspector, Path(name)))
        for what, write, count in kinds:
            count //= shrink
            maker.submit(write, small, count // 10).result()
            maker.submit(write, large, count).result()
            run(*SHOW, small)
            turns = [(run(*SHOW, small), run(*SHOW, large)) for _ in range(rounds)]
            less, more = map(typical, zip(*turns, strict=True))
            growth.append(
                [
                    f"{count:,} {what}",
                    f"{less[0]:.2f} s",
                    f"{more[0]:.2f} s",
                    f"{more[0] / less[0]:.1f}x",
                    "12x",
                ]
            )
            if write is write_onnxruntime:
                turns = [(run(*JSON_LOAD, large), run(*SHOW, large)) for _ in range(rounds)]
                theirs, ours = map(typical, zip(*turns, strict=True))
                what = f"{count:,} {what}, {large.stat().st_size / 1e6:.0f} MB"
                peers.append(beside(what, ours, "json.load", theirs, "1x, 500 MB"))
    print_table(["file", "truetick", "beside", "sooner by", "target"], peers)
    print_table(["file", "a tenth of it", "all of it", "ratio", "target"], growth)


if __name__ == "__main__":
    main()
