"""The five workloads, each as n layers against n + k, in the form that each tool takes."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import onnx

import models

LAYERS_FILE = Path(__file__).with_name("layers.py")


@dataclass(frozen=True)
class Case:
    #: truetick's arguments for both sides.
    arguments: list[str]
    #: For each side, a Python expression over the module `layers` that gives the call to time.
    calls: list[str]
    commands: list[list[str]] | None = None


def layer_counts(percent):
    base = 100 if percent == int(percent) else 200
    return base, base + round(base * percent / 100)


def model_case(rows, width, threads):
    def make(folder, percent):
        counts = layer_counts(percent)
        paths = []
        for side, count in zip("ab", counts, strict=True):
            path = folder / f"{side}-{rows}x{width}-{counts[0]}-{count}.onnx"
            if not path.exists():
                onnx.save(models.equal_layers(count, rows * 100 // counts[0], width), path)
            paths.append(str(path))
        return Case(
            [*paths, "--threads", str(threads)], [f"layers.onnx_call({p!r}, {threads})" for p in paths]
        )

    return make


def function_case(folder, percent):
    counts = layer_counts(percent)
    return Case(
        [f"{LAYERS_FILE}:python_layers", "--vary", "arg.layers={},{}".format(*counts)],
        [f"lambda: layers.python_layers({count})" for count in counts],
    )


def command_case(folder, percent):
    commands = []
    for side, count in zip("ab", layer_counts(percent), strict=True):
        # In a file, so that no tool needs a shell for it.
        program = folder / f"{side}.awk"
        program.write_text(f"BEGIN {{ for (i = 0; i < {20_000 * count}; i++) s += i }}")
        commands.append(["awk", "-f", str(program)])
    arguments = [word for command in commands for word in ("--cmd", shlex.join(command))]
    return Case(arguments, [f"layers.command_call({command!r})" for command in commands], commands)


WORKLOADS = {
    "1 ms model": model_case(32, 128, threads=1),
    "2-thread model": model_case(64, 256, threads=2),
    "Python function": function_case,
    "50 ms model": model_case(96, 512, threads=1),
    "100 ms command": command_case,
}
