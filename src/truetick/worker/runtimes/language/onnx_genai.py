"""A folder that was made for ONNX Runtime GenAI."""

from __future__ import annotations

import copy
import glob
import json
import os
import re
from collections.abc import Callable
from typing import Any

from ...frames import Message
from ..base import import_runtime, take_file
from .base import Emit, LanguageModel, TokenCounts

#: ONNX's numbers for them.
_DTYPES = {b"\x01": "float32", b"\x0a": "float16", b"\x10": "bfloat16"}
#: GenAI keeps weights in another file. Reading a graph that holds them would add to the peak memory.
_LARGEST_GRAPH = 2**23


def formats_in(graph: bytes) -> tuple[str | None, str | None]:
    """The type of the cached keys and the bits of the weights. The worker has no ONNX parser to ask."""
    keys = re.search(rb"past_key_values\.0\.key\x12[\x00-\x7f]\x0a[\x00-\x7f]\x08(.)", graph, re.DOTALL)
    bits = sorted({size[0] for size in re.findall(rb"\x0a\x04bits\x18([\x01-\x10])", graph)})
    quantisation = "+".join(f"int{size}" for size in bits) or None
    if not quantisation and re.search(rb"DequantizeLinear|MatMulInteger", graph):
        quantisation = "integer"
    return _DTYPES.get(keys[1]) if keys else None, quantisation


class OnnxGenAi(LanguageModel):
    name = "ONNX Runtime GenAI"

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        self._genai = import_runtime("onnxruntime_genai", "onnxruntime-genai")
        with open(os.path.join(spec["source"], "genai_config.json"), encoding="utf-8") as file:
            self._described = json.load(file)["model"]
        session = self._described["decoder"].get("session_options", {})
        self.computes_here = not session.get("provider_options")
        self._profile = os.path.join(spec["scratch"], "genai-profile")
        self._model: Any = None
        self._tokenizer: Any = None
        self._filled: Any = None

    def load(self) -> None:
        self._open()
        self.make_prompts(self._described.get("context_length"))

    def _open(self, **session: object) -> None:
        self._model = self._tokenizer = self._filled = None
        config = self._genai.Config(self.spec["source"])
        session["intra_op_num_threads"] = self._threads
        config.overlay(json.dumps({"model": {"decoder": {"session_options": session}}}))
        self._model = self._genai.Model(config)
        self._tokenizer = self._genai.Tokenizer(self._model)

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        if self._model is None:
            self._open()
        if self._filled is None:
            self.fill_depth()
        return super().bind(inputs)

    def for_another_client(self) -> OnnxGenAi:
        twin = copy.copy(self)
        twin._filled = None
        return twin

    def tokenize(self, text: str) -> list[int]:
        return list(map(int, self._tokenizer.encode(text)))

    def _generator(self) -> Any:
        # Without a bound, it would allocate the model's whole context for every request.
        length, parameters = self.longest_request + 1, self._genai.GeneratorParams(self._model)
        parameters.set_search_options(do_sample=False, num_beams=1, min_length=length, max_length=length)
        return self._genai.Generator(self._model, parameters)

    def fill(self, tokens: list[int]) -> None:
        generator = self._generator()
        generator.append_tokens(tokens)
        self._filled = generator

    def generate(self, prompt: list[int], emit: Emit) -> TokenCounts:
        generator = self._filled or self._generator()
        if self.depth:
            generator.rewind_to(self.depth)
        generator.append_tokens(prompt)
        for _ in range(self.new_tokens):
            generator.generate_next_token()
            emit(int(generator.get_next_tokens()[0]))
        return TokenCounts(len(prompt))

    def version(self) -> str:
        return f"onnxruntime-genai {self._genai.__version__}"

    def formats(self) -> tuple[str | None, str | None]:
        graph = os.path.join(self.spec["source"], self._described["decoder"].get("filename", "model.onnx"))
        if not os.path.isfile(graph) or os.path.getsize(graph) > _LARGEST_GRAPH:
            return None, None
        with open(graph, "rb") as file:
            return formats_in(file.read())

    def can_trace(self) -> bool:
        """In its profile, only the length of a step tells one phase from the other."""
        return min(self.new_tokens, *map(len, self.prompts)) > 1 and self.depth != 1

    def start_trace(self) -> None:
        self._open(enable_profiling=self._profile)

    def finish_trace(self, runs: list[tuple[int, int]]) -> bytes:
        # The profile is written when the last of these is gone.
        self._model = self._tokenizer = self._filled = None
        files = glob.glob(glob.escape(self._profile) + "*")
        return max(map(take_file, files), key=len)
