"""The command that runs a suite as a CI gate."""

from typing import TYPE_CHECKING, Any, cast

import click

from truetick.catalog import defaults
from truetick.cli import options
from truetick.cli.deliver import deliver, export_options, output_options
from truetick.cli.gating import exit_for, strict_option

if TYPE_CHECKING:
    from truetick.results.suite import Suite

_history = options.under("History")


@options.command("Run the benchmarks in truetick.toml, as a CI gate.")
@click.argument("file", metavar="[FILE]", type=click.Path(), default=defaults.SUITE_FILE)
@click.option(
    "--against", metavar="REVISION", help="Compare each entry with the merge base of REVISION and HEAD."
)
@click.option(
    "--only", metavar="NAME", multiple=True, help="Run only the entries named NAME; * is a wildcard."
)
@click.option("--total-time", metavar="TIME", help="Time budget for the whole suite, including builds.")
@strict_option
@click.option("--cluster", metavar="ADDRESS", help="Run the entries on the workers of this Dask scheduler.")
@_history("--record", metavar="DIR", type=click.Path(), help="Add the ratios to DIR, for `truetick history`.")
@_history("--backfill", metavar="REVISION", help="Also record the commits since REVISION that DIR lacks.")
@_history(
    "--anchor",
    metavar="REVISION",
    help="The old commit to compare with now and then. Default: the last one used, or the oldest in DIR.",
)
@output_options
@export_options
def check(file: str, strict: bool, **given: Any) -> None:
    """Time the entries of a truetick.toml, or compare each with a git revision.

    \b
    Examples:
      truetick check
      truetick check --against main --total-time 10m --markdown report.md
      truetick check --against HEAD~1 --record history

    FILE is the suite, by default truetick.toml; `truetick init` writes one. The exit status is 1 if an entry
    is confidently slower by more than its fail_above, and 3 if an entry cannot be measured.
    """
    from truetick.api.check import check

    summary = cast("Suite", deliver(check, file, **given)).summary.check
    assert summary
    exit_for((entry.outcome for entry in summary.entries), strict)
