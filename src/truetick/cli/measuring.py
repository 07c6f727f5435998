"""The commands that run workloads."""

from typing import TYPE_CHECKING, Any, cast

import click

import truetick
from truetick.cli import options
from truetick.cli.deliver import deliver, output_options
from truetick.cli.gating import exit_for, strict_option
from truetick.errors import UsageError

if TYPE_CHECKING:
    from truetick.results.comparison import Comparison


@click.command(short_help="How long a workload takes.")
@options.workloads
@options.settings
@options.self_timed
@options.recording
@options.limits
@options.soak
@click.option("--min-time", metavar="TIME", help="Keep going this long, to see sustained latency.")
@click.option("--threshold", metavar="PERCENT", help="Stop once the median is known this well. Default: 2%.")
@output_options
def bench(workloads: tuple[str, ...], **given: Any) -> None:
    """Measure how long each workload takes.

    A workload is a model file, FILE.py:FUNCTION or --cmd 'COMMAND'.

    \b
    Examples:
      truetick bench model.onnx --threads 1 --dim batch_size=8
      truetick bench pipeline.py:run --arg size=512 -o result.json
    """
    deliver(truetick.bench, *workloads, **given)


@click.command(short_help="Where its time goes, by operator.")
@click.argument("workload", type=click.Path(), required=False)
@options.settings
@options.limits
@output_options
def profile(workload: str | None, **given: Any) -> None:
    """Show where a workload's time goes.

    A workload is a model file, or FILE.py:FUNCTION with its parts marked by truetick.span.

    \b
    Example:
      truetick profile model.onnx --threads 1
    """
    deliver(truetick.profile, workload, **given)


@click.command(short_help="Whether it got slower, and why.")
@options.workloads
@click.option(
    "--vary", metavar="KEY=A,B", multiple=True, help="A setting, PKG==1.0,2.0 or git=A,B. Repeated: a grid."
)
@click.option("--side", metavar="'KEY=V ...'", multiple=True, help="One side's settings. Give two or more.")
@options.building
@options.settings
@options.self_timed
@options.limits
@options.soak
@options.threshold
@options.tolerance
@options.recording
@click.option("--explain/--no-explain", default=True, help="Profile both sides to name the operators.")
@options.fail_above
@strict_option
@output_options
def compare(workloads: tuple[str, ...], strict: bool, **given: Any) -> None:
    """Say whether each workload differs from the first, and why.

    With --vary or --side, each workload is compared with itself across those settings.
    Two files that `truetick show` reads are compared as they are, without running anything.

    \b
    Examples:
      truetick compare old.onnx new.onnx
      truetick compare model.onnx --vary onnxruntime==1.20.1,1.21.0 --threads 1
      truetick compare bench.py:run --vary git=main,HEAD --fail-above 5%
      truetick compare model.onnx --side 'threads=1' \\
          --side 'threads=2 option.optimization=basic'
    """
    if strict and not given["fail_above"]:
        raise UsageError("--strict needs --fail-above. Add a limit, as in --fail-above 5%.")
    result = cast("Comparison", deliver(truetick.compare, *workloads, **given))
    exit_for((change.gate.outcome for change in result.summary.comparisons if change.gate), strict)
