"""The `truetick` command. Every failure becomes a message and an exit status here, and nowhere else."""

import os
import signal
import stat
import sys
from pkgutil import resolve_name
from typing import NoReturn

import click

from truetick import __version__
from truetick.cli.stderr import say, start_logging
from truetick.errors import BUG_STATUS, Error, Interrupted, UsageError, describe_bug, unknown

#: These modules import the rest of truetick only when their command runs.
_COMMANDS = {
    "bench": "truetick.cli.measuring:bench",
    "profile": "truetick.cli.measuring:profile",
    "compare": "truetick.cli.measuring:compare",
    "bisect": "truetick.cli.bisect:bisect",
    "show": "truetick.cli.show:show",
    "check": "truetick.cli.check:check",
    "doctor": "truetick.cli.doctor:doctor",
    "firmware": "truetick.cli.firmware:firmware",
    "cache": "truetick.cli.cache:cache",
}
_BROKEN_PIPE = 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS and not ctx.resilient_parsing and not cmd_name.startswith("-"):
            raise unknown("command", cmd_name, _COMMANDS)
        return resolve_name(_COMMANDS[cmd_name]) if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        from truetick.worker.errors import Unsupported

        if ctx.obj:  # `own_process`
            _stop_as_for_ctrl_c()
        # Left to click, the first two of these would end in status 1, which means a regression.
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            say("Interrupted.")
            raise click.exceptions.Exit(Interrupted.exit_status) from None
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise click.exceptions.Exit(_BROKEN_PIPE) from None
        except Unsupported as error:
            raise UsageError(str(error)) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="truetick")
def truetick() -> None:
    """How long a model takes, where the time goes, and whether it got slower.

    \b
    Example:
      truetick compare model.onnx --vary onnxruntime==1.20.1,1.21.0 --threads 1
    """


def run(arguments: list[str], own_process: bool = False) -> int:
    start_logging()
    try:
        status = truetick.main(arguments, prog_name="truetick", standalone_mode=False, obj=own_process)
        return int(status or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except Error as error:
        say(f"error: {error}")
        return error.exit_status
    except click.Abort:
        return Interrupted.exit_status
    except Exception as error:
        if os.environ.get("TRUETICK_DEBUG"):
            raise
        say(f"error: {describe_bug(error)}")
        return BUG_STATUS


def _stop_as_for_ctrl_c() -> None:
    """A CI job that is cancelled, or a terminal that is closed, keeps what was measured."""
    from truetick.worker.system import system  # Not before there is a command: `--help` would be slower.

    def hang_up(*_: object) -> NoReturn:
        # The shell sends it again, which would interrupt the saving.
        system.on_hang_up(signal.SIG_IGN)
        for stream in (1, 2):
            # Writing to a terminal that is gone fails.
            if stat.S_ISCHR(os.fstat(stream).st_mode) and not os.isatty(stream):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if system.on_hang_up(signal.SIG_IGN) != signal.SIG_IGN:  # As it is under nohup.
        system.on_hang_up(hang_up)


def main() -> NoReturn:
    sys.exit(run(sys.argv[1:], own_process=True))
