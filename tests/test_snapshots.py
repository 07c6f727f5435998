"""What people see, word for word. After a deliberate change, run these with `--snapshot-update`."""

import io
import re
from pathlib import Path

import pytest
from rich.console import Console

import truetick
from support.results import KINDS, sample
from truetick.cli.main import truetick as command
from truetick.report.formats import render
from truetick.report.render.screen import Screen
from truetick.report.render.terminal import print_result

STORED = {
    f"stored-{path.name.partition('.')[0]}": path
    for path in sorted((Path(__file__).parent / "data" / "v1").glob("*.json.gz"))
    if path.name != "search.json.gz"
}
every_result = pytest.mark.parametrize("name", [*STORED, *KINDS])


def result_named(name):
    return truetick.load(STORED[name]) if name in STORED else sample(name, "lrn1")


def in_a_terminal(result, **options):
    console = Console(file=io.StringIO(), highlight=False, markup=False, emoji=False, **options)
    print_result(result, Screen(console))
    return console.file.getvalue().replace("\x1b", "^")


@pytest.mark.parametrize("name", ["", *command.list_commands(None)])
def test_help(name, cli, snapshot):
    assert cli(*name.split(), "--help").out == snapshot


@every_result
def test_a_narrow_terminal_with_colour(name, snapshot):
    options = {"width": 60, "height": 25, "force_terminal": True, "color_system": "standard"}
    assert in_a_terminal(result_named(name), no_color=False, **options) == snapshot


@pytest.mark.parametrize("name", STORED)
def test_a_pipe(name, snapshot):
    assert in_a_terminal(result_named(name), width=120, force_terminal=False, color_system=None) == snapshot


@every_result
def test_markdown(name, snapshot):
    assert render(result_named(name), "markdown").decode() == snapshot


@pytest.mark.parametrize("name", STORED)
def test_the_words_of_a_page(name, snapshot):
    page = render(result_named(name), "html").decode()
    words = re.sub(r"(?s)<(style|script|svg)\b.*?</\1>|<[^>]*>", " ", page)
    assert "\n".join(" ".join(line.split()) for line in words.splitlines() if line.strip()) == snapshot


@pytest.mark.parametrize("format", ["csv", "trace"])
@pytest.mark.parametrize("name", STORED)
def test_the_start_and_size_of_an_export(name, format, snapshot):
    content = render(result_named(name), format).decode()
    assert f"{content[:600]!r} of {len(content)} characters" == snapshot
