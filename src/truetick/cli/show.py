"""The command that draws a file."""

from typing import Any

import click

import truetick
from truetick.cli import options
from truetick.cli.deliver import deliver


@click.command(short_help="Draw a saved result again.")
@click.argument("file", type=click.Path(allow_dash=True))
@options.output
def show(file: str, **given: Any) -> None:
    """Draw a result that was saved with -o.

    \b
    Example:
      truetick show result.json
    """
    deliver(truetick.load, file, **given)
