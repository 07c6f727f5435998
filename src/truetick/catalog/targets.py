"""The places that `--on` can name. Nothing outside this file and `targets/` reads that text."""

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from truetick.errors import unknown

if TYPE_CHECKING:
    from truetick.workloads.job import Job

#: The `machine` of a target that takes its time from the host's own processors.
THIS_MACHINE = ""
_TIMES = "latency mean p90 p99 throughput"
_LOCAL_SHELL = (
    r"exec:\s*(sudo\s+)?(\S*/)?((docker|podman)\s+(compose\s+)?(exec|run)\s|(ba|da|z)?sh(\s+-l)?\s*$)"
)


class TargetSpec(NamedTuple):
    #: As the help shows it. The part before a colon is its scheme.
    syntax: str
    #: A `Launcher` that is made from a `Job`.
    launcher: str
    can_run: Callable[["Job"], bool]
    #: Why it cannot. `{on}` is the target.
    refusal: str
    #: The settings that it obeys for a job, by name. None where a worker of ours runs, and obeys them all.
    accepts: Callable[["Job"], str] | None = None
    #: For a setting that it would ignore.
    advice: str = "Leave it out."
    #: What it already holds can be measured, so it needs no workload.
    holds_firmware: bool = False
    #: The same for every way to spell one machine, as far as the text shows. It names the lock.
    machine: Callable[[str], str] = str
    #: The metrics that it gives, by name. None where a worker of ours runs, and gives them all.
    metrics: str | None = None

    @property
    def has_python(self) -> bool:
        return self.accepts is None


def _needs_no_board(job: "Job") -> bool:
    return job.workload.kind != "firmware" and not job.settings.flash


def _ssh_host(on: str) -> str:
    host = on.removeprefix("ssh://").rpartition("@")[2].rstrip("/").removesuffix(":22")
    # A loopback address with another port is usually a tunnel to a board.
    return THIS_MACHINE if host in ("localhost", "127.0.0.1", "[::1]") else f"ssh://{host}"


def _serial_device(on: str) -> str:
    port = on.removeprefix("serial:").partition("?")[0]
    return f"serial:{os.path.realpath(port)}" if port.startswith("/") else on


def _shell(syntax: str, machine: Callable[[str], str]) -> TargetSpec:
    return TargetSpec(
        syntax=syntax,
        launcher="truetick.targets.remote.launcher:RemoteLauncher",
        can_run=_needs_no_board,
        refusal="Firmware and --flash need --on qemu:BOARD or --on serial:PORT.",
        machine=machine,
    )


def _board(
    syntax: str, launcher: str, machine: Callable[[str], str], holds_firmware: bool = False
) -> TargetSpec:
    return TargetSpec(
        syntax=syntax,
        launcher=launcher,
        can_run=lambda job: job.workload.kind in ("model", "firmware"),
        refusal="{on} runs neither Python nor commands. Give an ONNX model as the workload, or "
        "firmware that has the agent linked in.",
        accepts=lambda job: (
            "option input shape dim flash" + (" with" if job.workload.kind == "model" else "")
        ),
        holds_firmware=holds_firmware,
        metrics=f"{_TIMES} first-run memory size score",
        machine=machine,
    )


LOCAL = TargetSpec(
    syntax="local",
    launcher="truetick.targets.process.local:LocalLauncher",
    can_run=_needs_no_board,
    refusal="Firmware and --flash need a board. Add --on qemu:BOARD or --on serial:PORT.",
    machine=lambda _: THIS_MACHINE,
)
_ALL = [
    LOCAL,
    _shell("ssh://[USER@]HOST[:PORT]", _ssh_host),
    _shell("exec:COMMAND", lambda on: THIS_MACHINE if re.match(_LOCAL_SHELL, on) else on),
    TargetSpec(
        syntax="tvm-rpc://HOST:PORT",
        launcher="truetick.targets.tvm.launcher:TvmRpcLauncher",
        can_run=lambda job: job.runtime == "tvm",
        refusal="{on} runs only what TVM compiled. Give a library that it exported, or an ONNX "
        "model with --runtime tvm.",
        accepts=lambda job: (
            "runtime threads device keep_on_device option input shape dim python"
            + (" with env" if job.needs_compiling else "")
        ),
        metrics=f"{_TIMES} size score",
    ),
    TargetSpec(
        syntax="adb:SERIAL",
        launcher="truetick.targets.android.launcher:AndroidLauncher",
        can_run=lambda job: job.runtime in ("litert", "executorch"),
        refusal="{on} runs a .tflite model with LiteRT, or a .pte with ExecuTorch.",
        accepts=lambda _: "runtime runner threads option env cpus",
        advice="Give the runner's own flag for that, as --option NAME=VALUE.",
        metrics=f"{_TIMES} size",
    ),
    _board("serial:PORT[?baud=N]", "truetick.targets.mcu.serial_port:SerialLauncher", _serial_device, True),
    _board("qemu:BOARD", "truetick.targets.mcu.qemu:QemuLauncher", lambda _: THIS_MACHINE),
]
TARGETS = {target.syntax.partition(":")[0]: target for target in _ALL}
TARGET_SYNTAX = f"{', '.join(target.syntax for target in _ALL[:-1])} or {_ALL[-1].syntax}."


def target_for(on: object) -> TargetSpec:
    """`on` is a value of `--on`, or None where that is not given."""
    scheme = "local" if on is None else str(on).partition(":")[0]
    if scheme not in TARGETS:
        raise unknown("target", scheme, TARGETS)
    return TARGETS[scheme]
