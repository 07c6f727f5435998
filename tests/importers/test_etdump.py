import gzip
import pickle

import pytest

from support.commands import codes
from support.recordings import (
    LOADING,
    EtEvent,
    board_log,
    delegated_run,
    etdump,
    etrecord,
    message,
    read,
    rows,
    warm_dump,
)
from truetick import UsageError

CONV, POOL = "Convolution (NHWC, F32) IGEMM #1", "Max Pooling (NHWC, F32) #1"
WARM_ROWS = {CONV: 6000, POOL: 2000, "_softmax.out @1": 1000}


def one_call(*inside, length=10_000):
    return etdump(
        [
            [
                *inside,
                EtEvent("DELEGATE_CALL", 500, 500 + length),
                EtEvent("Method::execute", 500, 500 + length),
            ]
        ]
    )


def durations(*given):
    """As a backend that starts every event at zero reports them."""
    return [EtEvent(name, 0, value, 0, True) for name, value in given]


def test_nested_time_counts_once_and_the_remainder_is_split():
    summary = (result := read(warm_dump())).summary
    assert rows(result) == WARM_ROWS
    assert (summary.runs, summary.total, summary.overlap) == (3, 9400, 0)
    assert (summary.unattributed, summary.before, summary.between, summary.after) == (400, 150, 180, 70)
    (call,) = summary.remainders
    assert (call.name, call.total, call.before, call.between, call.after) == (
        "DELEGATE_CALL @0",
        8250,
        100,
        0,
        150,
    )
    assert result.trace.skipped == {"of loading the model": 2}


def test_set_up_in_the_first_call_is_named_and_that_run_reported_apart():
    result = read(warm_dump())
    assert result.summary.first_run == 17_450
    assert "50% of run 1's delegate call" in message(result, "first-run-setup")


def test_a_single_run_says_that_set_up_is_likely_and_how_to_confirm_it():
    text = message(read(etdump([LOADING, delegated_run(1000, setup=8150)])), "first-run-setup")
    assert "likely cause" in text
    assert "record several runs" in text


def test_time_that_every_run_spends_before_its_operators_is_not_called_set_up():
    result = read(etdump([delegated_run(100_000 * n, setup=8150) for n in range(1, 4)]))
    assert (codes(result), result.summary.runs) == (["unattributed-time"], 3)


def test_the_tick_rate_is_assumed_aloud_or_given():
    assert "assumed to be 1 GHz" in read(warm_dump()).subject.notes[0]
    given = read(warm_dump(), tick_rate="80MHz")
    assert given.summary.total == 9400 * 12.5
    assert given.subject.notes == ["Ticks are converted to time at 80 MHz (--tick-rate)."]


@pytest.mark.parametrize("width", [None, 76])
def test_a_dump_in_a_boards_log_stays_in_ticks(width):
    result = read(board_log(warm_dump(), width).replace("\n", "\r\n"))
    assert (result.summary.unit, rows(result)) == ("ticks", WARM_ROWS)
    assert "unknown-tick-rate" in codes(result)


@pytest.mark.parametrize("options", [{"prefixed": False}, {"events_field": 2}])
def test_the_python_serializer_and_the_first_release_are_read(options):
    assert rows(read(gzip.compress(etdump([delegated_run(1000)], **options)))) == WARM_ROWS


def test_an_operator_that_lasts_no_tick_is_not_put_inside_its_neighbour():
    result = read(etdump([delegated_run(1000, conv=0), delegated_run(50_000)]))
    assert rows(result) == WARM_ROWS | {CONV: 3000}
    assert {o.parent for o in result.summary.operators} == {"DELEGATE_CALL @0", None}


def test_equal_labels_in_two_calls_are_two_operators():
    block = [
        *(EtEvent("Add #1", 10, 40, 0, True), EtEvent("DELEGATE_CALL", 10, 50, 0)),
        *(EtEvent("Add #1", 60, 80, 1, True), EtEvent("DELEGATE_CALL", 60, 90, 1)),
        EtEvent("Method::execute", 0, 100),
    ]
    assert rows(read(etdump([block]))) == {"Add #1 @0": 30, "Add #1 @1": 20}


@pytest.mark.parametrize(("conv", "pool"), [(6_000_000, 2_000_000), (6, 2)])
def test_children_that_fit_only_in_another_unit_are_converted(conv, pool):
    result = read(one_call(*durations(("conv", conv), ("pool", pool))))
    assert rows(result) == {"conv": 6000, "pool": 2000}
    assert "1,000" in message(result, "unit-mismatch")


def test_children_that_fit_in_no_unit_leave_the_call_as_one_row():
    result = read(one_call(*durations(("conv", 30_000), ("pool", 20_000))))
    assert rows(result) == {"DELEGATE_CALL @0": 10_000}
    assert codes(result) == ["totals-disagree"]
    assert result.trace.skipped == {"that do not fit their delegate call": 2}


