"""Metrics and findings from the times at which tokens came."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import fmean

from msgspec.structs import replace

from truetick.analysis.compare.rounds import own_times
from truetick.quantities import counted
from truetick.results.clock import NS_PER_SECOND
from truetick.results.comparison import Side
from truetick.results.document import Finding
from truetick.results.metrics import PHASE_OF, TIME_OF
from truetick.results.readings import Process, Series, TimedReply

#: CPU time is read a little outside the runs, and helper threads do small chores.
SPARE_CORES = 0.3


def reply_metrics(reply: TimedReply, without_waits: bool = False) -> dict[str, float]:
    """A metric that the reply cannot show is absent, such as the pace of a single token."""
    if not reply.arrivals:
        return {}
    before, after = reply.waits if without_waits and reply.waits else (0, 0)
    first, rest = reply.arrivals[0] - before, reply.arrivals[-1] - reply.arrivals[0] - after
    values: dict[str, float] = {"ttft": reply.queued_ns + first} if first > 0 else {}
    computed = (reply.prompt_tokens or 0) - (reply.cached_tokens or 0)
    if first > 0 and computed > 0:
        values["prefill"] = computed * NS_PER_SECOND / first
    # The first chunk is the prefill's. It is taken to hold as many tokens as the others do.
    later = reply.new_tokens - max(1, reply.new_tokens / len(reply.arrivals))
    if rest > 0 and later > 0:
        values |= {"tpot": rest / later, "decode": later * NS_PER_SECOND / rest}
    return values


def with_token_totals(turn: Series, without_waits: bool = False) -> Series:
    """A request gives one value of each metric, since its tokens are not independent samples."""
    if not turn.replies:
        return turn
    totals = {name: total for name, total in turn.totals.items() if name not in PHASE_OF}
    for reply in turn.replies:
        values = reply_metrics(reply, without_waits)
        for name, value in values.items():
            # A speed counts once for each nanosecond that it held, so that it agrees with the mean time.
            held = values[TIME_OF[name]] - reply.queued_ns * (name == "prefill") if name in TIME_OF else 1
            weight = max(1, round(held))
            total, count = totals.get(name, (0.0, 0))
            totals[name] = total + value * weight, count + weight
    return replace(turn, totals=totals)


def replies_of(processes: Iterable[Process]) -> list[TimedReply]:
    return [reply for process in processes for turn in process.turns for reply in turn.replies]


def gaps_of(replies: Iterable[TimedReply]) -> list[int]:
    return [later - earlier for reply in replies for earlier, later in pairwise(reply.arrivals)]


def mean_lengths(replies: Sequence[TimedReply]) -> tuple[int | None, int | None]:
    """Of the prompts and of the replies, in tokens."""
    prompts = [reply.prompt_tokens for reply in replies if reply.prompt_tokens]
    new = [reply.new_tokens for reply in replies]
    return round(fmean(prompts)) if prompts else None, round(fmean(new)) if new else None


def busy_cores(side: Side) -> float | None:
    """How many cores it really kept busy. None under load, where requests overlap and wait."""
    turns = [t for process in side.processes for t in process.turns if "cpu" in t.totals and not t.served]
    time = sum(sum(own_times(turn, side.subject.clocks)) for turn in turns)
    return sum(turn.totals["cpu"][0] for turn in turns) / time if time > 0 else None


def audit_replies(side: Side) -> Iterator[Finding]:
    subject, replies = side.subject, replies_of(side.processes)
    if not (subject.generation and replies):
        return
    asked = subject.generation.new_tokens

    def among(some: Sequence[object]) -> str:
        return f"{subject.label}: in {len(some):,} of {counted(len(replies), 'request')},"

    # A server keeps the few tokens that every prompt begins with.
    if hits := [r.cached_tokens for r in replies if (r.cached_tokens or 0) > (r.prompt_tokens or 0) / 10]:
        message = (
            f"{among(hits)} up to {max(filter(None, hits)):,} prompt tokens came from a cache. The first "
            "token came sooner than it would for a new prompt, and the prefill speed counts only the other "
            "tokens. Turn the server's prompt cache off to measure new prompts."
        )
        yield Finding(
            "prompt-cached", "info" if subject.settings.option.get("cache") == "on" else "warning", message
        )
    if short := [reply.new_tokens for reply in replies if reply.new_tokens < max(1, asked)]:
        message = (
            f"{among(short)} the reply ended early, after as few as {counted(min(short), 'token')}. The "
            "speeds count the tokens that came, but the latency is that of a shorter reply. Lower "
            "--new-tokens, or use --prompts that get longer replies."
        )
        yield Finding("ended-early", "warning", message)
    if chunked := [reply for reply in replies if len(reply.arrivals) < reply.new_tokens]:
        tokens, chunks = sum(r.new_tokens for r in chunked), sum(len(r.arrivals) for r in chunked)
        message = (
            f"{among(chunked)} tokens came several at a time ({tokens:,} in {counted(chunks, 'chunk')}). The "
            "speeds count tokens, but the gaps are between chunks, and the first token waits for the rest of "
            "its chunk. If that is not intended, turn off any buffering in the server or its proxy."
        )
        yield Finding("token-chunks", "info", message)
    cores = busy_cores(side)
    if cores and subject.threads and cores > subject.threads + SPARE_CORES:
        message = (
            f"{subject.label} was given {counted(subject.threads, 'thread')}, but kept {cores:.1f} cores "
            "busy. A library has threads of its own. Confine it with --cpus."
        )
        yield Finding("hidden-threads", "warning", message)
