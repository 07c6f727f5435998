"""The command that checks a machine."""

from typing import Any

import click

from truetick.cli.deliver import deliver, output_options
from truetick.cli.options import setting


@click.command(short_help="Whether this machine or a target is fit to measure on.")
@click.argument("workload", required=False, type=click.Path())
@setting("on", "The target to check, as for `truetick bench`.")
@setting("runtime", "What runs WORKLOAD. Default: by its file type.")
@setting("option", "Passed to that runtime.")
@setting("runner")
@setting("threads", "Check the CPU quota against this many threads.")
@setting("cpus", "Check only these cores, as in 0,2 or 4-7.")
@setting("python", "The interpreter whose clock is checked.")
@click.option("--max-time", metavar="TIME", help="How long to watch the noise. Default: 5s.")
@output_options
def doctor(**given: Any) -> None:
    """Measure this machine's clock and noise, and read the settings that bear on timing.

    It changes none of them. The noise is that of a small probe, or of WORKLOAD, which a target without
    Python needs.

    \b
    Example:
      truetick doctor --threads 4
    """
    from truetick.api.doctor import doctor as check

    deliver(check, **given)
