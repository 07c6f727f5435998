"""The host and the real agent, in virtual time: what a counter or a line can do wrong."""

import ctypes
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import truetick
from support.boards import all_series
from support.commands import codes
from support.virtual_board import Tensor, VirtualBoard, load_agent
from truetick.analysis.samples.counters import unwrap
from truetick.errors import UsageError, WorkloadError
from truetick.results.clock import Clock
from truetick.results.readings import samples
from truetick.targets.mcu import agent, counter_guard, counter_probes, link, serial_port
from truetick.targets.mcu.wire import Frame, encode

ON = "serial:virtual"
SYSTICK = {"hz": 25_000_000, "modulus": 2**24, "down": True}
NARROW = {"hz": 25_000_000, "modulus": 2**16}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return load_agent(tmp_path_factory.mktemp("agent"))


@pytest.fixture
def plug_in(library, monkeypatch):
    def plug(*arguments, **options):
        board = VirtualBoard(library, *arguments, **options)
        for module in (agent, counter_guard, counter_probes, link):
            monkeypatch.setattr(module, "time", board)
        monkeypatch.setattr(serial_port, "SerialLink", lambda *_: board)
        monkeypatch.setattr(serial_port.SerialLauncher, "now", lambda _: board.now())
        return board

    return plug


def bench(runs=20, **settings):
    return truetick.bench(on=ON, runs=runs, **settings)


def assert_all_take(result, seconds, slack_ns=300):
    assert (result.summary.min, result.summary.max) == pytest.approx((seconds * 1e9,) * 2, abs=slack_ns)


def message(result, code):
    return next(finding.message for finding in result.findings if finding.code == code)


def test_a_30_ms_model_at_80_mhz_survives_the_wrap_of_32_bits(plug_in):
    board = plug_in(0.0304114625)
    deliver = board.write
    board.write = lambda data: (board.runs > 1900 and board.wrap_in(0.02), deliver(data))
    result = bench(2000)
    assert any(end < start for s in all_series(result) for start, end in zip(s.starts, s.ends, strict=True))
    assert result.summary.count == 2000
    assert_all_take(result, 0.0304114625)
    assert codes(result) == []
    assert (
        "The rate of the counter 'timer' agrees with the host's clock to within 3%." in result.subject.notes
    )


