"""Calls a verb, then saves and prints its result, even a partial one."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from truetick.cli.options import stacked
from truetick.cli.stderr import clear_status
from truetick.results.atomic import check_writable
from truetick.results.errors import Error, Interrupted

if TYPE_CHECKING:
    from truetick.results.document import Document

output_options = stacked(
    click.option("--json", "as_json", is_flag=True, help="Print the result as JSON instead of a table."),
    click.option(
        "-o", "--output", metavar="FILE", type=click.Path(), help="Save the result, for `truetick show`."
    ),
)


def deliver(verb: Callable[..., "Document"], *arguments: Any, **options: Any) -> "Document":
    """`options` are a command's, with those of `output_options`. The ones that were given go to `verb`."""
    as_json, output = options.pop("as_json"), options.pop("output")
    if output is not None:
        check_writable(Path(output))
    try:
        result = verb(
            *arguments, **{name: value for name, value in options.items() if value not in (None, ())}
        )
    except (Error, Interrupted) as error:
        if error.result is not None:
            _hand_over(error.result, as_json, output)
        raise
    _hand_over(result, as_json, output)
    return result


def _hand_over(result: "Document", as_json: bool, output: str | None) -> None:
    clear_status()
    try:
        if output is not None:
            result.save(output)
    finally:  # A full disk must not lose the measurement.
        if as_json:
            print(result.to_json(), flush=True)
        else:
            from truetick.report.terminal import print_result

            print_result(result)
