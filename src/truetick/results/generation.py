"""What is recorded of a language model: when each token came, and how each phase changed."""

from typing import Literal

from msgspec import Struct

Phase = Literal["prefill", "decode"]
PHASES: tuple[Phase, ...] = ("prefill", "decode")
#: The time that goes with each phase's speed.
TIME_OF = {"prefill": "ttft", "decode": "tpot"}
#: The phase that each metric is about.
PHASE_OF: dict[str, Phase] = {"ttft": "prefill", "prefill": "prefill", "tpot": "decode", "decode": "decode"}


class TimedReply(Struct, kw_only=True, omit_defaults=True):
    """One request. A count is None where the engine does not tell."""

    #: Nanoseconds from the start of the request to each token, or to each chunk of several.
    arrivals: list[int]
    new_tokens: int
    prompt_tokens: int | None = None
    #: Those of the prompt that came from a cache.
    cached_tokens: int | None = None
    #: Nanoseconds that it waited for a core before its first token, and after it.
    waits: tuple[int, int] | None = None
    #: With --rate, nanoseconds from its arrival to its start.
    queued_ns: int = 0


class GenerationSetup(Struct, kw_only=True):
    #: The length that was asked for. 0 leaves it to a generator.
    new_tokens: int
    dtype: str | None = None
    quantisation: str | None = None
