"""Tells a file's format by its content, and turns it into a result."""

import os
import re
from pkgutil import resolve_name

import webencodings

from truetick.analysis.consistency import require_consistent
from truetick.analysis.operators.accounting import run_lengths
from truetick.errors import UsageError
from truetick.importers.benchmarks.formats import FORMATS
from truetick.importers.common.combine import combine, pick_saved
from truetick.importers.common.hints import Hints
from truetick.importers.common.source import Source, open_source
from truetick.results.file import Result, decode_result
from truetick.results.measurement import Measurement
from truetick.results.profile import Profile
from truetick.results.readings import timed_samples


def _headings(*words: str) -> str:
    """A pattern for a CSV row with cells that start with each of `words`, in any order."""
    return "^(?i:" + "".join(rf'(?=(?:.*[,;\t])?[ "]{{0,9}}{word}\b)' for word in words) + ")"


_ETDUMP = re.compile(rb"(?s)\A(?=.{0,7}\x00)(?:.{4}){1,2}ED\d\d")
#: Tried in order on the start of a file that may be JSON. Each reader takes the source and the hints.
_BY_START = {
    "onnx.profile:read": rb'\A\s*\[\s*\{[^{}]{0,400}"cat"\s*:\s*"(?:Session|Node)"'
    rb'|\A\s*\[\s*\{(?s:.{0,2000})"(?:model_run|model_loading_\w+|session_initialization)"',
    "chrome_trace:read": rb'\A\s*\{(?s:.*)"traceEvents"\s*:|\A\s*\[\s*\{(?s:.{0,9000})"ph"\s*:'
    rb'|\A\s*\{\s*"schemaVersion"',
    "trtexec:read_profile": rb'\A\s*\[\s*\{(?s:.{0,9000})"averageMs"\s*:',
    "trtexec:read_times": rb'\A\s*\[\s*\{[^{}]*"(?:computeMs|latencyMs)"\s*:',
}
#: Then on its whole text, once log prefixes are off. What is left is read as plain times.
_BY_TEXT = {
    "hyperfine:read": r'\A\s*\{(?=(?s:.*)"results"\s*:)(?s:.*)"command"\s*:',
    "benchmarks.google:read": r'\A\s*\{(?=(?s:.*)"benchmarks"\s*:)(?s:.*)"(?:real_time|mhz_per_cpu)"\s*:',
    "benchmarks.pytest:read": r'\A\s*\{(?=(?s:.*)"benchmarks"\s*:)(?s:.*)"(?:machine_info|fullname)"\s*:',
    "pyperf:read": r'\A\s*\{(?=(?s:.*)"benchmarks"\s*:)(?s:.*)"runs"\s*:',
    "tvm.report:read_json": r'\A\s*\{(?=(?s:.*)"calls"\s*:)(?s:.*)"(?:device_metrics|Duration .us.)"',
    "hyperfine:read_csv": _headings("command", "mean", "stddev", "median"),
    "benchmarks.google:read_csv": _headings("name", "iterations", "real.time", "time.unit"),
    "benchmarks.google:read_table": r"^Benchmark +Time +CPU +Iterations",
    "benchmarks.pytest:read_table": r"^Name \(time in [mun]?s\)  ",
    "benchmarks.llama:read_json": r'"(?:avg_ns|samples_ns)"\s*:',
    "benchmarks.llama:read_csv": _headings("n.prompt", "n.gen", "avg.ns"),
    "benchmarks.llama:read_table": r"\| *test *\| *t/s *\|",
    "executorch.inspector:read": _headings("(?:event.block.name|is.delegated.op)"),
    "executorch.etdump:read_log": r"base64 -d ?> ?etdump|(?<![\w+/])[\w+/]{10}BFRDAw",
    "litert.benchmark_model:read": r"Operator-wise Profiling Info|=+ Run Order =|[Ii]nference timings in us"
    r"|^count=\d+ (?:first|curr)=",
    "litert.tflm:read": "|".join(
        [
            r" took -?\d+ ticks(?: \(|\W*$)",
            _headings("event", "tag", "ticks"),
            _headings("unique tag", "total ticks"),
        ]
    ),
    "openvino.benchmark_app:read": _headings("layer.?name", "exec.?status"),
    "tvm.report:read_table": r"^Name  .*(?:Duration \(us\)|::)",
    "tvm.report:read_csv": _headings("name", r"duration \(us", "percent"),
    "tvm.debug:read": r"^Node Name\s+Ops\s+Time\(us\)",
    "tvm.benchmark:read": r"BenchmarkResult\(|mean \(ms\)\s+median \(ms\)",
    "trtexec:read_log": r"=== Profile \(\d+ iterations ?\) ===",
    "torch_table:read": r"^Name  .{0,200}Self CPU.{0,9}%",
    "nsys:read": _headings("total time", "instances", "name")
    + r'|^"?Time ?\(%\)[ ",]+Total Time.{0,9}[ ,"](?:Num|Inst)',
    "benchmarks.labelled:read": "|".join(each.sign for each in FORMATS),
    "ncnn:read": r"^\w+ +\S+ +\d+\.\d\dms +\|",
}
_OWN = re.compile(rb'\A\s*\{(?s:.*)"format"\s*:\s*"truetick"|\A\s*\{\s*"(?:created|findings)"')
_FOREIGN = {
    rb"PK\x03\x04": "a zip archive. If it is an ETRecord, give it as --etrecord beside its ETDump",
    rb"\x80[\x02-\x05]": "a pickle, which truetick never loads. Save the times as JSON or text",
    rb"\x93NUMPY": "a NumPy array. Save the times with numpy.savetxt",
}


