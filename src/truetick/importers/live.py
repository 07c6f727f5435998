"""Turns the profile that a runner hands back into a `Trace`."""

from pkgutil import resolve_name

from truetick.results.trace import ForeignTrace, Trace

_READERS = {
    "onnxruntime": "truetick.importers.onnxruntime:read_live",
    "events": "truetick.importers.live_events:read_live",
    "spans": "truetick.importers.spans:read_live",
}


def import_trace(profile: Trace | ForeignTrace) -> Trace:
    if isinstance(profile, Trace):
        return profile
    trace: Trace = resolve_name(_READERS[profile.format])(profile)
    return trace
