"""The HTML reports, in a real browser."""

import hashlib
import html
import json
import random
import re
from copy import deepcopy

import matplotlib
import pytest
from browser import chromium, open_report
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from playwright.sync_api import expect

import truetick
from support.commands import require_program
from support.results import HOSTILE, KINDS, SHOWN, bisection, comparison, profile_of, sample
from support.sampling import operator, python, samples_of
from truetick.analysis.functions.attribution import FunctionAttribution
from truetick.report.blocks import Table
from truetick.report.charts import Distribution, OverTime
from truetick.report.formats import render
from truetick.report.kinds import report_of
from truetick.report.readings import Reading
from truetick.report.render.html.latency_charts import distribution, over_time
from truetick.report.render.layout import blocks_for
from truetick.results.trace import Operator

PHONE = {"width": 360, "height": 700}
TITLES = {
    "measurement": ["Latency distribution", "Runs over time"],
    "device": ["Latency distribution", "Runs over time", "Device time", "Enqueue time"],
    "profile": ["Timeline", "By operator"],
    "comparison": ["Latency distribution", "Change and its uncertainty", "Where the change is, by operator"],
    "comparisons": ["Latency distribution", "Where the change is, by operator"],
    "ranking": ["By operator family", "Latency distribution"],
    "suite": ["Latency distribution", "Runs over time"],
    "check": ["Change and its uncertainty", "Where the change is, by operator"],
    "bisection": ["Latency over revisions", "Where the change is, by operator"],
    "bisections": ["net.onnx", SHOWN],
    "capacity": ["Latency against throughput"],
    "tuning": ["Candidates"],
    "checkup": ["Runs over time"],
}
# Its remainder is 0 to 100, 400 to 500 and 900 to 1000. The call itself does no work.
DELEGATED = profile_of(
    [Operator(name="call", type="call", wrapper=True), "conv1", HOSTILE, "copy1"],
    [
        (0, 1000, [(0, 50, 950), (1, 100, 400), (2, 500, 700), (3, 600, 900, 1)]),
        (2000, 4000, [(1, 2000, 4000)]),
    ],
)


@pytest.fixture(scope="module")
def browser():
    require_program("chromium", "chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a result. At the end there must have been no error, dialog or request for anything else."""
    troubles, pages = [], []
    path = tmp_path / "report.html"

    def open_page(result, **options):
        page = browser.new_page(**options)
        pages.append(page)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: troubles.append(what))
        page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request))
        if isinstance(result, str):
            path.write_text(result)
        else:
            result.save(path)
        if isinstance(result, str) or not options.get("java_script_enabled", True):
            page.goto(path.as_uri())
        else:
            open_report(page, path)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert troubles == []


def names_in(page):
    return page.locator("[data-table] tbody td:first-child").all_inner_texts()


def many_operators(count):
    events = [(n, n * 10_000, n * 10_000 + 10 * (n + 1)) for n in range(count)]
    return profile_of(
        [f"{'conv' if n % 2 else 'relu'}{n}" for n in range(count)], [(0, count * 10_000, events)]
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_opens_offline_and_fits_a_phone(visit, kind):
    page = visit(sample(kind), viewport=PHONE, color_scheme="dark")
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert set(page.locator("h3").all_inner_texts()) >= set(TITLES[kind])
    assert SHOWN in page.locator("main").inner_text()
    assert page.locator("script").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    escaped = """[...document.querySelectorAll('svg text')].filter(text => {
        const inner = text.getBoundingClientRect(), outer = text.ownerSVGElement.getBoundingClientRect();
        return Math.max(outer.left - inner.left, inner.right - outer.right, inner.bottom - outer.bottom) > 2;
    }).map(text => text.textContent)"""
    assert page.evaluate(escaped) == []


@pytest.mark.slow
def test_it_opens_with_the_terminals_sentence_then_the_findings_even_without_scripts(visit, capsys):
    truetick.show(sample("measurement"))
    page = visit(sample("measurement"), java_script_enabled=False)
    assert page.locator("h1").text_content() == page.title() == capsys.readouterr().out.splitlines()[0]
    assert page.locator("header + .findings + .charts svg").count() == 2
    legend = page.locator(".legend").last.inner_text()
    assert all(word in legend for word in ("warm-up", "first run", "set aside"))
    assert "█" not in page.content()


@pytest.mark.slow
def test_sorting_and_search_reach_every_row(visit):
    page = visit(many_operators(300))
    assert names_in(page)[:2] == ["conv299", "relu298"]
    assert len(names_in(page)) == 15
    for first in ("conv299", "relu0"):
        page.get_by_role("button", name="share").last.click()
        assert names_in(page)[0] == first
    page.get_by_role("button", name="operator").click()
    assert names_in(page)[:6] == ["conv1", "conv3", "conv5", "conv7", "conv9", "conv11"]
    page.get_by_role("searchbox").fill("RELU17")
    assert names_in(page) == ["relu170", "relu172", "relu174", "relu176", "relu178"]
    bar = page.locator("[data-table] tbody .bar").first
    assert bar.evaluate("bar => parseFloat(bar.style.width)") == pytest.approx(
        100 * 1710 / 2_548_500, abs=0.05
    )
    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="Show more").click()
    assert page.locator("[data-table] output").inner_text() == "215 of 300 rows."
    assert page.locator("[data-table] tfoot td:first-child").all_inner_texts() == [
        "outside operators",
        "total",
    ]


