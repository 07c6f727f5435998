"""The real C agent, loaded into this process, on a board whose time, counter and line are simulated."""

import ctypes as c
import random
import subprocess
from collections import deque

from support.boards import AGENT, STRICT
from support.commands import require_program
from truetick.targets.mcu.link import Link

_Word, _Status, _Call = c.CFUNCTYPE(c.c_uint32), c.CFUNCTYPE(c.c_int), c.CFUNCTYPE(None)
_Write = c.CFUNCTYPE(None, c.c_uint8)


class Counter(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        *((name, _Word) for name in ("read", "overflows")),
        *((name, c.c_uint32) for name in ("hz", "divider", "top")),
        ("counts_down", c.c_bool),
        ("start", _Call),
    )


class Tensor(c.Structure):
    _fields_ = (
        *((name, c.c_char_p) for name in ("name", "dtype", "shape")),
        ("data", c.c_void_p),
        ("size", c.c_uint32),
        ("is_output", c.c_bool),
    )


class Config(c.Structure):
    _fields_ = (
        ("read", _Status),
        ("write", _Write),
        ("counter", Counter),
        ("run", _Status),
        ("before_each", _Call),
        ("events", c.c_void_p),
        ("event_count", c.c_uint32),
        ("tensors", c.POINTER(Tensor)),
        ("tensor_count", c.c_uint32),
        ("runtime", c.c_char_p),
        ("stack_start", c.c_void_p),
        ("stack_end", c.c_void_p),
        ("arena_size", c.c_uint32),
    )


def load_agent(folder):
    require_program("gcc", "gcc")
    library = folder / "agent.so"
    subprocess.run(["gcc", *STRICT, "-shared", "-fPIC", AGENT / "truetick.c", "-o", library], check=True)
    return c.CDLL(str(library))


class VirtualBoard(Link):
    """A run takes `seconds`, or does `work(board)`. `declared` overrides what is said of the counter.

    It also stands in for the `time` module.
    """

    advice = "Check the board."

    def __init__(
        self,
        agent,
        seconds=0.03,
        *,
        work=None,
        before_each=None,
        start=None,
        hz=80_000_000,
        modulus=2**32,
        down=False,
        overflows=False,
        events=32,
        delay=0.004,
        loss=0.0,
        tensors=(),
        **declared,
    ):
        self.agent, self.hz, self.modulus, self.down = agent, hz, modulus, down
        self.delay, self.loss = delay, loss
        self.ns = self.runs = self.lost_bytes = self.lost_overflows = 0
        #: Until this time, the board hears nothing.
        self.deaf_until = 0.0
        self._offset = modulus * 99 // 100
        self._random = random.Random(0)
        self._work = work or (lambda board: board.sleep(seconds))
        self._inbox, self._outbox, self._dying = deque(), bytearray(), False
        self._events = c.create_string_buffer(24 * events)
        counter = {"name": b"timer", "hz": hz, "top": modulus - 1, "counts_down": down} | declared
        self.config = Config(
            read=_Status(lambda: self._inbox.popleft() if self._inbox and not self._dying else -1),
            write=_Write(lambda byte: self._dying or self._outbox.append(byte)),
            counter=Counter(
                read=_Word(self._read_counter),
                overflows=_Word(self._overflows) if overflows else _Word(),
                start=_Call(lambda: start(self)) if start else _Call(),
                **counter,
            ),
            run=_Status(self._run),
            before_each=_Call(lambda: before_each(self)) if before_each else _Call(),
            events=c.addressof(self._events),
            event_count=events,
            tensors=(Tensor * len(tensors))(*tensors),
            tensor_count=len(tensors),
        )
        self.boot()

    def boot(self):
        self._dying = False
        self._inbox.clear()
        self.agent.truetick_init(c.byref(self.config))

    def reset(self):
        """From within a run, of which nothing more is then heard."""
        self._dying = True

    def print(self, text):
        self._outbox += text

    def operator(self, kind, name, seconds):
        self.agent.truetick_begin(kind, name)
        self.sleep(seconds)
        self.agent.truetick_end()

    def masked(self, seconds):
        """With interrupts off, only one roll-over stays pending."""
        before = self._ticks() // self.modulus
        self.sleep(seconds)
        self.lost_overflows += max(0, self._ticks() // self.modulus - before - 1)

    def tick_at(self, hz):
        """From now on, whatever is declared."""
        self._offset, self.hz = self._ticks() - self.ns * hz // 10**9, hz

    def wrap_in(self, seconds):
        self._offset += -(self._ticks() + round(seconds * self.hz)) % self.modulus

    def sleep(self, seconds):
        self.ns += round(seconds * 1e9)

    def monotonic(self):
        return self.ns / 1e9

    now = perf_counter = monotonic

    def write(self, data):
        self.sleep(self.delay / 2)
        if self.now() >= self.deaf_until:
            self._inbox += self._carried(data)
            self.agent.truetick_poll()
        if self._dying:
            self.boot()

    def read(self, timeout):
        received, self._outbox = self._carried(self._outbox), bytearray()
        self.sleep(self.delay / 2 if received else timeout + 1e-6)
        return received

    def close(self):
        pass

    def _carried(self, data):
        kept = (
            bytes(byte for byte in data if self._random.random() >= self.loss) if self.loss else bytes(data)
        )
        self.lost_bytes += len(data) - len(kept)
        return kept

    def _run(self):
        self.runs += 1
        return self._work(self) or 0

    def _ticks(self):
        return self._offset + self.ns * self.hz // 10**9

    def _read_counter(self):
        self.ns += 200
        reading = self._ticks() % self.modulus
        return self.modulus - 1 - reading if self.down else reading

    def _overflows(self):
        return (self._ticks() // self.modulus - self.lost_overflows - 3) % 2**32
