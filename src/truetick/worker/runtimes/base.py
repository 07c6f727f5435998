"""What the worker asks of a runtime."""

from __future__ import annotations

import copy
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from typing import Any, NamedTuple

from ..errors import BadInput, WorkerError, describe, suggestion
from ..frames import Message
from ..system import system
from ..system.base import ChildUsage


class Knob(NamedTuple):
    """A value of an --option that is worth trying in place of its default."""

    option: str
    value: str
    changes_precision: bool = False


class Runtime:
    """The constructor imports and checks options; `load` alone counts as load time."""

    has_load_time = True
    runs_in_process = True
    #: Several runs may share two readings of the clock.
    can_batch = True
    #: `bind` honours `spec["keep_on_device"]`: inputs are copied once, and outputs stay on the device.
    can_keep_on_device = False
    #: Its bound calls can be made from several threads at once.
    is_thread_safe = False
    #: It keeps a queue of its own, so requests need not wait for a client.
    queues_requests = False
    #: What `tune` tries, besides threads.
    knobs: tuple[Knob, ...] = ()
    #: Why `tune` leaves it out unless --runtime names it, as a clause.
    not_worth_trying = ""
    #: Once loaded: what the workload itself needs before each run, untimed.
    before_each: Callable[[], object] | None = None
    #: For a `load` that cannot return while the workload is in use. It returns when the process is to end.
    serve_from_here: Callable[[], None]

    def __init__(self, spec: Message) -> None:
        self.spec = spec

    @staticmethod
    def preload() -> object:
        """Import the runtime and no more, where the catalog says that workers may be forked after that."""
        raise NotImplementedError

    @staticmethod
    def api_lines(spec: Message) -> list[str]:
        """Python that sets the runtime up as it is here, given `source`, `threads`, `option` and `device`."""
        return []

    def load(self) -> None:
        raise NotImplementedError

    def bind(self, inputs: dict[str, Any]) -> Callable[[], object]:
        """A call that does one whole inference on `inputs`, and on a CPU returns when its result is ready."""
        raise NotImplementedError

    def for_another_client(self) -> Runtime:
        """One whose calls can run while this one's do. If need be, the model is loaded again."""
        if self.is_thread_safe:
            return self
        twin = copy.copy(self)
        twin.load()
        return twin

    def event_loop(self) -> Any:
        """After `load`: the loop that its work runs on, where that is a coroutine."""
        return None

    def bind_coroutine(self, inputs: dict[str, Any]) -> Callable[[], Any]:
        """As `bind`, but the call's result is to be awaited on `event_loop`."""
        raise NotImplementedError

    def mode(self) -> AbstractContextManager[object]:
        """What bound calls run within. It is entered once a turn, untimed."""
        return nullcontext()

    def device_stream(self) -> object | None:
        """With --device, after the first run: the stream or OpenCL queue that the work really goes to.

        A native handle (0 is the default stream), or torch's, CuPy's or pyopencl's object. None if unknown.
        """
        return None

    def synchronize(self) -> None:
        """Wait for the device. Needed where a bound call returns early and `device_stream` is None."""

    def signature(self) -> list[Message] | None:
        """Name, dtype and shape of each input; a size is a number, a name or None. None takes any input."""
        return None

    def outputs(self, returned: object) -> object:
        """What the first run returned, under the outputs' names where they have any."""
        return returned

    def explain(self, error: Exception) -> None:
        """Raise a `WorkerError` instead, where there is a better message for a failed first run."""

    def version(self) -> str | None:
        return None

    def threads(self) -> int | None:
        return None

    def precision(self) -> str | None:
        """The coarsest type among those of its weights and the one that it computes in, if it can tell."""
        return None

    def generation(self) -> Message | None:
        """How a language model is set up."""
        return None

    def amend(self, turn: Message, runs: int) -> None:
        """Add what only the runtime knows to the reply for a turn, whose last `runs` runs count."""

    def timing_in(self, returned: Any) -> Message | None:
        """When the tokens came, from what a bound call returned."""
        return None

    def notes(self) -> list[str]:
        return []

    def check_placement(self, inputs: dict[str, Any]) -> str | None:
        """Raise if nothing ran where it was asked to. Describe what fell back, if anything did."""
        return None

    def reap(self) -> ChildUsage:
        """What the processes used in which the runs since the last call took place."""
        return ChildUsage()

    def loaded_packages(self, names: list[str]) -> dict[str, bool]:
        """Whether each of these distributions has been loaded. It leaves out those that it cannot tell of."""
        from ..packages import loaded_here

        return loaded_here(names)

    def peak_memory(self, of_worker: int | None) -> int | None:
        return of_worker

    def python_entry(self) -> object | None:
        """The callable, where the workload is Python code whose own functions are worth naming."""
        return None

    def python_path(self, folder: str) -> AbstractContextManager[object]:
        """Within it, the processes in which runs take place have `folder` first on their PYTHONPATH."""
        return nullcontext()

    def can_trace(self) -> bool:
        return False

    def start_trace(self) -> None:
        raise NotImplementedError

    def trace_turn(self, on: bool) -> None:
        """Brackets each turn, for a tracer that sides in one process share."""

    def finish_trace(self, runs: list[tuple[int, int]]) -> bytes:
        """For the catalog's `trace_reader`. `runs` has the readings of every run since `start_trace`."""
        raise NotImplementedError

    def bind_probe(self, probe: Message) -> Callable[[], object] | None:
        """A call of one operator on the CPU, with the model's threads and options. See `worker/rates/`."""
        return None

    def executed_graph(self) -> bytes | None:
        return None

    def close(self) -> None:
        """Needed only in the caller's own process: a worker's resources end with it."""


