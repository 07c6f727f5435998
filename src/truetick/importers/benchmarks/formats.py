"""The tools whose output is only labelled statistics. Another such tool is one more row."""

from typing import Literal, NamedTuple

from truetick.importers.common.stated import StatedMetric


class Remark(NamedTuple):
    """What to say of a file in which `sign` is found. `{}` stands for each of its groups."""

    sign: str
    weight: Literal["note", "warning", "refusal"]
    message: str


class Format(NamedTuple):
    """All patterns are for lines without their log prefixes."""

    tool: str
    #: Found only in this tool's output.
    sign: str
    #: For each field of `Statistics`, what comes before its number. A field that recurs starts a new summary.
    labels: dict[str, str]
    #: The fields without which a summary is cut off or of another layout. Of "a|b", either will do.
    needs: str
    #: Where the tool prints none after a number.
    unit: str | None = None
    #: The stretches to read, by what they are of, where the labels also occur elsewhere. The first is the
    #: time of a run, and the others are read with --pick.
    parts: tuple[tuple[str, str], ...] = ()
    #: Its group is the name of the benchmark whose figures follow.
    name: str | None = None
    remarks: tuple[Remark, ...] = ()
    metrics: tuple[StatedMetric, ...] = ()


def _trtexec_part(line: str, heading: str) -> str:
    """TensorRT 7 has a line for each figure, under a heading."""
    return rf"^Timing trace has.*|^{line}: min =.*|^(?i:{heading})\n+(?:(?:min|max|mean|median):.*\n*){{1,4}}"


TRTEXEC = Format(
    "trtexec",
    r"^(?:Latency: min = .{1,99} median = |Timing trace has \d|Host [Ll]atency\n+min:"
    r"|&&&& \w+ TensorRT\.trtexec)",
    {"count": "^Timing trace has", **{key: rf"\b{key}" for key in ("min", "max", "mean", "median")}}
    | {"p90": r"percentile\(90%\)", "p99": r"percentile\(99%\)"},
    "min max mean median",
    parts=(
        ("Latency", _trtexec_part("Latency", "Host Latency")),
        ("GPU Compute Time", _trtexec_part("GPU Compute Time", "GPU Compute")),
    ),
    remarks=(
        Remark("", "note", "trtexec's Latency is the GPU's compute time with the copies to and from it."),
        Remark(r"^&&&& FAILED", "warning", "trtexec says that it FAILED. Look for the error in its log."),
        Remark(
            r"GPU compute time is unstable, with coefficient of variance = ([\d.]{1,12}%)",
            "warning",
            "trtexec found the GPU's times unstable: they vary by {}. Lock the GPU's clock, and run again.",
        ),
    ),
    metrics=(
        StatedMetric("throughput", "^Throughput: {} qps", "runs/s"),
        StatedMetric("build", "^Engine built in {} sec", "s"),
        StatedMetric("load", "^Engine deserialized in {} sec", "s"),
    ),
)

