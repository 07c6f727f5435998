"""Reads a saved result back."""

import msgspec

from truetick.errors import UsageError
from truetick.results.bisection import Bisection
from truetick.results.checkup import Checkup
from truetick.results.comparison import Comparison
from truetick.results.document import FORMAT_VERSION
from truetick.results.measurement import Measurement
from truetick.results.profile import Profile
from truetick.results.searches.tuning import Tuning
from truetick.results.suite import Suite, SuiteHistory

Result = Measurement | Suite | Profile | Comparison | Bisection | Checkup | SuiteHistory | Tuning


class _Header(msgspec.Struct):
    format: str
    version: int


def decode_result(text: str | bytes, source: str) -> Result:
    """`source` names the file in messages."""
    again = "Measure again, saving with -o."
    if not text.strip():
        raise UsageError(f"{source} is empty. {again}")
    try:
        header = msgspec.json.decode(text, type=_Header)
    except msgspec.ValidationError:
        header = None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UsageError(f"{source} is not a whole truetick result: {error}. {again}") from error
    if header is None or header.format != "truetick":
        raise UsageError(f"{source} is JSON, but not a truetick result. Give a file saved with -o.")
    if header.version > FORMAT_VERSION:
        raise UsageError(
            f"{source} has format version {header.version}, and this truetick reads up to "
            f"{FORMAT_VERSION}. Upgrade truetick."
        )
    try:
        result: Result = msgspec.json.decode(text, type=Result)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UsageError(f"{source} is a damaged truetick result: {error}. {again}") from error
    return result
