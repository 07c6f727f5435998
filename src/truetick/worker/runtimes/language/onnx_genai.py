"""A folder that was made for ONNX Runtime GenAI."""

from __future__ import annotations

import copy
import glob
import json
import os
from collections.abc import Callable
from typing import Any

from ...frames import Message
from ..base import file_holds, import_runtime, take_file
from .base import Emit, LanguageModel, TokenCounts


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
        return None, "MatMulNBits" if os.path.isfile(graph) and file_holds(graph, b"MatMulNBits") else None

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
