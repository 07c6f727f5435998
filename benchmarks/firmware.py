"""What the C agent takes from a board, and how long 2,000 emulated runs take.

python benchmarks/firmware.py [--quick] [MODEL.onnx]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx

from table import print_table

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT / "examples"), str(ROOT / "tests")]

from tiny_cnn import tiny_cnn  # noqa: E402

from support.boards import QEMU, agent_size, instructions_a_hook  # noqa: E402

COMMAND = [sys.executable, "-m", "truetick"]
BARE_QEMU = "qemu-system-arm -M mps2-an385 -display none -nic none -icount shift=5 -no-reboot -kernel"
#: Zeros would make software floating point quicker. Returning from main resets the board, which ends QEMU.
BARE_MAIN = """
#include "model.h"

int main(void)
{
    float *input = model_tensors[0].data;

    for (unsigned index = 0; index < model_tensors[0].size / 4; index++) {
        input[index] = (float)(index * 2654435761u >> 8) / 4194304.0f - 2.0f;
    }
    for (unsigned run = 0; run < %d; run++) {
        model_run();
    }
    return 0;
}
"""


def seconds(*command):
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def agent_rows(folder):
    size = agent_size(folder)
    rows = [
        ["flash", f"{size['flash']} bytes", "3,000"],
        ["RAM", f"{size['ram']} bytes, and {size['stack']} of stack", "256"],
    ]
    for title, counter in (("a plain counter", "FPGA_UP"), ("SysTick and its overflows", "SYSTICK_PORT")):
        plain, profiled = instructions_a_hook(counter)
        rows.append([f"a hook, on {title}", f"{profiled:.0f} instructions", "50"])
    return [*rows, ["a hook, while not profiling", f"{plain:.0f} instructions", ""]]


def speed_row(folder, model, runs):
    bench = [*COMMAND, "bench", model, "--on", QEMU, "--runs"]
    seconds(*bench, "1")  # Fills the cache.
    project = folder / "bare"
    seconds(*COMMAND, "firmware", model, "-o", project)
    (project / "main.c").write_text(BARE_MAIN % runs)
    seconds("make", "-C", project)
    ours, bare = seconds(*bench, str(runs)), seconds(*BARE_QEMU.split(), project / "firmware.elf")
    what = f"{runs:,} runs of {model.name} on {QEMU}"
    return [what, f"{ours:.1f} s", f"QEMU alone, {bare:.1f} s", f"{ours / bare:.2f}", "60 s for 2,000"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path, help="One float32 input. Default: a small CNN.")
    parser.add_argument("--quick", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print_table(["the agent, on a Cortex-M3 at -Os", "measured", "limit"], agent_rows(folder))
        model = given.model or folder / "tiny_cnn.onnx"
        if not given.model:
            onnx.save(tiny_cnn(channels=32), model)
        row = speed_row(folder, model, 100 if given.quick else 2000)
        print_table(["what", "truetick", "beside", "ratio", "target"], [row])


if __name__ == "__main__":
    main()
