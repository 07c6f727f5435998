"""The command behind the GitHub Action."""

from typing import Any

import click

from truetick.catalog import defaults
from truetick.cli import options


@options.command("Run check in a job of GitHub Actions, and report there.")
@click.argument("file", metavar="[FILE]", default=defaults.SUITE_FILE)
@click.option("--against", metavar="REVISION", help="The baseline. Default: chosen by the event.")
@click.option("--only", metavar="NAMES", help="Run only these entries, one a line; * is a wildcard.")
@click.option("--total-time", metavar="TIME", help="Time budget for the whole suite, including builds.")
@click.option("--strict", type=bool, default=False, help="Fail if an entry is undecided or skipped.")
@click.option("--comment", type=bool, default=True, help="Keep a comment on the pull request. Default: true.")
@click.option("--name", metavar="TEXT", help="Tells this job's comment from those of others in its matrix.")
@click.option("--history-branch", metavar="BRANCH", help="Record the default branch's results on BRANCH.")
def github(**inputs: Any) -> None:
    """Run `truetick check` against the commit that the workflow's event calls for.

    \b
    Examples:
      truetick github --strict true
      truetick github --total-time 15m --history-branch truetick-history

    It writes the job's summary, keeps one comment on the pull request up to date if TRUETICK_GITHUB_TOKEN is
    set, and pushes the history. The exit status is that of the check. truetick's action.yml calls it.
    """
    from truetick.ci.github_job import ActionInputs, run_job

    raise click.exceptions.Exit(run_job(ActionInputs(**inputs)))
