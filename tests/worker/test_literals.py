"""Arguments as they are written on a command line."""

import pytest

from support.commands import write
from truetick.worker.literals import parse_literal

NO_LITERALS = {
    "unhashable": "{{1}}",
    "a name": "net",
    "bad syntax": "1 +",
    "a NUL": "\0",
    "too large for a float": "1" + "0" * 400 + "+1j",
    "too deep to parse": "-" * 100_000 + "1",
    "too deep to compile": "1" + "+1" * 100_000,
}


@pytest.mark.parametrize("name", NO_LITERALS)
def test_what_is_no_literal_stays_text(name):
    assert parse_literal(NO_LITERALS[name]) == NO_LITERALS[name]


def test_the_workload_gets_that_text(cli, folder):
    write("f.py", "def f(x):\n    assert x == '{{1}}'\n")
    assert cli("bench", "f.py:f", "--arg", "x={{1}}", "--runs", 3).status == 0
