"""A worker that only imports a runtime, so that each process which is forked from it need not."""

from __future__ import annotations

from importlib import import_module

from . import runtimes
from .frames import Message, Reply
from .server import serve
from .system import system


class Parent:
    def answer(self, message: Message, _: list[bytes]) -> Reply:
        if message["verb"] == "fork":
            return {"child": system.fork_worker(message["owner"], message["files"], serve)}, []
        import_module(".session", __package__)
        runtimes.find_class("runtimes", message["adapter"]).preload()
        return {}, []
