"""What is asked of a device and of its timer."""

from __future__ import annotations

from ..errors import BadInput, WorkerError
from ..frames import Message


class DeviceError(WorkerError, RuntimeError):
    """There is no driver, or it failed."""


class BadDevice(BadInput, ValueError):
    """A device or stream that is not there."""


class Marks:
    """Numbered slots, each of which takes the time at which a stream gets to it."""

    #: The clock's name in results.
    name: str
    #: In ns.
    resolution: int
    on_device = True
    #: Why the host's clock stands in for the device's, as a sentence.
    fallback: str | None = None

    def reserve(self, count: int) -> None:
        """Have at least `count` slots."""
        raise NotImplementedError

    def mark(self, slot: int) -> None:
        """Neither waits nor reserves. A slot is marked again only after `recycle`."""
        raise NotImplementedError

    def wait(self, slot: int) -> None:
        """Until the stream has passed it."""

    def between(self, first: int, second: int) -> int:
        """Signed ns from one slot to another, both passed."""
        raise NotImplementedError

    def recycle(self) -> None:
        """Every mark has been passed and read."""

    def hold(self, microseconds: int) -> None:
        """Keep the stream from its next work for this long, without touching the device's caches."""
        raise NotImplementedError

    def close(self) -> None:
        pass


class DeviceDriver:
    """The constructor takes its number, or None, and fails if there is no such device."""

    #: As in --device.
    address: str

    def marks(self, stream: object) -> Marks:
        raise NotImplementedError

    def usual_stream(self) -> object:
        """Where the libraries in this process queue their work."""
        raise NotImplementedError

    def new_stream(self) -> int:
        """A CUDA or HIP stream, for a runtime that would otherwise hide its own. It is never destroyed."""
        raise NotImplementedError

    def in_use(self) -> bool:
        """False if the driver shows that nothing in this process has touched it."""
        return True

    def find_streams(self) -> None:
        """Tell `drain` of new streams, where the driver cannot wait for a whole device."""

    def drain(self) -> None:
        """Wait for the work on every stream."""
        raise NotImplementedError

    def flush_cache(self) -> None:
        """Queue enough writes to empty its last cache. Called after `marks`."""
        raise NotImplementedError

    def facts(self) -> Message:
        """`name`, and where the driver tells, `driver` and `max_mhz`."""
        raise NotImplementedError

    def state(self) -> Message | None:
        """Where the driver tells: `mhz`, `memory_mhz`, `celsius` and `throttled`, a list of reasons."""
        return None

    def close(self) -> None:
        pass


def stream_handle(stream: object, attributes: tuple[str, ...], wanted: str) -> int:
    handle = next((getattr(stream, name) for name in attributes if hasattr(stream, name)), stream)
    if isinstance(handle, bool) or not isinstance(handle, int) or not 0 <= handle < 2**64:
        raise BadDevice(f"The stream {stream!r:.80} is not valid. Give {wanted}, or its handle.")
    return handle


def no_such_device(kind: str, index: int, names: list[str], advice: str) -> BadDevice:
    found = ", ".join(f"{kind}:{number} ({name})" for number, name in enumerate(names))
    return BadDevice(f"There is no {kind}:{index}. " + (f"Choose from {found}." if names else advice))
