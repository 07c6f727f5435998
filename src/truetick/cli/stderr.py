"""Messages and live status, which go to stderr so that stdout holds only the result."""

import logging
import os
import sys
import time

from truetick.report.render.text import printable, shortened

_USUAL_COLUMNS = 80


class _Status(logging.Handler):
    """Debug records are status: each replaces the last, and none is written to a file or pipe.

    It is drawn only when there is news, since a thread that animated it would disturb the timing. It is
    erased with spaces, so that it needs no escape sequence.
    """

    def __init__(self) -> None:
        super().__init__()
        self.began = time.monotonic()
        self._shown = False

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.DEBUG:
            say(record.getMessage())
        elif sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            minutes, seconds = divmod(int(time.monotonic() - self.began), 60)
            clock = f"{minutes}:{seconds:02} "
            self.clear()
            text = clock + shortened(printable(record.getMessage()), _room() - len(clock))
            print(text, end="\r", file=sys.stderr, flush=True)
            self._shown = True

    def clear(self) -> None:
        if self._shown:
            self._shown = False
            print("\r" + " " * _room(), end="\r", file=sys.stderr, flush=True)


def _room() -> int:
    """Of stderr's own terminal: stdout may be a pipe."""
    try:
        return (os.get_terminal_size(sys.stderr.fileno()).columns or _USUAL_COLUMNS) - 1
    except (OSError, ValueError):
        return _USUAL_COLUMNS - 1


_status = _Status()
clear_status = _status.clear


def say(message: str) -> None:
    clear_status()
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


def start_logging() -> None:
    _status.began = time.monotonic()
    logger = logging.getLogger("truetick")
    logger.handlers = [_status]
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
