"""How long a model takes, where the time goes, whether it got slower and which change did it.

Only the names in `__all__` are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Imported on first use, so that `truetick --help` and `from truetick import span` stay cheap.
_HOMES = {
    "bench": "truetick.api.bench",
    "profile": "truetick.api.profile",
    "compare": "truetick.api.compare",
    "bisect": "truetick.api.bisect",
    "tune": "truetick.api.tune",
    "check": "truetick.api.check",
    "history": "truetick.api.history",
    "load": "truetick.api.files",
    "show": "truetick.api.files",
    "span": "truetick.worker.spans",
    "record": "truetick.worker.recording",
    "timer": "truetick.worker.timers",
    "Error": "truetick.errors",
    "UsageError": "truetick.errors",
    "WorkloadError": "truetick.errors",
    "Interrupted": "truetick.errors",
}

__all__ = [
    "Error",
    "Interrupted",
    "UsageError",
    "WorkloadError",
    "bench",
    "bisect",
    "check",
    "compare",
    "history",
    "load",
    "profile",
    "record",
    "show",
    "span",
    "timer",
    "tune",
]

if TYPE_CHECKING:
    from truetick.api.bench import bench
    from truetick.api.bisect import bisect
    from truetick.api.check import check
    from truetick.api.compare import compare
    from truetick.api.files import load, show
    from truetick.api.history import history
    from truetick.api.profile import profile
    from truetick.api.tune import tune
    from truetick.errors import Error, Interrupted, UsageError, WorkloadError
    from truetick.worker.recording import record
    from truetick.worker.spans import span
    from truetick.worker.timers import timer
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'truetick' has no attribute {name!r}")
        globals()[name] = getattr(import_module(_HOMES[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
