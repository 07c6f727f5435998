"""The kernel's records."""

import struct

from hypothesis import given
from hypothesis import strategies as st

from truetick.worker.system.base import Mapped, Sampled, Started, Switched
from truetick.worker.system.perf_events import parse


def record(kind, body, flags=0):
    return struct.pack("=IHH", kind, flags, 8 + len(body)) + body


def ending(time):
    return struct.pack("=IIQ", 7, 7, time)


RECORDS = [
    (record(7, struct.pack("=IIIIQ", 7, 6, 7, 6, 1) + ending(1)), [Started(1, 7, 6, "")]),
    (record(7, struct.pack("=IIIIQ", 7, 7, 8, 7, 1) + ending(1)), []),  # A thread.
    (record(3, struct.pack("=II8s", 7, 7, b"gzip") + ending(2), 0x2000), [Started(2, 7, None, "gzip")]),
    (record(3, struct.pack("=II8s", 7, 7, b"renamed") + ending(2)), []),
    (
        record(1, struct.pack("=IIQQQ8s", 7, 7, 100, 50, 8, b"/a b") + ending(3)),
        [Mapped(3, 7, 100, 150, 8, "/a b")],
    ),
    (
        record(9, struct.pack("=QIIQQ3Q", 110, 7, 8, 4, 3, 2**64 - 512, 110, 140)),
        [Sampled(4, 7, 8, [110, 140])],
    ),
    (record(2, struct.pack("=QQ", 1, 9) + ending(5)), []),
    (record(14, ending(6), 0x6000), [Switched(6, 7, 7, "ready")]),
    (record(14, ending(6), 0x2000), [Switched(6, 7, 7, "idle")]),
    (record(4, struct.pack("=IIIIQ", 7, 6, 8, 6, 6) + ending(6)), [Switched(6, 7, 8, "idle")]),
    (record(14, ending(7)), [Switched(7, 7, 7, "running")]),
]


@given(st.lists(st.sampled_from(RECORDS), max_size=8), st.integers(0, 31))
def test_every_whole_record_is_read_and_one_that_is_cut_off_is_not(records, cut):
    data = b"".join(content for content, _ in records) + RECORDS[5][0][:cut]
    assert list(parse(data)) == [event for _, events in records for event in events]
