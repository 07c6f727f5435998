"""Names the functions on a Python stack.

A copy of this file is the `sitecustomize` of each Python that a sampled command starts, so it imports little.
"""

from __future__ import annotations

import opcode
import os
import sys
import time
from types import CodeType, FrameType

LOG = "stacks"
_LIBRARIES = (os.path.dirname(opcode.__file__) + os.sep, "<frozen")
_RESUME = opcode.opmap.get("RESUME")
#: They are part of the function that holds them, as later Pythons have it too.
_INLINE = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")


def is_just_entered(code: CodeType, place: int) -> bool:
    """A handler that runs there has waited for this moment, so none of the time is the function's."""
    return place < 0 or code.co_code[place] == _RESUME


def function_of(code: CodeType) -> tuple[str, str, bool]:
    """Its name, its file as that is imported, and whether that is a library's."""
    name, path = getattr(code, "co_qualname", code.co_name), code.co_filename
    if path.startswith("<frozen importlib."):
        return "import", "importlib", True  # Or each import would be six frames deep.
    while name.endswith(_INLINE) and "." in name:
        name = name.rpartition(".")[0].removesuffix(".<locals>")
    # So that it is the same in every checkout and environment.
    roots = [os.path.join(os.path.abspath(root), "") for root in sys.path]
    inside = [path[len(root) :] for root in roots if path.startswith(root)]
    module = min(inside, key=len, default=os.path.basename(path))
    return name, module, path.startswith(_LIBRARIES) or "-packages" + os.sep in path


def _log_this_process() -> None:
    """Each line is a process, a time and a stack. It is written at once, as a process may end abruptly."""
    import _signal  # type: ignore[import-not-found]

    here = os.path.dirname(__file__)
    known: dict[int, tuple[CodeType, str]] = {}
    busy: list[bool] = []

    def write(stack: list[str]) -> None:
        # Never kept open: the program may close the descriptor, and reuse it.
        log = os.open(os.path.join(here, LOG), os.O_WRONLY | os.O_APPEND)
        os.write(log, ("\t".join([str(os.getpid()), str(time.monotonic_ns()), *stack]) + "\n").encode())
        os.close(log)

    def on_sample(_: int, frame: FrameType | None) -> None:
        if busy:
            return
        busy.append(True)
        try:
            stack = []
            if frame and is_just_entered(frame.f_code, frame.f_lasti):
                frame = frame.f_back
            while frame:
                code = frame.f_code
                if id(code) not in known:
                    known[id(code)] = code, ascii(function_of(code))
                stack += [known[id(code)][1]] if code.co_filename != __file__ else []
                frame = frame.f_back
            write(stack[::-1])
        except Exception:  # The program must not notice.
            pass
        finally:
            busy.clear()

    write([])  # Earlier samples have no stack.
    _signal.signal(_signal.SIGURG, on_sample)
    _signal.siginterrupt(_signal.SIGURG, False)
    # The interpreter's own sitecustomize, which this one hides, must still run.
    own = sys.modules.pop(__name__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = own


if __name__ == "sitecustomize":
    _log_this_process()
