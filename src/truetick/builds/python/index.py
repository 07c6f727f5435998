"""Points uv at the index that the user's pip is set up for, unless uv has a set-up of its own."""

import configparser
import contextlib
import os
import sys
import tomllib
from pathlib import Path
from typing import Any

from truetick.builds.python.requirements import local_path

_UV_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_CONFIG_FILE")
_UV_KEYS = {"index", "index-url", "extra-index-url", "no-index"}
_PIP_KEYS = ("index-url", "extra-index-url", "find-links", "no-index", "trusted-host", "cert")


def uv_index_settings() -> tuple[list[str], dict[str, str]]:
    """Flags and variables for `uv pip`. Addresses go in variables, as they may hold passwords."""
    if _uv_is_set_up():
        return [], {}
    pip = pip_settings()
    variables = {
        "UV_INDEX_URL": pip.get("index-url", ""),
        "UV_EXTRA_INDEX_URL": " ".join(_reachable(pip.get("extra-index-url", ""))),
        "UV_FIND_LINKS": ",".join(_reachable(pip.get("find-links", ""))),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        "SSL_CERT_FILE": pip.get("cert", ""),
    }
    if variables["UV_EXTRA_INDEX_URL"]:
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # As pip does: the best among all indexes.
    flags = ["--no-index"] if pip.get("no-index", "").lower() in ("1", "true", "yes", "on") else []
    return flags, {name: value for name, value in variables.items() if value and name not in os.environ}


def pip_settings() -> dict[str, str]:
    """The index settings in pip's files and variables, with pip's order of precedence."""
    files = [folder / "pip" / "pip.conf" for folder in _system_folders()]
    files += [Path("/etc/pip.conf"), Path.home() / ".pip/pip.conf", _user_folder() / "pip/pip.conf"]
    files += [Path.home() / "Library/Application Support/pip/pip.conf", Path(sys.prefix, "pip.conf")]
    files += [folder / "pip/pip.ini" for folder in _windows_folders()] + [Path(sys.prefix, "pip.ini")]
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen:
        files = [] if chosen == os.devnull else [*files, Path(chosen)]
    parser = configparser.RawConfigParser(strict=False)
    for file in files:
        with contextlib.suppress(configparser.Error, UnicodeError):
            parser.read(file, encoding="utf-8-sig")
    settings = {
        key.replace("_", "-"): value
        for section in ("global", "install")
        if parser.has_section(section)
        for key, value in parser.items(section)
    }
    for key in _PIP_KEYS:
        settings[key] = os.environ.get("PIP_" + key.upper().replace("-", "_")) or settings.get(key, "")
    return {key: settings[key] for key in _PIP_KEYS if settings[key]}


def _uv_is_set_up() -> bool:
    if any(name in os.environ for name in _UV_VARIABLES):
        return True
    projects = [Path.cwd(), *Path.cwd().parents]
    folders = [*projects, _user_folder() / "uv", Path("/etc/uv"), *(f / "uv" for f in _system_folders())]
    folders += [folder / "uv" for folder in _windows_folders()]
    tables = [_toml(folder / "uv.toml") for folder in folders]
    tables += [_toml(folder / "pyproject.toml").get("tool", {}).get("uv", {}) for folder in projects]
    return any(_UV_KEYS & {*table, *table.get("pip", ())} for table in tables)


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8"))
    except (OSError, ValueError):
        return {}


def _reachable(places: str) -> list[str]:
    """pip warns of a local index that is missing, while uv fails."""
    return [place for place in places.split() if not (path := local_path(place)) or path.exists()]


def _windows_folders() -> list[Path]:
    return [Path(os.environ[name]) for name in ("PROGRAMDATA", "APPDATA") if name in os.environ]


def _user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _system_folders() -> list[Path]:
    return [Path(folder) for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)]
