"""Where a revision keeps its Python packages."""

from pathlib import Path, PurePosixPath

from truetick.builds.revisions.git import git, listed

_SOURCE_FOLDERS = ("src", "python", "lib")
_PROJECT_FILES = ("pyproject.toml", "setup.py")
_NOT_THE_PROJECTS = {"test", "tests", "docs", "examples", "benchmarks", "third_party", "3rdparty", "vendor"}


def import_roots(folder: Path) -> list[Path]:
    """A `src` that is itself a package is imported from above, and its modules must not hide others."""
    inner = (folder / name for name in _SOURCE_FOLDERS)
    return [folder, *(path for path in inner if path.is_dir() and not (path / "__init__.py").exists())]


def packages_in(tree: Path) -> list[str]:
    """The top-level ones that it provides. A folder such as `backends/torch` is not among them."""
    markers = map(PurePosixPath, listed(git(tree, "ls-files", "-z", "--", "*/__init__.py")))
    return sorted({marker.parent.name for marker in markers if _is_root(tree, marker.parent)})


def _is_root(tree: Path, package: PurePosixPath) -> bool:
    home = tree / package.parent
    if _NOT_THE_PROJECTS & set(package.parts) or (home != tree and (home / "__init__.py").exists()):
        return False
    return home == tree or home.name in _SOURCE_FOLDERS or any((home / f).exists() for f in _PROJECT_FILES)
