"""Finds the view of each kind of result."""

from dataclasses import replace
from pkgutil import resolve_name

from truetick.report.blocks import Paragraph, Report
from truetick.results.document import Document

#: By name, so that showing one kind imports no other's view.
VIEWS = {
    kind: f"truetick.report.views.{kind}:view"
    for kind in ("measurement", "profile", "comparison", "suite", "bisection", "checkup")
}
_CONDITIONS = "truetick.report.views.common.conditions:with_conditions"
_INTERRUPTED = Paragraph("This was interrupted, and holds only what was measured until then.", "warning")


def report_of(result: Document) -> Report:
    """What its view says, and what is said of every kind alike."""
    own = resolve_name(VIEWS[result.kind])(result)
    report: Report = resolve_name(_CONDITIONS)(own, result)
    return replace(report, caveats=[_INTERRUPTED] if result.interrupted else [])
