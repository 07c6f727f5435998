"""The command that shows what `check --record` kept."""

from typing import TYPE_CHECKING, Any, cast

import click

import truetick
from truetick.cli import options
from truetick.cli.deliver import deliver, output_options
from truetick.cli.gating import exit_for, strict_option
from truetick.cli.show import without_idle_work

if TYPE_CHECKING:
    from truetick.results.suite import SuiteHistory


@options.command("Show the steps and the drift over recorded commits.")
@click.argument("folder", metavar="DIR", type=click.Path())
@click.option(
    "--only", metavar="NAME", multiple=True, help="Show only the entries named NAME; * is a wildcard."
)
@click.option("--metric", metavar="NAME", help="Show only this metric.")
@click.option("--since", metavar="COMMIT", help="Measure the drift from COMMIT. Default: the oldest.")
@click.option("--until", metavar="COMMIT", help="End at COMMIT. Default: the newest.")
@click.option(
    "--fail-above",
    metavar="[NAME=]PERCENT",
    multiple=True,
    help="Exit with status 1 if an entry has confidently drifted more than PERCENT slower. With NAME, as in "
    "memory=10%, the limit is on that metric.",
)
@strict_option
@click.option("--accept", metavar="COMMIT", help="Note in DIR that the steps at COMMIT no longer count.")
@click.option("--reason", metavar="TEXT", help="Why they are accepted.")
@output_options
def history(folder: str, strict: bool, **given: Any) -> None:
    """Show how each entry changed over the commits that `truetick check --record DIR` kept.

    \b
    Examples:
      truetick history history --html history.html
      truetick history history --fail-above 10% --fail-above memory=20%
      truetick history history --accept 3f2a91c --reason 'A larger model'

    A step is a jump at one commit. The drift is the newest commit over the oldest, so it also has the changes
    that were each too small to see.
    """
    with without_idle_work():
        result = cast("SuiteHistory", deliver(truetick.history, folder, is_new=False, **given))
    exit_for([result.summary.outcome], strict)