class Model(Runtime):
    """What the runtimes of models share: they refuse a device or an option that they would ignore."""

    name: str
    devices: tuple[str, ...] = ("cpu",)
    #: None for a runtime that checks its own.
    options: tuple[str, ...] | None = ()
    #: Ends the error for another device.
    device_advice = "Leave out --device."

    def __init__(self, spec: Message) -> None:
        super().__init__(spec)
        self.device_kind, _, index = spec["device"].partition(":")
        self.device_index = int(index or 0)
        if self.device_kind not in self.devices:
            raise BadInput(
                f"{self.name} runs here on {' or '.join(self.devices)}, not on {self.device_kind}, so "
                f"nothing was measured. {self.device_advice}"
            )
        for key in spec["option"]:
            if self.options is not None and key not in self.options:
                known = (
                    f"Choose from {', '.join(self.options)}."
                    if self.options
                    else "Remove --option: this runtime takes none."
                )
                raise BadInput(
                    f"{self.name} has no option {key!r}.{suggestion(key, list(self.options))} {known}"
                )
        # Left to themselves, runtimes take one core, half of them or all.
        self._threads: int = spec["threads"] or len(spec["cpus"]) or system.physical_cores()

    def threads(self) -> int:
        return self._threads

    def explain(self, error: Exception) -> None:
        if not isinstance(error, WorkerError):
            raise WorkerError(
                f"The model failed on its inputs: {brief(error)}. Give suitable inputs with --dim, --shape "
                "or --input."
            )

    def too_old(self, requirement: str) -> WorkerError:
        return WorkerError(f"{self.version()} is too old. Upgrade it, or add --with '{requirement}'.")


def import_runtime(module: str, package: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and error.name == module.partition(".")[0]:
            raise WorkerError(
                f"{package} is not installed. Run `{sys.executable} -m pip install {package}`, "
                f"or add --with {package}."
            ) from None
        raise WorkerError(
            f"{package} is installed but does not import: {describe(error)}. Add --with {package}==VERSION "
            "to use a fresh, isolated installation."
        ) from None


@contextmanager
def hidden(*modules: str) -> Iterator[None]:
    """Within it, these cannot be imported, unless they already are."""
    absent = [module for module in modules if module not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for module in absent:
            del sys.modules[module]


def coarsest(tensors: Iterable[tuple[str, int]]) -> str | None:
    """Of tensors' types and sizes. Small ones are shapes and zero points rather than weights."""
    types = {"int8" if dtype.endswith(("int8", "int4")) else dtype for dtype, size in tensors if size >= 64}
    return next(
        (dtype for dtype in ("int8", "bfloat16", "float16", "float32", "float64") if dtype in types), None
    )


def take_file(path: str) -> bytes:
    with open(path, "rb") as file:
        content = file.read()
    os.remove(path)
    return content


def file_holds(path: str, mark: bytes) -> bool:
    """Read in pieces, so that the search adds nothing to the peak memory."""
    with open(path, "rb") as file:
        tail = b""
        while piece := file.read(2**18):
            if mark in tail + piece:
                return True
            tail = piece[-len(mark) :]
    return False


def brief(error: BaseException) -> str:
    return " ".join(str(error).split())[:400].rstrip(".") or type(error).__name__


def installed_packages() -> dict[str, str]:
    """Versions by name, from the folders' names: importlib.metadata takes far longer."""
    packages: dict[str, str] = {}
    for folder in filter(os.path.isdir, sys.path):
        for entry in os.listdir(folder) if os.access(folder, os.R_OK) else ():
            if entry.endswith(".dist-info"):
                name, _, version = entry[: -len(".dist-info")].partition("-")
                packages.setdefault(name.lower().replace("_", "-"), version)
    return dict(sorted(packages.items()))
