"""Turns `--with` into a cached environment that is known to import."""

import contextlib
import logging
import os
import re
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from truetick.builds.cache import cached
from truetick.builds.python.installer import Installer, is_unresolvable, why_failed
from truetick.builds.python.interpreters import (
    Interpreter,
    inspect_interpreter,
    minors_near,
    pyenv_interpreter,
)
from truetick.builds.python.requirements import Requirement, parse_requirement
from truetick.builds.tools import ToolResult
from truetick.errors import Error, UsageError, WorkloadError
from truetick.worker.supervisor import NEWER_PROCESSOR
from truetick.worker.system import system

log = logging.getLogger(__name__)

#: From 1.6 on ExecuTorch runs a program without these, which come to gigabytes.
_WITHOUT_TORCH = re.compile(r"executorch(==(1\.([6-9]|\d\d)|[2-9])\b.*)?")
_ONLY_TO_EXPORT = ("torch", "torchao", "pytorch-tokenizers", "coremltools", "scikit-learn", "pandas", "sympy")
_COMPANIONS = "ep-|ffi|extensions|genai|sdk|telemetry|tokenizers|geometric|tensorrt"
_OTHER_PYTHON = re.compile(
    r"Python (ABI|version|implementation)|(requires|depends on) Python|no (usable )?wheels"
)
#: Some old binaries print this at import, carry on, and crash in their first run.
_NUMPY_MISMATCH = re.compile(r"compiled using NumPy 1|_ARRAY_API not found|multiarray failed to import")

# Imports the main module of each distribution that is named on the command line. Under -I it also writes
# their bytecode, which uv does not, and which a worker may be told not to.
IMPORT_CHECK = """
import importlib, importlib.metadata, importlib.util, sys
sys.modules["openvino_telemetry"] = None
if importlib.util.find_spec("numpy"):
    import numpy
for name in sys.argv[1:]:
    try:
        files = importlib.metadata.files(name) or []
    except importlib.metadata.PackageNotFoundError:
        continue  # Its marker left it out.
    modules = {f.parts[0] for f in files if f.parts[1:] == ("__init__.py",)}
    modules |= {f.stem for f in files if len(f.parts) == 1 and f.suffix == ".py"}
    for module in sorted(modules):
        if len(modules) == 1 or module.lower() in name.replace("-", "_"):
            importlib.import_module(module)
"""


def interpreter_for(
    python: str | None, packages: Sequence[str], runtime_package: str | None, helpers: Sequence[str] = ()
) -> str:
    """The interpreter that has `packages`.

    A model's environment holds only those, its runtime and the runtime's `helpers`. Any other
    (`runtime_package` is None) is laid over the base interpreter's packages, which the user's code needs.
    """
    base = inspect_interpreter(python)
    if not packages:
        return base.path
    requirements = [parse_requirement(text) for text in packages]
    beneath = () if runtime_package else base.site_folders
    for package in filter(None, [runtime_package, *helpers]):
        if not any(provides(requirement.name, package) for requirement in requirements):
            version = base.version_of(package)
            if version and "+" in version:
                beneath = base.site_folders  # A build such as torch's 2.13.0+cpu is not in the index.
            else:
                requirements.append(parse_requirement(package + (f"=={version}" if version else "")))
    lean = runtime_package == "executorch" and any(_WITHOUT_TORCH.fullmatch(r.text) for r in requirements)
    recipe = {
        "packages": sorted(r.text for r in requirements),
        "contents": sorted(r.fingerprint for r in requirements if r.fingerprint),
        "python": [os.path.realpath(base.path), base.version],
        "numpy": base.version_of("numpy"),
        "beneath": beneath,
        **({"lean": True} if lean else {}),
        "any python": python is None,
    }
    folder = cached(
        "environments",
        recipe,
        lambda folder: _Builder(folder, requirements, base, beneath, lean).build(any_python=python is None),
        still_works=lambda folder: os.path.exists(_python_in(folder)),
    )
    return _python_in(folder)


def provides(name: str | None, package: str) -> bool:
    """Builds such as onnxruntime-gpu stand in for the runtime's own package. Its companions do not."""
    return bool(re.fullmatch(rf"{re.escape(package)}(-(?!{_COMPANIONS}).+)?", name or ""))


def numpy_constraints(installed: str | None) -> list[str]:
    """In the order to try: the base's numpy, so that the sides are alike; any; one for old binaries."""
    return [*([f"numpy=={installed}"] if installed else []), "", "numpy<2"]


