"""Calls one build of llama.cpp through ctypes. Its structs move between builds, so its own header is read."""

from __future__ import annotations

import ctypes
import os
import re
import shutil
from pathlib import Path
from typing import Any

from ...errors import BadInput, WorkerError
from ...system import system

_NAMES = ("libllama.so", "libllama.dylib")
#: How far above the library its header can be, as in build/bin.
_LEVELS = 3
_SCALARS: dict[str, Any] = {
    **dict.fromkeys(("int", "int32_t", "llama_token", "llama_pos", "llama_seq_id"), ctypes.c_int32),
    "uint32_t": ctypes.c_uint32,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "bool": ctypes.c_bool,
    "void": None,
}
_STRUCTS = ("llama_model_params", "llama_context_params", "llama_batch")
#: The result and the arguments that the adapter relies on.
_CALLS = {
    "backend_init": "void",
    "log_set": "void pointer pointer",
    "model_default_params": "llama_model_params",
    "context_default_params": "llama_context_params",
    "model_load_from_file": "pointer pointer llama_model_params",
    "model_desc": "int pointer pointer size_t",
    "model_n_ctx_train": "int pointer",
    "model_get_vocab": "pointer pointer",
    "vocab_n_tokens": "int pointer",
    "tokenize": "int pointer pointer int pointer int bool bool",
    "init_from_model": "pointer pointer llama_context_params",
    "free": "void pointer",
    "get_memory": "pointer pointer",
    "memory_clear": "void pointer bool",
    "memory_seq_rm": "bool pointer int int int",
    "batch_get_one": "llama_batch pointer int",
    "decode": "int pointer llama_batch",
    "get_logits_ith": "pointer pointer int",
}
#: A header from another build than the library's shifts these.
_DEFAULTS = {"n_batch": 2048, "n_ubatch": 512, "n_threads": 4, "n_threads_batch": 4, "type_k": 1, "type_v": 1}


def find_library(folder: str | None) -> Path:
    """In that folder, or else beside the llama-bench on PATH."""
    if "llama" in system.lacks:
        raise BadInput(
            "truetick cannot call llama.cpp's library on this operating system. Start llama-server and give "
            "its address, or run `llama-bench -o json` and give its file to `truetick show`."
        )
    program = shutil.which("llama-bench")
    if folder:
        top = Path(os.path.abspath(os.path.expanduser(folder)))
        places = [top, top / "lib", top / "bin", top / "build" / "bin"]
    elif program:
        top = Path(os.path.realpath(program)).parent
        places = [top, top.parent / "lib", top.parent / "lib64"]
    else:
        raise BadInput(
            "llama.cpp was not found. Add --with llama.cpp to have it installed, or run `micromamba install "
            "-c conda-forge llama.cpp`, or name a build with --option library=DIR."
        )
    for path in (place / name for place in places for name in _NAMES):
        if path.is_file():
            return path
    raise BadInput(
        f"There is no {_NAMES[0]} in or beside {top}. Build llama.cpp with -DBUILD_SHARED_LIBS=ON, and "
        "name its folder with --option library=DIR."
    )


def _not_understood(reason: str) -> WorkerError:
    return WorkerError(
        f"This build of llama.cpp was not measured, because {reason}. Use another build, or run "
        "`llama-bench -o json` and give its file to `truetick show` or `truetick compare`."
    )


class LlamaHeader:
    def __init__(self, text: str) -> None:
        self._text = re.sub(r"//[^\n]*|/\*.*?\*/", "", text, flags=re.DOTALL)
        pointers = re.findall(r"typedef[^;{]*?\*\s*(\w+)\s*(?:\)\s*\(|;)", self._text)
        self._types = _SCALARS | dict.fromkeys(["pointer", *pointers], ctypes.c_void_p)
        for name in _STRUCTS:
            self._types[name] = self._struct(name)

    def signature(self, name: str) -> list[Any]:
        """The types of that call's result and arguments, which must be the ones that are expected."""
        found = re.search(rf"LLAMA_API\s+([\w\s*]+?)\bllama_{name}\s*\(([^)]*)\)", self._text)
        if not found:
            raise _not_understood(f"its header has no llama_{name}")
        arguments = [re.sub(r"\w+\s*$", "", each) for each in found[2].split(",") if each.strip() != "void"]
        types = [self._type(each) for each in (found[1], *arguments)]
        if types != [self._types[word] for word in _CALLS[name].split()]:
            raise _not_understood(f"the arguments or the result of llama_{name} have changed")
        return types

    def _struct(self, name: str) -> Any:
        found = re.search(rf"struct\s+{name}\s*\{{([^{{}}#]*)\}}", self._text)
        if not found:
            raise _not_understood(f"its header has no plain struct {name}")
        fields = []
        for declaration in filter(str.strip, found[1].split(";")):
            field = re.fullmatch(r"([\w\s*]+[\s*])(\w+)\s*", declaration)
            if not field:
                raise _not_understood(f"{name} has the field {declaration.strip()!r}")
            fields.append((field[2], self._type(field[1])))
        # Room for a library that writes more than its header says, so that it can be refused and not crash.
        spare = [("_spare", ctypes.c_char * 256)] if name.endswith("params") else []
        return type(name, (ctypes.Structure,), {"_fields_": fields + spare})

    def _type(self, text: str) -> Any:
        words = [word for word in text.split() if word not in ("const", "struct")]
        # Some callbacks are declared in ggml's headers.
        if "*" in text or words[-1].endswith("_callback"):
            return ctypes.c_void_p
        if words[0] == "enum":
            return ctypes.c_int32
        if len(words) > 1 or words[0] not in self._types:
            raise _not_understood(f"its header uses the unknown type {' '.join(words)}")
        return self._types[words[0]]


def load_library(path: Path) -> Any:
    headers = (folder / "include" / "llama.h" for folder in list(path.parents)[:_LEVELS])
    file = next((header for header in headers if header.is_file()), None)
    if file is None:
        raise _not_understood(f"there is no include/llama.h in {path.parent} or just above it")
    header = LlamaHeader(file.read_text(errors="replace"))
    try:
        library = ctypes.CDLL(os.path.realpath(path))
        for name in _CALLS:
            call = getattr(library, f"llama_{name}")
            call.restype, *arguments = header.signature(name)
            call.argtypes = arguments
        for call in (library.ggml_op_desc, library.ggml_get_name):
            call.restype, call.argtypes = ctypes.c_char_p, [ctypes.c_void_p]
    except (OSError, AttributeError) as error:
        raise _not_understood(f"its library cannot be used ({error})") from None
    defaults = library.llama_context_default_params()
    if any(getattr(defaults, name, None) != value for name, value in _DEFAULTS.items()):
        raise _not_understood(f"{file} does not match its library, which may need building again")
    return library


def build_name(path: Path) -> str:
    """A build misreports its own number, so only a package's record of it is trusted."""
    for record in path.parent.parent.glob("conda-meta/llama.cpp-[0-9]*.json"):
        return f"llama.cpp {record.name.split('-')[1]}"
    return "llama.cpp"
