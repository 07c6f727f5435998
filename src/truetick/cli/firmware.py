"""The command that writes the C agent."""

import shlex
from pathlib import Path
from typing import Any

import click

from truetick.cli.stderr import say


@click.command(short_help="The C agent, alone or around a model.")
@click.argument("model", type=click.Path(), required=False)
@click.option("-o", "--output", metavar="DIR", type=click.Path(), required=True, help="Where to write it.")
@click.option("--port", "ports", metavar="NAME", multiple=True, help="cortex-m, zephyr or tflm. Repeatable.")
@click.option("--board", metavar="BOARD", help="What a model's Makefile builds for. Default: mps2-an385.")
@click.option("--shape", metavar="NAME=1x3x8x8", multiple=True, help="The shape of an input.")
@click.option("--dim", metavar="NAME=N", multiple=True, help="A symbolic size, wherever it occurs.")
@click.option("--force", is_flag=True, help="Overwrite files that differ.")
def firmware(model: str | None, output: str, **given: Any) -> None:
    """Write the C agent and the chosen ports, for your own build.

    With an ONNX model, write a whole C project that has hooks around every node.

    \b
    Examples:
      truetick firmware -o truetick --port zephyr --port tflm
      truetick firmware model.onnx -o project --board mps2-an386
    """
    from truetick.api.firmware import write_firmware
    from truetick.builds.compilers.boards import DEFAULT_BOARD

    names = write_firmware(Path(output), model, **given)
    say(f"Wrote to {output}: {', '.join(names)}")
    if model:
        image, board = shlex.quote(str(Path(output, "firmware.elf"))), given["board"] or DEFAULT_BOARD
        say(f"Next: make -C {shlex.quote(output)} && truetick bench {image} --on qemu:{board}")
        say("For your own board, replace board.c and board.ld.")
    else:
        say("Next: fill a truetick_config (see truetick.h), then call truetick_init and truetick_poll.")
