"""Calls a verb, then saves and prints its result, even a partial one."""

import logging
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from truetick.cli.destinations import FLAGS, destinations
from truetick.cli.options import stacked, under
from truetick.cli.stderr import clear_status, say
from truetick.cli.streams import stdout_failure
from truetick.errors import Error, Interrupted, UsageError

if TYPE_CHECKING:
    from truetick.results.document import Document, Format


_output = under("Output")


def _file(*names: str, help: str) -> Any:
    return _output(*names, metavar="FILE", type=click.Path(readable=False), help=help)


output_options = stacked(
    _output("--json", "as_json", is_flag=True, help="Print the result as JSON instead of a table."),
    _file("-o", "--output", help="Save the result as JSON, for `truetick show`."),
    _file("--html", help="Write a self-contained HTML report with charts."),
    _file("--markdown", help="Write a Markdown report for a pull request; - prints it."),
    _file("--csv", help="Write the result as CSV, for pandas or a spreadsheet."),
    _file("--trace", help="Write runs and operators as a trace for Perfetto."),
)
#: For the commands that give times or changes by name.
export_options = stacked(
    _file("--junit", help="Write JUnit XML, for a CI system's list of tests."),
    _file("--bencher", help="Write JSON for Bencher."),
    _file("--github-benchmark", help="Write JSON for github-action-benchmark."),
)
stack_options = stacked(
    _file("--speedscope", help="Write the sampled functions for speedscope."),
    _file("--collapsed", help="Write the sampled functions as collapsed stacks."),
)


def _fold_names(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from truetick.report.tree import as_tree

        context.with_resource(as_tree())


tree_option = click.option(
    "--tree",
    is_flag=True,
    expose_value=False,
    callback=_fold_names,
    help="Sum a profile's operators by layer and by block, using the paths in their names.",
)


def deliver(
    verb: Callable[..., "Document"], *arguments: Any, is_new: bool = True, **options: Any
) -> "Document":
    """`options` are a command's, with those of `output_options`. The ones that were given go to `verb`.

    A result that `is_new` would be lost with its printout, unlike one that was read from a file.
    """
    as_json = options.pop("as_json")
    paths = {format: options.pop("output" if format == "json" else format, None) for format in FLAGS}
    if (paths["speedscope"] or paths["collapsed"]) and "functions" in options:
        if options["functions"] is False:
            raise UsageError("With --no-functions there are no stacks to write. Remove one of the options.")
        options["functions"] = True
    given = {name: value for name, value in options.items() if value not in (None, ())}
    files, printed = destinations(paths, as_json, [*arguments, *given.values()])
    logging.getLogger("truetick").debug("starting")
    try:
        result = verb(*arguments, **given)
    except (Error, Interrupted) as error:
        if error.result is not None:
            try:
                _hand_over(error.result, files, printed, is_new)
            except UsageError as unwritten:  # The first failure decides the exit status.
                say(f"error: {unwritten}")
        raise
    _hand_over(result, files, printed, is_new)
    return result


def _hand_over(
    result: "Document", files: dict["Format", str], printed: "Format | None", is_new: bool
) -> None:
    """One file or stream that cannot be written costs neither the others nor the measurement."""
    if is_new:
        from truetick.cli.command_line import command_line

        result.command = command_line(click.get_current_context().meta["arguments"])
    unwritten, problems = dict(files), []
    try:
        for format, path in files.items():
            try:
                result.save(path, format)
                del unwritten[format]
            except UsageError as error:
                problems.append(str(error))
    finally:
        clear_status()
        saved = None if "json" in unwritten else files.get("json")
        is_rescued = bool(unwritten) and printed != "json"
        if is_rescued:
            _rescue(result, saved, next(iter(unwritten)))
        arrived = False
        try:
            _print(result, printed)
            arrived = stdout_failure() is None
        finally:
            if is_new and not (arrived or saved or is_rescued):
                _rescue(result, None, None)
    if problems:
        raise UsageError("\n".join(problems))


def _rescue(result: "Document", saved: str | None, format: "Format | None") -> None:
    from truetick.worker.system import system

    saved = saved or _saved_somewhere(result)
    if not saved:
        say(f"No file could be written, so here is the result, for `truetick show`:\n{result.to_json()}")
    elif format:
        say(
            "The result was saved. To write the file again: "
            f"truetick show {system.quote(saved)} {FLAGS[format]} FILE"
        )
    else:
        say(
            "The result could not be printed, but it was saved. To see it: "
            f"truetick show {system.quote(saved)}"
        )


def _saved_somewhere(result: "Document") -> str | None:
    content = result.to_json().encode()
    for folder in (None, os.curdir):
        with suppress(OSError):
            descriptor, path = tempfile.mkstemp(".json", "truetick-", folder)
            try:
                with open(descriptor, "wb") as file:
                    file.write(content)
                return path
            except OSError:
                Path(path).unlink()
    return None


def _print(result: "Document", format: "Format | None") -> None:
    if format is None:
        from truetick.report.render.terminal import print_result

        print_result(result)
    else:
        from truetick.report.formats import render

        sys.stdout.flush()
        sys.stdout.buffer.write(render(result, format))
        sys.stdout.buffer.flush()
