"""The commands that run workloads."""

from typing import TYPE_CHECKING, Any, cast

import click

import truetick
from truetick.catalog import defaults
from truetick.cli import options
from truetick.cli.deliver import deliver, export_options, output_options, stack_options, tree_option
from truetick.cli.gating import exit_for, strict_option
from truetick.errors import UsageError

if TYPE_CHECKING:
    from truetick.results.comparison import Comparison
    from truetick.results.measurement import Measurement
    from truetick.results.suite import Suite


@options.command("Measure how long a workload takes.", "--threads --dim --runtime --cmd --max-time -o")
@options.workloads
@options.settings
@options.limits("each workload", defaults.BENCH_SECONDS)
@options.limit("--min-time", metavar="TIME", help="Measure for at least TIME, to see sustained latency.")
@options.limit(
    "--threshold",
    metavar="PERCENT",
    help=f"Stop once the median is known to within PERCENT. Default: {defaults.THRESHOLD:.0%}.",
)
@options.traffic
@options.metrics
@strict_option
@click.option("--fail-above", multiple=True, hidden=True)  # To say what to use instead.
@options.soak
@options.self_timed
@options.recording
@output_options
@export_options
def bench(workloads: tuple[str, ...], strict: bool, **given: Any) -> None:
    """Measure how long each workload takes.

    \b
    Examples:
      truetick bench model.onnx --threads 1 --dim batch_size=8
      truetick bench pipeline.py:run --arg size=512 -o result.json
      truetick bench --cmd './infer image.png'

    A workload is a model file, FILE.py:FUNCTION or --cmd 'COMMAND'. A TIME is written like 250ms, 30s or 2m.
    """
    result = cast("Measurement | Suite", deliver(truetick.bench, *workloads, **given))
    parts: list[Any] = [part for part in getattr(result, "results", [result]) if part.kind == "measurement"]
    exit_for((budget.outcome for part in parts for budget in part.summary.budgets or ()), strict)


@options.command(
    "Show where the time goes, by operator and function.", "--threads --dim --runtime --cmd --html -o"
)
@click.argument("workload", type=click.Path(), required=False)
@click.option("--cmd", metavar="COMMAND", help="Profile a shell command.")
@click.option(
    options.FUNCTIONS,
    default=None,
    help="Sample Python and native functions. Default: if there are no operators, or it adds at most 2s.",
)
@options.settings
@options.setting("metric", "On a GPU, device profiles by the device's own timer instead of wall time.")
@options.limits("the profile", defaults.MAX_SECONDS, stretches=False)
@tree_option
@output_options
@stack_options
def profile(workload: str | None, **given: Any) -> None:
    """Show where a workload's time goes, by operator and by function.

    \b
    Examples:
      truetick profile model.onnx --threads 1
      truetick profile pipeline.py:run --html profile.html
      truetick profile --cmd './infer image.png'

    A workload is a model file, FILE.py:FUNCTION or --cmd 'COMMAND'. The parts of a function that are marked
    by truetick.span count as operators.
    """
    deliver(truetick.profile, workload, **given)


@options.command(
    "Find out whether a workload got slower, and why.",
    "--vary --side --metric --fail-above --strict --threads --dim --cmd --max-time --html -o",
)
@options.workloads
@click.option(
    "--vary",
    metavar="KEY=A,B",
    multiple=True,
    help="Compare values of a setting (threads=1,2), releases (PKG==1.0,2.0) or revisions (git=A,B). "
    "With several, every combination is compared.",
)
@click.option(
    "--side",
    metavar="'KEY=V ...'",
    multiple=True,
    help="One set of settings to compare. Give two or more; the first is the baseline.",
)
@options.fail_above
@strict_option
@options.judging
@options.metrics
@options.settings
@options.traffic
@options.limits("each workload", defaults.MAX_SECONDS)
@options.soak
@options.building
@options.self_timed
@options.recording
@output_options
@export_options
@stack_options
def compare(workloads: tuple[str, ...], strict: bool, **given: Any) -> None:
    """Find out whether each workload is slower or faster than the first, and why.

    \b
    Examples:
      truetick compare old.onnx new.onnx
      truetick compare model.onnx --vary onnxruntime==1.20.1,1.21.0 --threads 1
      truetick compare bench.py:run --vary git=main,HEAD --fail-above 5%

    A workload is a model file, FILE.py:FUNCTION or --cmd 'COMMAND'. With --vary or --side, each workload is
    compared with itself under different settings. Two saved results, or other files that `truetick show`
    opens, are compared without running anything.
    """
    if strict and not (given["fail_above"] or given["budget"] or given["fail_if_outputs_differ"]):
        raise UsageError("--strict needs --fail-above or --budget. Add a limit, as in --fail-above 5%.")
    result = cast("Comparison", deliver(truetick.compare, *workloads, **given))
    exit_for((change.outcome for change in result.summary.comparisons), strict)
