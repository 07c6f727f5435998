"""Other work on the machine: on every core, bursts of arithmetic or of copying, about half of the time."""

import contextlib
import os
import random
import sys
import time

_BURST_SECONDS = 0.2
_COPY_BYTES = 64 * 2**20


@contextlib.contextmanager
def bursty_load(seed):
    from truetick.worker.system import system

    with contextlib.ExitStack() as stack:
        for core in range(os.cpu_count()):
            stack.callback(system.spawn([sys.executable, __file__, f"{seed}.{core}"]).kill)
        time.sleep(0.3)
        yield


def _work(seed):
    chance = random.Random(seed)
    source, target = bytearray(b"x" * _COPY_BYTES), bytearray(_COPY_BYTES)
    while True:
        end, copying = time.monotonic() + chance.expovariate(1 / _BURST_SECONDS), chance.random() < 0.5
        while time.monotonic() < end:
            if copying:
                target[:] = source
            else:
                sum(range(10_000))
        time.sleep(chance.expovariate(1 / _BURST_SECONDS))


if __name__ == "__main__":
    _work(sys.argv[1])
