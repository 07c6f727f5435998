"""Calls the user's scoring function. It runs on the host, so it is the same for every side and target."""

import inspect
import json
import math
import os
import reprlib
import runpy
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout, suppress
from typing import Any

from truetick.errors import UsageError, WorkloadError
from truetick.results.values import Array, Outputs
from truetick.worker.errors import describe


class Scorer:
    def __init__(self, function: str | Callable[..., object]) -> None:
        self._function = function if callable(function) else _imported(function)
        signature = inspect.signature(self._function)
        self._takes_name = "name" in signature.parameters
        try:
            signature.bind({}, {}, **self._named(""))
        except TypeError:
            raise UsageError(
                f"The function of --score takes {signature}. Have it take (inputs, outputs), or "
                "(inputs, outputs, name) to get the input's file name too."
            ) from None

    def __call__(self, inputs: Mapping[str, Array], outputs: Outputs, name: str) -> float:
        if not outputs.values:
            raise UsageError(
                f"--score has no outputs to score: {outputs.reason}. Return numbers, text or arrays."
            )
        where = f" on {name}" if name else ""
        copies = {key: array.copy() for key, array in inputs.items()}
        try:
            with redirect_stdout(sys.stderr):
                returned: Any = self._function(copies, _as_returned(outputs), **self._named(name))
        # Its sys.exit(0) would otherwise be truetick's own, and pass a gate.
        except (Exception, SystemExit) as error:
            raise WorkloadError(
                f"The function of --score failed{where}: {describe(error)}. Have it return one number."
            ) from error
        score = math.nan
        with suppress(TypeError, ValueError, RuntimeError, OverflowError):
            score = float(returned.item() if hasattr(returned, "item") else returned)
        if not math.isfinite(score):
            shown = " ".join(reprlib.repr(returned).split())
            raise WorkloadError(
                f"The function of --score returned {shown}{where}. Have it return one finite number."
            )
        return score

    def _named(self, name: str) -> dict[str, str]:
        return {"name": name} if self._takes_name else {}


def _as_returned(outputs: Outputs) -> object:
    """A model's outputs by name. A function's lone value or its tuple is given as that."""
    values = {
        name: json.loads(value) if isinstance(value, bytes) else value.copy() if value.ndim else value.item()
        for name, value in outputs.values.items()
    }
    if list(values) == [f"result[{index}]" for index in range(len(values))]:
        return list(values.values())
    return values["result"] if list(values) == ["result"] else values


def _imported(reference: str) -> Callable[..., object]:
    file, _, name = reference.rpartition(":")
    path = os.path.abspath(os.path.expanduser(file))
    if not (file.endswith(".py") and os.path.isfile(path)):
        raise UsageError(
            f"--score takes FILE.py:FUNCTION, and there is no file {file or reference}. Check the path."
        )
    sys.path.insert(0, os.path.dirname(path))
    try:
        with redirect_stdout(sys.stderr):
            function: object = runpy.run_path(path).get(name)
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"--score {reference} cannot be imported: {describe(error)}. It runs in truetick's environment."
        ) from error
    finally:
        sys.path.remove(os.path.dirname(path))
    if not callable(function):
        raise UsageError(f"{file} has no function {name!r}. Check --score.")
    return function