@given(
    modulus=st.integers(2, 2**32),
    direction=st.sampled_from(["up", "down"]),
    steps=st.lists(st.integers(0, 2**40), min_size=1, max_size=8),
    first_count=st.integers(2**32 - 5, 2**32 - 1),
    counted=st.booleans(),
)
def test_unwrapping_gives_back_any_time_line(modulus, direction, steps, first_count, counted):
    steps = [step % (modulus * 1000 if counted else modulus) for step in steps]
    true = [sum(steps[: index + 1]) for index in range(len(steps))]
    readings = [t % modulus if direction == "up" else modulus - 1 - t % modulus for t in true]
    overflows = [(first_count + t // modulus) % 2**32 for t in true] if counted else None
    line = unwrap(Clock(name="c", modulus=modulus, direction=direction), readings, overflows)
    assert (line.ticks, line.repaired) == ([t - true[0] for t in true], False)


def test_a_late_overflow_count_is_repaired_once():
    line = unwrap(Clock(name="c", modulus=100), [90, 5, 20], [0, 0, 1])
    assert (line.ticks, line.repaired) == ([0, 15, 30], True)


def test_a_rational_rate_and_a_modulus_that_is_no_power_of_two(plug_in):
    board = plug_in(0.25, hz=1000, modulus=3001)
    board.config.counter.hz, board.config.counter.divider = 7000, 7
    result = bench()
    assert result.subject.clocks[0].rate == (7000, 7)
    assert_all_take(result, 0.25, slack_ns=1e6)


@pytest.mark.parametrize(("counter", "seconds"), [(SYSTICK, 1.5), (NARROW, 0.03)])
def test_an_overflow_count_makes_long_runs_exact(plug_in, counter, seconds):
    plug_in(seconds, overflows=True, **counter)
    result = bench()
    assert_all_take(result, seconds)
    assert codes(result) == []


@pytest.mark.parametrize("delay", [0.001, 0.1])
@pytest.mark.parametrize("events", [2, 64])
@pytest.mark.parametrize(
    ("counter", "seconds"), [(SYSTICK, 0.68), (SYSTICK, 1.5), (NARROW, 0.0027), (NARROW, 0.03), ({}, 55)]
)
def test_without_one_they_are_refused(plug_in, counter, seconds, events, delay):
    plug_in(seconds, events=events, delay=delay, **counter)
    with pytest.raises(
        WorkloadError, match=r"counter-wrap: a run takes about .* Give the counter an overflow count"
    ):
        bench(timeout=600)


@pytest.mark.parametrize(("counter", "seconds"), [(SYSTICK, 0.64), (NARROW, 0.0026)])
def test_a_run_just_under_a_period_is_exact(plug_in, counter, seconds):
    plug_in(seconds, **counter)
    result = bench()
    assert result.summary.count == 20
    assert_all_take(result, seconds)


def test_a_narrow_counter_says_what_could_not_be_checked(plug_in):
    plug_in(0.001, **NARROW)
    result = bench()
    assert codes(result) == ["counter-wrap"]
    assert "A rare longer run would be under-reported" in message(result, "counter-wrap")
    assert any("was not verified" in note for note in result.subject.notes)


def test_on_a_narrow_counter_neither_the_first_run_nor_a_plainly_long_one_reads_short(plug_in):
    board = plug_in(work=lambda b: b.sleep({1: 0.1, 700: 1.0}.get(b.runs, 0.001)), **NARROW)
    result = bench(800)
    assert board.runs > 700
    assert (result.summary.first_run, result.summary.count) == (None, 800)
    assert any(series.corrections for series in all_series(result))
    assert_all_take(result, 0.001)


@pytest.mark.parametrize("overflows", [False, True])
def test_one_run_that_loses_periods_is_set_aside(plug_in, overflows):
    plug_in(work=lambda b: b.masked(1.5 if b.runs == 60 else 0.03), overflows=overflows, **SYSTICK)
    result = bench(100)
    assert codes(result) == ["counter-wrap"]
    assert result.summary.count == 100
    assert any(series.corrections for series in all_series(result))
    assert_all_take(result, 0.03)


def test_many_such_runs_are_refused_since_the_rest_would_be_biased(plug_in):
    plug_in(work=lambda b: b.sleep(0.7 if b.runs > 40 and b.runs % 2 else 0.03), **SYSTICK)
    with pytest.raises(WorkloadError, match="counter-wrap"):
        bench(200)


@pytest.mark.parametrize(("counter", "seconds"), [(SYSTICK, 1.5), (NARROW, 0.03)])
def test_an_overflow_count_that_masked_interrupts_starve_is_refused(plug_in, counter, seconds):
    plug_in(work=lambda board: board.masked(seconds), overflows=True, **counter)
    with pytest.raises(WorkloadError, match=r"counter-wrap: .* Leave interrupts enabled"):
        bench()


@pytest.mark.parametrize("overflows", [False, True])
@pytest.mark.parametrize("true_mhz", [0.8, 64, 76, 84, 160, 800])
def test_a_wrong_rate_is_named_with_the_true_one(plug_in, true_mhz, overflows):
    board = plug_in(hz=round(true_mhz * 1e6), overflows=overflows, delay=0.02)
    board.config.counter.hz = 80_000_000
    result = bench()
    assert codes(result) == ["clock-mismatch"]
    assert f"about {true_mhz:g} MHz, not the 80 MHz declared" in message(result, "clock-mismatch")
    assert board.now() < 40


@pytest.mark.parametrize("delay", [0.001, 0.15])
@pytest.mark.parametrize("error", [0.98, 1.02])
def test_a_slow_link_and_a_cheap_oscillator_raise_no_alarm(plug_in, error, delay):
    board = plug_in(hz=round(25e6 * error), modulus=2**24, overflows=True, delay=delay)
    board.config.counter.hz = 25_000_000
    assert codes(bench()) == []


def test_a_coarse_counter_is_not_dead_and_is_read_in_batches(plug_in):
    plug_in(0.002, hz=100, delay=0.0001)
    result = bench(5)
    assert result.summary.batch > 100
    assert_all_take(result, 0.002, slack_ns=20_000)


@pytest.mark.parametrize(
    ("board", "said"),
    [
        ({"counts_down": True}, "Correct counter.counts_down"),
        ({"hz": 32768, "counts_down": True}, "counter.counts_down"),
        ({"top": 0xFFFF}, "above its declared top"),
        ({"modulus": 2**20, "top": 2**32 - 1}, "narrower than declared"),
        ({"work": lambda board: -5 if board.runs > 30 else board.sleep(0.03)}, "`run` failed with -5"),
    ],
)
def test_firmware_that_cannot_be_measured_is_refused(plug_in, board, said):
    plug_in(**board)
    with pytest.raises(WorkloadError, match=said):
        bench(50)


def test_a_dead_clock_exits_with_3(plug_in, cli):
    plug_in().hz = 0
    outcome = cli("bench", "--on", ON)
    assert (outcome.status, outcome.out) == (3, "")
    assert "dead-clock" in outcome.err


def test_a_counter_that_the_flashing_tool_stopped_is_started_when_the_host_connects(plug_in):
    plug_in(start=lambda board: board.tick_at(80_000_000)).tick_at(0)
    assert_all_take(bench(), 0.03)


@pytest.mark.parametrize(("hz", "said"), [(0, "dead-clock"), (20_000_000, "clock-mismatch: .* at first")])
def test_a_counter_that_stops_or_slows_later_is_refused(plug_in, hz, said):
    plug_in(work=lambda board: (board.runs == 60 and board.tick_at(hz), board.sleep(0.03))[1])
    with pytest.raises(WorkloadError, match=said) as refusal:
        bench(100)
    assert refusal.value.result.summary.min > 0


@pytest.mark.parametrize(("old_mhz", "new_mhz"), [(80, 160), (80, 40), (40, 160), (160, 160)])
def test_sides_are_compared_only_if_their_clocks_run_alike(
    plug_in, cli, folder, monkeypatch, old_mhz, new_mhz
):
    board = plug_in()
    for name in ("old.hex", "new.hex"):
        (folder / name).write_text(name)

    def flash(command, *_):
        board.tick_at((new_mhz if "new.hex" in command else old_mhz) * 10**6)
        board.boot()

    monkeypatch.setattr(serial_port, "flash", flash)
    outcome = cli("compare", "old.hex", "new.hex", "--on", ON, "--flash", "{image}", "--runs", 6, "--json")
    if old_mhz == new_mhz:
        assert outcome.json["summary"]["comparisons"][0]["ratio"] == pytest.approx(1, abs=1e-4)
    else:
        assert (outcome.status, outcome.out) == (3, "")
        assert f"about {new_mhz} MHz" in outcome.err


def test_hooks_in_before_each_are_no_part_of_a_profile(plug_in):
    plug_in(work=two_operators, before_each=lambda board: board.operator(b"Resize", None, 0.001))
    assert {o.name for o in truetick.profile(on=ON, runs=5).summary.operators} == {"conv", "Relu_1"}


def test_a_config_without_a_rate_is_refused(plug_in):
    plug_in().config.counter.hz = 0
    with pytest.raises(UsageError, match=r"no usable counter\.hz"):
        bench()


def test_before_each_precedes_every_run_and_is_in_no_sample(plug_in):
    prepared = []

    def prepare(board):
        prepared.append(board.runs)
        board.sleep(0.002)

    board = plug_in(0.00001, before_each=prepare)
    result = bench()
    assert set(prepared) >= set(range(board.runs))
    assert (result.summary.batch, codes(result)) == (1, [])
    assert_all_take(result, 0.00001)


def two_operators(board):
    board.operator(b"Conv", b"conv", 0.02)
    board.operator(b"Relu", None, 0.01)


@pytest.mark.parametrize("counter", [{}, SYSTICK | {"overflows": True}])
def test_lost_bytes_cost_nothing_but_time(plug_in, counter):
    board = plug_in(work=two_operators, loss=0.02, **counter)
    result = bench(200)
    assert board.lost_bytes > 100
    assert result.summary.count == 200
    assert_all_take(result, 0.03, slack_ns=1200)
    operators = truetick.profile(on=ON, runs=20).summary.operators
    assert {o.name: round(o.time / 1e4) for o in operators} == {"conv": 2000, "Relu_1": 1000}


def test_a_lost_reply_does_not_repeat_the_runs(plug_in):
    board = plug_in(loss=0.03)
    host = agent.Agent(board, 60)
    host.greet(60)
    for _ in range(30):
        host.run(2, 3)
    assert board.runs == 180


def test_prints_share_the_line_and_reach_the_log(plug_in):
    board = plug_in(work=lambda board: (board.print("température 21°\r\n".encode()), board.sleep(0.03))[1])
    host = agent.Agent(board, 60)
    host.greet(1)
    assert len(host.run(2, 1).stamps) == 4
    assert host.exchange.take_text() == "température 21°\n" * 2


def test_a_board_that_starts_late_is_waited_for(plug_in):
    plug_in().deaf_until = 4
    assert bench().summary.count == 20
    plug_in().deaf_until = 20
    assert bench(option={"boot": "30s"}).summary.count == 20


def test_a_host_that_comes_late_joins_in_the_middle_of_a_frame(plug_in):
    board = plug_in()
    bench(1)
    board.print(encode(Frame(0x85, 9, bytes(16)))[:-6])
    board.write(encode(Frame(5, 9, bytes(16)))[:-6])
    result = bench()
    assert result.summary.count == 20
    assert "The board was not restarted, so its first run was not a cold start." in result.subject.notes


@pytest.mark.parametrize("fatal_run", [1, 3, 40])
def test_after_a_reset_the_inputs_are_sent_again_and_the_runs_retaken(plug_in, fatal_run):
    data, seen = (ctypes.c_uint8 * 100)(), set()

    def work(board):
        if not board._dying:
            seen.add(bytes(data))
        board.sleep(0.03)
        if board.runs == fatal_run:
            ctypes.memset(data, 0, 100)
            board.reset()

    plug_in(work=work, tensors=[Tensor(b"x", b"uint8", b"10x10", ctypes.addressof(data), 100)])
    values = np.arange(156, 256, dtype=np.uint8).reshape(10, 10)
    result = bench(50, input={"x": values})
    assert (result.summary.count, codes(result)) == (50, ["board-reset"])
    assert_all_take(result, 0.03)
    assert seen == {values.tobytes()}


def test_a_board_that_always_resets_is_given_up_with_its_last_words(plug_in):
    plug_in(work=lambda board: (board.print(b"HardFault\n"), board.reset())[1])
    with pytest.raises(WorkloadError, match=r"(?s)restarted 3 times in a row.*HardFault"):
        bench()


def test_what_a_board_prints_cannot_drive_the_terminal(plug_in, cli):
    plug_in(work=lambda board: (board.print(b"\x1b[2J\x1b]0;title\x07 assertion failed in conv.c\n"), -1)[1])
    outcome = cli("bench", "--on", ON)
    assert "assertion failed in conv.c" in outcome.err
    assert not set(outcome.err) & set("\x1b\x07")


def test_a_folder_of_inputs_is_cycled_through(plug_in, folder):
    data = (ctypes.c_uint8 * 1)()
    tensor = Tensor(b"x", b"uint8", None, ctypes.addressof(data), 1)
    plug_in(work=lambda board: board.sleep(data[0] / 100), tensors=[tensor])
    for value in (2, 3):
        np.save(folder / f"{value}.npy", np.array([value], np.uint8))
    result = bench(input={"x": str(folder)})
    times = [t for series in all_series(result) for t in samples(series, result.subject.clocks)]
    assert sorted(round(time / 1e7) for time in times) == [2] * 10 + [3] * 10


@pytest.mark.parametrize(("dtype", "shape"), [(b"float32", b"3x3"), (b"float", None), (b"int", None)])
def test_a_tensor_that_contradicts_itself_or_hides_its_width_is_refused(plug_in, dtype, shape):
    data = (ctypes.c_uint8 * 16)()
    plug_in(tensors=[Tensor(b"x", dtype, shape, ctypes.addressof(data), 16)])
    with pytest.raises(UsageError, match="Correct its truetick_tensor"):
        bench()


def test_a_full_event_buffer_stops_a_profile_but_not_a_bench(plug_in):
    plug_in(work=two_operators, events=5)
    assert bench().summary.count == 20
    with pytest.raises(WorkloadError, match="the event buffer is full: a profiled run records 6 events"):
        truetick.profile(on=ON)


def test_hooks_that_do_not_pair_are_refused(plug_in):
    plug_in(work=lambda board: (board.agent.truetick_begin(b"Conv", b"conv"), board.sleep(0.03))[1])
    with pytest.raises(WorkloadError, match="'conv' begins and never ends"):
        truetick.profile(on=ON)


def test_a_silent_board_is_named_within_seconds(plug_in):
    board = plug_in()
    board.deaf_until = 1000
    with pytest.raises(WorkloadError, match="agent in the firmware did not answer within 5 s"):
        bench()
    assert board.now() < 6


@pytest.mark.parametrize("noise", [b"\x00\x80\xf8\xe0\xfe", b"\xc0\x00\xc0\x80"])
def test_noise_points_to_the_baud_rate(plug_in, noise):
    board = plug_in()
    board.write = lambda _: board.print(noise)
    with pytest.raises(WorkloadError, match="Check the baud rate"):
        bench()


def test_another_protocol_version_is_named(plug_in):
    board = plug_in()

    def refuse(request):
        (frame,) = link.Decoder().feed(request)
        board.print(encode(Frame(0xFF, frame.sequence, struct.pack("<I", 1), version=2)))

    board.write = refuse
    with pytest.raises(UsageError, match="speaks protocol 2, and this truetick speaks 1"):
        bench()


def test_a_flash_that_leaves_the_old_firmware_running_is_caught(plug_in, folder):
    plug_in()
    (folder / "image.hex").write_text(":00000001FF\n")
    with pytest.raises(WorkloadError, match="had not restarted 5 s after --flash"):
        truetick.bench("image.hex", on=ON, flash="true {image}", runs=5)
