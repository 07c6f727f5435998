"""What machine code executes: which instructions, and on vectors of what width."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any

import capstone

_MODES = {
    "EM_X86_64": (capstone.CS_ARCH_X86, capstone.CS_MODE_64),
    "EM_AARCH64": (capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM),
}
#: push rbp, and soon mov rbp, rsp; or mov x29, sp.
_PROLOGUES = {
    "EM_X86_64": re.compile(rb"(?s)(\xf3\x0f\x1e\xfa)?\x55.{0,16}?\x48\x89\xe5"),
    "EM_AARCH64": re.compile(rb"(?s)(....){0,6}?\xfd\x03\x00\x91"),
}
PROLOGUE_BYTES = 32
#: Of the code that follows a sampled address.
WINDOW_BYTES, _WINDOW = 96, 12
#: A width names a function when this much of what it executes has it.
_ENOUGH = 0.15
#: Widest first.
_WIDTHS = {
    "512-bit": re.compile(r"\bzmm"),
    "256-bit": re.compile(r"\bymm"),
    "SVE": re.compile(r"\bz\d+\."),
    "128-bit": re.compile(r"\bxmm|\bq\d|\bv\d+\.(16b|8h|4s|2d)"),
    "64-bit": re.compile(r"\bv\d+\.(8b|4h|2s)"),
}
#: They use one lane of a vector register.
_ONE_LANE = re.compile(r"^(?!v?p).*s[sdh]$|^v?cvtt?(s[sdh]2|u?si2)|^v?mov[dqw]$|^v?p(insr|extr)")
#: Scalar code copies, clears and masks whole registers too.
_EITHER = re.compile(r"^v?(mov([au]p[sd]|dq[au])?|p?xor|(and|andn|or|xor|blendv)p[sd]|movi|nop)$")
_BRANCH = re.compile(r"(j\w+|b|b\.\w+|[ct]bn?z) (.*, )?#?(?P<to>0x[0-9a-f]+|\d)")
_ENDS_A_PATH = ("ret", "jmp", "b", "br")


def keeps_frame_pointer(machine: str, start: bytes) -> bool:
    """Only then can the caller that the kernel found for it be believed."""
    return machine in _PROLOGUES and bool(_PROLOGUES[machine].match(start))


def count_mnemonics(machine: str, code: bytes) -> dict[str, int]:
    return dict(Counter(mnemonic for mnemonic, _ in _decoded(machine, code)).most_common())


def width_of(machine: str, read: Callable[[int], bytes], hits: Iterable[tuple[int, float]]) -> str | None:
    """`hits` has each sampled address and the time spent there. `read` gives the code from an address on."""
    weights: dict[str, float] = dict.fromkeys([*_WIDTHS, "scalar"], 0)
    for address, time in hits:
        widths = []
        for mnemonic, operands in islice(_likely_path(machine, read, address), _WINDOW):
            if not _EITHER.match(mnemonic) or "word ptr" in operands or re.search("[yz]mm", operands):
                wide = (width for width, pattern in _WIDTHS.items() if pattern.search(operands))
                widths.append("scalar" if _ONE_LANE.match(mnemonic) else next(wide, "scalar"))
        for width in widths:
            weights[width] += time / len(widths)
    total = sum(weights.values())
    return next((width for width, weight in weights.items() if total and weight >= _ENOUGH * total), None)


def _likely_path(machine: str, read: Callable[[int], bytes], start: int) -> Iterator[tuple[str, str]]:
    """Some processors put most of a loop's samples on its last branch, so a branch backward is taken."""
    for mnemonic, operands in _decoded(machine, read(start), _WINDOW, start):
        if mnemonic == ".byte":
            return
        yield mnemonic, operands
        target = _BRANCH.fullmatch(f"{mnemonic} {operands}")
        if target and int(target["to"], 0) <= start:
            yield from _likely_path(machine, read, int(target["to"], 0))
            return
        if mnemonic in _ENDS_A_PATH:
            return


def _decoded(machine: str, code: bytes, most: int = 0, address: int = 0) -> Iterable[tuple[str, str]]:
    if machine not in _MODES or not code:
        return ()
    return (
        (mnemonic, operands)
        for _, _, mnemonic, operands in _decoder(machine).disasm_lite(code, address, most)
    )


@cache
def _decoder(machine: str) -> Any:
    decoder = capstone.Cs(*_MODES[machine])
    decoder.skipdata = True  # Assembly keeps its constants among its code.
    return decoder
