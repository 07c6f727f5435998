"""The workload that `truetick doctor` times: about a millisecond of arithmetic and cached memory."""

import zlib

_DATA = bytes(index * index % 251 for index in range(2**16))


def run() -> int:
    return sum(len(zlib.compress(_DATA, level)) for level in (1, 6, 9))
