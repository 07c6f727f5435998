"""Makes the text of a record fit to be saved and sent: free of secrets, and valid Unicode."""

import re
from functools import cache
from typing import Any, TypeVar, get_args

from msgspec import Struct, structs

from truetick.secrecy import without_secrets

_Value = TypeVar("_Value")

#: Python's stand-ins for the bytes of a file name or an argument that are not UTF-8.
_UNDECODED = re.compile("[\ud800-\udfff]")
#: Fields that hold truetick's own words, whatever a password happens to be.
_OWN_WORDS = {"code", "unit", "format", "metric", "created"}


def outgoing(value: _Value, name: str = "") -> _Value:
    """A record is copied where it changes, as a job that is still to run may share its settings."""
    cleaned: Any = value
    if isinstance(value, str):
        cleaned = _UNDECODED.sub(_escaped, without_secrets(value, name))
        return value if cleaned == value else cleaned
    if isinstance(value, Struct):
        before = {field: getattr(value, field) for field in _text_fields(type(value))}
        changes = {field: new for field, old in before.items() if (new := outgoing(old)) is not old}
        cleaned = structs.replace(value, **changes) if changes else value
    elif isinstance(value, list | tuple):
        items = [outgoing(item) for item in value]
        cleaned = (
            value if all(new is old for new, old in zip(items, value, strict=True)) else type(value)(items)
        )
    elif isinstance(value, dict):
        table = {outgoing(key): outgoing(item, str(key)) for key, item in value.items()}
        cleaned = value if all(key in table and table[key] is value[key] for key in value) else table
    return cleaned  # type: ignore[no-any-return]


def _escaped(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"


@cache
def _text_fields(record: type[Struct]) -> list[str]:
    """Chosen by type, so that millions of readings are never visited."""
    return [f.name for f in structs.fields(record) if f.name not in _OWN_WORDS and _holds_text(f.type)]


def _holds_text(kind: Any) -> bool:
    if isinstance(kind, type) and issubclass(kind, Struct):
        return bool(_text_fields(kind))
    return kind in (str, Any) or any(map(_holds_text, get_args(kind)))
