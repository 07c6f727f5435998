"""Turns the outcomes of a gate into an exit status."""

from collections.abc import Iterable

import click

_REGRESSED, _UNDECIDED = 1, 4

strict_option = click.option(
    "--strict",
    is_flag=True,
    help="Exit with status 4 if a result is too noisy to pass or fail, or was skipped.",
)


def exit_for(outcomes: Iterable[str | None], strict: bool) -> None:
    seen = set(outcomes)
    if "regressed" in seen:
        raise click.exceptions.Exit(_REGRESSED)
    if strict and seen & {"undecided", "skipped"}:
        raise click.exceptions.Exit(_UNDECIDED)
