"""Compiles an ONNX model with TVM, once for each model, shape, target and revision of TVM."""

import contextlib
import hashlib
import json
import logging
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from truetick.builds.cache import BuildFailed, cached
from truetick.builds.compilers import onnx_to_tvm
from truetick.builds.tools import run_tool
from truetick.errors import UsageError, WorkloadError, unknown

log = logging.getLogger(__name__)

OPTIONS = ("target", "fuse", "cc")
_SCRIPT = Path(onnx_to_tvm.__file__)
_LONGEST_SECONDS = 3600
_LISTS = ("mattr", "keys", "libs", "cl-opt")


class TvmCompiler:
    """The TVM that `python` imports under `env`, in `directory`. `elsewhere` is for another machine."""

    def __init__(
        self,
        model: Path,
        python: str,
        env: Mapping[str, str],
        options: Mapping[str, str],
        device: str = "cpu",
        elsewhere: bool = False,
        directory: Path | None = None,
    ) -> None:
        for name in options.keys() - set(OPTIONS):
            raise unknown("option of TVM's compiler", name, OPTIONS)
        if options.get("fuse", "on").lower() not in ("on", "off", "true", "false"):
            raise UsageError(f"Option fuse takes on or off, not {options['fuse']!r}.")
        if elsewhere and "target" not in options:
            raise UsageError(
                f"TVM needs a compilation target for {model.name}. Add an option such as --option "
                "target='llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a72'."
            )
        self._model, self._python, self._env, self._directory = model, python, env, directory
        self._request = {
            "model": str(model),
            "target": parse_target(options["target"]) if "target" in options else None,
            "fuse": options.get("fuse", "on").lower() in ("on", "true"),
            "cc": options.get("cc"),
            "device": device,
            "elsewhere": elsewhere,
        }
        answer = self._ask("describe")
        if "failure" in answer:
            raise WorkloadError(f"TVM does not start: {answer['failure']}. Add --with apache-tvm==VERSION.")
        self.version: str = answer["version"]
        #: With TVM's defaults filled in.
        self.target: dict[str, Any] = answer["target"]
        self._revision = answer["revision"]

    def library(self, sha256: str, shapes: Mapping[str, list[int]], linked: bool = True) -> Path:
        """A .so, or without `linked` a .tar of object files. Inputs not in `shapes` keep the model's own."""
        name = "model.so" if linked else "model.tar"
        recipe = {
            "packages": [self._model.name, "by TVM", self.version],
            "model": sha256,
            "revision": self._revision,
            "script": hashlib.sha256(_SCRIPT.read_bytes()).hexdigest(),
            "shapes": dict(shapes),
            "target": self.target,
            "fuse": self._request["fuse"],
            "cc": self._request["cc"],
            "library": name,
            # These can change what the compiler does.
            "env": {key: value for key, value in self._env.items() if key.startswith("TVM_")},
        }

        def build(folder: Path) -> None:
            if linked:
                self._check_linker()
            log.info("Compiling %s with TVM %s (once: the library is cached)", self._model.name, self.version)
            answer = self._ask("build", folder / "build.log", shapes=dict(shapes), library=str(folder / name))
            if "failure" in answer:
                raise BuildFailed(
                    f"TVM {self.version} cannot compile {self._model.name}: {answer['failure']}. "
                    "Try another release with --with apache-tvm==VERSION.",
                    folder / "build.log",
                )

        return cached("tvm", recipe, build, lambda folder: (folder / name).exists()) / name

    def _check_linker(self) -> None:
        chosen = self._request["cc"] or self._env.get("CXX") or self._env.get("CC")
        linkers = [str(chosen)] if chosen else ["g++", "gcc", "clang++", "clang", "c++", "cc"]
        if not any(shutil.which(linker, path=self._env.get("PATH")) for linker in linkers):
            raise WorkloadError(
                f"TVM links its library with {linkers[0]}, which was not found. Install it, or name another "
                "compiler with --option cc=PROGRAM."
            )

    def _ask(self, verb: str, build_log: Path | None = None, **more: object) -> dict[str, Any]:
        command = [self._python, str(_SCRIPT), verb, json.dumps(self._request | more)]
        ran = run_tool(command, self._env, log=build_log, cwd=self._directory, timeout=_LONGEST_SECONDS)
        if ran.status is None:
            return {"failure": f"the compiler did not finish in {_LONGEST_SECONDS} s"}
        _, found, rest = ran.printed.rpartition(onnx_to_tvm.ANSWER)
        if not found:
            return {"failure": f"the compiler crashed with status {ran.status}"}
        answer: dict[str, Any] = json.loads(rest.partition("\n")[0])
        if "refusal" in answer:
            raise (UsageError if answer["bad_input"] else WorkloadError)(answer["refusal"])
        return answer


def parse_target(text: str) -> str | dict[str, Any]:
    """JSON, a tag, or the form `llvm -mcpu=skylake`, which TVM itself no longer takes."""
    with contextlib.suppress(ValueError):
        if text.lstrip().startswith("{"):
            return dict(json.loads(text))
        kind, *flags = shlex.split(text)
        if all(flag.startswith("-") and "=" in flag for flag in flags):
            target: dict[str, Any] = {"kind": kind}
            for key, _, value in (flag.lstrip("-").partition("=") for flag in flags):
                target[key] = (
                    value.split(",") if key in _LISTS else int(value) if value.isdecimal() else value
                )
            return target if flags else kind
    raise UsageError(
        f"Option target cannot be parsed: {text!r}. Write it like 'llvm -mcpu=skylake', or as JSON."
    )
