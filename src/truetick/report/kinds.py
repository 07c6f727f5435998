"""Finds the view of each kind of result."""

from dataclasses import replace
from pkgutil import resolve_name

from truetick.report.blocks import Only, Paragraph, Report
from truetick.report.parts import sides_of
from truetick.results.document import Document

#: By name, so that showing one kind imports no other's view.
VIEWS = {
    kind: f"truetick.report.views.{kind}:view"
    for kind in ("measurement", "profile", "comparison", "suite", "bisection", "checkup")
}
_CONDITIONS = "truetick.report.views.common.conditions:conditions"
_INTERRUPTED = Paragraph("This was interrupted, and holds only what was measured until then.", "warning")


def report_of(result: Document) -> Report:
    """What its view says, and what is said of every kind alike."""
    report: Report = resolve_name(VIEWS[result.kind])(result)
    conditions = Only(("html",), lambda: resolve_name(_CONDITIONS)(result))
    caveats = [_INTERRUPTED] if result.interrupted else []
    measured = all(side.subject.workload.kind != "file" for _, side in sides_of(result))
    return replace(report, blocks=[*report.blocks, conditions], caveats=caveats, measured=measured)
