"""The command that checks a machine."""

from typing import Any

import click

from truetick.cli.deliver import deliver, output_options


@click.command(short_help="Whether this machine or a target is fit to measure on.")
@click.option("--on", metavar="TARGET", help="Check ssh://[USER@]HOST[:PORT] or exec:COMMAND instead.")
@click.option("--threads", metavar="N", help="Check the CPU quota against this many threads.")
@click.option("--cpus", metavar="LIST", help="Check only these cores, as in 0,2 or 4-7.")
@click.option("--python", metavar="PATH", help="The interpreter whose clock is checked.")
@click.option("--max-time", metavar="TIME", help="How long to watch the noise. Default: 5s.")
@output_options
def doctor(**given: Any) -> None:
    """Measure this machine's clock and noise, and read the settings that bear on timing.

    It changes none of them.

    \b
    Example:
      truetick doctor --threads 4
    """
    from truetick.api.doctor import doctor as check

    deliver(check, **given)
