"""Reads a setting's value, given as text or as a Python object. `flag` names it in messages."""

import re
from collections.abc import Callable, Collection
from typing import Any

from truetick.errors import UsageError
from truetick.quantities import parse_rate

Parser = Callable[[Any, str], Any]
#: The value of `--rate` that asks for the highest within the budgets.
HIGHEST_RATE = "max"
MOST_CLIENTS = 1000


def text(value: object, flag: str) -> str:
    return str(value)


def whole_number(value: object, flag: str, least: int = 1) -> int:
    if not re.fullmatch(r"\s*[0-9]{1,12}\s*", str(value)) or int(str(value)) < least:
        raise UsageError(f"{flag} takes a whole number of at least {least}, not {value!r}.")
    return int(str(value))


def size(value: object, flag: str) -> int:
    return whole_number(value, flag, least=0)


def client_count(value: object, flag: str) -> int:
    if (count := whole_number(value, flag)) > MOST_CLIENTS:
        raise UsageError(
            f"{flag} takes at most {MOST_CLIENTS:,}, not {count:,}. For more traffic, use --rate."
        )
    return count


def arrival_rate(value: object, flag: str) -> float | str:
    return HIGHEST_RATE if value == HIGHEST_RATE else parse_rate(value, flag)


def function_name(value: object, flag: str) -> str:
    return getattr(value, "__name__", str(value)) if callable(value) else str(value)


def pattern(value: object, flag: str) -> str:
    return str(getattr(value, "pattern", value))


def one_of(choices: Collection[str]) -> Parser:
    def parse(value: object, flag: str) -> str:
        if str(value) not in choices:
            raise UsageError(f"{flag} takes {' or '.join(choices)}, not {value!r}.")
        return str(value)

    return parse


def switch(value: object, flag: str) -> bool:
    words = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}
    if str(value).lower() not in words:
        # The flag itself takes no value, so this one came as NAME=VALUE.
        raise UsageError(f"{flag.lstrip('-').replace('-', '_')} takes on or off, not {value!r}.")
    return words[str(value).lower()]


def device_name(value: object, flag: str) -> str:
    if not re.fullmatch(r"cpu|(cuda|rocm|opencl)(:\d+)?", str(value)):
        raise UsageError(f"{flag} takes cpu, cuda:N, rocm:N or opencl:N, not {value!r}.")
    return str(value)


def core_list(value: Any, flag: str) -> list[int]:
    given = ",".join(map(str, value)) if isinstance(value, (list, tuple, set, range)) else str(value)
    ranges = [re.fullmatch(r"\s*(\d{1,4})(?:-(\d{1,4}))?\s*", part) for part in given.split(",")]
    cpus = {cpu for r in ranges if r for cpu in range(int(r[1]), int(r[2] or r[1]) + 1)}
    if not all(ranges) or not cpus:
        raise UsageError(f"{flag} takes cores such as 0,2 or 4-7, not {value!r}.")
    return sorted(cpus)


def tensor_shape(value: Any, flag: str) -> list[int]:
    given = "x".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)
    sizes = re.split(r"\s*[x×X,]\s*", given.strip("[]() ")) if given not in ("", "scalar") else []  # noqa: RUF001
    if not all(re.fullmatch(r"[0-9]{1,12}", part) for part in sizes):
        raise UsageError(f"{flag} takes sizes such as 1x3x224x224, not {value!r}.")
    return list(map(int, sizes))
