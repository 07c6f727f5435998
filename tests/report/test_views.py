"""A view makes blocks, and the renderers need nothing else."""

import re
import subprocess
import sys
from dataclasses import replace

import pytest

import truetick
from support.results import KINDS, sample
from truetick.report.blocks import Findings, Only, Paragraph, Report, Section, Table
from truetick.report.charts import Charts, Distribution
from truetick.report.formats import render
from truetick.report.kinds import VIEWS, report_of
from truetick.report.numbers import Number
from truetick.report.render.layout import blocks_for
from truetick.report.views.common.shorthand import headline
from truetick.results.document import Document, Finding


class Brew(Document, tag="brew", kw_only=True):
    times: list[float]


def brew_view(result):
    blocks = [
        Table(["pot", "cups"], [["teapot", Number(1234)]], "lr"),
        Charts([Distribution([("brews", result.times)], "ns")]),
        Section("Leaves", [Paragraph("Assam, loose.")]),
        Findings(result.findings),
        headline("The tea is ready.", "good"),
    ]
    return Report(blocks, result.findings)


@pytest.fixture
def brewed(monkeypatch, capsys):
    monkeypatch.setitem(VIEWS, "brew", f"{__name__}:brew_view")
    result = Brew(times=[1e6 * n for n in range(1, 40)], findings=[Finding("stewed", "warning", "Too long.")])
    truetick.show(result)
    return capsys.readouterr().out, render(result, "markdown").decode(), render(result, "html").decode()


def test_a_new_kind_of_result_needs_only_a_view(brewed):
    for text in brewed:
        assert all(words in text for words in ("The tea is ready.", "1,234", "Assam, loose.", "Too long."))
    assert [("█" in text, "<svg" in text) for text in brewed] == [(True, False), (True, False), (False, True)]


def test_a_terminal_keeps_the_views_order_and_a_document_leads_with_the_answer(brewed):
    terminal, *documents = (re.findall("tea is|stewed|teapot", text.split("<body>")[-1]) for text in brewed)
    assert terminal == ["teapot", "stewed", "tea is"]
    assert documents == [["tea is", "stewed", "teapot"]] * 2


def reworded(block):
    if isinstance(block, Only):
        return replace(block, make=lambda: map(reworded, block.make()))
    if isinstance(block, Section):
        return replace(block, title="reworded", blocks=[reworded(inner) for inner in block.blocks])
    if isinstance(block, Table):
        return replace(block, headings=["reworded"] * len(block.headings))
    return replace(block, text="reworded", aside="") if isinstance(block, Paragraph) else block


@pytest.mark.parametrize("kind", ["profile", "comparison", "ranking", "check", "bisection"])
@pytest.mark.slow
def test_rewording_loses_no_chart_and_moves_nothing(kind, monkeypatch):
    def outline():
        page = render(sample(kind), "html").decode()
        return re.findall(r'<svg|<table|<details|<p class="\w+|<i class="bar[^>]*|data-timeline=', page), page

    before, _ = outline()
    report = report_of(sample(kind))
    report = replace(report, blocks=[reworded(block) for block in report.blocks])
    monkeypatch.setattr("truetick.report.render.html.page.report_of", lambda _: report)
    after, page = outline()
    assert "<h1>reworded" in page
    assert after == before
    assert {"<svg", "data-timeline="} & set(after)


def test_a_table_keeps_its_numbers_unrounded():
    suite = sample("suite")
    table = next(b for b in blocks_for("terminal", report_of(suite).blocks) if isinstance(b, Table))
    assert [(row[1].value, row[2].low) for row in table.rows] == [
        (result.summary.median, result.summary.low) for result in suite.results
    ]


@pytest.mark.parametrize(
    ("kinds", "unneeded"), [(KINDS, {"matplotlib", "jinja2"}), (["profile", "checkup"], {"numpy"})]
)
def test_a_terminal_loads_nothing_that_it_does_not_draw_with(folder, kinds, unneeded):
    for kind in kinds:
        sample(kind).save(f"{kind}.json")
    script = "import sys, truetick; [truetick.show(f'{k}.json') for k in sys.argv[1:]]; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *kinds], capture_output=True, check=True)
    assert not unneeded & set(done.stdout.decode().split())
