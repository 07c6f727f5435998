"""A session with a TVM RPC server, which all the sides on that server share."""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from truetick import worker
from truetick.errors import TargetError, UsageError, WorkloadError
from truetick.targets.process.worker_process import WorkerProcess
from truetick.worker.frames import Message
from truetick.worker.system import system

#: A server that has another client accepts the connection, and says nothing.
CONNECT_SECONDS = 30.0
_START_SECONDS = 120.0
_DISCONNECT_SECONDS = 10.0
#: The server ends a session that outlasts this many time limits, as when a model hangs there.
_LIMITS_IN_A_SESSION, _SHORTEST_SESSION = 10, 600

_shared: dict[str, "TvmSession"] = {}


def parse_address(target: str) -> dict[str, Any]:
    wrong = UsageError(
        f"--on {target} is not an address. Write tvm-rpc://HOST:PORT for a server, with ?key=KEY if it has "
        "one, or tvm-rpc://HOST:PORT/KEY for a tracker."
    )
    try:
        address = urlsplit(target)
        query, port = parse_qs(address.query, strict_parsing=True), address.port
    except ValueError:
        raise wrong from None
    tracked = unquote(address.path.strip("/"))
    key = tracked or query.get("key", [""])[0]
    extras = query.keys() - (set() if tracked else {"key"}) or address.username or address.fragment
    if not address.hostname or not port or extras or any(map(str.isspace, key)):
        raise wrong
    return {"host": address.hostname, "port": port, "key": key, "tracker": bool(tracked)}


def session_for(target: str, python: str, env: dict[str, str]) -> "TvmSession":
    """The caller must `release` it. The first caller's interpreter runs the client."""
    if target not in _shared:
        _shared[target] = TvmSession(target, python, env)
    _shared[target].users += 1
    return _shared[target]


class TvmSession:
    """It is connected while any model is loaded. So each pair has a fresh process, on one board."""

    def __init__(self, target: str, python: str, env: dict[str, str]) -> None:
        self.target = target
        self.address = parse_address(target)
        self.users = 0
        self.delay = 0.0
        #: Whether the server takes the profiler's hook, once that has been tried.
        self.takes_hook: bool | None = None
        self._command = [python, str(Path(worker.__file__).with_name("boot.py")), "tvm_rpc.client"]
        self._env = env
        self._client: WorkerProcess | None = None
        self._numbers = itertools.count()
        self._models: set[int] = set()

    @property
    def scratch(self) -> str:
        assert self._client
        return self._client.scratch

    def join(self, timeout: float) -> int:
        """A number for one more model."""
        if self._client is None:
            self._client = WorkerProcess(self._command, self._env, None)
            self.ask("start", _START_SECONDS)
        if not self._models:
            self._connect(timeout)
        self._models.add(number := next(self._numbers))
        return number

    def leave(self, number: int) -> None:
        if self._models == {number}:
            with contextlib.suppress(WorkloadError):
                self.ask("disconnect", _DISCONNECT_SECONDS)
        self._models.discard(number)

    def release(self) -> None:
        self.users -= 1
        if not self.users:
            del _shared[self.target]
            self._end_client()

    def ask(
        self, verb: str, timeout: float, blobs: Sequence[bytes] = (), **fields: Any
    ) -> tuple[Message, list[bytes]]:
        if self._client is None:
            raise TargetError(f"The session with {self.target} has ended. Run the command again.")
        self._client.send({"verb": verb, **fields}, blobs)
        deadline = system.awake() + timeout
        try:
            reply, content = self._client.receive(timeout)
        except WorkloadError as error:
            self._end_client()
            if system.awake() < deadline:
                raise WorkloadError(f"TVM's client for {self.target} failed. {error}") from None
            raise _Silent(
                f"{self.target} gave no answer in {timeout:.3g} s. If the model is slow, raise --timeout. "
                "Otherwise check the board and the network."
            ) from None
        if reply.get("of_target"):
            self._end_client()
            raise TargetError(f"{self.target}: {reply['error']}")
        if "error" in reply:
            raise (UsageError if reply["bad_input"] else WorkloadError)(f"{self.target}: {reply['error']}")
        return reply, content

    def _connect(self, timeout: float) -> None:
        seconds = int(max(_SHORTEST_SESSION, _LIMITS_IN_A_SESSION * timeout))
        patience = max(timeout, CONNECT_SECONDS) if self.address["tracker"] else CONNECT_SECONDS
        try:
            self.ask("connect", patience, seconds=seconds, **self.address)
        except _Silent:
            advice = (
                "All boards with that key are busy, or the address is not that of a tracker. To wait "
                "longer, raise --timeout."
                if self.address["tracker"]
                else "An RPC server accepts one client at a time. Check that no other client is connected, "
                "and that the board is up."
            )
            raise TargetError(f"{self.target} gave no session in {patience:.0f} s. {advice}") from None

    def _end_client(self) -> None:
        client, self._client = self._client, None
        self._models.clear()
        if client:
            client.close(gently=False)


class _Silent(WorkloadError):
    pass
