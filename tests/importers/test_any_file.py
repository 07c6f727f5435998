"""What holds for every format: however it is saved, cut or damaged."""

import gzip
import io
import math
import pickle
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import truetick
from support import recordings
from support.commands import codes
from support.recordings import level, ort_events, ort_profile, read
from support.tool_outputs import OUTPUTS
from truetick import UsageError
from truetick.importers.common import source
from truetick.report.render.terminal import print_result

FILES = recordings.FILES | OUTPUTS
TEXTS = [name for name, (content, _) in FILES.items() if isinstance(content, str)]
LOGS = [name for name in TEXTS if not re.match(r"[\[\s]*\{", FILES[name][0])]


def each_line(pattern):
    return lambda text: "".join(pattern.format(line) for line in text.splitlines())


SAVED = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "blank rows": each_line("\n{}\n"),
    "fenced": lambda text: f"```text\n{text}\n```\n",
}
LOGGED = {
    "colour": each_line("\x1b[0;32m{}\x1b[0m\r\n"),
    "logcat": each_line("01-02 12:00:01.123  4242  4243 I tflite  : {}\n"),
    "timestamps": each_line("2026-01-02T12:00:01.1234567Z {}\n"),
    "title": lambda text: f"Board B, after the upgrade\n\n{text}",
}


@pytest.mark.parametrize("name", TEXTS)
def test_a_file_gives_the_same_however_it_was_saved(name):
    text, expected = FILES[name]
    findings = codes(read(text))
    for how, save in (SAVED | LOGGED if name in LOGS else SAVED).items():
        result = read(save(text))
        assert (level(result), codes(result)) == (expected, findings), how


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_shown_saved_and_compared_as_a_live_result_is(name, cli, folder):
    content, expected = FILES[name]
    (folder / "a").write_bytes(content.encode() if isinstance(content, str) else content)
    shown = cli("show", "a", "-o", "saved.json")
    for export in ("html", "markdown", "csv"):
        assert cli("show", "a", f"--{export}", "export").status == 0
        assert not re.search(r"\b(None|nan)\b", (folder / "export").read_text())
    assert (shown.status, "nan" in shown.out) == (0, False)
    assert cli("show", "saved.json").out == shown.out
    assert level(truetick.load("saved.json")) == expected
    changes = truetick.compare("a", "saved.json").summary.comparisons
    assert {(change.ratio, change.verdict in ("same", "undecided")) for change in changes} == {(1, True)}


def read_or_refuse(content):
    """A result that adds up and can be drawn, or None after a message."""
    try:
        result = read(content)
    except UsageError:
        return None
    if result.kind == "profile":
        summary = result.summary
        parts = [*(operator.time for operator in summary.operators), summary.unattributed]
        assert min(*parts, summary.overlap) >= 0
        assert math.fsum(parts) - summary.overlap == pytest.approx(summary.total)
    elif result.kind == "measurement":
        low, high, middle = result.summary.min, result.summary.max, result.summary.level
        assert 0 <= (low or 0) <= 1.002 * middle <= 1.004 * (middle if high is None else high)
    return result


def as_bytes(name):
    content = FILES[name][0]
    return content.encode() if isinstance(content, str) else content


#: Rows with neither a count nor a total below them cannot show that more should follow.
OPEN_ENDED = {"tflm log", "tflm csv", "tvm csv", "list", "log lines", "column"}
OPEN_ENDED |= {"ncnn layers", "plain operators", "plain benchmarks", "google table"}


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_cut_gives_its_figure_a_warning_or_a_message(name):
    content, expected = as_bytes(name), FILES[name][1]
    for end in range(0, len(content), 1 + len(content) // 120):
        result = read_or_refuse(content[:end])
        if result and name not in OPEN_ENDED and level(result) != expected:
            # LiteRT's summary is whole without the table that follows it.
            summary_alone = name == "litert log" and level(result) == FILES["litert summary"][1]
            # A summary that is cut before its median still has its mean, and says so.
            mean_alone = result.kind == "measurement" and result.summary.median is None
            if mean_alone and result.summary.mean == read(content).summary.mean:
                continue
            assert summary_alone or {"truncated-trace", "totals-disagree"} & set(codes(result)), end


SPLINTERS = [
    b"",
    b"-",
    b"0",
    b"9" * 25,
    b"e999",
    b"nan",
    b'"',
    b",",
    b"\n",
    b"}",
    b"[",
    b"\xff\xff",
    b"\0",
    b".",
]
EDITS = st.tuples(
    st.floats(0, 1), st.sampled_from([0, 1, 2, 30]), st.sampled_from(SPLINTERS) | st.binary(max_size=2)
)


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=25)
@given(st.lists(EDITS, min_size=1, max_size=3))
def test_a_file_that_is_damaged_adds_up_or_is_refused(name, edits):
    content = bytearray(as_bytes(name))
    for place, length, splinter in edits:
        at = int(place * len(content))
        content[at : at + (len(splinter) if name == "etdump" else length)] = splinter
    if result := read_or_refuse(bytes(content)):
        print_result(result)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (b"Dear reader,\nhello.\n", "not a profile or a list of times"),
        (
            b"Notes, in brief\n" * 30 + b"It took, in seconds, long\nabout, 3, or so\n",
            "not a profile or a list",
        ),
        (b'{"name": "net"}', "holds no list of times"),
        (bytes(range(256)) * 9, "binary file"),
        (pickle.dumps([2.5, 2.6]), "never loads"),
        (b"[" * 100_000, "nests too deeply"),
        (gzip.compress(b"2.5 ms\n" * 99)[:-12], "cut off"),
        (gzip.compress(b"2.5 ms\n" * 99)[:-8] + bytes(8), "damaged gzip"),
        (b'{"format": "truetick", "version": 99}', "Upgrade truetick"),
    ],
    ids=range(11),
)
def test_bad_input_gets_a_message_and_status_2(content, words, cli, folder):
    (folder / "a").write_bytes(content)
    outcome = cli("show", "a")
    assert (outcome.status, outcome.out) == (2, "")
    assert words in " ".join(outcome.err.split())


@pytest.mark.parametrize(
    ("start", "limit"),
    [(b"2.5\n", "100 MB"), (ort_profile(ort_events())[:-3].encode(), "16.0 MB")],
    ids=range(2),
)
def test_a_small_file_that_unpacks_without_end_is_stopped(start, limit):
    # Gzip members may be joined. These come to 20 GB.
    with pytest.raises(UsageError, match=limit):
        read(gzip.compress(start) + gzip.compress(b"7" * 10**7) * 2000)


def test_a_list_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(source, "MOST_LINES", 10)
    with pytest.raises(UsageError, match="over 10 lines"):
        read("2.5 ms\n" * 11)


@pytest.mark.parametrize("name", ["etdump", "onnxruntime", "list"])
def test_standard_input(name, cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(as_bytes(name)))))
    summary = cli("show", "-", "--json").json["summary"]
    assert summary.get("total", summary["median"]) == FILES[name][1]


@pytest.mark.parametrize(
    "arguments",
    [
        ["missing"],
        ["."],
        ["a", "--unit", "hours"],
        ["a", "--tick-rate", "fast"],
        ["a", "--unit", "ms", "--tick-rate", "1MHz"],
        ["a", "--etrecord", "a"],
    ],
)
def test_bad_arguments_get_status_2(arguments, cli, folder):
    (folder / "a").write_text("25\n26\n")
    assert cli("show", *arguments).status == 2
