"""Writes small files in other tools' formats, with known times."""

import base64
import io
import json
import zipfile
from typing import NamedTuple

import flatbuffers

from truetick.importers.common.hints import parse_hints
from truetick.importers.common.source import Source
from truetick.importers.detect import read_recording


def read(content, unit=None, tick_rate=None, etrecord=None, **choices):
    content = content.encode() if isinstance(content, str) else content
    return read_recording(Source.of(content, "file"), parse_hints(unit, tick_rate, etrecord, **choices))


def rows(result):
    return {operator.name: operator.time for operator in result.summary.operators}


def message(result, code):
    (found,) = (finding.message for finding in result.findings if finding.code == code)
    return found


class EtEvent(NamedTuple):
    name: str | int
    start: int
    end: int
    instruction: int = 0
    delegated: bool = False


def etdump(blocks, version=0, prefixed=True, events_field=3):
    """Each block lists its events as they ended. None stands for an allocation event."""
    builder = flatbuffers.Builder()

    def table(size, *fields):
        builder.StartObject(size)
        for kind, *arguments in fields:
            getattr(builder, f"Prepend{kind}Slot")(*arguments)
        return builder.EndObject()

    def reference(number, target):
        return "UOffsetTRelative", number, target, 0

    def vector(members):
        builder.StartVector(4, len(members), 4)
        for member in reversed(members):
            builder.PrependUOffsetTRelative(member)
        return builder.EndVector()

    def event(given):
        if given is None:
            return table(3, reference(1, table(2, ("Uint64", 1, 64, 0))))
        if isinstance(given.name, int):
            name = "Int32", 3, given.name, -1
        else:
            name = reference(4 if given.delegated else 0, builder.CreateSharedString(given.name))
        times = ("Uint64", 6, given.start, 0), ("Uint64", 7, given.end, 0)
        return table(3, reference(0, table(8, name, ("Int32", 2, given.instruction, -1), *times)))

    runs = [table(4, reference(events_field, vector([event(e) for e in block]))) for block in blocks]
    root = table(2, ("Uint32", 0, version, 0), reference(1, vector(runs)))
    (builder.FinishSizePrefixed if prefixed else builder.Finish)(root, b"ED00")
    return bytes(builder.Output())


LOADING = [EtEvent("Method::init", 10, 500), EtEvent("Program::load_method", 5, 600)]


def delegated_run(start, setup=100, conv=6000, pool=2000):
    """A delegate call of two operators, then a kernel of 1,000 ticks. With the defaults it takes 9,400."""
    first = start + 50 + setup
    call_end = first + conv + pool + 150
    return [
        EtEvent("Convolution (NHWC, F32) IGEMM #1", first, first + conv, 0, True),
        EtEvent("Max Pooling (NHWC, F32) #1", first + conv, first + conv + pool, 0, True),
        EtEvent("DELEGATE_CALL", start + 50, call_end),
        EtEvent("native_call__softmax.out", call_end + 30, call_end + 1030, 1),
        EtEvent("OPERATOR_CALL", call_end + 20, call_end + 1040, 1),
        EtEvent("Method::execute", start, call_end + 1100),
    ]


def warm_dump(runs=4):
    cold = delegated_run(1000, setup=8150)
    return etdump([LOADING, cold, *(delegated_run(100_000 * n) for n in range(1, runs))])


def board_log(dump, width=None):
    encoded = base64.b64encode(dump).decode()
    if width:
        encoded = "\n".join(encoded[at : at + width] for at in range(0, len(encoded), width))
    return f'I [executorch:runner.cpp:80] Model executed\n#[RUN THIS]\necho "{encoded}" | base64 -d >etdump.bin\nDone\n'  # noqa: E501


