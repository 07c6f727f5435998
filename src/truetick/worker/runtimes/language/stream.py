"""A Python generator, each of whose items is a token."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from itertools import islice
from typing import Any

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

    def generate(self, prompt: list[str], emit: Emit) -> TokenCounts:
        items = self._function(**self._arguments, **({"prompt": prompt[0]} if prompt else {}))
        if isinstance(items, AsyncIterator):
            import asyncio

            self._event_loop = self._event_loop or asyncio.new_event_loop()
            self._event_loop.run_until_complete(self._drain(items, emit))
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
