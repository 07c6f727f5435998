"""Markdown, CSV and traces, each read back by a reader that is not ours."""

import csv
import io
import json
import re
from collections import defaultdict
from html.parser import HTMLParser

import cmarkgfm
import pandas
import pytest
from cmarkgfm.cmark import Options
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import truetick
from support.results import HOSTILE, KINDS, SHOWN, check, on_a_device, profile_of, sample
from truetick.report.formats import render
from truetick.report.render.text import printable
from truetick.results.clock import Clock
from truetick.results.comparison import Comparison, ComparisonSummary
from truetick.results.document import Finding

OUR_TAGS = {"h3", "h4", "p", "strong", "ul", "li", "blockquote", "details", "summary"}
OUR_TAGS |= {"table", "thead", "tbody", "tr", "th", "td", "pre", "code"}
names = st.lists(
    st.sampled_from(
        [*"\\`*_[]()<>|&~$#!@:-+=.\"' \n\t\x1b\u202eaZ1é", "www.", "http://", "a@b.c", "<!--", "1. "]
    ),
    min_size=1,
    max_size=8,
).map("".join)


class Rendered(HTMLParser):
    """Markdown as GitHub's parser draws it."""

    def __init__(self, result):
        super().__init__()
        self.tags, self.text, self.pieces, self.rows = set(), "", [], []
        source = render(result, "markdown").decode()
        self.feed(cmarkgfm.github_flavored_markdown_to_html(source, Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_data(self, data):
        self.text += data
        self.pieces.append(data)
        if self.lasttag in ("td", "th") and "\n" not in data:
            self.rows[-1][-1] += data


def sheet(result):
    return pandas.read_csv(io.BytesIO(render(result, "csv")))


def slices(result):
    """By the names of their process and thread."""
    events = json.loads(render(result, "trace"))["traceEvents"]
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    tracks = defaultdict(list)
    for event in (event for event in events if event["ph"] == "X"):
        tracks[names[event["pid"], 0], names[event["pid"], event["tid"]]].append(event)
    return tracks


@pytest.mark.parametrize("kind", KINDS)
def test_markdown_keeps_names_as_text(kind):
    page = Rendered(sample(kind))
    assert page.tags <= OUR_TAGS
    assert SHOWN in page.text
    assert not any(re.search(r"@all|#1|\x1b", piece) for piece in page.pieces)


@given(names)
def test_any_name_comes_out_of_markdown_as_it_went_in(name):
    result = profile_of([name], [(0, 10, [(0, 0, 10)])])
    result.subject.notes = [name]
    result.findings = [Finding("code", "info", name)]
    page, shown = Rendered(result), printable(name).strip()
    assert page.tags <= OUR_TAGS - {"blockquote", "h4", "pre", "code"}
    assert page.rows[1][0] == shown
    assert page.text.rstrip("\n").endswith(f"\n{shown}") or not shown


@pytest.mark.parametrize("kind", ["measurement", "profile", "comparison", "checkup", "bisection"])
def test_markdown_opens_with_the_terminals_answer_then_the_findings(kind, capsys):
    result = replace(sample(kind), findings=[Finding("emulated", "warning", "It is.")])
    truetick.show(result)
    answer = capsys.readouterr().out.splitlines()[-1 if kind == "bisection" else 0]
    opening = Rendered(result).text.strip().splitlines()
    assert opening[0] == answer
    assert "warning: emulated: It is." in opening[:6]


@pytest.mark.parametrize("kind", ["comparisons", "ranking", "bisections", "check", "suite"])
def test_a_report_of_several_opens_with_a_sentence_of_the_terminals_and_says_it_once(kind, capsys):
    truetick.show(sample(kind))
    page = Rendered(sample(kind))
    opening = page.text.strip().splitlines()[0]
    assert opening in capsys.readouterr().out.splitlines()
    assert page.text.count(opening) == 1
    assert page.text.count("is the fastest") == (kind == "ranking")


def test_an_interrupted_result_says_so_before_its_numbers():
    text = Rendered(replace(sample("comparison"), interrupted=True)).text
    assert text.count("interrupted") == 1
    assert text.index("interrupted") < text.index("outside operators")


def test_markdown_of_many_results_fits_a_comment_and_says_what_it_left_out():
    one = sample("comparison")
    many = Comparison(summary=ComparisonSummary(one.summary.comparisons * 300), sides=one.sides * 300)
    text = render(many, "markdown").decode()
    assert len(text) < 65_536
    assert text.startswith("### 300 comparisons: 300 slower.")
    assert "Left out, to fit a comment" in text
    assert text.count("<details>") == text.count("</details>")


def test_a_check_for_a_pull_request_details_what_went_wrong_and_folds_what_passed():
    result = check("lrn1", passed=40)
    shown, folded = render(result, "markdown").decode().split("<details><summary>40 passed</summary>")
    folded, details = folded.split("</details>")
    assert shown.startswith("### FAIL: a regression exceeds its limit (1 failed, 1 regressed, 40 passed).")
    assert re.findall(r"^\| (\w+) \| (\w+)", shown, re.MULTILINE)[1:] == [
        ("broken", "failed"),
        ("lrn1", "regressed"),
    ]
    assert folded.count("| passed |") == 40
    assert "It said:" in details
    assert "lrn (lrn1) accounts for" in details
    assert "model" not in details
    assert list(sheet(result)["outcome"]) == ["regressed", *["passed"] * 40, "failed"]


def test_a_gates_outcome_follows_the_headline():
    gated = sample("check").results[0]
    assert render(gated, "markdown").decode().split("\n\n")[1].startswith("**Regressed: latency +")


@pytest.mark.parametrize("kind", KINDS)
def test_no_cell_is_a_formula(kind):
    text = render(sample(kind), "csv").decode()
    header, *rows = csv.reader(io.StringIO(text))
    assert rows
    assert len(set(header)) == len(header)
    assert {len(row) for row in rows} == {len(header)}
    assert "\x1b" not in text
    for cell in (cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))):
        float(cell)


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\uff1d1"])
def test_a_name_like_a_formula_is_marked_as_text(name):
    assert sheet(profile_of([name], [(0, 10, [(0, 0, 10)])]))["name"][0] == f"'{name}"