def etrecord(handles, nodes, delegates=(), extra=()):
    """`nodes` are (handle, target, layer's path, layer's class)."""
    listed = [
        {
            "target": f"executorch.exir.dialects.edge.ops.aten.{target}.default",
            "metadata": {
                "debug_handle": str(handle),
                "nn_module_stack": f"L__self__,,Net;L__self__{path},{path},torch.nn.{kind}",
            },
        }
        for handle, target, path, kind in nodes
    ]
    members = {
        "ETRECORD_V0": "",
        "debug_handle_map": json.dumps({"forward": handles}),
        "delegate_map": json.dumps({"forward": {at: {"name": "XnnpackBackend"} for at in delegates}}),
        "edge_dialect_exported_program/forward": json.dumps({"graph_module": {"graph": {"nodes": listed}}}),
        **dict(extra),
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member)
    return content.getvalue()


def ort_event(category, name, start, duration, thread=1, **arguments):
    fields = {"cat": category, "pid": 1, "tid": thread, "dur": duration, "ts": start, "ph": "X"}
    return fields | {"name": name, "args": arguments}


def ort_node(name, kind, start, duration, thread=1):
    shapes = {"input_type_shape": [{"float": [1, 8]}], "output_type_shape": [{"float": [1, 4]}]}
    return ort_event(
        "Node", f"{name}_kernel_time", start, duration, thread, op_name=kind, provider="CPU", **shapes
    )


def ort_events(convs=(900, 600, 600, 600), name="conv"):
    """In us. A run is its convolution, a ReLU of 100, and 10 before, 20 between and 30 after them."""
    events, now = [ort_event("Session", "session_initialization", 0, 400)], 1000
    for conv in convs:
        events += [
            ort_node(name, "Conv", now + 10, conv),
            ort_node("relu", "Relu", now + 30 + conv, 100),
            ort_event("Session", "SequentialExecutor::Execute", now + 5, conv + 140),
            ort_event("Session", "model_run", now, conv + 160),
        ]
        now += conv + 200
    return events


def ort_profile(events):
    return "[\n" + ",\n".join(map(json.dumps, events)) + "\n]\n"


