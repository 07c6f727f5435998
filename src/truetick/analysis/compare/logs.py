"""Finds the messages that only one side printed."""

import re
from collections import Counter
from typing import Literal

from truetick.results.comparison import LogMessage

_MOST_DISTINCT = 1000
_MOST_REPORTED = 20
_LONGEST = 300
#: A terminal's codes for colour, the cursor and the window's title.
TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*\x07")
_TIMESTAMP = re.compile(r"^\[?(\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d([.,]\d+)?Z?\]?\s*")
# Counters, addresses, and the folders of each side's own environment.
_INCIDENTAL = re.compile(r"0x[0-9a-f]+|\d+(\.\d+)?(e[-+]?\d+)?|(?<![\w.])/\S*/", re.IGNORECASE)


class Log:
    """Lines, folded so that those that differ only in numbers and folders count as one message."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, str] = {}

    def add(self, text: str) -> None:
        for raw, count in Counter(TERMINAL_CODES.sub("", text).splitlines()).items():
            line = _TIMESTAMP.sub("", raw[:_LONGEST].strip())
            key = _INCIDENTAL.sub("#", line)
            if line and (key in self.counts or len(self.counts) < _MOST_DISTINCT):
                self.counts[key] += count
                self.examples.setdefault(key, line)


def one_sided_messages(baseline: Log, candidate: Log) -> list[LogMessage]:
    def only_in(side: Literal["baseline", "candidate"], own: Log, other: Log) -> list[LogMessage]:
        found = [(key, count) for key, count in own.counts.most_common() if key not in other.counts]
        return [LogMessage(side, own.examples[key], count) for key, count in found[:_MOST_REPORTED]]

    return only_in("candidate", candidate, baseline) + only_in("baseline", baseline, candidate)
