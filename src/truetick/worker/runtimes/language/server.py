"""A server with OpenAI's streaming API, such as llama-server, vLLM or Ollama."""

from __future__ import annotations

import http.client
import json
import os
import random
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from ...errors import BadInput, WorkerError
from ...frames import Message
from .base import Emit, LanguageModel, TokenCounts

_KEY = "OPENAI_API_KEY"
#: The first of each is the default.
_CHOICES = {"api": ("completions", "chat"), "cache": ("off", "on"), "extensions": ("on", "off")}
_TOO_LONG = ("context size", "context length", "context window", "too long")


def events_in(lines: Iterable[bytes]) -> Iterator[tuple[str, str]]:
    """The field and the value of each line of server-sent events that carries data or an error."""
    for line in lines:
        field, _, value = line.decode(errors="replace").partition(":")
        if field in ("data", "error") and value.strip():
            yield field, value.strip()


class OpenAiServer(LanguageModel):
    name = "A server"
    options = tuple(_CHOICES)
    computes_here = has_load_time = False
    is_thread_safe = queues_requests = True

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        self._url, self._key = urlsplit(spec["source"]), os.environ.get(_KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise BadInput(f"{_KEY} holds characters that a header cannot carry. Set it again.")
        self._chosen = {key: spec["option"].get(key, choices[0]) for key, choices in _CHOICES.items()}
        for key, value in self._chosen.items():
            if value not in _CHOICES[key]:
                raise BadInput(f"--option {key} takes {' or '.join(_CHOICES[key])}, not {value!r}.")
        self._hides_its_cache = False

    def load(self) -> None:
        self._model = self.spec["model"] or self._only_model()
        self.make_prompts()

    def _only_model(self) -> str:
        with self._ask("models") as response:
            names = [str(model["id"]) for model in json.load(response)["data"]]
        if len(names) != 1:
            raise BadInput(f"Name a model with --model. The server has: {', '.join(names[:20]) or 'none'}.")
        return names[0]

    def tokenize(self, text: str) -> list[str]:
        """The API has no tokenizer, so words stand for tokens until the server has counted them."""
        return text.split(" ")

    def _body(self, text: str) -> Message:
        avoids_cache = self._chosen["cache"] == "off"
        if avoids_cache and self._hides_its_cache:
            text = f"{random.SystemRandom().randrange(10**5, 10**6)} {text}"
        is_chat = self._chosen["api"] == "chat"
        body: Message = {"messages": [{"role": "user", "content": text}]} if is_chat else {"prompt": text}
        body.update(model=self._model, max_tokens=self.new_tokens, temperature=0, stream=True)
        body["stream_options"] = {"include_usage": True}
        if self._chosen["extensions"] == "on":
            body.update(ignore_eos=True, cache_prompt=not avoids_cache)
        return body

    def generate(self, prompt: list[str], emit: Emit) -> TokenCounts:
        path = "chat/completions" if self._chosen["api"] == "chat" else "completions"
        usage: Message = {}
        timings: Message = {}
        has_ended = False
        with self._ask(path, self._body(" ".join(prompt).rstrip(" "))) as response:
            for field, value in events_in(response):
                if value == "[DONE]":
                    has_ended = True
                    break
                event: Message = {"error": value} if field == "error" else json.loads(value)
                if event.get("error"):
                    raise self._refusal("reported an error in the middle of a reply", value)
                for choice in (event.get("choices") or [])[:1]:
                    delta = choice.get("delta") or {}
                    parts = (delta.get(key) for key in ("content", "reasoning_content", "reasoning"))
                    if text := choice.get("text") or next(filter(None, parts), None):
                        emit(text)
                    has_ended |= bool(choice.get("finish_reason"))
                usage, timings = event.get("usage") or usage, event.get("timings") or timings
        if not has_ended:
            raise WorkerError(
                "The server's reply ended before its last event. Check the server's log, and that it "
                "supports streaming."
            )
        cached = timings.get("cache_n", (usage.get("prompt_tokens_details") or {}).get("cached_tokens"))
        # Only a server that is known to honour cache_prompt can be sent one prompt twice.
        self._hides_its_cache |= "cache_n" not in timings
        return TokenCounts(usage.get("prompt_tokens"), usage.get("completion_tokens"), cached)

    @contextmanager
    def _ask(self, path: str, body: Message | None = None) -> Iterator[http.client.HTTPResponse]:
        """It follows no redirect, which would take the key elsewhere."""
        url = self._url
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        headers = {"Content-Type": "application/json"}
        headers.update({"Authorization": f"Bearer {self._key}"} if self._key else {})
        target = f"{url.path.rstrip('/') or '/v1'}/{path}" + (f"?{url.query}" if url.query else "")
        try:
            with closing(kind(url.netloc)) as connection:
                connection.request(
                    "POST" if body else "GET", target, json.dumps(body) if body else None, headers
                )
                with connection.getresponse() as response:
                    if response.status != 200:
                        said = response.read(2**16).decode(errors="replace")
                        raise self._refusal(f"answered {response.status}", said, response.status)
                    yield response
        except (OSError, http.client.HTTPException) as error:
            reason = getattr(error, "strerror", None) or type(error).__name__
            raise WorkerError(
                f"The connection to {url.netloc} failed: {reason}. Check that the server is running, and "
                "its address."
            ) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise WorkerError(
                f"The server's answer to /{path} is not in the form of OpenAI's API. Check the address, "
                "which usually ends in /v1."
            ) from None

    def _refusal(self, what: str, said: Any, status: int = 0) -> WorkerError:
        with suppress(ValueError, LookupError, TypeError):
            said = json.loads(said)
            said = said.get("error", said) if isinstance(said, dict) else said
            said = said["message"]
        text = str(said).replace(self._key, f"<secret {_KEY}>") if self._key else str(said)
        text = " ".join(text.split())[:300].rstrip(".") or "no reason given"
        if any(phrase in text.lower() for phrase in _TOO_LONG):
            advice = "The prompt is too long. Lower --prompt-tokens, or give the server a larger context."
        else:
            advice = {
                400: "If it refuses ignore_eos or cache_prompt, add --option extensions=off.",
                401: f"Put its key in the environment variable {_KEY}.",
                403: f"Check the key in the environment variable {_KEY}.",
                404: "Check the address and --model. For a chat-only server, add --option api=chat.",
                503: "Wait until it has loaded its model.",
            }.get(status, "Check the server's log.")
        return WorkerError(f"The server {what}: {text}. {advice}")

    def amend(self, turn: Message, runs: int) -> None:
        super().amend(turn, runs)
        turn["cpu_ns"] = None

    def version(self) -> str:
        return f"server ({os.path.basename(self._model)})"

    def threads(self) -> Any:
        return None

    def notes(self) -> list[str]:
        notes = ["Times are the client's, and include connecting."]
        if self._hides_its_cache and self._chosen["cache"] == "off":
            notes.append("Each prompt began with another number, so that the server could not reuse it.")
        return notes