def read_file(path: str | os.PathLike[str], hints: Hints) -> Result:
    with open_source(path) as source:
        return read_recording(source, hints)


def read_recording(source: Source, hints: Hints) -> Result:
    try:
        if not _ETDUMP.match(source.start) and _OWN.match(source.head):
            saved = decode_result(source.content(as_json=True), source.name)
            require_consistent(saved, source.name)
            found = []
        else:
            found = resolve_name(f"truetick.importers.{_reader_for(source)}")(source, hints)
    except RecursionError as error:
        raise UsageError(f"{source.name} nests too deeply for a profile. Check that it is one.") from error
    if hints.etrecord and not (found and "ETDump" in (found[0].tool or "")):
        raise UsageError(f"--etrecord goes with an ETDump, and {source.name} is not one. Remove --etrecord.")
    return combine(found, source.name, hints) if found else pick_saved(saved, source.name, hints)


def run_times(result: Measurement | Profile) -> list[float]:
    """Empty where the file gave only a summary."""
    if isinstance(result, Measurement):
        return timed_samples(result.processes, result.subject.clocks)
    return [] if (result.trace.mean_of or 1) > 1 else list(map(float, run_lengths(result.trace)))


def level_stated(result: Measurement | Profile) -> float:
    return result.summary.level if isinstance(result, Measurement) else result.summary.total


def require_measured(result: Measurement | Profile, name: str) -> None:
    for finding in result.findings:
        if finding.code == "dead-clock":
            raise UsageError(f"{name} has no usable time (dead-clock). {finding.message}")


def _reader_for(source: Source) -> str:
    name = source.name
    if _ETDUMP.match(source.start):
        return "executorch.etdump:read"
    for reader, start in _BY_START.items():
        if re.match(start, source.head):
            return reader
    for mark, what in _FOREIGN.items():
        if re.match(mark, source.start):
            raise UsageError(f"{name} is {what}.")
    # A board's log may start with line noise.
    head = webencodings.decode(source.start, "utf-8")[0].replace("\0", "")
    if len(re.findall(r"[\x01-\x08\x0e-\x19]", head)) > 16 + len(head) // 50:
        raise UsageError(
            f"{name} is a binary file of no format that truetick reads. To time a model, use `truetick "
            "bench`."
        )
    if not source.text.strip():
        raise UsageError(f"{name} is empty. Check that the tool finished writing it.")
    # A long list of times is then nothing to search.
    text = re.sub(r"\n[-\d.,; ]*+[a-z]{0,2}(?=\n)", "", source.text)
    found = (reader for reader, sign in _BY_TEXT.items() if re.search(sign, text, re.MULTILINE))
    return next(found, "times.plain:read")
