"""A causal language model of the transformers library, through its own `generate`."""

from __future__ import annotations

import copy
import re
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from ...errors import BadInput, WorkerError
from ...frames import Message
from ..base import brief, import_runtime
from .base import Emit, LanguageModel, TokenCounts

_DTYPES = ("float32", "float16", "bfloat16", "auto")


class _Streamer:
    def __init__(self, emit: Emit) -> None:
        self._emit, self._has_prompt = emit, False

    def put(self, tokens: Any) -> None:
        if self._has_prompt:
            self._emit(tokens.item())
        self._has_prompt = True

    def end(self) -> None: ...


class Transformers(LanguageModel):
    name = "transformers"
    options = ("dtype", "attention", "device")

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        self._torch = import_runtime("torch", "torch")
        self._library = library = import_runtime("transformers", "transformers")
        # Asking for these imports them, which is no part of loading a model.
        self._tokenizers, self._models = library.AutoTokenizer, library.AutoModelForCausalLM
        library.logging.disable_progress_bar()
        library.logging.set_verbosity_error()
        self._torch.set_num_threads(self._threads)
        self._device = spec["option"].get("device", "cpu")
        self.computes_here = self._device == "cpu"
        self._before: list[int] = []
        self._cache: Any = None
        self._hooks: list[Any] = []

    def load(self) -> None:
        source, options, keywords = self.spec["source"], self.spec["option"], {}
        if dtype := options.get("dtype"):
            if dtype not in _DTYPES:
                raise BadInput(f"--option dtype takes {', '.join(_DTYPES)}, not {dtype!r}.")
            keywords["torch_dtype"] = getattr(self._torch, dtype, dtype)
        if "attention" in options:
            keywords["attn_implementation"] = options["attention"]
        try:
            # Neither a model's own code nor a pickle is run.
            self._tokenizer = self._tokenizers.from_pretrained(source, trust_remote_code=False)
            model = self._models.from_pretrained(
                source, trust_remote_code=False, use_safetensors=True, **keywords
            )
        except (OSError, ValueError) as error:
            raise WorkerError(
                f"{self.version()} could not load it: {brief(error)}. Give a causal language model with "
                "safetensors weights, or write a generator for it and use --stream."
            ) from None
        self._model = model.to(self._device).eval()
        self.make_prompts(getattr(model.config, "max_position_embeddings", None))

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        if self._cache is None:
            self.fill_depth()
        return super().bind(inputs)

    def for_another_client(self) -> Transformers:
        twin = copy.copy(self)
        twin._cache = None
        return twin

    def tokenize(self, text: str) -> list[int]:
        return list(self._tokenizer(text)["input_ids"])

    def fill(self, tokens: list[int]) -> None:
        self._before, self._cache = tokens, self._library.DynamicCache()
        with self._torch.no_grad():
            self._model(self._torch.tensor([tokens], device=self._device), past_key_values=self._cache)

    def generate(self, prompt: list[int], emit: Emit) -> TokenCounts:
        ids = self._torch.tensor([self._before + prompt], device=self._device)
        if self.depth and (surplus := self._cache.get_seq_length() - self.depth):
            self._cache.crop(-surplus)
        self._model.generate(
            ids,
            attention_mask=self._torch.ones_like(ids),
            do_sample=False,
            num_beams=1,
            min_new_tokens=self.new_tokens,
            max_new_tokens=self.new_tokens,
            streamer=_Streamer(emit),
            **({"past_key_values": self._cache} if self.depth else {}),
        )
        return TokenCounts(len(prompt))

    def version(self) -> str:
        return f"transformers {self._library.__version__}"

    def formats(self) -> tuple[str | None, str | None]:
        sizes = Counter[str]()
        for weights in self._model.parameters():
            sizes[str(weights.dtype).removeprefix("torch.")] += weights.numel() * weights.is_floating_point()
        method = getattr(self._model, "quantization_method", None)
        return sizes.most_common(1)[0][0], getattr(method, "value", method)

    def can_trace(self) -> bool:
        """On a GPU, a module returns before its work is done."""
        return self.computes_here

    def start_trace(self) -> None:
        starts: list[int] = []

        def enter(*_: object) -> None:
            starts.append(time.perf_counter_ns())

        def leave(key: tuple[str, str], *_: object) -> None:
            self.events.append((key, starts.pop(), time.perf_counter_ns()))

        for path, module in self._model.named_modules():
            number = re.search(r"\.(\d+)(\.|$)", path)
            key = f"layer.{number[1]}" if number else "model", type(module).__name__
            self._hooks += [
                module.register_forward_pre_hook(enter),
                module.register_forward_hook(partial(leave, key)),
            ]

    def finish_trace(self, runs: list[tuple[int, int]]) -> bytes:
        while self._hooks:
            self._hooks.pop().remove()
        return super().finish_trace(runs)
