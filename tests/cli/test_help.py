"""The layout of `--help`, and the truth of its defaults."""

import re

import click
import pytest

from truetick.cli.main import truetick as commands
from truetick.plan.limits import parse_limits, parse_timeout
from truetick.quantities import parse_seconds, parse_share


@pytest.mark.parametrize("name", commands.list_commands(None))
def test_help_has_a_few_examples_then_every_option_once(cli, name):
    opening, _, listing = re.split(r"^(Common options|Options):$", cli(name, "--help").out, flags=re.M)
    assert len(re.findall(r"^    truetick ", opening, re.M)) in (2, 3)
    options = [each for each in commands.get_command(None, name).params if isinstance(each, click.Option)]
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", listing, re.M)
    assert sorted(listed) == sorted(["--help", *(option.opts[-1] for option in options if not option.hidden)])


def test_everyday_options_come_before_the_sections(cli):
    common, rest = cli("compare", "--help").out.partition("Common options:")[2].split("\n\n", 1)
    assert all(f"  {flag} " in common for flag in ("--vary", "--fail-above", "--threads"))
    assert re.search(r"Environment and target:\n(  .*\n)*  --flash ", rest)


def test_the_defaults_shown_are_those_that_apply(cli):
    words = " ".join(cli("compare", "--help").out.split())

    def default(flag):
        return re.search(rf"{flag} [A-Z]+ .*?Default: (\w+%?)", words)[1]

    assert parse_seconds(default("--timeout"), "") == parse_timeout(None, parse_limits())
    assert parse_share(default("--threshold"), "") == parse_limits().threshold
    least = re.search(r"twice that time but at least (\w+)", words)[1]
    assert parse_seconds(least, "") == parse_timeout(None, parse_limits(max_time="1s"))
