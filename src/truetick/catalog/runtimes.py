"""The runtimes, and the model files that each of them runs. Nothing here imports one."""

from typing import NamedTuple

from truetick.errors import unknown


class ModelFormat(NamedTuple):
    what: str
    suffixes: tuple[str, ...]
    #: Where a file has one of these at `offset`, it is of this format.
    marks: tuple[bytes, ...] = ()
    offset: int = 0
    #: Checks a file on the host, and gives its `ModelFacts`.
    inspector: str | None = None
    #: What stands in place of the suffix, in the usual names of a file beside it that holds its weights.
    weights: tuple[str, ...] = ()
    #: Where other files have its suffix too: what only a model has near its start.
    telltale: bytes = b""
    #: Machine code, which is built from a revision and never stands in for another's.
    is_code: bool = False


class RuntimeSpec(NamedTuple):
    #: The subclass of `Runtime` in `worker/runtimes/`, as MODULE:CLASS.
    adapter: str
    #: The distribution that provides it.
    package: str | None = None
    #: A file runs on the first runtime that lists its format, unless `--runtime` names another.
    formats: tuple[ModelFormat, ...] = ()
    #: Turns what its adapter's `finish_trace` gives into a `Trace`.
    trace_reader: str | None = None
    #: It cannot say what an ONNX model calls its sizes, so the host settles the inputs' shapes first.
    needs_shapes: bool = False
    #: The `--option` that flushes subnormal numbers to zero.
    flush_denormals: str | None = None
    #: Its adapter has a `preload`, after which a process can be forked.
    forks: bool = False


ONNX = ModelFormat(
    "an ONNX model",
    (".onnx",),
    inspector="truetick.workloads.onnx_model:inspect_model",
    weights=(".onnx.data", ".onnx_data"),
)
TFLITE = ModelFormat("a LiteRT model", (".tflite",), (b"TFL3",), 4)
OPENVINO_IR = ModelFormat(
    "an OpenVINO model",
    (".xml",),
    (b"<", b"\xef\xbb\xbf<"),
    inspector="truetick.workloads.openvino_model:inspect_model",
    weights=(".bin",),
    telltale=b"<net",
)
LIBRARY = ModelFormat(
    "a compiled library", (".so", ".dylib"), (b"\x7fELF", b"\xcf\xfa\xed\xfe"), is_code=True
)

RUNTIMES = {
    "onnxruntime": RuntimeSpec(
        adapter="onnx_runtime:OnnxRuntime",
        package="onnxruntime",
        formats=(ONNX, ModelFormat("a model in ONNX Runtime's own format", (".ort",), (b"ORTM",), 4)),
        trace_reader="truetick.importers.onnx.profile:read_live",
        flush_denormals="session.set_denormal_as_zero",
        forks=True,
    ),
    "tvm": RuntimeSpec(
        adapter="apache_tvm:Tvm",
        package="apache-tvm",
        formats=(ONNX, LIBRARY),
        trace_reader="truetick.importers.live_events:read_live",
        needs_shapes=True,
    ),
    "executorch": RuntimeSpec(
        adapter="executorch:ExecuTorch",
        package="executorch",
        formats=(ModelFormat("an ExecuTorch program", (".pte",), (b"ET1",), 4),),
        trace_reader="truetick.importers.live:read_etdump",
    ),
    "litert": RuntimeSpec(
        adapter="litert:LiteRt",
        package="ai-edge-litert",
        formats=(TFLITE,),
        trace_reader="truetick.importers.live_events:read_live",
        forks=True,
    ),
    "openvino": RuntimeSpec(
        adapter="openvino:OpenVino",
        package="openvino",
        formats=(ONNX, TFLITE, OPENVINO_IR),
        trace_reader="truetick.importers.openvino.counters:read_live",
        needs_shapes=True,
        forks=True,
    ),
    "torch": RuntimeSpec(
        adapter="pytorch:PyTorch",
        package="torch",
        formats=(ModelFormat("a PyTorch archive", (".pt2",), (b"PK\x03\x04",)),),
        trace_reader="truetick.importers.live:read_torch",
    ),
}
_EVENTS = "truetick.importers.live_events:read_live"
#: What runs language models. `workloads/language.py` chooses among them.
ENGINES = {
    "llama.cpp": RuntimeSpec("language.llama_cpp:LlamaCpp", trace_reader=_EVENTS),
    "transformers": RuntimeSpec("language.hugging_face:Transformers", "transformers", trace_reader=_EVENTS),
    "onnxruntime-genai": RuntimeSpec(
        "language.onnx_genai:OnnxGenAi",
        "onnxruntime-genai",
        trace_reader="truetick.importers.onnx.profile:read_live",
    ),
    "server": RuntimeSpec("language.server:OpenAiServer"),
    "stream": RuntimeSpec("language.stream:TokenStream"),
}
#: Packages that come from conda-forge without the prefix `conda:`, and the builds to take.
CONDA_BUILDS = {"llama.cpp": "cpu*"}
#: With what runs the workloads that are no model, which `--runtime` does not name.
ADAPTERS = RUNTIMES | {
    "function": RuntimeSpec(
        adapter="function:FunctionRuntime", trace_reader="truetick.importers.spans:read_live"
    ),
    "pytest": RuntimeSpec(
        adapter="pytest_benchmark:PytestRuntime", trace_reader="truetick.importers.spans:read_live"
    ),
    "command": RuntimeSpec(adapter="command:CommandRuntime"),
}
ADAPTERS |= ENGINES
FORMATS = {suffix: form for spec in RUNTIMES.values() for form in spec.formats for suffix in form.suffixes}


def runtime_named(name: str) -> RuntimeSpec:
    if name not in RUNTIMES:
        raise unknown("runtime", name, RUNTIMES)
    return RUNTIMES[name]
