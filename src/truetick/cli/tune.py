"""The command that finds the best settings."""

from typing import TYPE_CHECKING, Any, cast

import click

import truetick
from truetick.catalog import defaults
from truetick.cli import options
from truetick.cli.deliver import deliver, output_options
from truetick.cli.gating import exit_for

if TYPE_CHECKING:
    from truetick.results.searches.tuning import Tuning

_choice = options.under("Choice")


@options.command(
    "Find the best settings for a workload.", "--vary --metric --budget --dim --cmd --max-time -o"
)
@click.argument("workload", type=click.Path(), required=False)
@click.option("--cmd", metavar="COMMAND", multiple=True, help="Tune a shell command.")
@click.option(
    "--vary",
    metavar="KEY=A,B",
    multiple=True,
    help="Try these values of a setting instead, as in threads=1,2,4. With several, every combination.",
)
@_choice(
    "--budget",
    metavar="NAME=BOUND",
    multiple=True,
    help="Rule out settings that are worse than BOUND, as in memory=500MB. Exit with status 1 if all are.",
)
@_choice(
    "--threshold",
    metavar="PERCENT",
    help=f"Treat a gain smaller than PERCENT as a tie. Default: {defaults.THRESHOLD:.0%}.",
)
@_choice(
    "--tolerance",
    metavar="X|off",
    help="Rule out settings whose outputs differ by more than X times the largest output value. Default: "
    "chosen by data type.",
)
@options.metric_settings
@options.settings
@options.limit(
    "--max-time",
    metavar="TIME",
    help="Time budget for the whole search. Default: up to about 2m, or longer for a slow workload.",
)
@options.timeout
@options.self_timed
@options.recording
@output_options
def tune(workload: str | None, **given: Any) -> None:
    """Find the settings that make a workload fastest, and leave its outputs as they are.

    \b
    Examples:
      truetick tune model.onnx --dim batch_size=8
      truetick tune model.onnx --metric cpu --budget latency=20ms
      truetick tune pipeline.py:run --vary arg.block=32,64,128 --vary threads=1,2

    For a model it tries threads, the runtime's main options and the other runtimes that are installed.
    Settings that you give stay fixed. Ctrl-C keeps the best so far.
    """
    result = cast("Tuning", deliver(truetick.tune, workload, **given))
    exit_for(["regressed"] if result.summary.outcome == "none-fits" else [], strict=False)
