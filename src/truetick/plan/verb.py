"""What holds for every verb: its builds stay until it ends, and no result, error or log line has a secret."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from truetick.builds.holds import keeping_builds
from truetick.errors import Error, Interrupted
from truetick.results.outgoing import outgoing
from truetick.secrecy import keeping_secrets, note_secrets, without_secrets

_Given = ParamSpec("_Given")
_Made = TypeVar("_Made")


def verb(function: Callable[_Given, _Made]) -> Callable[_Given, _Made]:
    @wraps(function)
    def call(*arguments: _Given.args, **keywords: _Given.kwargs) -> _Made:
        with keeping_secrets(), keeping_builds():
            try:
                return outgoing(function(*arguments, **keywords))
            except BaseException as error:
                # It may quote an argument that was refused before it became a request.
                note_secrets([arguments, keywords])
                _clean(error)
                raise

    return call


def _clean(error: BaseException | None) -> None:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        error.args = outgoing(error.args)
        if isinstance(error, Error | Interrupted):
            error.result = outgoing(error.result)
        error = error.__cause__ or error.__context__


def _make_record(*arguments: Any, **keywords: Any) -> logging.LogRecord:
    record = _make_any_record(*arguments, **keywords)
    if str(record.name).startswith("truetick."):
        message = record.getMessage()
        if (hidden := without_secrets(message)) != message:
            record.msg, record.args = hidden, ()
    return record


# A filter would not do: that of a logger never sees the records of the loggers below it.
_make_any_record = logging.getLogRecordFactory()
logging.setLogRecordFactory(_make_record)
