"""The forms in which a result can be written."""

from pkgutil import resolve_name

from truetick.errors import unknown
from truetick.results.document import Document

_WRITERS = {
    "json": "truetick.report.formats:as_json",
    "html": "truetick.report.render.html.page:as_html",
    "markdown": "truetick.report.render.markdown:as_markdown",
    "csv": "truetick.report.export.csv:as_csv",
    "trace": "truetick.report.export.trace_events:as_trace",
    "junit": "truetick.report.export.junit:as_junit",
    "bencher": "truetick.report.export.dashboards:as_bencher",
    "github_benchmark": "truetick.report.export.dashboards:as_github_benchmark",
    "speedscope": "truetick.report.export.stacks:as_speedscope",
    "collapsed": "truetick.report.export.stacks:as_collapsed",
}


def render(result: Document, format: str) -> bytes:
    if format not in _WRITERS:
        raise unknown("format", format, _WRITERS)
    text: str = resolve_name(_WRITERS[format])(result)
    return text.encode()


def as_json(result: Document) -> str:
    return result.to_json() + "\n"
