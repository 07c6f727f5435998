"""The engines that run in the worker: llama.cpp on a tiny random model, transformers and generators."""

import ctypes
import subprocess
import sys
from pathlib import Path

import pytest
from onnx import TensorProto, helper

import truetick
from support.commands import write
from support.runtimes import require, require_llama_cpp
from truetick.analysis.generation.replies import replies_of
from truetick.builds.python.environments import interpreter_for
from truetick.errors import Error, UsageError
from truetick.measure.pairs import pairing
from truetick.worker.errors import WorkerError
from truetick.worker.runtimes.language.llama_library import LlamaHeader, load_library
from truetick.worker.runtimes.language.onnx_genai import formats_in
from truetick.workloads.language import read_prompts

SHORT = {"prompt_tokens": 12, "new_tokens": 4, "threads": 1}
HEADER = """
typedef bool (*llama_progress)(float done, void * data); // a comment; with a semicolon
struct llama_model_params { llama_progress on_progress; };
struct llama_context_params { uint32_t n_ctx; /* bool gone; */ enum kind type; int32_t n_threads; };
typedef struct llama_batch { int32_t n_tokens; llama_token * token; } llama_batch;
LLAMA_API int32_t llama_decode(struct llama_context * ctx, struct llama_batch batch);
"""


@pytest.fixture
def llama(folder):
    library = require_llama_cpp()
    from tiny_llm import write_gguf

    write_gguf("tiny.gguf")
    return {"option": {"library": str(library)}, **SHORT}


@pytest.mark.slow
def test_each_client_has_a_context_of_its_own(llama):
    result = truetick.bench("tiny.gguf", clients=3, depth=8, runs=10, **llama)
    assert [reply.new_tokens for reply in replies_of(result.processes)] == [4] * 10


def test_a_struct_is_laid_out_as_its_own_header_says():
    for extra, offset in (("", 8), ("size_t added;", 20)):
        header = LlamaHeader(HEADER.replace("uint32_t n_ctx;", f"uint32_t n_ctx; {extra}"))
        assert header._types["llama_context_params"].n_threads.offset == offset
        assert header.signature("decode")[:2] == [ctypes.c_int32, ctypes.c_void_p]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("uint32_t n_ctx", "struct other n_ctx"),
        ("uint32_t n_ctx", "uint32_t n_ctx[2]"),
        ("uint32_t n_ctx", "uint32_t n_ctx : 3"),
        ("uint32_t n_ctx;", "\n#ifdef X\nuint32_t n_ctx;\n#endif\n"),
        ("llama_batch batch", "llama_batch * batch"),
        ("llama_decode", "llama_process"),
    ],
)
def test_an_interface_that_is_not_understood_is_refused(old, new):
    with pytest.raises(WorkerError, match="llama-bench -o json"):
        LlamaHeader(HEADER.replace(old, new)).signature("decode")


