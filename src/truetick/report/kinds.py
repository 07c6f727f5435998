"""Finds the view of each kind of result."""

from dataclasses import replace
from pkgutil import resolve_name

from truetick.report.blocks import Paragraph, Report
from truetick.report.tree import wants_tree
from truetick.results.document import Document

#: By name, so that showing one kind imports no other's view.
VIEWS = {
    kind: f"truetick.report.views.{kind}:view"
    for kind in ("measurement", "profile", "comparison", "suite", "bisection", "checkup", "history", "tuning")
}
_CONDITIONS = "truetick.report.views.common.conditions:with_conditions"
_INTERRUPTED = Paragraph("The measurement was interrupted, so this result is partial.", "warning")
_NO_TREE = Paragraph("--tree was ignored, because this result is not a profile.", "warning")


def report_of(result: Document) -> Report:
    """What its view says, and what is said of every kind alike."""
    own = resolve_name(VIEWS[result.kind])(result)
    report: Report = resolve_name(_CONDITIONS)(own, result)
    caveats = [_INTERRUPTED] * result.interrupted + [_NO_TREE] * (wants_tree() and result.kind != "profile")
    return replace(report, caveats=caveats)
