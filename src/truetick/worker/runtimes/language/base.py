"""The loop that every engine shares: one request, with a reading of the clock for each token."""

from __future__ import annotations

import json
import time
from bisect import bisect_right
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import cycle, islice
from typing import Any, NamedTuple

from ...errors import BadInput
from ...frames import Message
from ...system import system
from ..base import Model

#: The default prompt, repeated as needed. Random tokens would misjudge experts and speculative decoding.
PASSAGE = (
    "The old ferry left the harbor at dawn and the town grew small behind it while a woman on the upper "
    "deck wrote down all that she saw from the birds that followed the boat to the men who pulled their "
    "nets out of the cold gray water because she had been asked to draw a new map of the islands and "
    "she knew that the last one was wrong in many places so when the captain came up with two cups of "
    "tea she asked him how the coast had changed since he was a boy and he told her a long story about "
)

Emit = Callable[[object], None]


class TokenCounts(NamedTuple):
    """What an engine says of a request. None is unknown, and for `new` one token for each `emit`."""

    prompt: int | None
    new: int | None = None
    cached: int | None = 0


class LanguageModel(Model):
    """A subclass has `load`, `tokenize` and `generate`, and `fill` if it can start from a depth."""

    can_batch = False
    device_advice = "Choose the device with --option, as the guide to language models shows."
    #: Its work is done by this process's own threads, rather than by a GPU or a server.
    computes_here = True

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        self.new_tokens: int = spec["generation"]["new_tokens"]
        self.depth: int = spec["depth"]
        self.texts: list[str] = spec["generation"]["texts"]
        self.prompts: list[Any] = []
        #: While tracing: each operator's layer and type, with its start and its end.
        self.events: list[tuple[tuple[str, str], int, int]] = []
        self._replies: list[Message] = []
        self._traced_first_tokens: list[int] = []
        self._cleanup = ExitStack()
        self._waited_ns = system.run_queue_wait(self._cleanup)

    def tokenize(self, text: str) -> list[Any]:
        raise NotImplementedError

    def generate(self, prompt: Any, emit: Emit) -> TokenCounts:
        """Answer greedily with `new_tokens` tokens, and call `emit` with each as soon as it is known."""
        raise NotImplementedError

    def fill(self, tokens: list[int]) -> None:
        """Put these in the context, untimed. Every request starts after them."""
        raise NotImplementedError

    def formats(self) -> tuple[str | None, str | None]:
        """The data type of its floating-point weights, and its quantisation."""
        return None, None

    def make_prompts(self, context: int | None = None) -> None:
        """`context` is the most tokens that the model can hold."""
        length = self.spec["generation"]["prompt_tokens"]
        self.prompts = [self._tokens_of(text, length) for text in self.texts or [PASSAGE]]
        if context and self.longest_request > context:
            raise BadInput(
                f"The prompt is too long: with the depth and the reply it takes {self.longest_request:,} "
                f"tokens, and the model holds {context:,}. Lower --prompt-tokens, --new-tokens or --depth."
            )

    @property
    def longest_request(self) -> int:
        return self.depth + max(map(len, self.prompts)) + self.new_tokens

    def fill_depth(self) -> None:
        if self.depth:
            self.fill(self._tokens_of(PASSAGE, self.depth))

    def _tokens_of(self, text: str, length: int | None) -> list[Any]:
        tokens = self.tokenize(text)
        if not tokens:
            raise BadInput(f"The prompt {text[:40]!r} has no tokens. Remove it from --prompts.")
        return list(islice(cycle(tokens), length)) if length else tokens

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        return partial(self.request, self.prompts[int(inputs.get("prompt", 0))])

    def request(self, prompt: Any) -> Message:
        """It keeps no state but its reply, so several threads may call it where the engine allows that."""
        emit, finish = self.begin_request(prompt)
        return finish(self.generate(prompt, emit))

    def begin_request(self, prompt: Any) -> tuple[Emit, Callable[[TokenCounts], Message]]:
        """What to call with each token, and what to call at the end for the request's result."""
        clock, waited = time.perf_counter_ns, self._waited_ns
        stamps: list[int] = []
        tokens: list[object] = []
        waits: list[Any] = [waited()]

        def emit(token: object) -> None:
            stamps.append(clock())
            waits.append(waited())
            tokens.append(token)

        def finish(counts: TokenCounts) -> Message:
            has_waits = stamps and self.computes_here and waits[0] is not None
            timing = {
                "arrivals": [stamp - start for stamp in stamps],
                "prompt_tokens": counts.prompt,
                "new_tokens": len(stamps) if counts.new is None else counts.new,
                "cached_tokens": counts.cached,
                "waits": [waits[1] - waits[0], waits[-1] - waits[1]] if has_waits else None,
            }
            self._replies.append(timing)
            if self.events:
                self._traced_first_tokens += stamps[:1]
            return {"prompt": prompt, "tokens": tokens, "timing": timing}

        start = clock()
        return emit, finish

    def timing_in(self, returned: Message) -> Message:
        # The waits for a core are those of the first client's thread alone.
        return {**returned["timing"], "waits": None}

    def amend(self, turn: Message, runs: int) -> None:
        turn["replies"] = self._replies[-runs:] if runs else []
        self._replies.clear()  # In place, since every client shares it.
        if not self.computes_here:
            # This process only waits, so nothing is taken off, and the sides must not share the device.
            turn.update(waited_ns=None, queued_ns=None, single_threaded=False, can_overlap=False)

    def outputs(self, returned: Any) -> object:
        if not all(isinstance(token, (str, bytes, int)) for token in returned["tokens"]):
            return None
        return {name: json.dumps(list(map(str, returned[name] or ()))) for name in ("prompt", "tokens")}

    def explain(self, error: Exception) -> None:
        """The usual advice is about tensors."""

    def generation(self) -> Message:
        dtype, quantisation = self.formats()
        return {"new_tokens": self.new_tokens, "dtype": dtype, "quantisation": quantisation}

    def finish_trace(self, runs: list[tuple[int, int]]) -> bytes:
        starts, firsts = [start for start, _ in runs], self._traced_first_tokens
        indexes: dict[tuple[str, str, str], int] = {}
        events = []
        for key, start, end in self.events:
            if run := bisect_right(starts, start):
                first = bisect_right(firsts, start)
                phase = "decode" if first and firsts[first - 1] >= starts[run - 1] else "prefill"
                events.append((indexes.setdefault((phase, *key), len(indexes)), start, end))
        operators = [
            {"name": f"{phase}/{layer}/{kind}", "type": kind, "phase": phase, "source": layer}
            for phase, layer, kind in indexes
        ]
        self.events.clear()
        self._traced_first_tokens = []
        return json.dumps({"runs": runs, "operators": operators, "events": events}).encode()

    def close(self) -> None:
        self._cleanup.close()
