import json

import pytest

from truetick.analysis.operators.accounting import break_down
from truetick.analysis.operators.explanation import explain
from truetick.importers.live import import_trace
from truetick.report.views.common.module_changes import main_modules
from truetick.results.comparison import Change
from truetick.results.trace import ForeignTrace


def traced(attention=100, python=0, marked=True, noise=0):
    """Two layers of two modules each. The arguments change the second layer's attention."""
    events, now = [], 10

    def add(name, start, category="user_annotation"):
        if marked or not name.startswith("truetick"):
            events.append({"ph": "X", "cat": category, "name": name, "ts": start, "dur": now - start})

    for layer in (0, 1):
        layer_start, now = now, now + 2
        for part, operator in (("attention", "aten::bmm"), ("output", "aten::addmm")):
            is_changed = (layer, part) == (1, "attention")
            module_start = now
            start = now = now + 2 + python * is_changed
            now += (attention if is_changed else 100) + noise
            add(operator, start, "cpu_op")
            now += 2
            add(f"truetick.module:layer.{layer}.{part}", module_start)
        now += 2
        add(f"truetick.module:layer.{layer}", layer_start)
    start, now = now + 2, now + 12
    add("aten::tanh", start, "cpu_op")
    add("ProfilerStep#0", 0)
    return import_trace(ForeignTrace("torch", json.dumps({"traceEvents": events}).encode()))


def explained(old, new):
    change = Change(workload="w", baseline="a", candidate="b", verdict="slower", ratio=2, low=None, high=None)
    explain(change, [traced(**old, noise=n) for n in (0, 1, 0)], [traced(**new, noise=n) for n in (1, 0, 0)])
    return change


def test_operators_know_their_module_and_modules_are_no_work():
    summary = break_down(traced())
    assert {(row.name, row.module, row.time) for row in summary.operators} == {
        ("aten::tanh", None, 10_000),
        *(
            (operator, f"layer.{n}.{part}", 100_000)
            for n in (0, 1)
            for part, operator in (("attention", "aten::bmm"), ("output", "aten::addmm"))
        ),
    }
    assert summary.total - summary.unattributed == 410_000


@pytest.mark.parametrize(
    ("new", "kind"), [({"attention": 400}, "aten::bmm"), ({"python": 300}, "Python code")]
)
def test_a_change_is_put_in_its_innermost_module(new, kind):
    change = explained({}, new)
    assert (change.operators[0].module, change.operators[0].type) == ("layer.1.attention", kind)
    assert change.explanation.text.endswith("By module, all of the change is in layer.1.attention.")
    deltas = {row.name: round(row.delta / 10_000) for row in change.explanation.modules}
    assert {name for name, delta in deltas.items() if delta == 30} == {
        "layer",
        "layer.1",
        "layer.1.attention",
    }
    assert [row.name for row in main_modules(change.explanation.modules)] == ["layer.1.attention"]


def test_against_a_side_without_modules_operators_are_matched_by_type():
    change = explained({"marked": False}, {"attention": 400})
    deltas = {row.name: round(row.delta / 10_000) for row in change.operators}
    assert (deltas, change.explanation.modules) == ({"aten::bmm": 30, "aten::addmm": 0, "aten::tanh": 0}, [])