_OPENVINO_LOG = (
    StatedMetric("load", "^(?:Compile model|Load network) took {} ms", "ms"),
    StatedMetric("first-run", "^First inference took {} ms", "ms"),
    StatedMetric("throughput", "^Throughput: +{} FPS", "items/s"),
)
_CELL = r'"?[;,\t] *"?{}"?[;,\t ]*\n'
_OPENVINO_REPORT = (
    StatedMetric("load", r'^"?(?:compile model|load network) time \(ms\)' + _CELL, "ms"),
    StatedMetric("first-run", r'^"?first inference time \(ms\)' + _CELL, "ms"),
    StatedMetric("throughput", '^"?throughput' + _CELL, "items/s"),
)
_PERF_TEST = (
    StatedMetric("load", "Session creation time cost: ?{} s", "s"),
    StatedMetric("first-run", "First inference time cost: ?{} ms", "ms"),
    StatedMetric("throughput", r"Number of inferences per second: ?{} *\n", "runs/s"),
    StatedMetric("memory", "Peak working set size: ?{} bytes", "bytes"),
    StatedMetric("p95", "P95 Latency: ?{} s", "s"),
    StatedMetric("p99.9", "P999 Latency: ?{} s", "s"),
)
_LITERT_LOG = (
    StatedMetric("load", "Model initialization: +{} ms", "ms"),
    StatedMetric("first-run", r"Warmup \(first\): +{} ms", "ms"),
    StatedMetric("p95", r"Inference \(p95\): +{} ms", "ms"),
)
_LOADGEN = (
    StatedMetric("throughput", r"^QPS w/o loadgen overhead *: {}\n", "runs/s"),
    StatedMetric("p95", r"^95\.00 percentile latency \(ns\) *: {}\n", "ns"),
    StatedMetric("p99.9", r"^99\.90 percentile latency \(ns\) *: {}\n", "ns"),
)
_REQUESTS = Remark(
    r"(?:asynchronously, |^\W?number of parallel infer requests\W+)([2-9]|[1-9]\d{1,4})\b",
    "note",
    "{} requests ran at once, so each was slower than it would be alone. To time one request, run with "
    "-hint latency.",
)
_ORT_STATISTICS = {"min": "Min", "max": "Max", "median": "P50", "p90": "P90", "p99": "P99"}
_LITERT_STATISTICS = {"mean": "avg", "min": "min", "max": "max", "median": "median"}
_LOADGEN_STATISTICS = {"min": "min", "max": "max", "mean": "mean"} | {
    key: f"{share}.00.percentile" for key, share in (("median", 50), ("p90", 90), ("p99", 99))
}
_SCENARIO = r'(?:^Scenario *: |"effective_scenario", "value": ")'
_LOADGEN_REMARKS = (
    Remark(
        rf"{_SCENARIO}Offline",
        "refusal",
        "is from MLPerf's Offline scenario, whose latencies are mostly queueing time. Run SingleStream.",
    ),
    Remark(rf"{_SCENARIO}Single ?Stream", "note", "MLPerf's score for this scenario is p90."),
    Remark(
        rf"{_SCENARIO}Multi ?Stream", "note", "A run is a query of several samples. MLPerf's score is p99."
    ),
    Remark(rf"{_SCENARIO}Server", "note", "In the Server scenario, times include the wait in a queue."),
    Remark(
        r'(?:^Result is *: |"result_validity", "value": ")INVALID',
        "warning",
        "LoadGen calls this result INVALID. Follow the recommendations in its summary, and run again.",
    ),
)


def _loadgen(sign: str, count: str, latency: str) -> Format:
    """`latency` has `{}` for the name of a statistic."""
    labels = {key: latency.format(label) for key, label in _LOADGEN_STATISTICS.items()}
    needs = "min max mean median"
    return Format(
        "MLPerf LoadGen",
        sign,
        {"count": count} | labels,
        needs,
        "ns",
        remarks=_LOADGEN_REMARKS,
        metrics=_LOADGEN,
    )


