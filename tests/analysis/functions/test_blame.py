"""Matching functions across sides, and what is said of their changes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.sampling import SYSTEM, WAITING, native, operator, python, samples_of
from truetick.analysis.functions.attribution import FunctionAttribution
from truetick.analysis.functions.explanation import blame
from truetick.analysis.functions.flame import differential_flame
from truetick.analysis.functions.matching import POOL
from truetick.analysis.functions.times import function_times
from truetick.results.comparison import Change

MS = 1e6
RUN, LARGE, SMALL = python("run"), python("large"), python("small")


def compared(old, new, seed=0, **options):
    found = FunctionAttribution(
        samples_of(*old, seed=2 * seed), samples_of(*new, seed=2 * seed + 1, **options)
    )
    ratio = found.summary.total.candidate / found.summary.total.baseline
    verdict = "slower" if ratio > 1 else "faster"
    change = Change(
        workload="w", baseline="a", candidate="b", verdict=verdict, ratio=ratio, low=None, high=None
    )
    return found, blame(found, change)


def rows(found):
    return {row.name: (round(row.baseline / MS), round(row.candidate / MS)) for row in found.functions}


def test_the_function_that_changed_is_blamed_and_not_the_largest():
    old = [(RUN, LARGE, 9 * MS), (RUN, SMALL, MS)]
    new = [(RUN, LARGE, 9 * MS), (RUN, SMALL, 2 * MS)]
    answers = [compared(old, new, seed) for seed in range(60)]
    assert [answer.names for _, answer in answers] == [["small"]] * 60
    assert sum(found.functions[0].low < MS < found.functions[0].high for found, _ in answers) >= 57
    assert answers[0][1].text.endswith("a run, in its own code.")


def test_identical_sides_are_seldom_blamed_even_after_a_false_verdict():
    stacks = [(RUN, python(f"f{number}"), MS) for number in range(8)]
    assert sum(bool(compared(stacks, stacks, seed)[1].names) for seed in range(60)) <= 3


def test_a_change_that_is_everywhere_blames_nothing():
    old, new = ([(python(f"f{number}"), time) for number in range(6)] for time in (MS, 2 * MS))
    _, answer = compared(old, new)
    assert (answer.names, answer.text[:22]) == ([], "No function stands out")


@given(st.lists(st.floats(1, 1e9), min_size=8, max_size=8), st.integers(1, 3))
def test_the_rows_add_up(times, threads):
    paths = [(RUN, LARGE), (RUN, SMALL, native("f")), (RUN, SYSTEM), (WAITING,)]
    old, new = ([(*path, t) for path, t in zip(paths, some, strict=True)] for some in (times[:4], times[4:]))
    found, _ = compared(old, new, threads=threads)
    run = found.summary
    parts = sum(row.delta for row in (*found.functions, run.system, run.waiting, run.unsampled))
    assert parts - run.overlap.delta == pytest.approx(run.total.delta, abs=1e-3)
    functions, run = function_times(samples_of(*new, threads=threads))
    assert sum(f.time for f in functions) + run.system + run.waiting - run.overlap == pytest.approx(run.total)


def test_a_new_routine_is_tied_to_its_operator_and_to_what_it_replaces():
    lrn, conv, powf = operator("LRN"), operator("Conv"), native("powf", "libm")
    old = [(lrn, powf, 3 * MS), (conv, native("0x10-0x74", executes="512-bit", vfmadd=90, add=10), 5 * MS)]
    new = [
        (lrn, native("0x90-0xf4", build="b", executes="128-bit", mulps=50, pand=50), 14 * MS),
        (conv, native("0x20-0x84", build="b", executes="512-bit", vfmadd=91, add=12), 5 * MS),
    ]
    found, answer = compared(old, new)
    assert rows(found) == {"0x90-0xf4": (0, 14), "powf": (3, 0), "0x20-0x84": (5, 5)}
    assert answer.text == (
        "LRN: +11 ms a run, in a new 128-bit routine of lib at 0x90 (+14 ms), which replaces libm's powf "
        "(-3.0 ms)."
    )
    (box, _) = differential_flame(*found.samples)
    assert [(child.name, round(child.width / MS)) for child in box.children] == [
        ("0x90-0xf4", 14),
        ("powf", 3),
    ]


def test_sampling_goes_on_while_what_was_replaced_is_in_doubt():
    lrn = operator("LRN")
    found, answer = compared([(lrn, native("powf"), 3 * MS)], [(lrn, native("own"), 14 * MS)])
    assert answer.is_settled
    found.functions[1].high = MS
    answer = blame(
        found, Change(workload="w", baseline="a", candidate="b", verdict="slower", ratio=4, low=3, high=5)
    )
    assert (answer.names, answer.is_settled, "replaces" in answer.text) == (["own"], False, False)


def test_a_lost_vector_path_is_said():
    old, new = (
        [(RUN, native("dot", build=w, executes=w), t)] for w, t in (("256-bit", MS), ("scalar", 6 * MS))
    )
    assert compared(old, new)[1].text.endswith("in lib's dot, now scalar code instead of 256-bit.")


def test_stripped_routines_that_could_be_each_other_are_pooled():
    old = [(native("0x1-0x2", mul=50, add=50), 4 * MS), (native("0x3-0x4", mul=51, add=50), MS)]
    new = [
        (native(name, build="b", mul=52, add=50), t) for name, t in (("0x3-0x4", 4 * MS), ("0x5-0x6", 3 * MS))
    ]
    assert rows(compared(old, new)[0]) == {POOL: (5, 7)}


def test_a_stripped_routine_never_takes_the_name_of_one_like_it():
    old, new = [(native("dot", mul=50), MS)], [(native("0x1-0x2", build="b", mul=50), 2 * MS)]
    assert rows(compared(old, new)[0]) == {POOL: (1, 2)}


def test_in_one_build_an_address_is_a_name():
    old, new = ([(native("0x1-0x2", mul=5), MS), (native("0x3-0x4", mul=5), t)] for t in (MS, 3 * MS))
    assert rows(compared(old, new)[0]) == {"0x3-0x4": (1, 3), "0x1-0x2": (1, 1)}


def test_files_of_different_names_are_matched_by_their_functions():
    old, new = (
        [(python("large", file), 5 * MS), (python("small", file), time)]
        for file, time in (("old.py", MS), ("new.py", 2 * MS))
    )
    assert rows(compared(old, new)[0]) == {"small": (1, 2), "large": (5, 5)}


def test_waiting_is_placed_in_the_function_that_waits():
    old, new = ([(RUN, LARGE, 5 * MS), (RUN, python("fetch"), WAITING, time)] for time in (MS, 3 * MS))
    assert compared(old, new)[1].text == "fetch (app.py): +2.0 ms a run, in waiting (sleep, I/O or a lock)."


def test_the_same_work_on_more_threads_blames_no_function():
    stacks = [(RUN, LARGE, 8 * MS)]
    assert compared(stacks, stacks, threads=2)[1].text.endswith("more of the work ran in parallel.")


@pytest.mark.parametrize(("other", "is_said"), [(native("helper"), True), (python("helper"), False)])
def test_an_operators_width_is_that_of_its_main_code(other, is_said):
    gemm = operator("Gemm")
    old = [(gemm, native("wide", executes="512-bit"), MS), (gemm, other, MS / 2)]
    new = [
        (gemm, native("wide", executes="512-bit"), MS / 2),
        (gemm, native("pad"), MS),
        (gemm, other, 9 * MS),
    ]
    assert ("was 512-bit, and is now scalar" in compared(old, new)[1].text) == is_said
