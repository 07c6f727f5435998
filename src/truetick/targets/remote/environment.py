"""The interpreter on a board, and the packages that `--with` puts in front of its own."""

from truetick.builds.python.cross_install import ForeignPython, Unresolvable, packages_for
from truetick.builds.python.environments import IMPORT_CHECK, import_failure, numpy_constraints, provides
from truetick.builds.python.interpreters import OLDEST_MINOR, TELEMETRY_OFF
from truetick.builds.python.requirements import Requirement, parse_requirement
from truetick.builds.tools import ToolResult
from truetick.errors import UsageError, WorkloadError
from truetick.targets.remote.connection import Connection
from truetick.targets.remote.shipping import ship, tree_of
from truetick.workloads.job import Job


def interpreter_on(connection: Connection, python: str | None) -> ForeignPython:
    key = ("python", python)
    if key not in connection.known:
        connection.known[key] = ForeignPython(**connection.ask("inspect", python=python)[0]["python"])
    found: ForeignPython = connection.known[key]
    if found.version < [3, OLDEST_MINOR]:
        version = ".".join(map(str, found.version))
        raise UsageError(f"--python {python} is Python {version}. Give a Python 3.9 or newer.")
    return found


def packages_on(connection: Connection, python: ForeignPython, job: Job) -> str:
    """A folder on the board, whose packages are known to import there."""
    requirements = [parse_requirement(text) for text in job.settings.with_]
    runtime = job.runtime_package
    if (
        runtime
        and not python.version_of(runtime)
        and not any(provides(r.name, runtime) for r in requirements)
    ):
        requirements.append(parse_requirement(runtime))
    key = ("packages", python.path, *requirements)
    if key not in connection.known:
        connection.known[key] = _install(connection, python, requirements)
    return str(connection.known[key])


def _install(connection: Connection, python: ForeignPython, requirements: list[Requirement]) -> str:
    names = [requirement.name for requirement in requirements if requirement.name]
    title, failures = " ".join(requirement.text for requirement in requirements), []
    for constraint in numpy_constraints(python.version_of("numpy")):
        try:
            here = packages_for(python, requirements, constraint)
        except Unresolvable:
            if constraint:
                continue
            raise
        folder = ship(connection, tree_of(here), keep=True)
        check = [python.path, "-c", IMPORT_CHECK, *names]
        done, _ = connection.ask("run", command=check, env=TELEMETRY_OFF, ahead={"PYTHONPATH": folder})
        failure = import_failure(
            ToolResult(done["status"], done["printed"]), f"{title} on {connection.target}"
        )
        if failure is None:
            return folder
        failures.append(failure)
    raise WorkloadError(
        f"{title} installs but does not import on {connection.target}: {failures[0]}. Add another --with to "
        "pin a compatible version of the dependency that fails."
    )
