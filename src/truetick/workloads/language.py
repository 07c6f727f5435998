"""Recognises a language model, and settles what it will be asked."""

import json
import os
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from truetick.catalog import defaults
from truetick.catalog.settings import given
from truetick.errors import UsageError
from truetick.importers.common.source import Source
from truetick.results.subject import Settings
from truetick.workloads.inputs import Feed, InputSource, TensorSpec
from truetick.workloads.request import Request, name_of

HUB = "hf:"
#: By the file that marks a folder. GenAI's come first, as they may hold both.
_FOLDERS = {"genai_config.json": "onnxruntime-genai", "config.json": "transformers"}
_WEIGHTS = (".safetensors", ".onnx", ".data", ".onnx_data")
_NEVER = "input shape dim keep_on_device score "
_IGNORED = {
    "server": _NEVER + "threads depth stream arg",
    "stream": _NEVER + "depth model",
} | dict.fromkeys(("llama.cpp", "transformers", "onnxruntime-genai"), _NEVER + "model stream")


def is_server(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def is_elsewhere(name: str) -> bool:
    """It names no file here."""
    return is_server(name) or name.startswith(HUB)


def engine_named(name: str, directory: Path | None = None) -> str | None:
    """The engine for a workload of that name, if it is a language model."""
    if is_server(name):
        return "server"
    if name.startswith(HUB):
        return "transformers"
    if name.lower().endswith(".gguf"):
        return "llama.cpp"
    folder = Path(directory or ".", os.path.expanduser(name))
    return next((engine for mark, engine in _FOLDERS.items() if os.path.isfile(folder / mark)), None)


def engine_for(request: Request) -> str | None:
    named = engine_named(request.source, request.directory) if isinstance(request.source, str) else None
    return named or ("stream" if request.settings.stream else None)


def refuse_misplaced_settings(request: Request, engine: str | None, kind: str) -> None:
    name, settings = name_of(request.source), request.settings
    if engine == "stream" and kind not in ("function", "callable"):
        raise UsageError(f"--stream is for a Python generator, and {name} is a {kind}. Remove --stream.")
    for setting, value in given(settings):
        if engine is None and setting.group == "language":
            raise UsageError(
                f"{setting.flag} is for language models, and {name} is not known to be one. Remove it, or "
                "for a Python generator add --stream."
            )
        is_other_runtime = setting.name == "runtime" and value != engine
        if engine and (is_other_runtime or setting.name in _IGNORED[engine].split()):
            raise UsageError(f"{setting.flag} does not apply to {name}. Remove that setting.")
    if "library" in settings.option and any(text.startswith("llama.cpp") for text in settings.with_):
        raise UsageError("--option library and the package llama.cpp each name a build. Remove one of them.")


def check_address(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_whole = bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole:
        raise UsageError(f"{url} is not an address. Write it like http://127.0.0.1:8080/v1.")
    if parts.username:
        raise UsageError(
            "A server's key goes in the environment variable OPENAI_API_KEY, not in its address."
        )


def model_files(path: Path) -> list[Path]:
    """A GGUF file with its other parts, or what a model's folder holds."""
    if path.is_dir():
        kept = (*_WEIGHTS, ".json", ".txt", ".model")
        return sorted(file for file in path.iterdir() if file.name.endswith(kept) and file.is_file())
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise UsageError(f"{path.name} is not a GGUF model, or is corrupt. Download it again.")
    stem, is_split, count = path.name.rpartition("-00001-of-")
    parts = (
        f for f in path.parent.iterdir() if f.name.startswith(f"{stem}-") and f.name.endswith(f"-of-{count}")
    )
    return sorted(parts) if is_split else [path]


class PromptSource(InputSource):
    """Each prompt is one set of inputs, which holds only its number."""

    def __init__(self, settings: Settings, engine: str) -> None:
        super().__init__(settings, {}, {})
        self._texts = read_prompts(settings.prompts) if settings.prompts else []
        is_own = engine == "stream"
        #: For the worker.
        self.generation = {
            "texts": self._texts,
            "prompt_tokens": settings.prompt_tokens or (None if self._texts else defaults.PROMPT_TOKENS),
            "new_tokens": settings.new_tokens or (0 if is_own else defaults.NEW_TOKENS),
        }

    def feed(self, signature: list[TensorSpec] | None) -> Feed:
        if len(self._texts) < 2:
            return Feed([{}], [], [], ())
        numbers = range(len(self._texts))
        return Feed(
            [{"prompt": np.array(n)} for n in numbers], [], [], tuple(f"prompt {n + 1}" for n in numbers)
        )


def read_prompts(name: str) -> list[str]:
    """One a line. In a .jsonl file, a line is a string or an object with a `prompt`."""
    try:
        text = Source.of(Path(name).expanduser().read_bytes(), name).text
    except OSError as error:
        raise UsageError(f"--prompts {name} cannot be read: {error.strerror}. Check the path.") from None
    lines = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
    is_json = name.lower().endswith(".jsonl")
    prompts = [
        _prompt_in(line, f"{name}, line {n},") if is_json else line for n, line in lines if line.strip()
    ]
    if not prompts:
        raise UsageError(f"--prompts {name} is empty. Write one prompt on each line.")
    return prompts


def _prompt_in(line: str, place: str) -> str:
    try:
        found = json.loads(line)
    except (ValueError, RecursionError):
        found = None
    prompt = found.get("prompt") if isinstance(found, dict) else found
    if not isinstance(prompt, str) or not prompt.strip():
        raise UsageError(f'{place} holds no prompt. Write each line like {{"prompt": "Once upon a time"}}.')
    return prompt
