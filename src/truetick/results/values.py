"""What a workload returned. It is compared on the host, and not saved."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Outputs:
    #: Bytes stand for values that are not numbers, and must be equal.
    values: dict[str, Array | bytes] = field(default_factory=dict)
    #: Why there are none, as a clause.
    reason: str = "the workload returns nothing"