def test_a_measurements_sheet_gives_its_statistics_without_filtering():
    result = sample("measurement")
    table = sheet(result)
    assert table["time"].count() == result.summary.count
    assert table["time"].median() == result.summary.median
    assert table["time"].mean() == pytest.approx(result.summary.mean)
    assert list(table[table["phase"] == "set-aside"]["excluded_time"]) == [230584247e9]
    assert set(table["phase"]) == {"first-run", "warm-up", "sample", "set-aside"}


def test_device_times_are_beside_their_readings_unless_refused():
    table = sheet(on_a_device())
    assert table["device"].count() == table["time"].count() - 1
    assert (table["enqueue"].dropna() == 20_000).all()
    assert table["wall"].equals(table["time"])


def test_a_profiles_sheet_sums_to_its_total():
    table = sheet(profile_of(["é", "b"], [(0, 100, [(0, 10, 60, 0), (1, 40, 90, 1)])]))
    assert dict(zip(table["name"].fillna(table["row"]), table["time"], strict=True)) == {
        "é": 50,
        "b": 50,
        "unattributed": 20,
        "overlap": -20,
    }


def test_the_other_sheets_hold_the_answer():
    (change,) = sample("comparison").summary.comparisons
    table = sheet(sample("comparison"))
    assert table["ratio"][0] == pytest.approx(change.ratio)
    assert table["delta"].sum() == pytest.approx(change.explanation.total.delta)
    revisions = sheet(sample("bisection"))
    assert list(revisions[revisions["role"] == "culprit"]["revision"]) == ["c27"]
    assert list(sheet(sample("suite"))["workload"]) == [f"'{SHOWN}", "large", "small", "broken"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_a_trace_of_printable_names(kind):
    tracks = slices(sample(kind))
    texts = [text for key, events in tracks.items() for text in (*key, *(event["name"] for event in events))]
    assert any(SHOWN in text for text in texts)
    assert all(text.isprintable() for text in texts)


def test_a_trace_is_in_microseconds_whatever_the_clock():
    run = (10**15, 10**15 + 800, [(0, 10**15 + 80, 10**15 + 241)])
    tracks = slices(profile_of([HOSTILE], [run], clock=Clock(name="cycles", rate=(80_000_000, 1))))
    assert [(e["name"], e["ts"], e["dur"]) for e in tracks["made", "lane 1"]] == [(SHOWN, 1.0, 2.013)]
    unknown = slices(profile_of(["a"], [run], clock=Clock(name="cycles", rate=None)))
    assert all("1 tick drawn as 1 ns" in thread for _, thread in unknown)


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 15), st.integers(0, 1)), min_size=1, max_size=20)
)
def test_slices_of_one_thread_nest_as_perfetto_requires(events):
    events = [(0, start * 1000, (start + length) * 1000, lane) for start, length, lane in events]
    runs = [(0, 31_000, events[::2]), (30_000, 50_000, events[1::2])]
    lanes = slices(profile_of(["a"], runs)).values()
    assert sum(map(len, lanes)) == len(events) + len(runs)
    for track in lanes:
        spans = [(event["ts"], event["ts"] + event["dur"]) for event in track]
        assert not any(a < c < b < d for a, b in spans for c, d in spans)


def test_save_goes_by_the_name_unless_told(folder):
    result = sample("profile")
    for name, start in {"r.HTML": "<!doctype", "r.md": "###", "r.csv": "row,", "r.out": '{"kind"'}.items():
        result.save(name)
        assert (folder / name).read_text().startswith(start)
    result.save("r.json", format="trace")
    assert "traceEvents" in json.loads((folder / "r.json").read_text())
    with pytest.raises(truetick.UsageError, match="Did you mean 'markdown'"):
        result.save("other", format="markdwn")
    assert not (folder / "other").exists()