def import_failure(check: ToolResult, packages: str) -> str | None:
    """What a run of `IMPORT_CHECK` found wrong, as a clause. It raises if another numpy would not help."""
    if check.status in (-signal.SIGILL, system.illegal_instruction):
        raise _WrongProcessor(f"Importing {packages} crashed with an illegal instruction. {NEWER_PROCESSOR}")
    if not check.status and not _NUMPY_MISMATCH.search(check.printed):
        return None
    return check.printed.strip().rpartition("\n")[2][:300].rstrip(".") or f"exit status {check.status}"


def _python_in(folder: Path) -> str:
    return system.python_in(str(folder / "env"))


class _Builder:
    def __init__(
        self,
        folder: Path,
        requirements: list[Requirement],
        base: Interpreter,
        beneath: Sequence[str],
        lean: bool,
    ) -> None:
        self._folder = folder
        self._requirements = requirements
        self._base = base
        self._beneath = beneath
        self._lean = lean
        self._texts = [requirement.text for requirement in requirements]
        self._title = " ".join(self._texts)
        self._log = folder / "build.log"
        self._installer = Installer(f"Installing {self._title}", self._log)

    def build(self, any_python: bool) -> None:
        log.info("Installing %s (once: the environment is cached)", self._title)
        try:
            self._build_on(self._base.path)
        except UsageError as unresolved:
            if not any_python or not _OTHER_PYTHON.search(str(unresolved.__cause__)):
                raise
            for version in self._pythons_with_wheels():
                log.info("%s needs another Python: using %s", self._title, version)
                self._beneath = ()  # They were built for the base interpreter.
                with contextlib.suppress(_NoInterpreter):
                    return self._build_on(pyenv_interpreter(version) or version)
                raise WorkloadError(
                    f"{self._title} needs Python {version}, which uv could neither find nor download. "
                    "Install it, or name an interpreter with --python."
                ) from None
            raise

    def _build_on(self, python: str) -> None:
        failures: list[Error] = []
        for constraint in numpy_constraints(self._base.version_of("numpy")):
            try:
                self._install(python, constraint)
                return self._check_imports()
            except (_NoInterpreter, _WrongProcessor):
                raise
            except Error as error:
                # Without a constraint, no other will make it install.
                if not constraint and not isinstance(error, _DoesNotImport):
                    raise
                failures.append(error)
        raise next(error for error in failures if isinstance(error, _DoesNotImport))

    def _install(self, python: str, constraint: str) -> None:
        environment = self._folder / "env"
        if self._installer.uv("venv", "--clear", "--no-project", "--python", python, str(environment)).status:
            raise _NoInterpreter(f"uv cannot make an environment from {python}. See {self._log}.")
        if self._beneath:
            site = next(environment.glob("[Ll]ib/**/site-packages"))
            lines = (f"import site; site.addsitedir({folder!a})\n" for folder in self._beneath)
            (site / "truetick-base.pth").write_text("".join(lines))
        constraints = self._folder / "constraints.txt"
        constraints.write_text(constraint + "\n")
        flags = ["--constraint", str(constraints)]
        if self._lean:
            overrides = self._folder / "overrides.txt"
            overrides.write_text("".join(f"{name}; python_version < '3'\n" for name in _ONLY_TO_EXPORT))
            flags += ["--override", str(overrides)]
        ran = self._installer.pip("install", "--python", _python_in(self._folder), *flags, *self._texts)
        failure = f"Cannot install {self._title}: {why_failed(ran)}."
        if is_unresolvable(ran):
            name = self._requirements[0].name or "PACKAGE"
            raise UsageError(f"{failure} `pip index versions {name}` lists the releases.") from WorkloadError(
                ran.printed
            )
        if ran.status:
            raise WorkloadError(f"{failure} See {self._log}.")

    def _check_imports(self) -> None:
        names = [requirement.name for requirement in self._requirements if requirement.name]
        ran = self._installer.run(_python_in(self._folder), "-I", "-c", IMPORT_CHECK, *names)
        if failure := import_failure(ran, self._title):
            raise _DoesNotImport(
                f"{self._title} installs but does not import: {failure}. Add another --with to pin a "
                f"compatible version of the dependency that fails. See {self._log}."
            )

    def _pythons_with_wheels(self) -> Iterator[str]:
        for minor in minors_near(self._base.version[1]):
            flags = "--no-header", "--python-version", f"3.{minor}", "--only-binary", ":all:"
            if not self._installer.pip("compile", *flags, "-", stdin="\n".join(self._texts)).status:
                yield f"3.{minor}"


class _NoInterpreter(WorkloadError):
    pass


class _DoesNotImport(WorkloadError):
    pass


class _WrongProcessor(WorkloadError):
    pass
