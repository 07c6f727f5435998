"""Fills the page's template."""

import base64
import gzip
import hashlib
import html
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from truetick.report.blocks import Table
from truetick.report.charts import (
    Curve,
    Distribution,
    FlameGraph,
    Intervals,
    OverCommits,
    OverRevisions,
    OverTime,
    Plot,
    Timeline,
)
from truetick.report.kinds import report_of
from truetick.report.render.html.change_charts import intervals, over_revisions
from truetick.report.render.html.curves import curve
from truetick.report.render.html.flame import flame
from truetick.report.render.html.history_chart import over_commits
from truetick.report.render.html.latency_charts import distribution, over_time
from truetick.report.render.html.plot import plot
from truetick.report.render.html.timeline import timeline
from truetick.report.render.layout import as_document
from truetick.report.render.text import printable
from truetick.results.document import Document

#: A longer paged table has only these rows in the page. The script takes the rest from its data.
_FIRST_ROWS = 15
_DRAW: dict[type, Callable[[Any], object]] = {
    Distribution: distribution,
    OverTime: over_time,
    Intervals: intervals,
    OverRevisions: over_revisions,
    OverCommits: over_commits,
    Curve: curve,
    Plot: plot,
    Timeline: timeline,
    FlameGraph: flame,
}


def as_html(result: Document) -> str:
    return _page(result)[1]


def as_frame(result: Document) -> str:
    """For a notebook. In a frame of its own, no style or script of it meets another's."""
    headline, page = map(html.escape, _page(result))
    style = "width: 100%; height: 640px; border: 0"
    frame = f'<iframe title="truetick report" style="{style}" srcdoc="{page}"></iframe>'
    # A viewer that drops frames still shows the answer. The frame's script removes it.
    return f'<div><p class="truetick-answer">{headline}</p>{frame}</div>'


def _page(result: Document) -> tuple[str, str]:
    """Its headline, and all of it."""
    report = report_of(result)
    headline, blocks = as_document(report, "html")
    script = "\n".join(_asset(name) for name in ("tables.js", "timeline.js", "flame.js", "page.js"))
    page = _template().render(
        result=result,
        name=report.name or result.kind,
        measured=report.measured,
        headline=headline,
        blocks=blocks,
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        first_rows=_FIRST_ROWS,
    )
    return printable(headline.text), page.lstrip()


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"kind": lambda block: type(block).__name__, "packed": _packed, "rows": _rows}
    environment.filters["drawn"] = lambda chart: _DRAW[type(chart)](chart)
    return environment.from_string(_asset("page.html"))


def _packed(data: object) -> str:
    """Small, and free of any character that means something in HTML."""
    return base64.b64encode(gzip.compress(msgspec.json.encode(data), 6, mtime=0)).decode()


def _rows(table: Table) -> dict[str, object]:
    """What the script needs to sort and search all of a table."""
    count = len(table.rows) if table.dim_from is None else table.dim_from
    return {
        "rows": [[printable(cell) for cell in row] for row in table.texts[:count]],
        "bars": [mark and round(mark.end, 3) for mark in table.marks[:count]],
    }
