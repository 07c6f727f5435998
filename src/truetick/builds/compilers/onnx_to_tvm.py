"""A script for the interpreter that has TVM: `onnx_to_tvm.py describe|build REQUEST` prints a JSON answer."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from importlib import import_module
from typing import Any

ANSWER = "truetick-answer:"
_OLDEST = (0, 25)


class Refusal(Exception):
    """Its arguments are a message that is ready for the user, and whether the input is to blame."""


def describe(request: dict[str, Any]) -> dict[str, Any]:
    # Optional, and slower to import than all of TVM.
    sys.modules["ml_dtypes"] = None  # type: ignore[assignment]
    tvm = _import("tvm", "apache-tvm")
    if not hasattr(tvm, "compile") or not hasattr(tvm.runtime, "tensor"):
        oldest = ".".join(map(str, _OLDEST))
        raise Refusal(f"TVM {tvm.__version__} is too old. Add --with 'apache-tvm>={oldest}'.", False)
    return {
        "version": tvm.__version__,
        "revision": _revision(),
        "target": json.loads(str(_target(tvm, request))),
    }


def build(request: dict[str, Any]) -> dict[str, Any]:
    tvm, onnx = _import("tvm", "apache-tvm"), _import("onnx", "onnx")
    relax, target = tvm.relax, _target(tvm, request)
    model = onnx.load(request["model"])
    for value in model.graph.input:
        if value.name in request["shapes"]:
            sizes = value.type.tensor_type.shape.dim
            del sizes[:]
            for size in request["shapes"][value.name]:
                sizes.add().dim_value = size
    module = import_module("tvm.relax.frontend.onnx").from_onnx(model)
    module = relax.transform.DecomposeOpsForInference()(module)
    pipeline = relax.get_default_pipeline(target) if request["fuse"] else "default"
    executable = tvm.compile(module, target, relax_pipeline=pipeline)
    executable.export_library(request["library"], **({"cc": request["cc"]} if request["cc"] else {}))
    return {}


def _import(module: str, package: str) -> Any:
    try:
        return import_module(module)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == module:
            advice = f"Run `{sys.executable} -m pip install {package}`, or add --with {package}."
            raise Refusal(f"{package} is not installed. {advice}", False) from None
        advice = f"Add --with {package}==VERSION to use a working release in an isolated environment."
        raise Refusal(
            f"{package} is installed but does not import: {_brief(error)}. {advice}", False
        ) from None


def _revision() -> str:
    """Two builds of TVM's source can have one version, so this is drawn from the files that were loaded."""
    libraries = getattr(sys.modules["tvm.base"], "_LOADED_LIBS", {}).values()
    files = {library._name for library in libraries}
    if os.path.exists("/proc/self/maps"):
        with open("/proc/self/maps") as maps:
            files |= {line[line.find("/") :].strip() for line in maps if "/libtvm" in line}
    # The compiler imports much of its Python only when it needs it.
    for package in ("tvm", "tvm_ffi"):
        for folder, folders, names in os.walk(import_module(package).__path__[0]):
            folders[:] = [name for name in folders if name not in ("3rdparty", "include", "src")]
            files |= {os.path.join(folder, name) for name in names if name.endswith((".py", ".so", ".dylib"))}
    stamps = [(file, os.stat(file).st_size, os.stat(file).st_mtime_ns) for file in sorted(files)]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()


def _target(tvm: Any, request: dict[str, Any]) -> Any:
    given, (kind, _, index) = request["target"], request["device"].partition(":")
    device = tvm.device(kind, int(index or 0))
    if not request["elsewhere"] and not device.exist:
        raise Refusal(
            f"TVM {tvm.__version__} finds no device {request['device']}, so nothing was measured. Check "
            f"that the device exists and has a driver, and that TVM was built with {kind}. Or leave out "
            "--device.",
            False,
        )
    host = {"kind": "llvm", "mcpu": str(tvm.target.codegen.llvm_get_system_cpu())}
    if given is None:
        return (
            tvm.target.Target(host)
            if kind == "cpu"
            else tvm.target.Target.from_device(device).with_host(host)
        )
    try:
        target = tvm.target.Target(given)
    except Exception as error:
        raise Refusal(
            f"TVM {tvm.__version__} does not know this target: {_brief(error)}. "
            "Write it like --option target='llvm -mcpu=skylake', or as JSON.",
            True,
        ) from None
    wanted = "llvm" if kind == "cpu" else kind
    if target.kind.name != wanted:
        raise Refusal(
            f"A target of the kind {target.kind.name} does not run on --device {kind}, which needs "
            f"{wanted}. Change --option target or --device.",
            True,
        )
    machine = str(target.attrs.get("mtriple", "")).partition("-")[0].replace("arm64", "aarch64")
    own = str(tvm.target.codegen.llvm_get_system_triple()).partition("-")[0].replace("arm64", "aarch64")
    if machine not in ("", own) and not request["elsewhere"]:
        raise Refusal(
            f"The compilation target is {machine}, but this machine is {own}. Name a board with --on.", True
        )
    return target if kind == "cpu" or target.host else target.with_host("llvm")


def _brief(error: BaseException) -> str:
    return " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__


def main() -> None:
    # TVM would import it, which takes seconds, only to exchange tensors with it.
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        answer = {"describe": describe, "build": build}[sys.argv[1]](json.loads(sys.argv[2]))
    except Refusal as refusal:
        answer = {"refusal": refusal.args[0], "bad_input": refusal.args[1]}
    except Exception as error:
        import_module("traceback").print_exc()
        answer = {"failure": _brief(error)}
    print(f"\n{ANSWER}{json.dumps(answer)}", flush=True)


if __name__ == "__main__":
    # This folder holds modules with names as plain as `index`.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(os.path.realpath(__file__))]
    main()
