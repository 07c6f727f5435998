"""Reads `--metric`, `--fail-above` and `--budget`, and refuses early what cannot be measured."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from truetick.analysis.metrics.limits import bound_in
from truetick.catalog.metrics import LATENCY, METRICS, TIMERS
from truetick.catalog.settings import SETTINGS, given
from truetick.catalog.targets import target_for
from truetick.errors import UsageError, unknown
from truetick.measure.goals import Goals
from truetick.plan.choices import as_list, split_function
from truetick.quantities import parse_share
from truetick.worker.system import system
from truetick.workloads.language import engine_for, engine_named
from truetick.workloads.request import Artifact, Request, name_of
from truetick.workloads.required_files import with_imports
from truetick.workloads.resolve import kind_of


def parse_goals(
    metric: Any = None, fail_above: Any = None, budget: Any = None, outputs_must_agree: bool = False
) -> Goals:
    """A limit with no name is that of `metric`."""
    timer = "device" if metric == "device" else "wall"

    def canonical(name: str) -> str:
        if name in TIMERS and name != timer:
            raise UsageError(
                f"A limit on {name} needs --metric {name}, as only one timer is judged at a time."
            )
        return LATENCY if name in TIMERS else name

    headline = canonical(LATENCY if metric is None else str(metric))
    limits = {
        canonical(name or headline): parse_share(share, "--fail-above")
        for name, share in _entries(fail_above)
    }
    budgets = {canonical(name or headline): str(bound) for name, bound in _entries(budget)}
    for name, bound in budgets.items():
        unit = METRICS[name].unit if name in METRICS else None
        bound_in(bound, name, "ns" if name in METRICS and unit is None and "tick" not in bound else unit)
    return Goals(headline, None, limits, budgets, outputs_must_agree)


def refuse_unmeasurable(goals: Goals, requests: Iterable[Request]) -> None:
    for request in requests:
        if (request.settings.metric in TIMERS) != (goals.metric == LATENCY):
            raise UsageError(
                "The metric is the same for every side. Give it with --metric, not --vary or --side."
            )
        reasons = {name: _why_not(name, request) for name in METRICS}
        choices = [name for name, reason in reasons.items() if not reason]
        for name in goals.names:
            if name not in METRICS and not _may_record(request, name):
                error = unknown("metric", name, choices)
                raise UsageError(f"{error} A Python workload can report its own with truetick.record.")
            if reason := reasons.get(name):
                raise UsageError(f"The metric {name} {reason}. Choose from: {', '.join(choices)}.")
        if goals.outputs_must_agree and kind_of(request.source) == "command":
            raise UsageError("A command has no outputs to compare. Remove --fail-if-outputs-differ.")


def _entries(value: Any) -> Iterator[tuple[str, Any]]:
    """From a mapping, or text such as NAME=VALUE. A bare value has an empty name."""
    if isinstance(value, Mapping):
        yield from ((str(name), each) for name, each in value.items())
        return
    for entry in as_list(value):
        name, equals, rest = entry.partition("=") if isinstance(entry, str) else ("", "", "")
        yield (name.strip(), rest) if equals else ("", entry)


def _why_not(name: str, request: Request) -> str:
    metric, kind, on = METRICS[name], kind_of(request.source), request.settings.on
    target, chosen = target_for(on), [setting.name for setting, _ in given(request.settings)]
    if target.metrics and name not in target.metrics.split():
        return f"cannot be measured on {on}"
    if name in ("load", "cpu") and _reads_a_report(request):
        return ""
    if kind in metric.not_for.split() and not isinstance(request.source, Artifact):
        return f"cannot be measured for the {kind} {name_of(request.source)}"
    if metric.of_tokens and not (engine_for(request) or engine_named(name_of(request.source))):
        return "needs a language model, or a generator with --stream"
    if on == "local" and metric.ability in system.lacks:
        return "cannot be measured finely enough on this operating system"
    if metric.needs and metric.needs not in chosen:
        return f"needs {SETTINGS[metric.needs].flag}"
    obstacles = [SETTINGS[setting].flag for setting in metric.not_with.split() if setting in chosen]
    return f"cannot be measured with {obstacles[0]}" if obstacles else ""


def _reads_a_report(request: Request) -> bool:
    """The command's own output may state metrics, which only its first run can show."""
    return request.settings.times_from is not None and request.settings.match is None


def _may_record(request: Request, name: str) -> bool:
    """Its code, with the modules beside it that it imports, mentions `truetick.record`."""
    is_typo = bool(get_close_matches(name, METRICS, cutoff=0.8))
    if _reads_a_report(request):
        return not is_typo or name[-1].isdigit()  # Such as p99.9.
    if callable(request.source):
        return not is_typo
    source = name_of(request.source) if kind_of(request.source) == "function" else None
    scripts = [Path(split_function(text)[0]) for text in (source, request.settings.before_each) if text]
    if not all(script.is_file() for script in scripts):
        return not is_typo  # It may be in a revision.
    code = b"".join(file.read_bytes() for script in scripts for file in _sources(script))
    # A name may be put together as it runs, so only one that looks mistyped must be there in full.
    return b"truetick" in code and b"record" in code and (not is_typo or name.encode() in code)


def _sources(script: Path) -> list[Path]:
    found = with_imports(script, [script.parent, Path.cwd(), Path.cwd() / "src"])
    files = (file for path in found for file in (path.rglob("*.py") if path.is_dir() else [path]))
    return [file for file in files if file.suffix == ".py"]
