"""An Android device, through the system's adb."""

import base64
import contextlib
import logging
import os
import re
import shlex
import shutil
import subprocess
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from truetick.errors import TargetError, UsageError, WorkloadError
from truetick.targets.remote.shipping import digest_of
from truetick.worker.supervisor import quoted_tail

log = logging.getLogger(__name__)

FOLDER = "/data/local/tmp/truetick"
ANSWER_SECONDS = 30.0
_SLOWEST_BYTES_A_SECOND = 10**6
_STATUS = re.compile(rb"\ntruetick-status (\d+)\s*\Z")
# The watcher ends the program when adb's input closes, as it does when truetick ends or the cable is pulled.
_WATCHED = """exec 3<&0; cd {folder} || exit; {command} </dev/null 3<&- 2>&1 & program=$!
(trap '' HUP; read line <&3; kill -9 $program) >/dev/null 2>&1 & watcher=$!
wait $program 2>&1; status=$?; kill -9 $watcher; (exit $status)"""
_ADVICE = {
    r"unauthorized": "Unlock the device, and allow USB debugging from this computer.",
    r"No space left": f"The device's storage is full. Free some space, or remove {FOLDER}.",
    r"not found|no devices|offline": "Check the cable, and that `adb devices` shows the state `device`.",
}


class Adb:
    def __init__(self, target: str) -> None:
        self._target, serial = target, target.partition(":")[2]
        if not re.fullmatch(r"[^\s-]\S*", serial):
            raise UsageError(f"--on {target} names no device. Write adb:SERIAL, as `adb devices` lists it.")
        if shutil.which("adb") is None:
            raise UsageError(
                f"--on {target} needs adb, which was not found. Install Android's platform tools."
            )
        self._command = ["adb", "-s", serial]

    def shell(self, script: str, timeout: float | None = None) -> tuple[int, str]:
        """Its status and output. With a `timeout`, it is the workload that is blamed for taking longer."""
        # adb's own status does not tell a failure of the script from one of the link.
        marked = f"({script}\n) 2>&1; printf '\\ntruetick-status %s' $?"
        printed = self._adb(["shell", marked], timeout or ANSWER_SECONDS, is_workload=timeout is not None)[1]
        if found := _STATUS.search(printed):
            return int(found[1]), printed[: found.start()].decode(errors="replace")
        raise self._failure(printed)

    def run(self, words: Sequence[str], env: Mapping[str, str], timeout: float) -> tuple[int, str]:
        command = shlex.join(["env", *(f"{name}={value}" for name, value in env.items()), *words])
        return self.shell(_WATCHED.format(folder=FOLDER, command=command), timeout)

    def push(self, path: Path) -> str:
        """Its path on the device, which it is sent to once for each content."""
        folder = f"{FOLDER}/{digest_of(path)[:16]}"
        there, size = f"{folder}/{re.sub(r'[^A-Za-z0-9_.+-]', '_', path.name)}", path.stat().st_size
        if self.shell(f"test -f {there}")[0] == 0:
            return there
        log.info("Sending %s to %s (first use only: the device caches the file)", path.name, self._target)
        partial = self.scratch_file()
        try:
            self._check(f"mkdir -p {folder}")
            status, printed = self._adb(
                ["push", str(path), partial], ANSWER_SECONDS + size / _SLOWEST_BYTES_A_SECOND
            )
            if status:
                raise self._failure(printed)
            self._check(f"chmod 755 {partial} && mv {partial} {there}")
        except BaseException:
            self.remove(partial)
            raise
        return there

    def scratch_file(self) -> str:
        return f"{FOLDER}/scratch-{uuid.uuid4().hex}"

    def remove(self, there: str) -> None:
        with contextlib.suppress(TargetError):
            self.shell(f"rm -f {there}")

    def _check(self, script: str) -> None:
        status, printed = self.shell(script)
        if status:
            raise self._failure(printed.encode())

    def take(self, there: str) -> bytes | None:
        """A file's content, after which it is removed. None if there is none."""
        status, printed = self.shell(f"base64 {there} && rm {there}")
        return None if status else base64.b64decode(printed)

    def _adb(self, arguments: list[str], timeout: float, is_workload: bool = False) -> tuple[int, bytes]:
        """Not a `ProcessTree`: the adb server that this may start is the user's, and stays."""
        # Its input must stay open while it runs: see `_WATCHED`.
        reading, writing = os.pipe()
        pipes: Any = {"stdin": reading, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with open(reading), open(writing, "w"), contextlib.suppress(subprocess.TimeoutExpired):
            done = subprocess.run([*self._command, *arguments], timeout=timeout, **pipes)
            return done.returncode, done.stdout
        if is_workload:
            raise WorkloadError(
                f"{self._target} gave no answer in {timeout:.3g} s, and the run was stopped. If the model "
                "is slow rather than hung, raise --timeout."
            )
        raise TargetError(
            f"{self._target} gave no answer in {timeout:.0f} s. Check the device and its cable."
        )

    def _failure(self, printed: bytes) -> TargetError:
        text = printed[-2000:].decode(errors="replace")
        known = (advice for sign, advice in _ADVICE.items() if re.search(sign, text))
        advice = next(
            known,
            "The connection dropped, or the device restarted. Check the cable and the device, then try "
            "again.",
        )
        return TargetError(f"adb failed on {self._target}. {advice}{quoted_tail(text)}")
