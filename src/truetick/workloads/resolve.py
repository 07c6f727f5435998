"""Checks a request against the files that it names, and makes a `Job` of it."""

import hashlib
import math
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from truetick.catalog.runtimes import ENGINES, FORMATS, RUNTIMES
from truetick.catalog.settings import SETTINGS, given
from truetick.errors import UsageError
from truetick.results.subject import Settings, Workload
from truetick.workloads.inputs import InputSource
from truetick.workloads.job import Job
from truetick.workloads.language import (
    HUB,
    PromptSource,
    check_address,
    engine_for,
    engine_named,
    is_server,
    model_files,
    refuse_misplaced_settings,
)
from truetick.workloads.model_formats import ModelFacts, inspect_model, runtime_for
from truetick.workloads.reported_times import check_reporting
from truetick.workloads.request import (
    Artifact,
    Command,
    InstalledFirmware,
    Request,
    WorkloadSource,
    is_test,
    name_of,
    split_function,
)
from truetick.workloads.score import Scorer

_FIRMWARE_SUFFIXES = (".elf", ".axf", ".hex", ".bin", ".uf2")


def is_runnable(name: str) -> bool:
    """By its name alone: a model, firmware or a function, rather than a file of times or a profile."""
    suffixes = (".py", *_FIRMWARE_SUFFIXES, *FORMATS)
    return bool(engine_named(name)) or name.lower().endswith(suffixes) or bool(split_function(name)[1])


def kind_of(source: WorkloadSource) -> str:
    """By its name alone. An artifact that is no model or firmware is a program."""
    name = name_of(source)
    if callable(source):
        return "callable"
    if isinstance(source, Command) or (isinstance(source, Artifact) and not is_runnable(name)):
        return "command"
    if is_server(name):
        return "server"
    if split_function(name)[1] and not isinstance(source, InstalledFirmware):
        return "function"
    if isinstance(source, InstalledFirmware) or name.lower().endswith(_FIRMWARE_SUFFIXES):
        return "firmware"
    return "function" if name.endswith(".py") else "model"


def resolve(request: Request, timeout: float) -> Job:
    source, settings, name = request.source, request.settings, name_of(request.source)
    facts, package, files = ModelFacts(), None, list[Path]()
    engine = engine_for(request)
    refuse_misplaced_settings(request, engine, kind_of(source))
    if isinstance(source, Artifact):
        raise UsageError(f"--artifact {name} needs revisions to build. Add --vary git=A,B.")
    if isinstance(source, Command):
        if not source.line.strip():
            raise UsageError("--cmd is empty. Give the command to time.")
        workload, runtime, source = Workload(kind="command", name=name), "command", source.line
    elif isinstance(source, InstalledFirmware):
        workload, runtime, source = Workload(kind="firmware", name=name), "firmware", ""
    elif callable(source):
        workload, runtime = Workload(kind="callable", name=name), _python_runtime(source, settings)
    elif kind_of(source) == "function":
        path, source = _function(source, request.directory)
        workload = Workload(kind="function", name=name, sha256=_digest([path]))
        runtime = _test_runtime(name, settings) if is_test(source) else _python_runtime(source, settings)
    elif kind_of(source) == "firmware":
        path = _existing_file(source, request.directory)
        workload = Workload(kind="firmware", name=name, sha256=_digest([path]))
        runtime, source = "firmware", str(path)
    elif engine:
        workload, source, files = _language_model(source, request.directory)
        runtime, package = engine, ENGINES[engine].package
    else:
        path = _existing_file(source, request.directory)
        runtime = runtime_for(path, settings.runtime)
        facts = inspect_model(path, name)
        files = [path, *facts.external_files]
        workload = Workload(kind="model", name=name, sha256=_digest(files))
        source, package = str(path), RUNTIMES[runtime].package
        if runtime == "tvm" and path.suffix.lower() != ".onnx" and settings.option.keys() - {"function"}:
            raise UsageError(
                f"{name} is already compiled, so it takes only --option function=NAME. To choose a target, "
                "give the ONNX model with --runtime tvm."
            )
    _refuse_idle_settings(workload, settings)
    check_reporting(request)
    if request.before_each and workload.kind != "callable":
        raise UsageError(f"{name} runs in its own process. Give before_each as 'file.py:function'.")
    hook = request.before_each
    prompts = PromptSource(settings, engine) if engine else None
    inputs = prompts or InputSource(settings, request.arrays, facts.index_bounds)
    if facts.signature is not None and RUNTIMES[runtime].needs_shapes:
        inputs.feed(facts.signature)
    return Job(
        workload=workload,
        settings=settings,
        label=request.label,
        runtime=engine or runtime,
        source=source,
        inputs=inputs,
        timeout=timeout,
        arguments=request.arguments if workload.kind == "callable" else settings.arg,
        before_each=hook or (settings.before_each and _function(settings.before_each, request.directory)[1]),
        runtime_package=package,
        files=files,
        precision=facts.precision,
        subnormal_weights=facts.subnormal_weights,
        directory=request.directory,
        origin=request.origin,
        size=sum(file.stat().st_size for file in files) or None,
        generation=prompts.generation if prompts else None,
        items=_items(settings),
        scorer=Scorer(request.score or settings.score) if settings.score else None,
    )


