"""Live status. It is logged between processes, never while one is being timed."""

import logging

_log = logging.getLogger("truetick.progress")


def report_status(text: str) -> None:
    _log.debug("%s", text)
