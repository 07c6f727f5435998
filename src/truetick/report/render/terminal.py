"""Draws any result in a terminal."""

from pkgutil import resolve_name

from truetick.report.render.screen import Screen
from truetick.results.document import Document

#: By kind. Each takes the screen and the result, and draws its findings too.
_VIEWS = {
    "measurement": "truetick.report.views.measurement:draw_measurement",
    "suite": "truetick.report.views.suite:draw_suite",
    "profile": "truetick.report.views.profile:draw_profile",
    "comparison": "truetick.report.views.gate:draw_gated_comparison",
    "bisection": "truetick.report.views.bisection:draw_bisection",
    "checkup": "truetick.report.views.checkup:draw_checkup",
}


def print_result(result: Document, screen: Screen | None = None) -> None:
    screen = screen or Screen()
    resolve_name(_VIEWS[result.kind])(screen, result)
    if result.interrupted:
        screen.line()
        screen.line("This was interrupted, and holds only what was measured until then.", "yellow")
