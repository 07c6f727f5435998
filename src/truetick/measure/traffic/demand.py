"""The load that a side is put under, and how many requests a stretch of it needs."""

import math
import random
from dataclasses import dataclass, field
from itertools import accumulate
from operator import sub

from truetick.analysis.samples.traffic import (
    completion_rate,
    is_overloaded,
    is_settled,
    settling_requests,
    utilisation,
)
from truetick.results.clock import NS_PER_SECOND
from truetick.results.readings import Series
from truetick.targets.interfaces import StretchPlan

#: Bounds the memory that a stretch takes, and the size of its file.
_MOST_REQUESTS = 50_000
_SETTLING_TIMES = 10
_FEWEST_REQUESTS = 4
_RECENT = 8


@dataclass
class Demand:
    #: Arrivals a second. With None, each client sends a request as soon as its last has ended.
    rate: float | None
    clients: int
    #: The seconds of a run with no other in flight.
    cost: float
    #: Requests a second that it is known to get through. An overloaded stretch lasts as long as that says.
    pace: float = field(init=False)
    _recent: list[Series] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.pace = min(self.rate or math.inf, 1 / self.cost)

    def learn(self, stretch: Series) -> None:
        self._recent = [*self._recent[-_RECENT:], stretch]
        is_held = self.rate and is_settled([stretch]) and not is_overloaded([stretch])
        self.pace = min(self.rate or math.inf, max(completion_rate([stretch]), 2 * self.pace * bool(is_held)))

    def requests_in(self, seconds: float) -> int:
        fewest = _FEWEST_REQUESTS if self.rate else self.clients
        return max(fewest, min(round(seconds * min(self.pace, self.rate or math.inf)), _MOST_REQUESTS))

    def seconds_to_settle(self) -> float:
        """Of a stretch whose empty start leaves no mark on its latencies."""
        if not (self.rate and self._recent) or is_overloaded(self._recent):
            return 0
        # The end of a stretch cuts short the backlog of a stall.
        longest = max(max(map(sub, each.ends, each.starts)) for each in self._recent) / NS_PER_SECOND
        return _SETTLING_TIMES * max(self._settling() / self.rate, longest)

    def stretch(self, requests: int, seed: int, first_input: int = 0) -> StretchPlan:
        """Equal seeds give equal arrivals, so that the sides of a pair meet the same bursts."""
        if not self.rate:
            # The first requests all start at once, and the last would have the machine to themselves.
            seconds = (requests + 2 * self.clients) / self.pace
            return StretchPlan(
                requests, self.clients, self.clients, self.clients - 1, first_input, seconds=seconds
            )
        in_flight = math.ceil(self.clients * min(1, self._utilisation()))
        lead_in = max(1, min(in_flight + round(self._settling()), requests // 3))
        lead_out = min(in_flight - 1, requests // 3) if in_flight else 0
        chance = random.Random(seed)
        gaps = (chance.expovariate(self.rate) for _ in range(lead_in + requests + lead_out))
        arrivals = [round(seconds * NS_PER_SECOND) for seconds in accumulate(gaps)]
        seconds = max(arrivals[-1] / NS_PER_SECOND, len(arrivals) / self.pace)
        alone_ns = round(self.cost * NS_PER_SECOND)
        return StretchPlan(
            requests, self.clients, lead_in, lead_out, first_input, self.rate, arrivals, seconds, alone_ns
        )

    def _utilisation(self) -> float:
        return utilisation(self._recent) if self._recent else 0

    def _settling(self) -> float:
        """An overloaded queue never settles, so nothing is gained by waiting for it."""
        requests = settling_requests(self._recent) if self._recent else 0
        return requests if math.isfinite(requests) else 0
