"""The command that finds the change to blame."""

from typing import TYPE_CHECKING, Any, cast

import click

import truetick
from truetick.catalog import defaults
from truetick.cli import options
from truetick.cli.deliver import deliver, output_options, stack_options
from truetick.cli.gating import exit_for, strict_option

if TYPE_CHECKING:
    from truetick.results.bisection import Bisection


@options.command(
    "Find the commit or release that caused a slowdown.",
    "--good --bad --package --repo --build --cmd --metric --threads --max-time",
)
@options.workloads
@click.option("--good", metavar="OLD", required=True, help="An older release or commit that is fast.")
@click.option("--bad", metavar="NEW", required=True, help="A newer release or commit that is slow.")
@click.option("--package", metavar="NAME", help="Search this package's releases instead of git commits.")
@click.option(
    "--scan", is_flag=True, help="Measure the whole range, to find a slowdown that was later fixed."
)
@click.option("--restart", is_flag=True, help="Start an interrupted search over, instead of resuming it.")
@options.building
@options.judging
@options.fail_above
@strict_option
@options.metrics
@options.settings
@options.traffic
@options.limits("each comparison", defaults.MAX_SECONDS)
@options.soak
@options.self_timed
@options.recording
@output_options
@stack_options
def bisect(workloads: tuple[str, ...], strict: bool, **given: Any) -> None:
    """Find the commits or releases that made each workload slower, and why.

    \b
    Examples:
      truetick bisect model.onnx --package onnxruntime \\
        --good 1.17.3 --bad 1.23.2 --threads 1
      truetick bisect bench.py:run --repo . --good v1.0 --bad main --build make
      truetick bisect --cmd ./bench.sh --repo . --good v1.0 --bad main \\
        --times-from stdout --match 'took (\\S+)'

    Each commit is built in its own git worktree. Write {worktree} for that folder in a command or setting.
    After Ctrl-C, run the same command again to resume.
    """
    result = cast("Bisection", deliver(truetick.bisect, *workloads, **given))
    exit_for((search.ends.outcome for search in result.searches), strict)