#: The first whose sign is found reads the file.
FORMATS = (
    TRTEXEC,
    Format(
        "OpenVINO benchmark_app",
        r"^Duration:.*\n+Latency: +\d",
        {"count": "^Count", "median": "^Latency"},
        "count median",
        metrics=_OPENVINO_LOG,
        remarks=(_REQUESTS,),
    ),
    Format(
        "OpenVINO benchmark_app",
        r"^(?:Count: +\d+ iterations|\[Step \d+/11\] )",
        {"count": "^Count", "median": "Median", "mean": "Average|AVG", "min": "Min", "max": "Max"}
        | {"p90": r"\b90 percentile", "p99": r"\b99 percentile"},
        "count mean min max",
        metrics=_OPENVINO_LOG,
        # The figures of each shape of input may follow.
        parts=(("Latency", r"^Count:.*|^Latency:\n+(?:[ \t]*(?:[MA]\w+|\d+ percentile):.*\n*){1,4}"),),
        remarks=(_REQUESTS,),
    ),
    Format(
        "OpenVINO benchmark_app",
        r"^\W?(?i:total number of iterations|execution results)[\";,\t]",
        {"count": "total number of iterations", "median": r'^"?(?:median )?latency \(ms\)'}
        | {
            key: rf"(?:{key}|{long}) latency(?: \(ms\))?"
            for key, long in (("min", "minimum"), ("max", "maximum"))
        }
        | {"mean": r"(?:avg|average) latency(?: \(ms\))?"}
        | {f"p{share}": rf"latency \({share} percentile\) \(ms\)" for share in (90, 99)},
        "count median|mean",
        metrics=_OPENVINO_REPORT,
        unit="ms",
        parts=(
            (
                "Latency",
                r"(?i:total number of iterations.*\n(?:(?:\W*\n)?.*(?:latency|percentile).*\n){1,5})",
            ),
        ),
        remarks=(_REQUESTS,),
    ),
    Format(
        "onnxruntime_perf_test",
        r"^\s?(?:Session creation time cost|Average (?:inference )?time cost(?: total)?):|^\s?P999 Latency",
        {"count": r"^\s?Total (?:inference requests|iterations)"}
        | {"mean": r"^\s?Average (?:inference )?time cost(?: total)?"}
        | {key: rf"^\s?{label} Latency(?: is)?" for key, label in _ORT_STATISTICS.items()},
        "mean|median",
        metrics=_PERF_TEST,
    ),
    Format(
        "LiteRT benchmark",
        r"Warmup \((?:first|avg)\): +\d|Inference \(avg\): +[\d.]+ ms \(\d+ runs",
        {"count": r"Inference \(avg\):[^(\n]{1,40}\("}
        | {key: rf"Inference \({label}\)" for key, label in _LITERT_STATISTICS.items()},
        "count mean min max",
        metrics=_LITERT_LOG,
    ),
    Format(
        "LiteRT benchmark",
        r'"warmup_avg_ms"\s*:',
        {"count": '"num_runs"'} | {key: f'"{label}_ms"' for key, label in _LITERT_STATISTICS.items()},
        "count mean min max median",
        metrics=(StatedMetric("load", r'"init_ms"\s*:\s*{}\s*[,}]', "ms"),),
        unit="ms",
    ),
    _loadgen(
        r"^MLPerf Results Summary|^50\.00 percentile latency \(ns\)",
        # With tokens, it counts its queries once for each kind of latency.
        r"\A(?s:.*?)\* (?:only )?processed(?: at least \d+ queries \(|(?= \d))",
        r"^{} latency \(ns\)",
    ),
    _loadgen(
        r'"effective_scenario", "value": "Multi ?Stream',
        '"result_query_count", "value"',
        '"result_{}(?:_per)?_query_latency_ns", "value"',
    ),
    _loadgen(
        r'^:::MLLOG \{"key": "(?:loadgen_version|result_\w+)"',
        '"result_query_count", "value"',
        '"result_{}_latency_ns", "value"',
    ),
    Format(
        "hyperfine",
        r"^\s*Time \(mean .{1,8}\): +\d",
        {"mean": r"^\s*Time \(mean .{1,8}\)", "min": r"^\s*Range \(min .{1,4} max\)"}
        | {"max": r"^\s*Range \(min .{1,4} max\): +\S+ \S+ \S+", "count": r"^\s*Range .{1,80}? (?=\d+ runs)"},
        "count mean min max",
        name=r"^Benchmark #?\d+: (.+)",
        remarks=(
            Remark(
                "", "note", "For the time of each run, and an interval, run hyperfine with --export-json."
            ),
            Remark(
                "Warning: Ignoring non-zero exit code",
                "warning",
                "A command failed in some runs, whose times are included. Fix the command, and run again.",
            ),
        ),
    ),
    Format(
        "benchncnn",
        r"^(?:loop_count = \d|\S+  +min = +\d+\.\d\d  +max = +\d+\.\d\d  +avg =)",
        {"count": "^loop_count", "min": " min", "max": " max", "mean": r" avg(?= = +\d+\.\d\d)"},
        "min max mean",
        unit="ms",
        name=r"^(\S+) +min =",
    ),
)
