"""What a reader needs to know to measure the same again."""

from collections.abc import Iterator
from dataclasses import replace

from truetick.catalog.settings import given
from truetick.quantities import format_shape
from truetick.report.blocks import Block, Paragraph, Report, Section, Table
from truetick.report.parts import sides_of
from truetick.report.views.common.shorthand import on_page
from truetick.report.views.common.wording import context_line
from truetick.results.document import Document
from truetick.results.subject import Subject

_MOST_VALUES = 6
#: Their views name the conditions in every medium.
_OWN_CONTEXT = ("measurement", "profile", "checkup")


def with_conditions(report: Report, result: Document) -> Report:
    measured = all(side.subject.workload.kind != "file" for _, side in sides_of(result))
    added = on_page(lambda: [*_under_the_headline(result), *_section(result)])
    return replace(report, blocks=[*report.blocks, added], measured=measured)


def _under_the_headline(result: Document) -> list[Block]:
    line = "" if result.kind in _OWN_CONTEXT else context_line(*(s.subject for _, s in sides_of(result)))
    return [Paragraph(line, "faint", role="lead")] if line else []


def _section(result: Document) -> list[Block]:
    """A row for each fact, with every value that it has among the workloads and sides."""
    values: dict[str, dict[str, None]] = {}
    for _, side in sides_of(result):
        for name, value in _facts(side.subject):
            if value:
                values.setdefault(name, {})[value] = None
    rows = [
        [name, " | ".join([*seen][:_MOST_VALUES]) + (" | ..." if len(seen) > _MOST_VALUES else "")]
        for name, seen in values.items()
    ]
    table = Table(["", ""], rows, "ll")
    return [Section("Workload, settings and machine", [table], role="appendix")] if rows else []


def _facts(subject: Subject) -> Iterator[tuple[str, str | None]]:
    environment, machine = subject.environment, subject.environment.machine
    yield subject.workload.kind, subject.workload.name
    yield "SHA-256", (subject.workload.sha256 or "")[:16]
    yield "runtime", subject.runtime
    for setting, value in given(subject.settings):
        if isinstance(value, dict):
            value = [f"{key}={'...' if setting.secret else item}" for key, item in value.items()]
        elif setting.secret:
            value = "..."
        yield setting.flag, " ".join(map(str, value)) if isinstance(value, list) else str(value)
    yield "inputs", ", ".join(f"{i.name} {i.dtype} {format_shape(i.shape)}" for i in subject.inputs)
    yield "processor", machine.cpu
    yield "device", environment.device.name if environment.device else None
    yield "system", " ".join(filter(None, (machine.system, machine.architecture)))
    yield "CPU governor", ", ".join(machine.governors)
    yield "Python", environment.python
    yield "clock", ", ".join(clock.name for clock in subject.clocks)
