"""Text reads alike in every encoding, and a stray byte never changes a time."""

import gzip
import json
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.recordings import FILES, LITERT_SUMMARY, level, read, warm_dump
from truetick import UsageError
from truetick.results.subject import Settings
from truetick.workloads.reported_times import ReportReader

LOG = "".join(f"took {time}\n" for time in ("870 \xb5s", "865\xa0\xb5s", "872 \xb5s", "1.3 ms", "1.3 ms"))
NS = [870_000, 865_000, 872_000, 1_300_000, 1_300_000]
MARKED = ["utf-8", "utf-16-le", "utf-16-be"]
WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


def matched(content, pattern=r"took ([0-9.]+)", **settings):
    return ReportReader(Settings(times_from="stdout", match=pattern, **settings)).read(content).times


@given(
    st.lists(st.integers(1, 999), min_size=3, max_size=9),
    st.sampled_from(["took {}\xa0\xb5s\n", "{} \xb5s\r\n", "dur\xe9e \u2013 {}\xb5s\n"]),
)
def test_every_encoding_reads_alike(times, line):
    text = "".join(map(line.format, times))
    usual = [text.encode(), text.encode("cp1252"), *(f"\ufeff{text}".encode(name) for name in MARKED)]
    for content in usual:
        assert level(read(content)) == level(read(gzip.compress(content))) == 1000 * median(times)
        assert matched(content, r"(\d+)") == [1000 * time for time in times]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", WIDE)
def test_every_format_is_read_in_utf_16_and_utf_32(encoding, mark):
    texts = [file for file in FILES.values() if isinstance(file[0], str)]
    for text, expected in [*texts, (LOG, 872_000), (read(LOG).to_json(), 872_000)]:
        assert level(read((mark + text).encode(encoding))) == expected


@pytest.mark.parametrize("noise", [b"\xff\n", b"\0", b"\0\0\0", b"\xf8\0\xe0\n", b"\x80\n", b"\0" * 500])
def test_a_log_may_start_with_line_noise(noise):
    content = noise + LOG.encode()
    assert (level(read(content)), matched(content)) == (872_000, NS)
    with pytest.raises(UsageError, match="Remove --unit"):
        matched(content, unit="ms")


@given(st.binary(max_size=12).map(lambda line: line.translate(None, b"0123456789")), st.integers(1, 5))
def test_a_stray_line_never_changes_the_times(stray, place):
    lines = LOG.encode().split(b"\n")
    content = b"\n".join([*lines[:place], stray, *lines[place:]])
    assert (level(read(content)), matched(content)) == (872_000, NS)


@pytest.mark.parametrize("stray", [b"\xff", b"\xc3", b"\x01", b"\0"])
def test_a_stray_byte_within_a_line_gives_the_right_times_or_a_message(stray):
    content = b"took 1.25 ms\ntook 870.5 us\ntook 2.5 ms\ntook 3.5 ms\n"
    readers = [
        lambda content: read(content).processes[0].turns[0].ends,
        matched,
        lambda content: matched(content, r"([\d.]+) \S*s"),
        lambda content: matched(content, unit="ms"),
    ]
    for at in range(content.index(b"\n") + 1, content.index(b"\ntook 2.5") + 1):
        for reader in readers:
            try:
                times = reader(content[:at] + stray + content[at:])
            except UsageError:
                continue
            assert times == [1_250_000, 870_500, 2_500_000, 3_500_000], at


@pytest.mark.parametrize("unit", [b"\xe6s", b"m\xff", "\xc2\xb5s".encode(), b"?s", b"xs", b"ps", b"min"])
def test_a_unit_that_is_not_understood_is_neither_left_out_nor_given_another(unit):
    content = b"took 1.3 ms\n" * 3 + b"took 870 " + unit + b"\n"
    with pytest.raises(UsageError, match="took 870"):
        read(content, "ms")
    with pytest.raises(UsageError, match="took 870"):
        matched(content, unit="ms")


def test_a_stray_byte_does_not_cut_a_tools_figure_short():
    with pytest.raises(UsageError, match="is incomplete"):
        read(LITERT_SUMMARY.encode().replace(b" min=4", b" min=4\xff"))


def test_utf_16_may_be_cut_off_but_not_damaged():
    assert level(read(LOG.encode("utf-16")[:-1])) == 872_000
    with pytest.raises(UsageError, match="damaged UTF-16"):
        read(f"\ud800{LOG}".encode("utf-16", "surrogatepass"))


def test_an_etdump_whose_length_looks_like_a_byte_order_mark_is_no_text():
    assert level(read(b"\xff\xfe\0\0" + warm_dump()[4:].ljust(0xFEFF, b"\0"))) == FILES["etdump"][1]


def test_a_name_that_is_no_utf_8_reaches_every_report(cli, folder):
    (folder / "a").write_bytes(b"CONV_2D took 7000 ticks (0 ms).\nGR\xd6SSE took 100 ticks (0 ms).\n")
    forms = ["html", "markdown", "csv", "trace"]
    shown = cli("show", "a", "-o", "saved", *(word for form in forms for word in (f"--{form}", form)))
    assert (shown.status, "GR\xd6SSE" in shown.out) == (0, True)
    assert json.loads((folder / "saved").read_bytes())["summary"]["types"][1]["type"] == "GR\xd6SSE"
    assert all("GR\xd6SSE" in (folder / form).read_text("utf-8") for form in forms)
