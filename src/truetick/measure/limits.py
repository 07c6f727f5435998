"""How much measuring to do."""

import random
from dataclasses import dataclass, field
from typing import Literal

from truetick.analysis.intervals import ALPHA
from truetick.catalog import defaults
from truetick.measure.goals import Goals

DEFAULT_SECONDS = defaults.MAX_SECONDS
#: A default budget stretches for slow work, up to this.
LONGEST_DEFAULT_SECONDS = defaults.LONGEST_SECONDS


@dataclass(frozen=True)
class Limits:
    #: Seconds for each workload. None suits it to the workload.
    max_time: float | None = None
    min_time: float = 0.0
    #: A fixed number of samples for each side, instead of a stopping rule.
    runs: int | None = None
    threshold: float = defaults.THRESHOLD
    #: The chance that a comparison's interval misses. A suite shares it among its entries.
    alpha: float = ALPHA
    #: None suits it to the data types.
    tolerance: float | Literal["off"] | None = None
    #: Profile both sides of a comparison, to say why they differ.
    explain: bool = True
    #: Sample which functions hold the time. None does where that is cheap, or the only explanation.
    functions: bool | None = None
    #: For the order of turns and the processes' seeds. None differs in every invocation, as it should.
    seed: int | None = None
    #: Seconds that the long run lasts, in place of the usual 500 calls or 3 s.
    soak: float | None = None
    #: The option that `max_time` is a share of, and how many comparisons share it.
    time_option: str = "--max-time"
    sharers: int = 1
    #: One short pair, which decides nothing but shows where to spend time.
    glance: bool = False
    #: A gate goes on to this many pairs, all of fresh processes, even once it is decided.
    least_pairs: int = 0
    #: Sides that load the same code are a mistake. In a suite they are only an entry that a change missed.
    must_differ: bool = True
    goals: Goals = field(default_factory=Goals)

    def new_random(self) -> random.Random:
        return random.Random(self.seed)


def shares(total: int, parts: int) -> list[int]:
    """`total` in at most `parts` nearly equal shares, none of them empty."""
    parts = min(total, parts)
    return [total // parts + (index < total % parts) for index in range(parts)]
