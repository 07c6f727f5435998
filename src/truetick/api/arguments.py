"""The types that several verbs take."""

import os
from collections.abc import Callable

WorkloadArgument = str | os.PathLike[str] | Callable[..., object]
#: Seconds, or text such as "250ms".
Duration = float | str | None
