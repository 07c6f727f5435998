"""The RAM that a run needs on a board: its arena and its stack."""

from typing import NamedTuple

from truetick.errors import WorkloadError
from truetick.targets.mcu.agent import Agent

#: Of a `truetick_event` on a 32-bit processor.
_EVENT_BYTES = 16


class BoardMemory(NamedTuple):
    #: Bytes of `arena` and of `stack`, where each is known.
    parts: dict[str, int]
    notes: list[str]

    @property
    def values(self) -> dict[str, float]:
        """A stack alone would pass for a small figure."""
        return {"memory": sum(self.parts.values())} if "arena" in self.parts else {}


def read_memory(agent: Agent, static_ram: int | None) -> BoardMemory:
    """It makes one untimed run, if the firmware declares its stack. `static_ram` is that of the image."""
    board, parts, notes = agent.board, {}, []
    if board.arena_size:
        parts["arena"] = board.arena_size
    elif static_ram is not None:
        parts["arena"] = max(0, static_ram - _EVENT_BYTES * board.capacity)
    if board.knows_stack:
        parts["stack"] = _stack(agent)
    if "arena" not in parts:
        notes.append("To measure memory, set arena_size in the firmware's truetick_config, or flash an .elf.")
    elif "stack" not in parts:
        notes.append(
            "The stack was not measured. To add it to the memory, set stack_start and stack_end in the "
            "firmware's truetick_config."
        )
    return BoardMemory(parts, notes)


def _stack(agent: Agent) -> int:
    used, room = agent.stack()
    if not room:
        raise WorkloadError(
            "the agent does not run on the stack that the firmware declares. Set stack_start to the lowest "
            "address of the stack that calls truetick_poll, and stack_end to just past its highest."
        )
    if used >= room:
        raise WorkloadError(
            f"a run used all {room:,} bytes of the stack that were free, so it probably overflowed. Enlarge "
            "the stack, or correct stack_start."
        )
    return used
