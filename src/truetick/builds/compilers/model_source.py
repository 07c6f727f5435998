"""Turns an ONNX model into C, with the agent's hooks around every node."""

import json
import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from truetick.builds.cache import cached
from truetick.builds.python.environments import interpreter_for
from truetick.builds.python.interpreters import TELEMETRY_OFF, inspect_interpreter
from truetick.builds.python.requirements import parse_requirement
from truetick.builds.tools import run_tool
from truetick.errors import UsageError, WorkloadError
from truetick.results.trace import Operator

log = logging.getLogger(__name__)

_GENERATOR = "emx-onnx-cgen"
_SCRIPT = Path(__file__).with_name("onnx_to_c.py")
_NODE_COMMENT = re.compile(r"^ \* Node (\d+):\n \* OpType: (.*)\n \* Name: (.*)$", re.MULTILINE)
_ENTRY = re.compile(r"^void model\((.*)\) \{\n((?:.*\n)*?)\}$", re.MULTILINE)
_PARAMETER = re.compile(r"(?:const )?([\w ]+?) \w+((?:\[(?:restrict )?\d+\])+)")
_TEMPORARY = re.compile(r"    (?!static )[\w ]+ \w+(\[\d+\])+;")
_CALL = re.compile(r" +node(\d+)_\w*\(.*\);")


class _GeneratedNode(msgspec.Struct):
    name: str = ""
    reads: list[str] = []
    writes: list[str] = []


class _GeneratedTensor(msgspec.Struct):
    name: str
    dtype: str
    is_output: bool


class _GeneratedGraph(msgspec.Struct):
    nodes: dict[str, _GeneratedNode]
    tensors: list[_GeneratedTensor]


@dataclass(frozen=True)
class ModelSource:
    #: model.c and model.h.
    files: dict[str, bytes]
    #: By the names that the hooks give.
    operators: dict[str, Operator]
    packages: dict[str, str]


def model_source(
    model: Path, sha256: str | None, shapes: dict[str, list[int]], packages: Sequence[str] = ()
) -> ModelSource:
    """`packages` choose another release of the generator."""
    python = _python_with(packages)
    version = inspect_interpreter(python if packages else None).version_of(_GENERATOR)
    if version is None:
        raise UsageError(f"Turning a model into C needs {_GENERATOR}. Run: pip install {_GENERATOR}")
    recipe = {"model": sha256, "shapes": shapes, _GENERATOR: version, "script": _SCRIPT.read_text()}
    # An environment's path stands for all that is in it.
    recipe |= {"python": python} if packages else {}
    folder = cached("model-sources", recipe, lambda folder: _generate(python, model, shapes, folder))
    graph = msgspec.json.decode((folder / "graph.json").read_bytes(), type=_GeneratedGraph)
    raw = (folder / "raw.c").read_text(encoding="utf-8")
    entry = _ENTRY.search(raw)
    parameters = [_PARAMETER.fullmatch(text) for text in entry[1].split(", ")] if entry else []
    if not entry or len(parameters) != len(graph.tensors) or not all(parameters):
        raise WorkloadError(
            f"The inputs and outputs of {model.name} are not all arrays of a fixed size, which firmware "
            "needs. Export it with static shapes."
        )
    operators = _operators(raw, graph)
    arrays = [(match[1], re.findall(r"\d+", match[2])) for match in parameters if match]
    source = "".join(
        [
            '#include "model.h"\n\n',
            "/* Inlined, a node's work could move past its hooks. */\n",
            "#define EMX_NODE_FN static __attribute__((noinline))\n\n",
            raw[: entry.start()],
            f"static void model({entry[1]}) {{\n{_with_hooks(entry[2], operators)}}}\n",
            raw[entry.end() :],
            _tensor_table(graph.tensors, arrays, shapes),
        ]
    )
    header = _header(f"{_GENERATOR} {version}", len(operators), len(graph.tensors))
    return ModelSource(
        {"model.c": source.encode(), "model.h": header.encode()},
        {operator.name: operator for operator in operators.values()},
        {_GENERATOR: version},
    )


def c_string(text: str) -> str:
    """A literal that holds just `text`. A question mark could start a trigraph."""
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:03o}" for byte in text.encode()) + '"'


