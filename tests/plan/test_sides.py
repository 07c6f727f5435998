import pytest
from hypothesis import given
from hypothesis import strategies as st

from truetick.errors import UsageError
from truetick.plan.choices import flatten
from truetick.plan.sides import comparison_groups


def groups(workloads=("m.onnx",), vary=None, side=None, **common):
    return comparison_groups(list(workloads), flatten(common), vary, side)


def test_repeated_vary_is_a_grid_for_each_workload():
    first, second = groups(["a.onnx", "b.onnx"], ["threads=1,2", "option.optimization=off,all"])
    assert [request.label for request in first] == [
        f"threads={n} optimization={o}" for n in "12" for o in ("off", "all")
    ]
    assert (second[3].source, second[3].settings.threads, second[3].settings.option) == (
        "b.onnx",
        2,
        {"optimization": "all"},
    )


@pytest.mark.parametrize("vary", ["onnxruntime==1.20.1,1.21.0", {"onnxruntime": ["1.20.1", "1.21.0"]}])
def test_a_varied_package_replaces_the_common_one_and_keeps_the_rest(vary):
    (group,) = groups(vary=vary, with_=["ONNXRuntime==1.0", "numpy<2"])
    assert [request.settings.with_ for request in group] == [
        [f"onnxruntime=={v}", "numpy<2"] for v in ("1.20.1", "1.21.0")
    ]


def test_sides_take_several_settings_and_quoted_values():
    ((plain, other),) = groups(side=["", "threads=2 env.FLAGS='-a -b' numpy==1.26.4"], threads=1)
    assert (plain.label, plain.settings.threads) == ("defaults", 1)
    assert (other.settings.threads, other.settings.env, other.settings.with_) == (
        2,
        {"FLAGS": "-a -b"},
        ["numpy==1.26.4"],
    )


def test_commas_in_brackets_belong_to_the_value():
    (group,) = groups(["f.py:run"], "arg.size=(1,2),[3, 4]")
    assert [request.settings.arg["size"] for request in group] == ["(1,2)", "[3, 4]"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "compare needs two"),
        ({"vary": "threads=1"}, "compare needs two"),
        ({"vary": "thread=1,2"}, "Did you mean 'threads'"),
        ({"vary": "threads=1,x"}, "whole number"),
        ({"vary": "threads==1,2"}, "one equals sign"),
        ({"vary": "onnxruntime=1.20.1,1.21.0"}, "write onnxruntime==1.20.1,1.21.0"),
        ({"vary": "option=a,b"}, "needs a name"),
        ({"vary": ["threads=1,2", "threads=3,4"]}, "varied twice"),
        ({"side": ["a='", "b"]}, "cannot be parsed"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(UsageError, match=message):
        groups(**options)


@given(
    st.sampled_from(["threads", "dim.n", "shape.x", "cpus", "pause", "with", "input", "", "x="]),
    st.text("012x,-=. '(s", max_size=9),
)
def test_any_vary_gives_sides_or_a_clear_error(key, values):
    try:
        (group,) = groups(vary=f"{key}={values}")
    except UsageError:
        return
    assert len({request.label for request in group}) == len(group) >= 2
