"""Drives a TVM RPC server. It runs on the host, in an interpreter that has TVM."""

from __future__ import annotations

import io
import os
import re
import socket
import subprocess
import tarfile
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from .. import tensors
from ..errors import BadInput, WorkerError, suggestion
from ..frames import Message, Reply
from ..runtimes import tvm_program
from ..runtimes.base import brief, hidden, import_runtime

_CONNECT_SECONDS = 20
_BIG_CORES = 1
_LINK_LOST = re.compile(
    r"Socket|Channel closes|[Cc]onnection reset|Broken pipe|code == RPCCode::kReturn|RPCSessionTimeoutError"
)


class Unreachable(WorkerError):
    """The server or the link failed, and not the model."""


@dataclass
class _RemoteModel:
    library: Any
    device: Any
    machine: Any
    function: str
    threads: int | None
    inputs: list[Any]
    #: A machine of its own, as a hook cannot be taken off again.
    hooked: Any = None


class Client:
    """Each public method but `answer` is a verb, which takes a request's blobs and then its fields.

    All models share one session, as a server gives only one.
    """

    _session: Any = None

    def answer(self, message: Message, blobs: list[bytes]) -> Reply:
        try:
            reply: Reply | None = getattr(self, message.pop("verb"))(*blobs, **message)
        except WorkerError as problem:
            kinds = {
                "bad_input": isinstance(problem, BadInput),
                "of_target": isinstance(problem, Unreachable),
            }
            return {"error": str(problem), **kinds}, []
        except Exception as error:
            lost = bool(_LINK_LOST.search(str(error)))
            text = (
                f"The session ended ({_said(error)}). The connection dropped, or the model crashed the "
                "server. Check the network and the server, then run the command again."
                if lost
                else f"The server raised an error: {_said(error)}. See the server's log."
            )
            return {"error": text, "bad_input": False, "of_target": lost}, []
        return reply or ({}, [])

    def start(self) -> None:
        # A client has no use for the compiler or these packages, which take seconds to load.
        os.environ.setdefault("TVM_USE_RUNTIME_LIB", "1")
        with hidden("torch", "ml_dtypes"):
            self._tvm = import_runtime("tvm", "apache-tvm[rpc]")
            self._rpc = import_runtime("tvm.rpc", "apache-tvm[rpc]")
        self._machines = import_module("tvm.runtime.vm")

    def connect(self, host: str, port: int, key: str, tracker: bool, seconds: int) -> None:
        self._models: dict[int, _RemoteModel] = {}
        self._hook: Any = None
        self._threads: int | None = None
        try:
            if tracker:
                self._session = self._tracker(host, port, key).request(key, session_timeout=seconds)
            else:
                self._session = self._rpc.connect(host, port, key, session_timeout=seconds)
        except (OSError, RuntimeError) as error:
            raise Unreachable(
                f"Cannot connect: {_said(error)}. Check that the server or tracker is running, and check "
                "the address: HOST:PORT is a server, with ?key=KEY if it has one, and HOST:PORT/KEY is a "
                "tracker."
            ) from None

    def disconnect(self) -> None:
        self._models.clear()
        session, self._session, self._hook = self._session, None, None
        session.get_function("CloseRPCConnection")()

    def load(self, number: int, source: str, function: str, address: str, threads: int | None) -> Reply:
        kind, _, index = address.partition(":")
        device = self._session.device(kind, int(index or 0))
        if not device.exist:
            raise WorkerError(
                f"The server has no device {address}. Check the board's driver and TVM build, or leave out "
                "--device."
            )
        # A name of its own, or the system's loader would take it for the other side's library.
        name = f"model{number}{os.path.splitext(source)[1]}"
        self._session.upload(source, name)
        try:
            library = self._session.load_module(name)
            machine = self._machines.VirtualMachine(library, device)
        except Exception as error:
            if _LINK_LOST.search(str(error)):
                raise
            linking = " and a C++ compiler (or link here, with --option cc=PROGRAM)"
            raise WorkerError(
                f"The server cannot load the library: {_said(error)}. Check that --option target matches "
                "the board, that the board's TVM release is close to the compiler's, and that the board has "
                f"free space{linking if name.endswith('.tar') else ''}."
            ) from None
        functions = tvm_program.functions_in(str(library["as_text"]()))
        if function not in functions:
            raise BadInput(f"The library has no function {function!r}. Choose from {', '.join(functions)}.")
        self._models[number] = _RemoteModel(library, device, machine, function, threads, [])
        return {"signature": tvm_program.signature_in(str(library["stats"]()), function)}, []

    def feed(self, *blobs: bytes, number: int, inputs: list[Message]) -> None:
        model = self._models[number]
        arrays = map(tensors.unpack, inputs, blobs)
        model.inputs = [self._tvm.runtime.tensor(array, model.device) for array in arrays]
        model.machine.set_input(model.function, *model.inputs)

    def first_run(self, number: int, keep_outputs: bool) -> Reply:
        model = self._ready(number)
        model.machine.invoke_stateful(model.function)
        if not keep_outputs:
            return {"tensors": []}, []
        try:
            return tensors.outputs_reply(_on_host(model.machine.get_outputs(model.function)))
        except tensors.Incomparable as value:
            return value.reply()

    def time(self, number: int, count: int, batch: int) -> Reply:
        model = self._ready(number)
        evaluate = model.machine.time_evaluator("invoke_stateful", model.device, batch, count)
        return {"durations": [round(mean * batch * 1e9) for mean in evaluate(model.function).results]}, []

    def load_hook(self, number: int, cc: str | None, scratch: str) -> None:
        if self._hook is None:
            name, content = _hook_library(cc, scratch)
            self._session.upload(bytearray(content), name)
            self._hook = self._session.load_module(name)

    def trace(self, number: int, count: int) -> Reply:
        model = self._ready(number)
        is_first = model.hooked is None
        if is_first:
            model.hooked = self._machines.VirtualMachine(model.library, model.device)
            model.hooked.set_input(model.function, *model.inputs)
            self._hook["install"](model.hooked.module)
        return {"lines": str(self._hook["run"](model.hooked.module, model.function, count, is_first))}, []

    def _ready(self, number: int) -> _RemoteModel:
        """The server has one pool of threads, which is sized for whichever model is next."""
        model = self._models[number]
        if model.threads != self._threads:
            self._session.get_function("runtime.config_threadpool")(_BIG_CORES, model.threads or 0)
            self._threads = model.threads
            given = self._session.get_function("runtime.NumThreads")()
            if model.threads not in (None, given):
                raise BadInput(
                    f"The server allows at most {given} of the {model.threads} threads requested. Lower "
                    "--threads, or start the server with a higher TVM_NUM_THREADS."
                )
        return model

    def _tracker(self, host: str, port: int, key: str) -> Any:
        # TVM itself would go on trying for a minute.
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
        tracker = self._rpc.connect_tracker(host, port)
        keys = sorted({info["key"].partition(":")[2] for info in tracker.summary()["server_info"]})
        if key not in keys:
            known = (
                f"Its keys are: {', '.join(keys)}."
                if keys
                else "No boards are registered. Start an RPC server that registers with the tracker."
            )
            raise Unreachable(
                f"The tracker has no board with the key {key!r}.{suggestion(key, keys)} {known}"
            )
        return tracker


