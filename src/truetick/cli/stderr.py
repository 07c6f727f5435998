"""Messages and live status, which go to stderr so that stdout holds only the result."""

import logging
import os
import shutil
import sys

from truetick.report.text import printable

_ERASE_LINE = "\r\x1b[K"


def _is_live() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def clear_status() -> None:
    if _is_live():
        print(_ERASE_LINE, end="", file=sys.stderr, flush=True)


def say(message: str) -> None:
    clear_status()
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)


class _Handler(logging.Handler):
    """Debug records are status: each replaces the last, and none is written to a file or pipe."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.DEBUG:
            say(record.getMessage())
        elif _is_live():
            status = printable(record.getMessage())[: shutil.get_terminal_size().columns - 1]
            print(_ERASE_LINE + status, end="", file=sys.stderr, flush=True)


def start_logging() -> None:
    logger = logging.getLogger("truetick")
    logger.handlers = [_Handler()]
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
