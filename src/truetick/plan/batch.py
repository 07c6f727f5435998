"""Runs several measurements so that a failure or Ctrl-C loses none that was finished."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import TypeVar, cast

from truetick import __version__
from truetick.results.document import Document, Failure
from truetick.results.errors import Error, Interrupted

Part = TypeVar("Part", bound=Document)
Whole = TypeVar("Whole", bound=Document)


def stamped(result: Whole) -> Whole:
    result.created = datetime.now(UTC).isoformat(timespec="seconds")
    result.truetick = __version__
    return result


def run_all(
    tasks: Iterable[tuple[str, Callable[[], Part]]],
    combine: Callable[[Sequence[Part], list[Failure]], Whole],
) -> Whole:
    """Each task is a name and a call. The others go on after one fails, and the error then holds them."""
    parts: list[Part] = []
    failures: list[Failure] = []
    errors: list[Error] = []
    try:
        for name, task in tasks:
            try:
                parts.append(stamped(task()))
            except Error as error:
                errors.append(error)
                failures.append(Failure(name, str(error)))
                if error.result is not None:
                    parts.append(stamped(cast(Part, error.result)))
    except KeyboardInterrupt as interrupt:
        if isinstance(interrupt, Interrupted) and interrupt.result:
            parts.append(stamped(cast(Part, interrupt.result)))
        if not parts:
            raise Interrupted from None
        whole = stamped(combine(parts, failures))
        whole.interrupted = True
        raise Interrupted(whole) from None
    if not errors:
        return stamped(combine(parts, failures))
    first = errors[0]
    first.args = ("\n".join(dict.fromkeys(failure.message for failure in failures)),)
    first.result = stamped(combine(parts, failures)) if parts else None
    raise first
