"""Spreads a check over Dask workers, which declare the boards that they own as resources."""

import logging
import math
import os
import re
import secrets
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec

from truetick import __version__
from truetick.errors import UsageError, WorkloadError
from truetick.results.suite import EntryOutcome
from truetick.suite.agenda import Agenda
from truetick.suite.fleet_job import FleetJob, fingerprint, run_fleet_job
from truetick.suite.task import OUT_OF_TIME, EntryResult, Task, unmeasured
from truetick.worker.system import system

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10.0
#: How long entries wait for a worker that has their board, as when one is starting or restarting.
PATIENCE_SECONDS = 30.0
#: After `--total-time`, for the workers to hand in what they have.
_GRACE_SECONDS = 10.0
_POLL_SECONDS = 0.25


def run_on_fleet(agenda: Agenda, address: str) -> Generator[EntryResult, None, None]:
    """Yields one outcome for each task, as they come."""
    with _connected(address) as client:
        fleet = _Fleet(client, agenda)
        while agenda.waiting() or fleet.running:
            yield from fleet.collect()
            try:
                boards = fleet.count_boards()
            except Exception:  # Dask has no one type for a scheduler that is gone.
                yield from fleet.collect()
                yield from fleet.give_up("failed", f"The Dask scheduler at {address} no longer answers.")
                return
            yield from fleet.drop_hopeless(boards)
            fleet.submit(boards)
            time.sleep(_POLL_SECONDS if agenda.waiting() or fleet.running else 0)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    # Without an address, Dask would start a cluster of its own.
    if not address.strip():
        raise UsageError("--cluster is empty. Give a scheduler's address, such as tcp://HOST:8786.")
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--cluster needs Dask: pip install distributed") from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False, direct_to_workers=False)
    except OSError:
        raise WorkloadError(
            f"No Dask scheduler answered at {address} in {CONNECT_SECONDS:g} s. Check that it is running."
        ) from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"--cluster {address}: {error}. Give an address such as tcp://HOST:8786.") from None
    try:
        yield client
    finally:
        # The scheduler then cancels whatever is unfinished.
        with suppress(OSError, TimeoutError):
            client.close(timeout=CONNECT_SECONDS)


class _Fleet:
    """A task is one whole comparison, so both sides stay on one board."""

    def __init__(self, client: Any, agenda: Agenda) -> None:
        self.running: dict[Any, Task] = {}
        self._client, self._agenda = client, agenda
        self._last_seen = dict.fromkeys((task.board for task in agenda.waiting()), time.monotonic())
        self._announced: set[str] = set()

    def count_boards(self) -> Counter[str]:
        """How many workers have each."""
        client = self._client
        workers = client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=PATIENCE_SECONDS)
        return Counter(
            board
            for worker in workers["workers"].values()
            for board, amount in worker["resources"].items()
            # With more, Dask would run two jobs on it at once.
            if 1 <= amount < 2
        )

    def collect(self) -> Iterator[EntryResult]:
        for future in [future for future in self.running if future.done()]:
            task = self.running.pop(future)
            try:
                done = msgspec.json.decode(future.result(timeout=PATIENCE_SECONDS), type=EntryResult)
            except Exception as error:  # Whatever a worker raised, or that it kept dying.
                said = " ".join(str(error).split()).rstrip(".") or type(error).__name__
                reason = (
                    f"The fleet could not run this entry: {said}. See the logs of the scheduler and its "
                    "workers."
                )
                done = unmeasured(task, "failed", reason)
            if settled := self._agenda.settle(task, done):
                yield settled

    def submit(self, boards: Counter[str]) -> None:
        """Only as boards come free, so that each task learns how much time is really left."""
        for task in self._agenda.waiting():
            if sum(other.board == task.board for other in self.running.values()) >= boards[task.board]:
                continue
            in_line = sum(other.board == task.board for other in self._agenda.waiting())
            limits = self._agenda.take(task, math.ceil(in_line / boards[task.board]))
            job = FleetJob(__version__, os.getcwd(), fingerprint(task), task, limits)
            future = self._client.submit(
                run_fleet_job,
                msgspec.json.encode(job),
                key=f"truetick-{secrets.token_hex(8)}",
                resources={task.board: 1},
            )
            self.running[future] = task

    def drop_hopeless(self, boards: Counter[str]) -> Iterator[EntryResult]:
        now = time.monotonic()
        if now > self._agenda.deadline:
            yield from map(self._agenda.drop, self._agenda.waiting())
            if now > self._agenda.deadline + _GRACE_SECONDS:
                yield from self.give_up("skipped", OUT_OF_TIME)
        for board in {task.board for task in (*self._agenda.waiting(), *self.running.values())}:
            if boards[board]:
                self._last_seen[board] = now
            elif now - self._last_seen[board] > PATIENCE_SECONDS:
                others = f" The fleet has: {', '.join(sorted(boards))}." if boards else ""
                advice = (
                    "A Dask resource name cannot contain a space, a comma or =. Give the entry board = "
                    '"NAME".'
                    if re.search(r"[\s,=]", board)
                    else f"Start a Dask worker with --resources {system.quote(f'{board}=1')}."
                )
                reason = f"No worker had the board {board} for {PATIENCE_SECONDS:g} s. {advice}{others}"
                yield from self.give_up("failed", reason, board)
            elif board not in self._announced:
                self._announced.add(board)
                log.warning("Waiting up to %g s for a worker that has the board %s", PATIENCE_SECONDS, board)

    def give_up(self, outcome: EntryOutcome, reason: str, board: str | None = None) -> list[EntryResult]:
        waiting = [task for task in self._agenda.waiting() if board in (None, task.board)]
        dropped = [self._agenda.drop(task, unmeasured(task, outcome, reason)) for task in waiting]
        for future in [future for future, task in self.running.items() if board in (None, task.board)]:
            task = self.running.pop(future)
            future.release()
            dropped += filter(None, [self._agenda.settle(task, unmeasured(task, outcome, reason))])
        return dropped
