"""A Python generator, each of whose items is a token."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Callable, Iterator
from itertools import islice
from typing import Any

from ... import spans
from ...errors import BadInput
from ...frames import Message
from ...literals import parse_literal
from ..function import find_function
from .base import Emit, LanguageModel, TokenCounts


class TokenStream(LanguageModel):
    name = "A generator"

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        is_callable = callable(spec["source"])
        self.has_load_time = not is_callable
        self._arguments = {k: v if is_callable else parse_literal(v) for k, v in spec["arg"].items()}
        self._event_loop: Any = None

    def load(self) -> None:
        source = self.spec["source"]
        self._function = source if callable(source) else find_function(source)
        self.prompts = [[text] for text in self.texts] or [[]]

    def for_another_client(self) -> TokenStream:
        twin = copy.copy(self)
        twin._event_loop = None
        return twin

    def event_loop(self) -> Any:
        return self._own_loop() if spans.code_flags(self._function) & spans.ASYNC_GENERATOR else None

    def _own_loop(self) -> Any:
        import asyncio

        self._event_loop = self._event_loop or asyncio.new_event_loop()
        return self._event_loop

    def _items(self, prompt: list[str]) -> Any:
        return self._function(**self._arguments, **({"prompt": prompt[0]} if prompt else {}))

    def bind_coroutine(self, inputs: dict[str, Any]) -> Callable[[], Any]:
        prompt = self.prompts[int(inputs.get("prompt", 0))]

        async def request() -> Message:
            emit, finish = self.begin_request(prompt)
            await self._drain(self._items(prompt), emit)
            return finish(TokenCounts(self.spec["prompt_tokens"]))

        return request

    def generate(self, prompt: list[str], emit: Emit) -> TokenCounts:
        items = self._items(prompt)
        if isinstance(items, AsyncIterator):
            self._own_loop().run_until_complete(self._drain(items, emit))
        elif isinstance(items, Iterator):
            for item in islice(items, self.new_tokens or None):
                emit(item)
        else:
            raise BadInput(
                f"With --stream the function must yield its tokens, but it returns a {type(items).__name__}. "
                "Use yield, or remove --stream."
            )
        return TokenCounts(self.spec["prompt_tokens"])

    async def _drain(self, items: AsyncIterator[object], emit: Emit) -> None:
        count = 0
        async for item in items:
            emit(item)
            if (count := count + 1) == self.new_tokens:
                break

    def threads(self) -> Any:
        return self.spec["threads"]

    def close(self) -> None:
        super().close()
        if self._event_loop:
            self._event_loop.close()
