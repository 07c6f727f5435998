"""The command that draws a file."""

from typing import Any

import click

import truetick
from truetick.cli import options
from truetick.cli.deliver import deliver, output_options


@click.command(short_help="Open a result, a profile or a list of times.")
@click.argument("file", type=click.Path(allow_dash=True))
@options.recording
@click.option("--etrecord", metavar="FILE", type=click.Path(), help="Adds source layers to an ETDump.")
@output_options
def show(file: str, **given: Any) -> None:
    """Draw a result that was saved with -o, or another tool's profile, log or times.

    The format is told by the content, gzipped or not: ExecuTorch, ONNX Runtime, PyTorch and other Chrome
    traces, LiteRT, TFLite Micro, trtexec, OpenVINO, TVM, hyperfine, pyperf, or times as a list, a CSV
    column or JSON. FILE may be - for standard input.

    \b
    Examples:
      truetick show result.json
      truetick show model.etdump --etrecord model.etrecord
      truetick show board.log --tick-rate 80MHz
      truetick show times.txt --unit ms
    """
    deliver(truetick.load, file, **given)