def test_the_header_of_another_build_is_refused(folder):
    prefix = require_llama_cpp()
    header = (prefix / "include/llama.h").read_text()
    write("include/llama.h", header.replace("uint32_t n_ctx;", "uint32_t n_ctx; uint32_t added;"))
    (folder / "libllama.so").symlink_to(prefix / "lib/libllama.so")
    code = f"from {load_library.__module__} import *; load_library(Path('libllama.so').absolute())"
    assert (
        "does not match"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_llama_cpp_is_profiled_by_phase_and_layer(llama):
    result = truetick.profile("tiny.gguf", runs=1, depth=20, **llama)
    calls = {o.name: o.calls for o in result.summary.operators if o.type == "FLASH_ATTN_EXT"}
    assert calls == {
        f"{phase}/layer.{layer}/FLASH_ATTN_EXT": count
        for phase, count in (("prefill", 1), ("decode", 3))
        for layer in (0, 1)
    }
    assert [(r.prompt_tokens, len(r.arrivals)) for r in replies_of(result.processes)] == [(12, 4)]
    assert (result.subject.runtime, result.subject.generation.dtype) == ("llama.cpp 8224", "float16")


@pytest.mark.slow
def test_two_models_that_are_slow_to_load_are_loaded_once(llama, monkeypatch):
    from tiny_llm import write_gguf

    monkeypatch.setattr(pairing, "_SLOW_LOAD_NS", 1)
    result = truetick.compare("tiny.gguf", write_gguf("other.gguf", seed=1), runs=3, **llama)
    change, findings = result.summary.comparisons[0], {f.code: f.message for f in result.findings}
    assert [phase.metric for phase in change.phases] == ["prefill", "decode"]
    assert change.outputs.parts_at == 1
    assert "outputs-differ" not in findings
    assert change.shared_process
    assert "loaded once" in findings["shared-process"]
    assert not any(process.load_ns for process in result.sides[0].baseline.processes[1:])


@pytest.mark.slow
def test_llama_cpps_errors_say_what_to_do(llama):
    with pytest.raises(UsageError, match="2,052 tokens, and the model holds 2,048"):
        truetick.bench("tiny.gguf", **llama | {"prompt_tokens": 2048})
    with pytest.raises(UsageError, match=r"Did you mean .?n_ubatch"):
        truetick.bench("tiny.gguf", **llama | {"option": llama["option"] | {"ubatch": 1}})
    with pytest.raises(UsageError, match="micromamba install"):
        truetick.bench("tiny.gguf", env={"PATH": "/nowhere"})
    Path("tiny.gguf").write_bytes(Path("tiny.gguf").read_bytes()[:9000])
    with pytest.raises(Error, match="could not load the model"):
        truetick.bench("tiny.gguf", **llama)


@pytest.mark.slow
def test_transformers_is_profiled_at_a_depth(folder):
    require("torch")
    package = "transformers==5.27.1"
    code = """
import tokenizers, transformers as t
words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "the": 1}, "?"))
t.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained("tiny")
sizes = dict(vocab_size=8, hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
t.LlamaForCausalLM(t.LlamaConfig(**sizes)).bfloat16().save_pretrained("tiny")
"""
    subprocess.run([interpreter_for(None, [package], "transformers", ["torch"]), "-c", code], check=True)
    result = truetick.profile("tiny", with_=package, depth=5, runs=1, **SHORT)
    calls = {o.phase: o.calls for o in result.summary.operators if o.type == "LlamaAttention"}
    assert calls == {"prefill": 1, "decode": 3}
    assert result.subject.generation.dtype == "bfloat16"


@pytest.mark.slow
def test_each_revision_runs_on_its_own_build(llama):
    git = ["git", "-C", "engine", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run(["git", "init", "-q", "engine"], check=True)
    for name in "ab":
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", name], check=True)
    prefix = llama["option"]["library"]
    build = f"mkdir build && ln -s {prefix}/lib build/bin && ln -s {prefix}/include include"
    settings = llama | {"option": {"library": "{worktree}"}, "repo": "engine", "build": build}
    result = truetick.compare("tiny.gguf", vary="git=HEAD~,HEAD", runs=1, explain=False, **settings)
    sides = result.sides[0]
    assert sides.baseline.subject.settings.option != sides.candidate.subject.settings.option
    assert result.summary.comparisons[0].outputs.status == "agree"


@pytest.mark.parametrize(
    ("dtype", "bits", "formats"),
    [
        (TensorProto.FLOAT, [], ("float32", None)),
        (TensorProto.FLOAT16, [4], ("float16", "int4")),
        (TensorProto.BFLOAT16, [8, 4, 4], ("bfloat16", "int4+int8")),
        (TensorProto.INT8, [], (None, None)),
    ],
)
def test_a_genai_graph_gives_its_dtype_and_quantisation(dtype, bits, formats):
    keys = helper.make_tensor_value_info("past_key_values.0.key", dtype, ["batch", 3, "past", 64])
    nodes = [helper.make_node("MatMulNBits", [keys.name], ["y"], bits=size) for size in bits]
    assert formats_in(helper.make_graph(nodes, "g", [keys], []).SerializeToString()) == formats


def test_each_item_of_a_generator_is_a_token(folder):
    asked = []

    async def generate(prompt):
        asked.append(prompt)
        for word in prompt.split():
            yield word

    write("prompts.txt", "a b c d e\n\nf g\n")
    result = truetick.bench(generate, stream=True, prompts="prompts.txt", new_tokens=3, runs=4)
    assert sorted(reply.new_tokens for reply in replies_of(result.processes)) == [2, 2, 3, 3]
    assert set(asked) == {"a b c d e", "f g"}
    names = {metric.name for metric in result.summary.metrics}
    assert {"ttft", "tpot", "decode"} <= names
    assert "prefill" not in names
    assert "ended-early" in [finding.code for finding in result.findings]


def test_a_report_leads_with_the_phases_and_holds_one_to_a_budget(folder, cli):
    write("chat.py", "def generate():\n    yield from 'abc'\n")
    outcome = cli("bench", "chat.py:generate", "--stream", "--budget", "ttft=1ns", "--runs", 5)
    assert "first token in" in outcome.out
    assert "gaps between tokens" in outcome.out
    assert "time to first token is" in " ".join(outcome.out.split())


@pytest.mark.parametrize(
    ("workload", "settings", "message"),
    [
        (list, {"stream": True}, "must yield its tokens"),
        (list, {"depth": 5}, "is for language models"),
        (list, {"metric": "ttft"}, "needs a language model"),
        ("m.gguf", {}, "not a GGUF model"),
        ("m.gguf", {"stream": True}, "--stream does not apply"),
        ("m.gguf", {"with_": "llama.cpp", "option": {"library": "."}}, "each name a build"),
        ("http://127.0.0.1:1", {"depth": 5}, "--depth does not apply"),
        ("http://127.0.0.1:1", {"metric": "memory"}, "cannot be measured for the server"),
        ("http://me:hunter22@127.0.0.1:1", {}, "OPENAI_API_KEY"),
        ("http://127.0.0.1:port", {}, "not an address"),
    ],
)
def test_what_would_be_ignored_is_refused(folder, workload, settings, message):
    write("m.gguf", "<html>")
    with pytest.raises(UsageError, match=message):
        truetick.bench(workload, **settings)


def test_prompts_are_read_or_refused(folder):
    Path("p.jsonl").write_bytes('{"prompt": "a\\nb"}\r\n"é"\r\n'.encode("utf-16"))
    assert read_prompts("p.jsonl") == ["a\nb", "é"]
    for text, message in (('"a"\n{"text": 1}', "line 2, holds no prompt"), ("\n", "empty")):
        with pytest.raises(UsageError, match=message):
            read_prompts(write("p.jsonl", text))
