"""Takes off each line what terminals, loggers and logcat put around it."""

import re

from truetick.analysis.compare.logs import TERMINAL_CODES

#: With its NULs gone, UTF-16 that has no byte-order mark reads as any other text.
_UNSEEN = re.compile(rf"{TERMINAL_CODES.pattern}|[\x04\x1a\ufeff\u200b]")
#: A comma may instead start the next column.
_TIME = r"\d{1,2}:\d\d:\d\d(?:[.:]\d{1,9})?(?:,\d{3}(?=[ \]]))?(?: ?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?"
_STAMP = rf"(?:(?:\d{{2,4}}[-/])?\d\d[-/]\d\d(?:[-/]\d{{4}})?[ T-])?{_TIME}"
_LEVEL = r"(?:INFO|DEBUG|VERBOSE|WARN(?:ING)?|ERROR)"
_PREFIXES = (
    rf"{_STAMP} +\d+[ -]+\d+ +[VDIWEF] [^:]{{0,60}}:",  # logcat's threadtime
    r"[VDIWEF]/[^:]{1,60}:",  # logcat's brief and tag
    rf"{_STAMP}: [IWEF] \S+:\d+\]",  # TensorFlow
    rf"[IWEF]\d{{4}} {_TIME} +\d+ \S+:\d+\]",  # glog
    rf"[DIEF] (?:{_TIME} executorch:|\[executorch:)\S+\]",
    r"[DIWE] \(\d+\) [\w.-]+:",  # ESP-IDF
    r"<(?:inf|dbg|wrn|err)> [\w.-]+:",  # Zephyr
    rf"\[{_STAMP}\]",
    rf"{_STAMP}(?: ->| -| \||:|(?= ))",
    r"\[ *\d+\.\d{3,9}\](?= +\S)",  # dmesg
    r"\[1\d{9}(?:\.\d{1,9})?\]|1\d{9}\.\d{1,9}(?= )",  # seconds since 1970
    rf"[A-Z][a-z]{{2}} [ \d]\d {_TIME}(?: [\w.-]+ [\w.\[\]-]+:)?",  # syslog
    r"```\w{0,12}$",
    rf"{_LEVEL}:|\[ ?(?:{_LEVEL}|[IWEV]) ?\]|{_LEVEL}(?: -)?",
)
_PREFIX = re.compile(rf"(?:(?:{'|'.join(_PREFIXES)})(?: +|$|(?<=[\]:])(?=\t))){{1,4}}")
_PYTHON_LOGGING = re.compile(rf"(?m)^{_LEVEL}:[A-Za-z_][\w.]*:")


def clean_lines(text: str) -> list[str]:
    """Blank lines stay, so that messages can give line numbers."""
    text = re.sub(r"\r{1,2}\n|\r", "\n", _UNSEEN.sub("", text.replace("\0", "")))
    text = text.replace("\xa0", " ").replace("\u202f", " ").replace("\u2212", "-")
    lines = []
    for line in _PYTHON_LOGGING.sub("", text).split("\n"):
        line = line.strip(" ")
        # Most lines of a long list are too short to have one.
        prefix = not (len(line) < 12 and line[:1].isdigit() and ":" not in line) and _PREFIX.match(line)
        lines.append(line[prefix.end() :] if prefix else line)
    return lines
