"""The command that runs a suite as a CI gate."""

from typing import TYPE_CHECKING, Any, cast

import click

from truetick.cli.deliver import deliver, output_options
from truetick.cli.gating import exit_for, strict_option

if TYPE_CHECKING:
    from truetick.results.suite import Suite


@click.command(short_help="Run a suite, as a CI gate.")
@click.argument("file", metavar="[FILE]", type=click.Path(), default="truetick.toml")
@click.option("--against", metavar="REVISION", help="Compare with the merge base of this and HEAD.")
@click.option(
    "--only", metavar="NAME", multiple=True, help="Just these entries; * matches any text. Repeatable."
)
@click.option("--total-time", metavar="TIME", help="For the whole suite, builds included.")
@strict_option
@click.option("--cluster", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@output_options
def check(file: str, strict: bool, **given: Any) -> None:
    """Measure the entries of FILE (default: truetick.toml), or compare each with a baseline.

    The exit status is 1 if an entry is shown to be slower by more than its limit, and 3 if one fails.

    \b
    Examples:
      truetick check
      truetick check --against main --total-time 10m --markdown report.md
    """
    from truetick.api.check import check

    summary = cast("Suite", deliver(check, file, **given)).summary.check
    assert summary
    exit_for((entry.outcome for entry in summary.entries), strict)