def _language_model(name: str, directory: Path | None) -> tuple[Workload, str, list[Path]]:
    """With its source and its files. It has no digest, as reading gigabytes would take longer than a pair."""
    if is_server(name):
        check_address(name)
        return Workload(kind="server", name=name), name, []
    if name.startswith(HUB):
        return Workload(kind="model", name=name), name.removeprefix(HUB), []
    path = Path(os.path.abspath(Path(directory or ".", os.path.expanduser(name))))
    files = model_files(path if path.is_dir() else _existing_file(name, directory))
    return Workload(kind="model", name=name), str(path), files


def _items(settings: Settings) -> float | None:
    if settings.items is None:
        return None
    name = settings.items.removeprefix("dim.").removeprefix("arg.")
    with suppress(ValueError):
        if 0 < (count := float((settings.dim | settings.arg).get(name, name))) < math.inf:
            return count
    raise UsageError(
        f"--items takes a number above zero, or the name of a --dim or --arg that is one; "
        f"not {settings.items!r}."
    )


def _python_runtime(source: object, settings: Settings) -> str:
    if settings.runtime not in (None, "torch"):
        raise UsageError(
            f"--runtime {settings.runtime} does not apply to Python code. Remove --runtime, or use "
            "--runtime torch for a PyTorch module."
        )
    return "torch" if settings.runtime or hasattr(source, "named_modules") else "function"


def _test_runtime(name: str, settings: Settings) -> str:
    for setting, _ in given(settings):
        if setting.name in ("runtime", "arg", "input", "shape"):
            raise UsageError(
                f"{setting.flag} does not apply to the test {name}, which makes its own inputs. Remove it."
            )
    return "pytest"


def _function(reference: str, directory: Path | None) -> tuple[Path, str]:
    file, function = split_function(reference)
    if not function.strip(":"):
        raise UsageError(f"{reference} names no function. Write it like {reference.rstrip(':')}:run.")
    path = _existing_file(file, directory)
    return path, f"{path}{function}"


def _existing_file(name: str, directory: Path | None) -> Path:
    # Links stay unresolved: external weights lie beside the link, as in Hugging Face's cache.
    path = Path(os.path.abspath(Path(directory or ".", os.path.expanduser(name))))
    if os.path.isdir(path):
        raise UsageError(f"{name} is a folder. Give a model file, file.py:function or --cmd.")
    if not os.path.isfile(path):
        advice = "To time a command, use --cmd." if " " in name else "Check the path."
        raise UsageError(f"{name}: there is no such file. {advice}")
    if not os.access(path, os.R_OK):
        raise UsageError(f"{name} cannot be read. Check its permissions.")
    if path.stat().st_size == 0:
        raise UsageError(f"{name} is empty. Export or download it again.")
    return path


def _refuse_idle_settings(workload: Workload, settings: Settings) -> None:
    chosen = [setting for setting, _ in given(settings)]
    for setting in chosen:
        for other in (SETTINGS[name] for name in setting.not_with.split() if SETTINGS[name] in chosen):
            raise UsageError(f"{setting.flag} cannot be combined with {other.flag}. Remove one of them.")
        if workload.kind in setting.not_for.split():
            advice = (
                "A callable runs in the caller's process. Give it as 'file.py:function' to run it in a "
                "separate process."
                if workload.kind == "callable"
                else "Remove that setting."
            )
            raise UsageError(
                f"{setting.flag} does not apply to the {workload.kind} {workload.name}. {advice}"
            )


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
