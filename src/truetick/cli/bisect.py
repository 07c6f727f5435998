"""The command that finds the change to blame."""

from typing import Any

import click

import truetick
from truetick.cli import options
from truetick.cli.deliver import deliver, output_options


@click.command(short_help="Which commit or release made it slower.")
@options.workloads
@click.option("--good", metavar="OLD", required=True, help="A release or commit that is fast.")
@click.option("--bad", metavar="NEW", required=True, help="A later one that is slow.")
@click.option("--package", metavar="NAME", help="Search this package's releases instead of commits.")
@options.building
@click.option("--scan", is_flag=True, help="Measure across the range, for a slowdown that was later fixed.")
@click.option("--restart", is_flag=True, help="Begin an interrupted search again, instead of resuming it.")
@options.settings
@options.self_timed
@options.recording
@options.limits
@options.soak
@options.threshold
@options.tolerance
@click.option("--explain/--no-explain", default=True, help="Profile each culprit to name the operators.")
@output_options
def bisect(workloads: tuple[str, ...], **given: Any) -> None:
    """Find the commits or releases that made each workload slower, and say why.

    Each commit is built in a worktree of its own, which {worktree} names in a command or setting.
    --max-time and --runs are for each comparison. After Ctrl-C, the same command resumes.

    \b
    Examples:
      truetick bisect model.onnx --package onnxruntime \\
        --good 1.17.3 --bad 1.23.2 --threads 1
      truetick bisect bench.py:run --repo . --good v1.0 --bad main --build make
      truetick bisect --cmd ./bench.sh --good v1.0 --bad main \\
        --times-from stdout --match 'took (\\S+)'
    """
    deliver(truetick.bisect, *workloads, **given)