def _python_with(packages: Sequence[str]) -> str:
    if packages and not {parse_requirement(text).name for text in packages} & {_GENERATOR, None}:
        raise UsageError(
            f"--with {packages[0]} has no effect on a microcontroller. For firmware, --with only selects "
            f"the release of {_GENERATOR}, which turns the model into C."
        )
    return interpreter_for(None, packages, _GENERATOR)


def _generate(python: str, model: Path, shapes: dict[str, list[int]], folder: Path) -> None:
    log.info("Turning %s into C", model.name)
    # Unbuffered, so that the reason for a failure is the last line.
    command = [python, "-P", "-u", str(_SCRIPT), str(model), json.dumps(shapes)]
    ran = run_tool(command, os.environ | TELEMETRY_OFF, log=folder / "build.log", cwd=folder)
    if ran.status:
        reason = (ran.printed.strip().splitlines() or [f"it ended with status {ran.status}"])[-1]
        raise WorkloadError(
            f"{_GENERATOR} cannot turn {model.name} into C: {reason.rstrip('.')}. Export the model without "
            "the unsupported feature, or link the agent into firmware of your own: see `truetick firmware "
            "--help`."
        )


def _operators(raw: str, graph: _GeneratedGraph) -> dict[str, Operator]:
    """By the generator's numbers. It may split a node, or add some of its own."""
    operators: dict[str, Operator] = {}
    taken = set()
    for number, kind, alias in _NODE_COMMENT.findall(raw):
        node = graph.nodes.get(alias, _GeneratedNode())
        name = node.name.replace("\0", "") or f"{kind}_{number}"
        while name in taken:
            name += f"_{number}"
        taken.add(name)
        operators[number] = Operator(name=name, type=kind, reads=node.reads, writes=node.writes)
    return operators


def _with_hooks(body: str, operators: dict[str, Operator]) -> str:
    lines, hooked = [], set()
    for line in body.splitlines():
        if (call := _CALL.fullmatch(line)) and call[1] in operators:
            operator = operators[call[1]]
            hooked.add(call[1])
            begin = f"    truetick_begin({c_string(operator.type)}, {c_string(operator.name)});"
            lines += [begin, line, "    truetick_end();"]
        else:
            # Off the stack, the linker counts temporaries and says when they do not fit.
            lines.append(f"    static {line.lstrip()}" if _TEMPORARY.fullmatch(line) else line)
    if not operators or hooked != operators.keys():
        raise WorkloadError(
            f"This release of {_GENERATOR} writes C in which truetick cannot find every node. "
            f"Run: pip install '{_GENERATOR}==1.4.*'"
        )
    return "".join(f"{line}\n" for line in lines)


def _tensor_table(
    tensors: list[_GeneratedTensor], arrays: list[tuple[str, list[str]]], input_shapes: dict[str, list[int]]
) -> str:
    storage, rows, arguments = [], [], []
    for index, (tensor, (element, sizes)) in enumerate(zip(tensors, arrays, strict=True)):
        array = f"tensor{index}"
        # In C, a scalar is an array of one.
        shape = "x".join(sizes if tensor.is_output else map(str, input_shapes[tensor.name]))
        storage.append(f"static {element} {array}{''.join(f'[{size}]' for size in sizes)};\n")
        rows.append(
            f'    {{.name = {c_string(tensor.name)}, .dtype = "{tensor.dtype}", .shape = "{shape}", '
            f".data = {array}, .size = sizeof {array}, .is_output = {str(tensor.is_output).lower()}}},\n"
        )
        arguments.append(f"(void *){array}")
    return (
        f"{''.join(storage)}\n"
        f"const struct truetick_tensor model_tensors[MODEL_TENSOR_COUNT] = {{\n{''.join(rows)}}};\n\n"
        f"int model_run(void) {{\n    model({', '.join(arguments)});\n    return 0;\n}}\n"
    )


def _header(runtime: str, nodes: int, tensors: int) -> str:
    return f"""/* A model, ready for a `truetick_config`. Written by `truetick firmware`. */
#ifndef MODEL_H
#define MODEL_H

#include "truetick.h"

#define MODEL_RUNTIME {c_string(runtime)}
#define MODEL_NODE_COUNT {nodes}
#define MODEL_TENSOR_COUNT {tensors}

#ifdef __cplusplus
extern "C" {{
#endif

extern const struct truetick_tensor model_tensors[MODEL_TENSOR_COUNT];
int model_run(void);

#ifdef __cplusplus
}}
#endif

#endif
"""
