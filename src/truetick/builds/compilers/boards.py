"""The boards that truetick can build for and emulate."""

from truetick.errors import unknown

#: By QEMU's name for the machine: its core, and the compiler's flags for that.
_BOARDS = {
    "mps2-an385": ("Cortex-M3", "-mcpu=cortex-m3"),
    "mps2-an386": ("Cortex-M4F", "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard"),
    "mps2-an500": ("Cortex-M7", "-mcpu=cortex-m7 -mfpu=fpv5-d16 -mfloat-abi=hard"),
}
DEFAULT_BOARD = "mps2-an385"
#: Of each of them, as in board.ld.
FLASH_BYTES = 4 * 2**20


class Board:
    def __init__(self, name: str) -> None:
        if name not in _BOARDS:
            raise unknown("board", name, _BOARDS)
        self.name = name
        self.core, flags = _BOARDS[name]
        self.flags = ["-mthumb", *flags.split()]
