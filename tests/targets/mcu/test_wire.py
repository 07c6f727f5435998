"""The wire's frames, on the host and in the agent's parser."""

import random
import struct
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.boards import AGENT, SOURCES, STRICT
from support.commands import require_program
from truetick.targets.mcu.link import RequestKind
from truetick.targets.mcu.wire import Decoder, Frame, encode

FRAMES = st.builds(Frame, st.integers(0, 255), st.integers(0, 65535), st.binary(max_size=80), st.just(1))
EDGES = [0, 0, 0, 1, 1, 2, 5, 6, 7, 10, 11, 12, 13, 36, 37, 64, 99, 100, 101, 2**31, 2**32 - 64, 2**32 - 1]
REFUSAL = 0xFF


@pytest.fixture(scope="module")
def sanitised(tmp_path_factory):
    """Feeds bytes to the agent under ASan and UBSan, and returns its replies."""
    require_program("gcc", "gcc")
    program = tmp_path_factory.mktemp("sanitised") / "agent"
    flags = [*STRICT, "-g", "-O1", "-fsanitize=address,undefined,bounds-strict", "-fno-sanitize-recover=all"]
    sources = [AGENT / "truetick.c", SOURCES / "on_stdio.c"]
    subprocess.run(["gcc", *flags, f"-I{AGENT}", *sources, "-o", program], check=True)

    def feed(stream):
        # The agent has no heap, and the leak check fails where ptrace is not allowed.
        done = subprocess.run(
            [program], input=stream, capture_output=True, env={"ASAN_OPTIONS": "detect_leaks=0"}
        )
        assert (done.returncode, done.stderr.decode()) == (0, "")
        decoder = Decoder()
        replies = decoder.feed(done.stdout)
        assert (decoder.damaged, decoder.text) == (0, b"")
        return replies

    return feed


def words(*values):
    return struct.pack(f"<{len(values)}I", *values)


def random_request(source, sequence):
    """Well framed, with arguments at the edges of every buffer."""
    payload = words(*source.choices(EDGES, k=4)) + source.randbytes(56)
    length = source.choice([0, 4, 8, 12, 16, 16, 72, source.randrange(73)])
    return Frame(source.randrange(8), sequence, payload[:length])


def damage(source, frame):
    at = source.randrange(1, len(frame) - 1)
    flipped = bytes([frame[at] ^ 1 << source.randrange(8)])
    return source.choice(
        [
            frame[:at],
            frame[at:],
            frame[:at] + frame[at + 1 :],
            frame[:at] + flipped + frame[at + 1 :],
            frame[:-1] + bytes(200) + frame[-1:],
        ]
    )


@given(st.lists(st.tuples(st.text(), FRAMES), max_size=5), st.integers(1, 50))
def test_frames_and_text_come_apart_however_they_arrive(parts, size):
    stream = b"".join(text.encode() + encode(frame) for text, frame in parts)
    decoder = Decoder()
    frames = [frame for at in range(0, len(stream), size) for frame in decoder.feed(stream[at : at + size])]
    assert frames == [frame for _, frame in parts]
    assert decoder.text.decode() == "".join(text for text, _ in parts)


@given(FRAMES, FRAMES, st.data())
def test_a_lost_byte_costs_one_frame_and_puts_none_of_it_in_the_log(first, second, data):
    damaged = bytearray(encode(first))
    del damaged[data.draw(st.integers(0, len(damaged) - 1))]
    decoder = Decoder()
    assert decoder.feed(b"before\n" + damaged + b"\n" + encode(second) + b"after\n") == [second]
    assert decoder.text.split() == [b"before", b"after"]


def test_the_bytes_of_protocol_1_never_change(sanitised):
    hello = bytes.fromhex("c0 01 01 f5 2a 00 c4 3a d5 62 c1")
    assert encode(Frame(RequestKind.HELLO, 10)) == hello
    requests = [
        Frame(RequestKind.TENSOR, 1, words(0)),
        Frame(RequestKind.WRITE, 2, words(0, 98) + b"\xc0\n"),
        Frame(RequestKind.READ, 3, words(0, 97, 3)),
        Frame(RequestKind.RUN, 4, words(1, 1, 1, 9)),
        Frame(RequestKind.EVENTS, 5, words(0, 2)),
    ]
    assert sanitised(hello + b"".join(map(encode, requests))) == [
        Frame(0x81, 10, words(1000, 0, 2**32 - 1, 2, 12, 2, 64) + b"\0\0"),
        Frame(0x82, 1, words(100, 0) + b"in\0uint8\0\0"),
        Frame(0x83, 2),
        Frame(0x84, 3, b"\0\xc0\n"),
        Frame(0x85, 4, words(6, 0, 0, 9)),
        Frame(0x86, 5, b"\2" + words(0x30000000, 7) + b"\1" + words(0x60000000, 7) + b"Outer\0outer\0"),
    ]


def test_the_agent_says_why_it_refuses(sanitised):
    requests = [
        Frame(RequestKind.HELLO, 1, version=2),
        Frame(RequestKind.RUN, 2, words(1, 1, 0, 0)),
        Frame(RequestKind.HELLO, 3),
        Frame(RequestKind.WRITE, 4, words(1, 0) + b"an output"),
        Frame(0x40, 5),
        Frame(0x81, 6),
    ]
    replies = sanitised(b"".join(map(encode, requests)))
    refusals = [(reply.sequence, reply.payload[0]) for reply in replies if reply.kind == REFUSAL]
    assert (refusals, len(replies)) == ([(1, 1), (2, 2), (4, 3), (5, 3)], 5)


@pytest.mark.parametrize("seed", range(3))
def test_the_agent_answers_every_whole_request_and_nothing_else(sanitised, seed):
    source, stream, whole = random.Random(seed), bytearray(encode(Frame(RequestKind.HELLO, 0))), [0]
    for sequence in range(1, 10_000):
        frame = encode(random_request(source, sequence))
        if source.random() < 0.5:
            whole.append(sequence)
            stream += frame
        else:
            # The zeros keep noise from supplying the very byte that a frame lacks.
            stream += (
                damage(source, frame) + bytes(4) + source.randbytes(source.choice([0, 3, 300])) + bytes(4)
            )
    replies = sanitised(bytes(stream))
    assert [reply.sequence for reply in replies] == whole
    assert {reply.kind for reply in replies} == {REFUSAL, *(0x80 | kind for kind in RequestKind)}
