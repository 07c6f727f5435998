"""A report opens with its answer, says each thing once, and keeps its rows apart."""

import html
import io
import json
import re
import shlex

import pytest
from msgspec import UNSET
from msgspec.structs import replace
from rich.console import Console

from support.results import KINDS, check, comparison, profile_of, sample
from truetick.analysis.operators.explanation import explain
from truetick.cli.command_line import command_line
from truetick.report.formats import render
from truetick.report.render.screen import Screen
from truetick.report.render.terminal import print_result
from truetick.report.tree import as_tree, branches, path_of
from truetick.results.trace import Operator

BLOCKS = ("attention/self/query", "attention/output/dense", "intermediate/dense", "output/dense")


def shown(result, width=80, terminal=False):
    console = Console(file=io.StringIO(), width=width, force_terminal=terminal, color_system=None)
    print_result(result, Screen(console))
    return console.file.getvalue()


def page_words(result):
    page = re.sub(r"(?s)<(style|script)\b.*?</\1>|<[^>]*>", " ", render(result, "html").decode())
    return " ".join(html.unescape(page).split())


def laid_end_to_end(operators, times):
    events = [(n, sum(times[:n]), sum(times[: n + 1])) for n in range(len(times))]
    return profile_of(operators, [(0, sum(times) + 1000, events)])


def transformer(prefix="/encoder"):
    """Three layers of four blocks at 1 ms each, and a fused operator that has lost its path."""
    names = [f"{prefix}/layer.{layer}/{block}/MatMul_quant" for layer in range(3) for block in BLOCKS]
    operators = [Operator(name=name, type="DynamicQuantizeMatMul") for name in names]
    return laid_end_to_end([*operators, "Gelu1"], [10**6] * 12 + [500_000])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_the_first_line_is_the_headline_of_the_page(kind):
    result = sample(kind, "lrn1")
    title = re.search("<title>(.*?)</title>", render(result, "html").decode())[1]
    assert shown(result).splitlines()[0] == html.unescape(title)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_no_change_is_written_as_a_factor(kind):
    assert not re.search(r"\dx\b", shown(sample(kind, "lrn1")) + page_words(sample(kind, "lrn1")))


@pytest.mark.parametrize("prefix", ["/encoder", "/a/model/with/a/very/long/path/to/its/encoder"])
@pytest.mark.parametrize("width", [60, 70, 80])
def test_every_row_of_a_transformer_differs_and_no_label_is_cut(prefix, width):
    text = shown(transformer(prefix), width, terminal=True)
    table = next(part for part in text.split("\n\n") if "total" in part)
    rows = re.findall(r"(?s)  (/\S+) +1\.00 +8\.0%\n((?:  [^/ ]\S*\n)*)", table)
    assert len(set(rows)) == 12
    assert all(label in table for label in ("outside operators", "before the first", "after the last"))
    assert max(map(len, text.splitlines())) <= width


def test_a_pipe_cuts_and_drops_nothing():
    result = transformer("/long" * 40)
    text = shown(result, 40)
    assert all(f"{row.name}  {row.type}" in text for row in result.summary.operators[:12])


def test_a_tree_sums_layers_and_blocks(cli, folder):
    transformer().save("r.json")
    rows = [line.split() for line in cli("show", "r.json", "--tree").out.splitlines()]
    assert ["layer.1", "4", "4.00", "32.0%"] in rows
    assert ["encoder/layer.*", "12", "12.00", "96.0%"] in rows
    assert ["attention", "6", "6.00", "48.0%"] in rows
    assert "layer.*" not in cli("show", "r.json").out


def test_every_level_of_a_tree_adds_up():
    times = {"a.0.x.op": 50, "a.0.op": 20, "a.1.x.op": 25, "a.2.op": 2, "b.op": 3}
    tree = branches([(path_of(name), time) for name, time in times.items()], least=5)
    assert [(branch.depth, branch.name, branch.time) for branch in tree] == [
        (0, "a.0", 70),
        (1, "x", 50),
        (1, "other operators", 20),
        (0, "a.1/x", 25),
        (0, "other operators", 5),
    ]


@pytest.mark.parametrize(("kind", "reason"), [("profile", "found no layers"), ("suite", "not a profile")])
def test_a_tree_that_cannot_be_drawn_says_why(kind, reason):
    with as_tree():
        assert reason in shown(sample(kind, "lrn1"))


def test_markdown_keeps_the_nesting_of_rows():
    assert "| &emsp;before the first |" in render(transformer(), "markdown").decode()


@pytest.mark.parametrize(("overhead", "unexplained"), [(2.0, False), (1.25, True)])
def test_a_profile_leads_with_the_real_latency_and_explains_the_gap(overhead, unexplained):
    result = sample("profile", "lrn1")
    summary = replace(result.summary, latency=40e6, median=80e6, overhead=overhead)
    text = shown(replace(result, summary=summary))
    assert text.startswith("lrn1 takes 40.0 ms per run")
    assert f"{overhead - 1:+.0%}" in text
    assert ("The rest of the gap" in text) == unexplained


def test_the_threads_are_those_that_were_used():
    result = sample("measurement", "lrn1")
    assert "3 threads" in shown(replace(result, subject=replace(result.subject, threads=3)))


def test_an_undecided_entry_says_so_once():
    result = check()
    entry = result.summary.check.entries[1]
    entry.outcome = entry.gate.outcome = "undecided"
    result.results[1].summary.comparisons[0].verdict = "undecided"
    for text in (shown(result), render(result, "markdown").decode()):
        assert text.partition("\n")[2].lower().count("undecided") == 1


def test_every_operator_that_clearly_slowed_is_named():
    def traces(*times):
        names = ["lrn1", "lrn2", "lrn3", "conv1"]
        noisy = ([time + jitter for time in times[:3]] + [times[3] + 8 * jitter] for jitter in (0, 5, 10, 15))
        return [laid_end_to_end(names, each).trace for each in noisy]

    change = comparison().summary.comparisons[0]
    explain(change, traces(4000, 1000, 500, 9000), traces(11000, 2800, 1400, 9000))
    assert change.explanation.text.startswith("lrn (lrn1, lrn2, lrn3) account for all")


def test_a_page_has_the_outputs_then_both_sides_then_a_next_step_and_the_command():
    command = "truetick compare '<b>a b.onnx' c.onnx"
    words = page_words(replace(sample("comparison", "lrn1"), command=command))
    parts = ["Outputs were not", "Before and after", "lrn1 (lrn)", "Next step:"]
    assert sorted(parts, key=words.index) == parts
    assert words.endswith(command)


def test_a_command_is_quoted_and_has_no_secret():
    arguments = ["bench", "--cmd", "run --token 'hunter2hunter2' $X", "--env", "A=b", "--env=C=d"]
    assert shlex.split(command_line(arguments)) == [
        *("truetick", "bench", "--cmd", "run --token '<secret 1>' $X"),
        *("--env", "A=<hidden>", "--env=C=<hidden>"),
    ]


def test_a_new_result_keeps_its_command_and_showing_it_changes_nothing(cli, folder):
    (folder / "a b.txt").write_text("1.0 ms\n1.1 ms\n" * 10)
    cli("compare", "a b.txt", "a b.txt", "-o", "r.json")
    saved = json.loads(cli("show", "r.json", "--json").out)
    assert saved["command"] == "truetick compare 'a b.txt' 'a b.txt' -o r.json"
    assert sample("comparison").command is UNSET