@pytest.mark.slow
def test_what_is_unpacked_late_is_all_there(visit):
    names = [hashlib.sha256(b"%d" % n).hexdigest() for n in range(2000)]
    lengths = [random.Random(n).randrange(1, 10**6) for n in range(30_000)]
    long_run = [(n % 2000, n * 10**6, n * 10**6 + length) for n, length in enumerate(lengths)]
    end = len(lengths) * 10**6
    short_runs = [
        (end + n * 10, end + n * 10 + 10, [(0, end + n * 10, end + n * 10 + 5)]) for n in range(600)
    ]
    page = visit(profile_of(names, [(0, end, long_run), *short_runs]))
    sizes = [
        page.locator(f"[data-{name}]").evaluate(f"f => f.dataset.{name}.length") for name in ("table", "runs")
    ]
    assert min(sizes) > 50_000
    expect(page.locator("[data-table] output")).to_have_text("15 of 2,000 rows.")
    page.get_by_role("searchbox").fill(names[1234])
    expect(page.locator("[data-table] tbody td:first-child")).to_have_text([names[1234]])
    assert page.locator("option").count() == 500
    page.get_by_role("combobox").select_option(index=0)
    idle = f"This run took 30.0 s, {1 - sum(lengths) / end:.1%} of it outside operators."
    expect(page.locator("[data-timeline] output")).to_have_text(idle)


@pytest.mark.slow
def test_changes_sort_by_size_whatever_their_wording(visit):
    parts = [comparison("a", factor, str(factor)) for factor in (1.5, 9, 0.1, 5)]
    changes = [part.summary.comparisons[0] for part in parts]
    changes[2] = replace(changes[2], ratio=0.2, low=0.1, high=0.3)
    whole = replace(
        parts[0],
        sides=[part.sides[0] for part in parts],
        summary=replace(parts[0].summary, comparisons=changes),
    )
    page = visit(whole)
    page.get_by_role("button", name="latency").first.click()
    assert [name.split()[-1] for name in names_in(page)[:4]] == ["9", "5", "1.5", "0.1"]


@pytest.mark.slow
def test_the_timeline_shows_the_remainder_and_zooms(visit):
    page = visit(DELEGATED)
    canvas, readout = page.locator("canvas"), page.locator("[data-timeline] output")
    width = canvas.bounding_box()["width"]

    def view():
        return [float(canvas.get_attribute(f"data-{end}")) for end in ("from", "to")]

    assert readout.inner_text() == "This run took 1.00 us, 30.0% of it outside operators."
    canvas.hover(position={"x": 0.45 * width, "y": 35})
    assert readout.inner_text() == "outside operators: 100 ns, 10.0% of this run."
    canvas.click(position={"x": 0.55 * width, "y": 87})
    assert readout.text_content() == f"{SHOWN}: 200 ns, 20.0% of this run."
    assert view() == [480, 720]
    page.get_by_role("button", name="Zoom out").click()
    assert view() == [360, 840]
    canvas.press("ArrowLeft")
    assert view() == [264, 744]
    page.get_by_role("combobox").select_option(index=1)
    assert view() == [0, 2000]


@pytest.mark.slow
def test_charts_follow_the_theme(visit):
    page = visit(sample("comparison"))
    colours = "[document.body, document.querySelector('svg text')].map(getComputedStyle)"
    lightness = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        found = page.evaluate(f"(([body, text]) => [body.backgroundColor, text.fill])({colours})")
        lightness.append([int(re.search(r"\d+", colour)[0]) > 128 for colour in found])
    assert lightness == [[True, False], [False, True]]


@pytest.mark.slow
def test_records_in_one_notebook_keep_apart(visit):
    cells = [
        result._repr_html_() for result in (many_operators(30), many_operators(30), sample("comparison"))
    ]
    # A notebook inserts outputs into a page with styles of its own.
    page = visit("<link rel='icon' href='data:,'><style>td { display: none }</style><h1>Notebook</h1>")
    page.evaluate(
        "cells => cells.forEach(cell => document.body.insertAdjacentHTML('beforeend', cell))", cells
    )
    first, second, third = (page.frame_locator("iframe").nth(n) for n in range(3))
    for frame in (first, second, third):
        frame.locator("body[data-ready]").wait_for()
    first.get_by_role("searchbox").fill("conv29")
    assert (len(names_in(first)), len(names_in(second))) == (1, 15)
    assert SHOWN in third.locator("h1").inner_text()
    assert page.locator("body").inner_text().strip() == "Notebook"
    page.wait_for_function(
        "[...document.querySelectorAll('iframe')].every("
        "f => Math.abs(f.clientHeight - f.contentDocument.body.offsetHeight) <= 2)"
    )


