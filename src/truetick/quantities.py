"""Durations, shares and sizes as people write and read them."""

import math
import re
from collections.abc import Sequence
from typing import Literal

from truetick.errors import UsageError

Unit = Literal["ns", "ticks"]
NS_IN = {"s": 1_000_000_000, "ms": 1_000_000, "us": 1_000, "ns": 1}
_SECONDS_IN = {"h": 3600, "min": 60, "m": 60, "": 1, "µs": 1e-6} | {u: n / 1e9 for u, n in NS_IN.items()}
_QUANTITY = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)\s*(\S*)\s*")


def parse_seconds(value: object, flag: str) -> float:
    """A duration such as 30s, 250ms or 2m. A bare number is seconds."""
    match = _QUANTITY.fullmatch(str(value))
    if not match or match[2] not in _SECONDS_IN:
        raise UsageError(f"{flag} takes a duration such as 30s, 250ms or 2m, not {value!r}.")
    return float(match[1]) * _SECONDS_IN[match[2]]


def parse_share(value: object, flag: str) -> float:
    """A share such as 2% or 0.02."""
    match = _QUANTITY.fullmatch(str(value))
    if not match or match[2] not in ("", "%"):
        raise UsageError(f"{flag} takes a percentage such as 2%, not {value!r}.")
    number = float(match[1])
    if match[2] == "%":
        return number / 100
    # Whoever types 0.5 may well mean half a percent.
    if number >= 1 or (isinstance(value, str) and number > 0.25):
        raise UsageError(f"{flag} {value} is ambiguous. Write it with a percent sign, such as {value}%.")
    return number


def parse_rate(value: object, flag: str) -> float:
    """Events a second, from such as 200/s or 30/min. A bare number is a second's."""
    match = _QUANTITY.fullmatch(str(value))
    unit = match and re.fullmatch(r"(?:[a-z]*/(s|min|m|h))?", match[2])
    rate = float(match[1]) / _SECONDS_IN[unit[1] or ""] if match and unit else 0
    if not 1e-3 <= rate <= 1e9:
        raise UsageError(f"{flag} takes a rate such as 200/s or 30/min, not {value!r}.")
    return rate


def parse_bytes(value: object, flag: str) -> int:
    """A size such as 500MB or 20GiB. It needs its unit: whoever types 20 does not mean bytes."""
    match = _QUANTITY.fullmatch(str(value))
    unit = match and re.fullmatch(r"([kmgt])(i?)b?|b", match[2].lower())
    if not match or not unit:
        raise UsageError(f"{flag} takes a size such as 500MB or 20GB, not {value!r}.")
    power = "kmgt".index(unit[1]) + 1 if unit[1] else 0
    return round(float(match[1]) * float((1024 if unit[2] else 1000) ** power))


def scale_for(value: float, unit: Unit = "ns") -> tuple[str, int]:
    """The unit in which `value` reads best, and how many of `unit` make one of it."""
    if unit == "ticks":
        return "ticks", 1
    return next(((name, size) for name, size in NS_IN.items() if abs(value) >= size), ("ns", 1))


def significant(value: float, digits: int = 3) -> str:
    if value == 0 or not math.isfinite(value):
        return f"{value:.0f}"
    rounded = float(f"{value:.{digits}g}")
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(rounded))))
    return f"{value:,.{decimals}f}"


def format_time(value: float, unit: Unit = "ns", digits: int = 3) -> str:
    name, size = scale_for(value, unit)
    return f"{significant(value / size, digits)} {name}"


def format_bytes(count: int) -> str:
    name, size = next(
        ((name, size) for name, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)) if count >= size),
        ("bytes", 1),
    )
    return f"{significant(count / size) if size > 1 else count} {name}"


def format_amount(value: float, unit: str) -> str:
    if unit in ("ns", "ticks"):
        return format_time(value, "ns" if unit == "ns" else "ticks")
    return format_bytes(int(value)) if unit == "bytes" else f"{significant(value)} {unit}".rstrip()


def format_rate(rate: float) -> str:
    text = significant(rate)
    return f"{text.rstrip('0').rstrip('.') if '.' in text else text}/s"


def format_shape(shape: list[int] | tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) or "scalar"


def format_percent(share: float) -> str:
    """A setting such as a threshold, with no more digits than it was given."""
    return f"{share * 100:.3g}%"


def counted(count: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("ry") else f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def joined(words: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def first_few(names: Sequence[str], most: int) -> str:
    """As in "a, b and 3 more"."""
    return joined([*names[:most], f"{len(names) - most:,} more"]) if names[most:] else ", ".join(names)
