"""The command that draws a file."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

import truetick
from truetick.cli import options
from truetick.cli.deliver import deliver, export_options, output_options, stack_options, tree_option

_THREADS = "OPENBLAS_NUM_THREADS"


@options.command("Open a saved result, a profile or a list of times.", "--unit --tick-rate --html")
@click.argument("file", type=click.Path(allow_dash=True))
@options.recording
@click.option(
    "--etrecord", metavar="FILE", type=click.Path(), help="Map an ETDump's operators to source layers."
)
@tree_option
@output_options
@export_options
@stack_options
def show(file: str, **given: Any) -> None:
    """Show a result that was saved with -o, or another tool's profile, log or times.

    The format is told by the content, gzipped or not: ExecuTorch, ONNX Runtime, PyTorch and other Chrome
    traces, LiteRT, TFLite Micro, trtexec, OpenVINO, TVM, ncnn, nsys, llama-bench, MLPerf LoadGen, Google
    Benchmark, pytest-benchmark, hyperfine, pyperf, or a plain list, log or table of runs, operators or
    benchmarks. FILE may be - for standard input.

    \b
    Examples:
      truetick show result.json
      truetick show times.txt --unit ms
      truetick show llama-bench.json --pick tg128
    """
    with without_idle_work():
        deliver(truetick.load, file, is_new=False, **given)


@contextmanager
def without_idle_work() -> Iterator[None]:
    """A file's millions of objects hold no cycles to collect, and numpy's threads would only spin."""
    collecting, threads = gc.isenabled(), os.environ.get(_THREADS)
    gc.disable()
    os.environ.setdefault(_THREADS, "1")
    try:
        yield
    finally:
        if threads is None:
            del os.environ[_THREADS]
        if collecting:
            # Else they would all be searched at once, and again on the way out.
            gc.freeze()
            gc.enable()
