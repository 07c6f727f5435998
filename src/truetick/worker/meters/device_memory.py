"""The most memory that a workload's processes held on GPUs."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import cached_property, partial

from ..system import system
from . import Meter, polling

_ALLOCATOR_ONLY = (
    "Device memory is the peak that PyTorch's allocator reserved, as the driver gave no figure for this "
    "process. It leaves out the GPU's context and other libraries' memory."
)


class DeviceMemory(Meter):
    """NVML's figure, which is that of nvidia-smi, or else PyTorch's."""

    def notes(self) -> list[str]:
        return [_ALLOCATOR_ONLY] if self._applies and not self._from_driver and _reserved_by_torch() else []

    def read(self, run: Callable[[], object]) -> dict[str, float | None]:
        if not self._applies:
            return {}
        look = self._from_driver
        return {"device-memory": _peak_during(run, look) if look else _reserved_by_torch()}

    @property
    def _applies(self) -> bool:
        return self.own_process and self.runtime.runs_in_process and self.runtime.spec["device"] != "cpu"

    @cached_property
    def _from_driver(self) -> Callable[[], int | None] | None:
        from ..timers.nvml import ProcessMemory

        look = partial(ProcessMemory().held_by, {os.getpid(), *system.descendants()})
        return look if look() else None


def _peak_during(run: Callable[[], object], look: Callable[[], int | None]) -> int | None:
    """NVML keeps no peak, so one untimed run is polled."""
    seen = [look()]
    with polling(lambda: seen.append(look())):
        run()
    return max(filter(None, [*seen, look()]), default=None)


def _reserved_by_torch() -> int | None:
    cuda = sys.modules.get("torch.cuda")
    if cuda is None or not cuda.is_initialized():
        return None
    return sum(cuda.max_memory_reserved(index) for index in range(cuda.device_count())) or None
