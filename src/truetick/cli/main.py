"""The `truetick` command. Every failure becomes a message and an exit status here, and nowhere else."""

import io
import os
import signal
import sys
from pkgutil import resolve_name
from typing import NoReturn

import click

from truetick import __version__
from truetick.cli.stderr import say, start_logging
from truetick.cli.streams import guard_streams, stdout_failure
from truetick.errors import BUG_STATUS, Error, Interrupted, UsageError, describe_bug, unknown

#: These modules import the rest of truetick only when their command runs.
_COMMANDS = {
    "bench": "truetick.cli.measuring:bench",
    "profile": "truetick.cli.measuring:profile",
    "compare": "truetick.cli.measuring:compare",
    "bisect": "truetick.cli.bisect:bisect",
    "tune": "truetick.cli.tune:tune",
    "show": "truetick.cli.show:show",
    "init": "truetick.cli.init:init",
    "check": "truetick.cli.check:check",
    "history": "truetick.cli.history:history",
    "github": "truetick.cli.github:github",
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

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)  # A result keeps them.
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        from truetick.worker.errors import Unsupported

        if ctx.obj:  # `own_process`
            _stop_as_for_ctrl_c()
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            say("Interrupted.")
            raise click.exceptions.Exit(Interrupted.exit_status) from None
        except Unsupported as error:
            raise UsageError(str(error)) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="truetick")
def truetick() -> None:
    """Measure how long a model takes, where the time goes and whether it slowed.

    \b
    Examples:
      truetick bench model.onnx
      truetick profile model.onnx
      truetick compare model.onnx --vary onnxruntime==1.20.1,1.21.0 --threads 1

    Run `truetick COMMAND --help` for a command's examples and options.
    """


def run(arguments: list[str], own_process: bool = False) -> int:
    start_logging()
    status = _status_of(arguments, own_process)
    # What the measurement came to matters more than whether its report arrived.
    failure = stdout_failure()
    if failure is None:
        return status
    from truetick.worker.system import system

    if system.is_broken_pipe(failure):
        return status or _BROKEN_PIPE
    say(f"error: Cannot write to standard output: {failure.strerror}. Redirect it to another file.")
    return status or UsageError.exit_status


def _status_of(arguments: list[str], own_process: bool) -> int:
    """Python and click both end in status 1 for want of a better, and here that means a regression."""
    try:
        status = truetick.main(arguments, prog_name="truetick", standalone_mode=False, obj=own_process)
        return int(status or 0)
    except click.ClickException as error:
        error.show(message := io.StringIO())
        _complain(message.getvalue().rstrip("\n"), arguments)
        return UsageError.exit_status
    except Error as error:
        _complain(f"error: {error}", arguments)
        return error.exit_status
    except (click.Abort, KeyboardInterrupt):
        return Interrupted.exit_status
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code:  # As after completing a word for the shell.
            return 0
        if os.environ.get("TRUETICK_DEBUG"):
            import traceback

            _complain(traceback.format_exc(), arguments)
        _complain(f"error: {describe_bug(error)}", arguments)
        return BUG_STATUS


def _complain(message: str, arguments: list[str]) -> None:
    """A message from outside a verb may quote the command line, secrets and all."""
    from truetick.secrecy import masked

    say(masked(message, arguments))


def _stop_as_for_ctrl_c() -> None:
    """A CI job that is cancelled, or a terminal that is closed, keeps what was measured."""
    from truetick.worker.system import system  # Not before there is a command: `--help` would be slower.

    def hang_up(*_: object) -> NoReturn:
        # The shell sends it again, which would interrupt the saving.
        system.on_hang_up(signal.SIG_IGN)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if system.on_hang_up(signal.SIG_IGN) != signal.SIG_IGN:  # As it is under nohup.
        system.on_hang_up(hang_up)


def main() -> NoReturn:
    guard_streams()
    sys.exit(run(sys.argv[1:], own_process=True))
