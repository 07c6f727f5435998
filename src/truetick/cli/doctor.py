"""The command that checks a machine."""

from typing import Any

import click

from truetick.catalog import defaults
from truetick.cli import options
from truetick.cli.deliver import deliver, output_options


@options.command(
    "Check whether a machine is fit for benchmarking.",
    "--on --threads --cpus --python --runtime --option --runner",
)
@click.argument("workload", required=False, type=click.Path())
@options.setting("on", "The target to check, written as for `truetick bench`.")
@options.setting("runtime")
@options.setting("option")
@options.setting("runner")
@options.setting("threads", "Check that the CPU quota allows this many threads.")
@options.setting("cpus", "Check only these CPU cores, as in 0,2 or 4-7.")
@options.setting("python", "Check the clock of this Python interpreter.")
@click.option(
    "--max-time",
    metavar="TIME",
    help=f"How long to measure the noise. Default: {defaults.as_typed(defaults.DOCTOR_SECONDS)}.",
)
@output_options
def doctor(**given: Any) -> None:
    """Check a machine's clock, timing noise and CPU settings, changing nothing.

    \b
    Examples:
      truetick doctor --threads 4
      truetick doctor --on ssh://pi4

    Noise is measured with a small built-in workload, or with WORKLOAD if you give one. A target without
    Python needs a WORKLOAD.
    """
    from truetick.api.doctor import doctor as check

    deliver(check, **given)
