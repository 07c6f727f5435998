"""Turns the profile that a runner hands back into a `Trace`."""

from pkgutil import resolve_name

from truetick.catalog.runtimes import ADAPTERS
from truetick.errors import UsageError, WorkloadError
from truetick.results.trace import ForeignTrace, Trace


def import_trace(profile: Trace | ForeignTrace) -> Trace:
    if isinstance(profile, Trace):
        return profile
    trace: Trace = resolve_name(str(ADAPTERS[profile.runtime].trace_reader))(profile)
    return trace


def read_etdump(profile: ForeignTrace) -> Trace:
    trace = _read_as_file("executorch.etdump", profile.content, "ExecuTorch's profile")
    for operator in trace.operators:
        operator.provider = "delegate" if operator.parent or operator.wrapper else "not delegated"
    return trace


def read_torch(profile: ForeignTrace) -> Trace:
    return _read_as_file("chrome_trace", profile.content, "PyTorch's profile")


def _read_as_file(importer: str, content: bytes, name: str) -> Trace:
    from truetick.importers.common.hints import Hints
    from truetick.importers.common.source import Source

    try:
        (found,) = resolve_name(f"truetick.importers.{importer}:read")(Source.of(content, name), Hints())
    except UsageError as error:
        raise WorkloadError(f"{name} cannot be read. {error}") from error
    trace: Trace = found.trace
    return trace