def _hook_library(compiler: str | None, scratch: str) -> tuple[str, bytes]:
    """Compiled here by `compiler`, or else its source in an archive, which the server compiles."""
    info = import_module("tvm_ffi.libinfo")
    paths = [
        os.path.join(info.find_dlpack_include_path(), "dlpack/dlpack.h"),
        os.path.join(info.find_include_path(), "tvm/ffi/c_api.h"),
        os.path.join(os.path.dirname(__file__), "hook.cc"),
    ]
    source = b'#pragma GCC optimize("O2")\n'
    for path in paths:
        with open(path, "rb") as file:
            source += file.read().replace(b"#include <dlpack/dlpack.h>", b"")
    if compiler:
        library = os.path.join(scratch, "hook.so")
        flags = ["-x", "c++", "-O2", "-shared", "-fPIC", "-o", library, "-"]
        done = subprocess.run([compiler, *flags], input=source, capture_output=True, check=False)
        if done.returncode:
            raise WorkerError(f"{compiler} failed: {done.stderr.decode(errors='replace').strip()[-300:]}")
        with open(library, "rb") as file:
            return "hook.so", file.read()
    archive, entry = io.BytesIO(), tarfile.TarInfo("hook.cc")
    entry.size = len(source)
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.addfile(entry, io.BytesIO(source))
    return "hook.tar", archive.getvalue()


def _on_host(value: Any) -> object:
    if isinstance(value, tuple):
        return [_on_host(item) for item in value]
    if re.match(r"bfloat|float[468](_|$)", str(getattr(value, "dtype", ""))):
        raise tensors.Incomparable(f"an array of {value.dtype}, which numpy lacks")
    return value.numpy() if hasattr(value, "numpy") else value


def _said(error: Exception) -> str:
    """The server's errors come with its whole traceback."""
    lines = [line for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    # After a linker's error comes its command, and before it the reason.
    telling = [line for line in lines if not line.startswith(("Command line:", "collect2:"))] or lines
    return brief(Exception(telling[-1].rstrip(" :")))