def span(category, name, start, duration, thread=1, **arguments):
    fields = {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": thread, "ts": start, "dur": duration}
    return fields | {"args": arguments}


def torch_step(number, start, kernel_start, kernel=300):
    """A step of 200 us on the CPU, whose one kernel is launched 50 us in."""
    return [
        span("user_annotation", f"ProfilerStep#{number}", start, 200),
        span("cpu_op", "aten::linear", start + 10, 150),
        span("cpu_op", "aten::addmm", start + 30, 100),
        span("cuda_runtime", "cudaLaunchKernel", start + 50, 20, correlation=number),
        span("kernel", "void at::gemm<float>(float*)", kernel_start, kernel, thread=7, correlation=number),
    ]


def chrome_trace(events):
    return '{"schemaVersion": 1,\n"traceEvents": [\n' + ",\n".join(map(json.dumps, events)) + "\n]}\n"


def _litert_tables(row, heading):
    operators = [("CONV_2D", 3.0, "75%", "[stem/conv]:0"), ("Sum (ND, F32)", 1.0, "25%", "[head, sum]:1")]
    table = "\n".join([heading, *(row(*operator) for operator in operators)])
    return f"""Operator-wise Profiling Info for Regular Benchmark Runs:
============================== Run Order ==============================
{table}

============================== Top by Computation Time ==============================
{table}

Number of nodes executed: 2
Timings (microseconds): count=50 first=4100 curr=4000 min=3900 max=4300 avg=4000 std=70
Memory (bytes): count=0
2 nodes observed
"""


LITERT_SUMMARY = """INFO: STARTING!
INFO: Running benchmark for at least 1 iterations and at least 0.5 seconds
INFO: count=90 first=9000 curr=4300 min=4100 max=9000 avg=4800 std=500 p5=4100 median=4700 p95=5200

INFO: Running benchmark for at least 50 iterations and at least 1 seconds
INFO: count=50 first=4300 curr=4200 min=4100 max=4500 avg=4200 std=70 p5=4110 median=4180 p95=4400

INFO: Inference timings in us: Init: 3100, First inference: 9000, Warmup (avg): 4800, Inference (avg): 4200
"""
LITERT_LOG = LITERT_SUMMARY + _litert_tables(
    lambda kind, ms, share, name: f"\t{kind:>20}\t 3.100\t {ms:.3f}\t {share}\t 100%\t 0.000\t 1\t{name}",
    "\t [node type]\t [first]\t [avg ms]\t [%]\t [cdf%]\t [mem KB]\t[times called]\t[Name]",
)
LITERT_CSV = _litert_tables(
    lambda kind, ms, share, name: f"{kind}, 3.1, {ms:g}, {share}, 100%, 0, 1, " + name.replace(",", "\t"),
    "node type, first, avg_ms, %, cdf%, mem KB, times called, name",
)

TFLM_LOG = """Model loaded
CONV_2D took 7000 ticks (7 ms).
CONV_2D took 2000 ticks (2 ms).
FULLY_CONNECTED took 900 ticks (0 ms).
SOFTMAX took 100 ticks (0 ms).
"""
TFLM_CSV = '"Event","Tag","Ticks"\n0,CONV_2D,7000\n1,CONV_2D,2000\n2,FULLY_CONNECTED,900\n3,SOFTMAX,100\n'
TFLM_TAGS = """"Unique Tag","Total ticks across all events with that tag."
CONV_2D, 9000
FULLY_CONNECTED, 900
SOFTMAX, 100
"total number of ticks", 10000
"""

TRTEXEC_PROFILE = """[
  { "count" : 20 }
, { "name" : "Conv_0 + Relu_1", "timeMs" : 15, "averageMs" : 0.75, "medianMs" : 0.74, "percentage" : 75 }
, { "name" : "/head/Gemm", "timeMs" : 5, "averageMs" : 0.25, "medianMs" : 0.25, "percentage" : 25 }
]
"""
TRTEXEC_TIMES = (
    "[\n  "
    + "\n, ".join(
        f'{{ "startEnqMs" : {n}, "h2dMs" : 0.5, "computeMs" : {ms - 0.5}, "d2hMs" : 0, "latencyMs" : {ms} }}'
        for n, ms in enumerate((2.0, 2.5, 3.0))
    )
    + "\n]\n"
)

OPENVINO = """layerName;execStatus;layerType;execType;realTime (ms);cpuTime (ms)
input;Status.NOT_RUN;Parameter;unknown_f32;0.000;0.000
stem;Status.EXECUTED;Convolution;jit_avx2_f32;1.250;1.250
head;Status.EXECUTED;FullyConnected;gemm_mlas_f32;0.500;0.500
Total;;;;1.750;1.750
"""

TVM_TABLE = """\
Name                   Duration (us)  Percent  Device  Count               Argument Shapes
fused_nn_conv2d_add_1       1,500.00    75.00    cpu0      2  float32[1, 8], float32[1, 4]
fused_nn_softmax              300.00    15.00    cpu0      1  float32[1, 4], float32[1, 4]
----------
Sum                         1,800.00    90.00              3
Total                       2,000.00             cpu0      1

Configuration
-------------
Number of threads: 1
"""
_TVM_CALLS = [
    ("fused_nn_conv2d_add_1", 700.0, "float32[1, 8], float32[1, 4]"),
    ("fused_nn_conv2d_add_1", 800.0, "float32[1, 8], float32[1, 4]"),
    ("fused_nn_softmax", 300.0, "float32[1, 4], float32[1, 4]"),
]
TVM_JSON = json.dumps(
    {
        "calls": [
            {
                "Name": {"string": name},
                "Duration (us)": {"microseconds": time},
                "Percent": {"percent": time / 20},
                "Count": {"count": 1},
                "Device": {"string": "cpu0"},
                "Argument Shapes": {"string": shapes},
            }
            for name, time, shapes in _TVM_CALLS
        ],
        "device_metrics": {"cpu0": {"Name": {"string": "Total"}, "Duration (us)": {"microseconds": 2000.0}}},
        "configuration": {"Number of threads": {"count": 1}},
    }
)
TVM_CSV = "Argument Shapes,Count,Device,Duration (us),Name,Percent\n" + "".join(
    f'"{shapes}",1,"cpu0",{time},"{name}",{time / 20}\n' for name, time, shapes in _TVM_CALLS
)
TVM_DEBUG = """\
Node Name  Ops                           Time(us)  Time(%)  Shape   Inputs  Outputs  Measurements(us)
---------  ---                           --------  -------  -----   ------  -------  ----------------
conv       tvmgen_default_fused_conv2d   750.5     75.05    (1, 8)  2       1        [750.5]
split      tvmgen_default_fused_split_1  249.5     24.95    (1, 4)  1       2        [249.5]
split      tvmgen_default_fused_split_1  249.5     24.95    (1, 4)  1       2        [249.5]
Total_time  -                            1000.0    -        -       -       -        -
"""
TVM_SUMMARY = """Execution time summary:
 mean (ms)   median (ms)    max (ms)     min (ms)     std (ms)
   2.6000       2.5000       3.0000       2.0000       0.4000
"""
TVM_REPR = (
    "BenchmarkResult(min=0.002, mean=0.0025, median=0.0025, max=0.003, std=0.0004, "
    "results=(0.002, 0.0025, 0.003))\n"
)

HYPERFINE = json.dumps(
    {
        "results": [
            {"command": "./infer", "mean": 0.0025, "times": [0.002, 0.0025, 0.003], "exit_codes": [0] * 3}
        ]
    }
)
HYPERFINE_CSV = (
    "command,mean,stddev,median,user,system,min,max\n./infer,0.0026,0.0004,0.0025,0.001,0,0.002,0.003\n"
)
PYPERF = json.dumps(
    {
        "benchmarks": [
            {"runs": [{"warmups": [[8, 0.009]]}, *({"values": [s]} for s in (0.002, 0.0025, 0.003))]}
        ],
        "metadata": {"name": "infer", "unit": "second", "loops": 8},
        "version": "1.0",
    }
)

#: Each format's file, and its median or total in ns, or in ticks.
FILES = {
    "etdump": (warm_dump(), 9400),
    "etdump in a log": (board_log(warm_dump(), 76), 9400),
    "onnxruntime": (ort_profile(ort_events()), 760_000),
    "torch": (chrome_trace(torch_step(1, 1000, 1100) + torch_step(2, 2000, 2100)), 400_000),
    "litert log": (LITERT_LOG, 4_200_000),
    "litert summary": (LITERT_SUMMARY, 4_180_000),
    "litert csv": (LITERT_CSV, 4_000_000),
    "tflm log": (TFLM_LOG, 10_000),
    "tflm csv": (TFLM_CSV, 10_000),
    "tflm tags": (TFLM_TAGS, 10_000),
    "trtexec profile": (TRTEXEC_PROFILE, 1_000_000),
    "trtexec times": (TRTEXEC_TIMES, 2_500_000),
    "openvino": (OPENVINO, 1_750_000),
    "tvm table": (TVM_TABLE, 2_000_000),
    "tvm json": (TVM_JSON, 2_000_000),
    "tvm csv": (TVM_CSV, 1_800_000),
    "tvm debug": (TVM_DEBUG, 1_000_000),
    "tvm summary": (TVM_SUMMARY, 2_500_000),
    "tvm repr": (TVM_REPR, 2_500_000),
    "hyperfine": (HYPERFINE, 2_500_000),
    "hyperfine csv": (HYPERFINE_CSV, 2_500_000),
    "pyperf": (PYPERF, 2_500_000),
    "list": ("2.25 ms\n2.5 ms\n3.75 ms\n", 2_500_000),
    "log lines": ("loaded\nrun 1: 2.25 ms\nrun 2: 2.5 ms\nrun 3: 3.75 ms\n", 2_500_000),
    "column": ("run,latency_ms,memory\n1,2.25,80\n2,2.5,81\n3,3.75,80\n", 2_500_000),
    "json": ('{"model": "net", "times_ms": [2.25, 2.5, 3.75]}\n', 2_500_000),
    "pasted": ("times_ms = [2.25, 2.5, 3.75]\n", 2_500_000),
}


def level(result):
    """Of a suite, its first benchmark's."""
    result = result.results[0] if result.kind == "suite" else result
    return result.summary.total if result.kind == "profile" else result.summary.level
