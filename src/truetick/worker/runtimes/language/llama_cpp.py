"""A GGUF file on llama.cpp, with the library's own defaults."""

from __future__ import annotations

import copy
import ctypes
import os
import re
import time
from collections.abc import Callable
from typing import Any

from ...errors import BadInput, WorkerError, suggestion
from ...frames import Message
from ..base import import_runtime
from .base import Emit, LanguageModel, TokenCounts
from .llama_library import build_name, find_library, load_library

_ON_LOG = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)
_ON_NODE = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_bool, ctypes.c_void_p)
#: These only relabel memory.
_VIEWS = {b"NONE", b"VIEW", b"RESHAPE", b"PERMUTE", b"TRANSPOSE"}
_LAYER = re.compile(rb"(?:-|_l)(\d+)(?: |$)")
_FLOATS = {"all F32": "float32", "F16": "float16", "BF16": "bfloat16"}
_SWITCHES = {"on": "1", "true": "1", "off": "0", "false": "0", "auto": "-1"}


class LlamaCpp(LanguageModel):
    name = "llama.cpp"
    options = None

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        self._numpy = import_runtime("numpy", "numpy")
        # Builds that use MKL would otherwise take every core, whatever n_threads says.
        os.environ.setdefault("MKL_NUM_THREADS", str(self._threads))
        options = dict(spec["option"])
        self._path = find_library(options.pop("library", None))
        self._llama = llama = load_library(self._path)
        self._log: list[bytes] = []
        self._on_log = _ON_LOG(lambda level, text, _: self._log.append(text))
        llama.llama_log_set(self._on_log, None)
        llama.llama_backend_init()
        llama.ggml_backend_load_all_from_path(os.fsencode(self._path.parent))
        self._model_params = llama.llama_model_default_params()
        self._params = llama.llama_context_default_params()
        self._model_params.n_gpu_layers = self._params.n_ctx = 0
        self._params.n_threads = self._params.n_threads_batch = self._threads
        for key, value in options.items():
            self._set(key, value)
        self.computes_here = not self._model_params.n_gpu_layers
        if self.computes_here:
            # With any GPU in this list, large batches go to it even though it holds no layer.
            self._no_devices = (ctypes.c_void_p * 1)()
            self._model_params.devices = ctypes.addressof(self._no_devices)
        self._context: int | None = None

    def _set(self, key: str, text: str) -> None:
        fields = {
            name: (params, kind)
            for params in (self._model_params, self._params)
            for name, kind in params._fields_
            if kind is not ctypes.c_void_p and not name.startswith("_")
        }
        if key not in fields:
            raise BadInput(
                f"{self.version()} has no option {key!r}.{suggestion(key, list(fields))} Choose from "
                f"library, {', '.join(fields)}."
            )
        params, kind = fields[key]
        try:
            setattr(params, key, (float if kind is ctypes.c_float else int)(_SWITCHES.get(text, text)))
        except ValueError:
            raise BadInput(f"--option {key} takes a number, on or off, not {text!r}.") from None

    def load(self) -> None:
        llama = self._llama
        self._model = llama.llama_model_load_from_file(os.fsencode(self.spec["source"]), self._model_params)
        if not self._model:
            raise self._failure("load the model", "Download it again, or try a newer build.")
        self._vocabulary = llama.llama_model_get_vocab(self._model)
        self._logits = ctypes.c_float * llama.llama_vocab_n_tokens(self._vocabulary)
        self.make_prompts(self._params.n_ctx or llama.llama_model_n_ctx_train(self._model))
        self._params.n_ctx = self._params.n_ctx or self.longest_request
        self._open_context()

    def _open_context(self) -> None:
        if self._context:
            self._llama.llama_free(self._context)
        self._context = self._llama.llama_init_from_model(self._model, self._params)
        if not self._context:
            raise self._failure("make a context", "Check --option, or lower --prompt-tokens or --depth.")
        self._is_filled = False

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        if not self._is_filled:
            self.fill_depth()
            self._is_filled = True
        return super().bind(inputs)

    def for_another_client(self) -> LlamaCpp:
        twin = copy.copy(self)
        twin._context = None
        twin._open_context()
        return twin

    def tokenize(self, text: str) -> list[int]:
        encoded = text.encode()
        ids = (ctypes.c_int32 * (3 * len(encoded) + 8))()
        count = self._llama.llama_tokenize(self._vocabulary, encoded, len(encoded), ids, len(ids), True, True)
        return list(ids[: max(0, count)])

    def fill(self, tokens: list[int]) -> None:
        # A longer batch would abort the process.
        for start in range(0, len(tokens), self._params.n_batch):
            part = tokens[start : start + self._params.n_batch]
            ids = (ctypes.c_int32 * len(part))(*part)
            if self._llama.llama_decode(self._context, self._llama.llama_batch_get_one(ids, len(ids))):
                raise self._failure("decode", "Check --option, or lower --prompt-tokens or --depth.")

    def generate(self, prompt: list[int], emit: Emit) -> TokenCounts:
        llama, memory = self._llama, self._llama.llama_get_memory(self._context)
        if not self.depth:
            llama.llama_memory_clear(memory, False)
        elif not llama.llama_memory_seq_rm(memory, 0, self.depth, -1):
            raise BadInput("This model cannot rewind its context. Use --prompt-tokens instead of --depth.")
        tokens = prompt
        for _ in range(self.new_tokens):
            self.fill(tokens)
            # Asking for the logits waits for the device.
            logits = self._logits.from_address(llama.llama_get_logits_ith(self._context, -1))
            tokens = [int(self._numpy.frombuffer(logits, "f").argmax())]
            emit(tokens[0])
        return TokenCounts(len(prompt))

    def version(self) -> str:
        return build_name(self._path)

    def threads(self) -> int:
        return int(self._params.n_threads)

    def formats(self) -> tuple[str | None, str | None]:
        text = ctypes.create_string_buffer(256)
        self._llama.llama_model_desc(self._model, text, len(text))
        # The architecture and the size come first.
        kind = text.value.decode(errors="replace").split(" ", 2)[-1]
        return (_FLOATS[kind], None) if kind in _FLOATS else (None, kind)

    def can_trace(self) -> bool:
        return True

    def start_trace(self) -> None:
        type_of, name_of, clock = self._llama.ggml_op_desc, self._llama.ggml_get_name, time.perf_counter_ns
        layer, start = "input", 0

        def on_node(node: int, is_before: bool, _: int) -> bool:
            nonlocal layer, start
            if is_before:
                wanted = type_of(node) not in _VIEWS
                start = clock()
                return wanted
            end, name = clock(), name_of(node)
            # Names change from build to build, and many nodes have none: those belong to the latest layer.
            if found := _LAYER.search(name):
                layer = f"layer.{int(found[1])}"
            elif name.startswith((b"result", b"inp_embd", b"embd")):
                layer = "output" if name.startswith(b"result") else "input"
            self.events.append(((layer, type_of(node).decode()), start, end))
            return True

        self._on_node = _ON_NODE(on_node)
        self._params.cb_eval = ctypes.cast(self._on_node, ctypes.c_void_p)
        self._open_context()

    def finish_trace(self, runs: list[tuple[int, int]]) -> bytes:
        self._params.cb_eval = None
        self._open_context()
        return super().finish_trace(runs)

    def _failure(self, action: str, advice: str) -> WorkerError:
        lines = b"".join(self._log).decode(errors="replace").splitlines()
        reason = next((line for line in lines if re.search("error|failed", line)), "it gave no reason")
        return WorkerError(f"{self.version()} could not {action}: {reason.strip()[:300]}. {advice}")