def test_a_notebook_without_frames_still_shows_the_answer():
    assert html.escape(SHOWN) in sample("profile")._repr_html_().partition("<iframe")[0]


def test_the_values_of_the_environment_stay_out_of_what_is_sent():
    result = profile_of(["a"], [(0, 10, [(0, 0, 10)])])
    result.subject.settings.env = {"TOKEN": "hunter2"}
    assert b"TOKEN" in render(result, "html")
    assert not any(b"hunter2" in render(result, format) for format in ("html", "markdown", "csv", "trace"))


@pytest.mark.parametrize("factor", [0.2, 1.3, 6])
def test_each_step_of_the_waterfall_begins_where_the_last_one_ended(factor):
    blocks = blocks_for("html", report_of(comparison("a", factor)).blocks)
    old, *steps, new = next(block.marks for block in blocks if isinstance(block, Table) and block.marks)
    level = old.end
    for step in steps:
        begins, level_after = (step.start, step.end) if "up" in step.look else (step.end, step.start)
        assert begins == level
        level = level_after
    assert level == pytest.approx(new.end)
    assert all(0 <= mark.start <= mark.end <= 1 for mark in (old, *steps, new))


@pytest.mark.slow
@settings(max_examples=15)
@given(st.lists(st.sampled_from([0, 1, 3, 1000, 30411500, 30411501, 10**12]), min_size=1, max_size=6))
def test_any_times_can_be_charted_with_labels_that_differ(times):
    readings = [Reading(1, "sample", time, 1) for time in times]
    charts = distribution(Distribution([("a", times)], "ns")), over_time(OverTime(readings, min(times), "ns"))
    for chart in charts:
        assert "nan" not in chart.svg
        for anchor in ("middle", "end"):
            labels = re.findall(rf"text-anchor: {anchor}[^>]*>([^<]*)", chart.svg)
            assert len(set(labels)) == len(labels) > 1


def test_a_lone_spike_survives_among_many_readings():
    readings = [Reading(1, "sample", 1e6 + n % 100 + 4e6 * (n == 777), 1) for n in range(20_000)]
    drawing = over_time(OverTime(readings, 1e6, "ns")).svg
    heights = {float(y) for y in re.findall(r"M \S+ (\S+)", max(re.findall('d="([^"]*)"', drawing), key=len))}
    assert len(drawing) < 20_000
    assert min(heights) < 30 < 170 < max(heights)


def test_a_users_own_chart_settings_are_neither_used_nor_changed():
    with matplotlib.rc_context({"svg.fonttype": "path", "text.usetex": True}):
        assert "latency" in distribution(Distribution([("a", [1, 2, 3])], "ns")).svg
        assert matplotlib.rcParams["text.usetex"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slowdown", "scan", "opening"),
    [
        (lambda place: 1, False, "No regression"),
        (lambda place: 1 + place / 60, False, "The slowdown is gradual"),
        (lambda place: 3 if 10 <= place < 30 else 1, True, "Found: c10"),
    ],
)
def test_every_outcome_of_a_bisection_opens_its_page(slowdown, scan, opening):
    result = bisection(slowdown=slowdown, scan=scan)
    page = render(result, "html").decode()
    assert f"<h1>{opening}" in page
    assert ("made it better" in page) == scan
    assert (b",fix," in render(result, "csv")) == scan


def test_files_with_little_in_them_still_make_a_report(cli, folder):
    summary = {"command": "a", "mean": 1, "median": 1, "min": 1, "max": 1, "times": [1]}
    (folder / "one.json").write_text(json.dumps({"results": [summary]}))
    profile_of([], [(0, 0, [])]).save("empty.json")
    for name in ("one.json", "empty.json"):
        outcome = cli(
            "show", name, "--html", "r.html", "--markdown", "r.md", "--csv", "r.csv", "--trace", "t"
        )
        assert (outcome.status, outcome.err) == (0, "")


@pytest.mark.slow
def test_a_differential_flame_graph_shows_vanished_code_and_zooms(visit):
    result, lrn, steady = deepcopy(sample("comparison")), operator("LRN"), (python("steady"), 4e6)
    (change,), (sides,) = result.summary.comparisons, result.sides
    sides.baseline.samples = samples_of((lrn, python("gone"), 2e6), steady)
    sides.candidate.samples = samples_of((lrn, python(HOSTILE), 4e6), steady, seed=1)
    found = FunctionAttribution(sides.baseline.samples, sides.candidate.samples)
    change.functions, change.sampling = found.functions, found.summary
    page = visit(result, viewport=PHONE)
    graph = page.locator("[data-flame]")

    def share(name):
        return graph.locator("button", has_text=name).bounding_box()["width"] / graph.bounding_box()["width"]

    assert [share(name) for name in ("gone", SHOWN, "steady")] == pytest.approx([0.2, 0.4, 0.4], abs=0.02)
    expect(graph.get_by_text("gone")).to_have_class("shrank")
    graph.get_by_text("gone").click()
    assert share("gone") == pytest.approx(1)
    expect(graph.locator("output")).to_contain_text("-> 0 ns a run")
    graph.get_by_text("Reset").click()
    expect(graph.get_by_text("steady")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
