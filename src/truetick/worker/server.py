"""Answers the host's requests, one at a time, until the channel closes."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import sys
from importlib import import_module

from . import frames


def serve(requests: int, replies: int, role: str = "session") -> None:
    faulthandler.enable()
    worker_id, has_ended = os.getpid(), False
    # A role is a module, whose class of the same name answers the requests.
    session = getattr(import_module("." + role, __package__), role.rpartition(".")[2].title())()
    with open(requests, "rb") as incoming, open(replies, "wb") as outgoing:

        def read(count: int) -> bytes:
            data = incoming.read(count)
            if len(data) < count:
                os._exit(0)
            return data

        def send(reply: frames.Reply) -> None:
            if os.getpid() != worker_id:
                os._exit(0)  # The workload forked, and this is its child.
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(Exception):
                    stream.flush()
            outgoing.write(frames.encode(*reply))
            outgoing.flush()

        def converse(reply: frames.Reply) -> None:
            """A session may call this from within an answer, if that answer cannot return until the end."""
            nonlocal has_ended
            while not has_ended:
                send(reply)
                message, blobs = frames.decode(read)
                has_ended = message["verb"] == "exit"
                if not has_ended:
                    reply = session.answer(message, blobs)

        session.converse = converse
        outgoing.write(frames.GREETING)
        converse(({"pid": worker_id}, []))
