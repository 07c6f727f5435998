"""The types that several verbs take."""

import os
from collections.abc import Callable, Mapping, Sequence

WorkloadArgument = str | os.PathLike[str] | Callable[..., object]
#: Seconds, or text such as "250ms".
Duration = float | str | None
#: One bound, texts such as "memory=10%", or a mapping from metrics to bounds.
Bounds = float | str | Sequence[str] | Mapping[str, float | str] | None
