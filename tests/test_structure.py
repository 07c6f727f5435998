"""What neither mypy nor import-linter can see of the design."""

import ast
import re
import tomllib
from collections import Counter
from pathlib import Path
from pkgutil import resolve_name
from types import SimpleNamespace

import truetick
from truetick.catalog.metrics import METRICS
from truetick.catalog.runtimes import ADAPTERS, RUNTIMES
from truetick.catalog.settings import SETTINGS
from truetick.catalog.targets import TARGETS
from truetick.worker.runtimes import find_class

ROOT, PACKAGE = Path(__file__).parents[1], Path(truetick.__file__).parent
SOURCES = {path: path.read_text() for path in PACKAGE.rglob("*.py")}


def test_whatever_is_imported_by_name_is_there():
    named = {name for text in SOURCES.values() for name in re.findall(r'"(truetick\.[\w.]+:\w+)"', text)}
    assert len(named) > 30
    assert all(callable(resolve_name(name)) for name in named)
    assert all(find_class("runtimes", runtime.adapter) for runtime in ADAPTERS.values())
    assert all(find_class("meters", metric.meter) for metric in METRICS.values() if metric.meter)


def test_the_catalog_names_only_real_settings_and_kinds_of_workload():
    job = SimpleNamespace(workload=SimpleNamespace(kind="model"), needs_compiling=True)
    accepted = {name for target in TARGETS.values() if target.accepts for name in target.accepts(job).split()}
    assert accepted < SETTINGS.keys()
    refusing = {kind for setting in SETTINGS.values() for kind in setting.not_for.split()}
    assert refusing == {"model", "function", "command", "callable"}


def test_every_runtime_has_an_extra_that_installs_it():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert all(extras[name][0].startswith(runtime.package) for name, runtime in RUNTIMES.items())


def test_no_class_name_has_two_meanings():
    classes = (
        node for text in SOURCES.values() for node in ast.parse(text).body if isinstance(node, ast.ClassDef)
    )
    counts = Counter(node.name.strip("_").lower() for node in classes)
    assert [name for name, count in counts.items() if count > 1] == []


def test_no_folder_is_too_long_to_read():
    counts = Counter(path.parent for path in SOURCES if path.name != "__init__.py")
    assert [folder for folder, count in counts.items() if count > 20] == []


def test_the_tests_mirror_the_source():
    folders = {path.parent.relative_to(ROOT / "tests") for path in (ROOT / "tests").rglob("test_*.py")}
    assert [folder for folder in folders if not (PACKAGE / folder).is_dir()] == []
