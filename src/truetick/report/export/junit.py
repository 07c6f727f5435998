"""A result as JUnit XML, which most CI systems show as a list of tests."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from truetick.report.blocks import Block, Paragraph
from truetick.report.export.cases import ExportedCase, cases_of
from truetick.report.numbers import Scale
from truetick.report.render.terminal import as_text
from truetick.report.render.text import printable
from truetick.report.views.common.change import evidence, gate_lines, verdict
from truetick.report.views.common.metrics import budget_lines
from truetick.results.comparison import Change
from truetick.results.document import Document
from truetick.results.gate import worst_outcome

#: What was not decided must not look like a pass.
_TAGS = {"regressed": "failure", "failed": "error", "undecided": "skipped", "skipped": "skipped"}


def as_junit(result: Document) -> str:
    cases = [_case(case) for case in cases_of(result, "--junit")]
    tags = Counter(child.tag for case in cases for child in case)
    totals = {
        "name": "truetick",
        "tests": str(len(cases)),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "time": f"{sum(float(case.attrib['time']) for case in cases):.3f}",
    }
    root = Element("testsuites", totals)
    SubElement(root, "testsuite", totals, skipped=str(tags["skipped"])).extend(cases)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(case: ExportedCase) -> Element:
    seconds = case.figures.seconds if isinstance(case.figures, Change) else 0
    element = Element("testcase", classname="truetick", name=printable(case.name), time=f"{seconds:.3f}")
    outcome, text = _outcome(case), as_text(_blocks(case))
    if outcome in _TAGS:
        lines = text.splitlines() or [""]
        message = next((line for line in lines if line.lower().startswith(outcome)), lines[0])
        SubElement(element, _TAGS[outcome], message=message).text = text
    else:
        SubElement(element, "system-out").text = text
    return element


def _outcome(case: ExportedCase) -> str:
    if case.entry:
        return case.entry.outcome
    if case.figures is None:
        return "failed"
    outcome = (
        case.figures.outcome
        if isinstance(case.figures, Change)
        else worst_outcome(case.figures.budgets or ())
    )
    return outcome or "measured"


def _blocks(case: ExportedCase) -> list[Block]:
    reason, figures = case.failure or (case.entry and case.entry.reason) or "", case.figures
    blocks: list[Block] = [Paragraph(line) for line in reason.splitlines()]
    if isinstance(figures, Change):
        blocks += [*gate_lines(figures), verdict(figures, named=False), *evidence(figures)]
    elif figures:
        level = Scale(figures.level, figures.unit).alone(figures.level)
        blocks += [*budget_lines(figures.budgets or ()), Paragraph(f"The {figures.basis} is {level}.")]
    return blocks
