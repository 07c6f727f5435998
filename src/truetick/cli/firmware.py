"""The command that writes the C agent."""

from pathlib import Path
from typing import Any

import click

from truetick.builds.compilers.boards import DEFAULT_BOARD
from truetick.cli import options
from truetick.cli.stderr import say

_for_a_model = options.under("With a model")


@options.command("Generate timing code for a microcontroller.")
@click.argument("model", type=click.Path(), required=False)
@click.option(
    "-o", "--output", metavar="DIR", type=click.Path(), required=True, help="Write the C files to DIR."
)
@click.option(
    "--port", "ports", metavar="NAME", multiple=True, help="Add the glue code for cortex-m, zephyr or tflm."
)
@click.option("--force", is_flag=True, help="Overwrite files in DIR that have other content.")
@_for_a_model(
    "--board", metavar="BOARD", help=f"The board that the Makefile builds for. Default: {DEFAULT_BOARD}."
)
@_for_a_model("--shape", metavar="NAME=1x3x8x8", multiple=True, help="Set the shape of an input.")
@_for_a_model("--dim", metavar="NAME=N", multiple=True, help="Set a dynamic dimension, as in batch_size=1.")
def firmware(model: str | None, output: str, **given: Any) -> None:
    """Generate timing code for a microcontroller.

    \b
    Examples:
      truetick firmware -o truetick --port zephyr --port tflm
      truetick firmware model.onnx -o project --board mps2-an386

    Without MODEL, writes the C agent, a small library that times your own firmware for truetick. With an
    ONNX model, writes a whole C project that times every operator.
    """
    from truetick.api.firmware import write_firmware
    from truetick.worker.system import system

    names = write_firmware(Path(output), model, **given)
    say(f"Wrote to {output}: {', '.join(names)}")
    if model:
        image, board = system.quote(str(Path(output, "firmware.elf"))), given["board"] or DEFAULT_BOARD
        say(f"Next: make -C {system.quote(output)} && truetick bench {image} --on qemu:{board}")
        say("For your own board, replace board.c and board.ld.")
    else:
        say("Next: fill a truetick_config (see truetick.h), then call truetick_init and truetick_poll.")