def test_bytes_counts_and_summaries_are_not_operators():
    given = [("conv (us)", 7), ("Memory (bytes)", 4096), ("Threads (count)", 4), ("Execute time (us)", 9)]
    result = read(one_call(*durations(*given)))
    assert rows(result) == {"conv (us)": 7000}
    assert sum(result.trace.skipped.values()) == 3


def test_shaders_on_the_gpus_clock_overlap_the_hosts_events():
    host, shader = EtEvent("ETVK_EXECUTE", 600, 10_400, 0, True), EtEvent(7, 10**12, 10**12 + 9000)
    result = read(one_call(host, shader))
    assert rows(result) == {"ETVK_EXECUTE": 9800, "delegate event 7": 9000}
    assert (result.summary.total, result.summary.overlap) == (10_000, 8900)


@pytest.mark.parametrize("into", [20, 3000, 8320, 9390])
def test_a_32_bit_counter_may_wrap_anywhere_in_a_run(into):
    run = [e._replace(start=e.start % 2**32, end=e.end % 2**32) for e in delegated_run(2**32 - into)]
    result = read(etdump([run]))
    assert (rows(result), result.summary.total) == (WARM_ROWS, 9400)
    # No nanosecond clock wraps there, so the rate is not assumed.
    assert codes(result) == ["counter-wrap", "unknown-tick-rate"]


@pytest.mark.parametrize("constant", [0, 11223344])
def test_a_clock_that_stands_still_is_dead(constant):
    run = [event._replace(start=constant, end=constant) for event in delegated_run(0)]
    assert codes(read(etdump([run, run]))) == ["dead-clock"]


def test_an_unfinished_run_and_allocations_are_counted_and_left_out():
    result = read(etdump([[None, *delegated_run(1000)], delegated_run(50_000)[:3]]))
    assert (result.summary.runs, codes(result)) == (1, ["truncated-trace"])
    assert result.trace.skipped == {"that record memory or values, not time": 1, "outside any run": 3}


def test_runs_of_two_methods_are_not_averaged_in_silence():
    other = [EtEvent("native_call_add.out", 60_010, 60_050), EtEvent("Method::execute", 60_000, 60_100)]
    assert "mixed-runs" in codes(read(etdump([delegated_run(1000), other])))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (etdump([delegated_run(0)], version=1), "newer version"),
        (warm_dump().replace(b"ED00", b"ED01"), "newer version"),
        (warm_dump()[:-40], "cut off"),
        (warm_dump()[:4] + b"\x00\x00\xff\x00" + warm_dump()[8:], "points outside itself"),
        (warm_dump()[:4] + b"\xff\xff\xff\x7f" + warm_dump()[8:], "points outside itself"),
        (etdump([LOADING]), "no complete run"),
        (board_log(warm_dump())[:300], "cut off"),
        (board_log(warm_dump()) * 2, "2 ETDumps"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_bad_dump_is_refused(content, words):
    with pytest.raises(UsageError, match=words):
        read(content)


class Trap:
    def __reduce__(self):
        return open, ("unpickled", "w")


NODES = [
    (1, "convolution", "stem", "Conv2d"),
    (2, "max_pool2d", "pool", "MaxPool2d"),
    (3, "_softmax", "head", "Softmax"),
    (3, "view_copy", "head", "Softmax"),
]


def test_an_etrecord_names_the_layers_and_its_pickles_stay_shut(folder):
    pickles = {"reference_outputs": pickle.dumps(Trap()), "exported_program_state_dict": pickle.dumps(Trap())}
    (folder / "record").write_bytes(etrecord({0: [1, 2], 1: 3}, NODES, [0], pickles))
    result = read(warm_dump(), etrecord="record")
    assert [operator.source for operator in result.summary.operators] == [None, None, "head (Softmax)"]
    assert "DELEGATE_CALL @0 is XnnpackBackend, for stem (Conv2d), pool (MaxPool2d)." in result.subject.notes
    assert not (folder / "unpickled").exists()


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (etrecord({0: 1, 1: 3}, NODES), "a different model"),
        (etrecord({0: 1, 1: 2}, NODES, [0]), "a different model"),
        (etrecord({0: 1} | dict.fromkeys(range(1, 9), 3), NODES, [0]), "a different model"),
        (etrecord({0: 1, 1: 3}, NODES, [0])[:-30], "not a whole ETRecord"),
        (etrecord({0: "one"}, NODES), "not a whole ETRecord"),
    ],
    ids=range(5),
)
def test_a_wrong_etrecord_is_refused(folder, record, words):
    (folder / "record").write_bytes(record)
    with pytest.raises(UsageError, match=words):
        read(warm_dump(), etrecord="record")
