"""Names the source layers of an ETDump's operators, from the JSON members of an ETRecord.

Its other members are pickles, and are never opened.
"""

import zipfile
import zlib
from collections import defaultdict
from typing import TypeVar

import msgspec

from truetick.errors import UsageError
from truetick.importers.common.source import too_large
from truetick.results.trace import Operator

_Value = TypeVar("_Value")

LARGEST_MEMBER = 500 * 10**6
_AGREEING = 0.8
_PROGRAM = "edge_dialect_exported_program"


class _ExportedNode(msgspec.Struct):
    target: str = ""
    metadata: dict[str, str] = {}


class _ExportedGraph(msgspec.Struct):
    nodes: list[_ExportedNode]


class _Module(msgspec.Struct):
    graph: _ExportedGraph


class _ExportedProgram(msgspec.Struct):
    graph_module: _Module


class _Delegate(msgspec.Struct):
    name: str


def add_sources(operators: list[tuple[Operator, int]], path: str) -> list[str]:
    """Each operator comes with its instruction's id. Returns notes."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _add(operators, archive, path)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        ValueError,
        RuntimeError,
        msgspec.DecodeError,
    ) as error:
        raise UsageError(
            f"{path} is not a whole ETRecord: {error}. Save it again from the export."
        ) from error


def _add(operators: list[tuple[Operator, int]], archive: zipfile.ZipFile, path: str) -> list[str]:
    def member(name: str, kind: type[_Value]) -> _Value:
        if archive.getinfo(name).file_size > LARGEST_MEMBER:
            raise too_large(path, LARGEST_MEMBER)
        return msgspec.json.decode(archive.read(name), type=kind)

    names = archive.namelist()
    if "ETRECORD_V0" not in names:
        raise UsageError(f"{path} is not an ETRecord of a version that truetick reads. Check the path.")
    handles = member("debug_handle_map", dict[str, dict[int, int | list[int]]])
    delegates = member("delegate_map", dict[str, dict[int, _Delegate]])
    # The dump does not say which method ran, so it is the first whose instructions agree with it.
    for method in sorted(handles, key=lambda name: name != "forward"):
        program = member(
            f"{_PROGRAM}/{method}" if f"{_PROGRAM}/{method}" in names else _PROGRAM, _ExportedProgram
        )
        # The operators that one source operator was split into share its handle.
        by_handle: defaultdict[str | None, list[_ExportedNode]] = defaultdict(list)
        for node in program.graph_module.graph.nodes:
            by_handle[node.metadata.get("debug_handle")].append(node)
        listed = {at: [ids] if isinstance(ids, int) else ids for at, ids in handles[method].items()}
        nodes = {at: [node for id_ in ids for node in by_handle[str(id_)]] for at, ids in listed.items()}
        backends = delegates.get(method, {})
        # Passes after the recorded graph may swap a few operators for others.
        agreeing = sum(_agrees(operator, nodes.get(at), at in backends) for operator, at in operators)
        calls = [at for operator, at in operators if operator.type == "DELEGATE_CALL"]
        # Branches leave some instructions out of a dump, but hardly most.
        enough = max(_AGREEING * len(operators), sum(map(bool, nodes.values())) / 2)
        if agreeing >= enough and set(calls) <= set(backends):
            break
    else:
        raise UsageError(
            f"{path} is from a different model than this ETDump. Use the ETRecord from the same export."
        )
    notes = []
    for operator, at in operators:
        layers = list(dict.fromkeys(filter(None, map(_layer, nodes.get(at, [])))))
        operator.source = f"{layers[0]} to {layers[-1]}" if layers[2:] else ", ".join(layers) or None
        if operator.type == "DELEGATE_CALL":
            operator.provider = backends[at].name
            if operator.wrapper:
                notes.append(
                    f"{operator.name} is {operator.provider}, for {operator.source or 'no named layer'}."
                )
    return [*notes, "Rows inside a delegate call are tied to layers only as a whole."] if notes else []


def _agrees(operator: Operator, nodes: list[_ExportedNode] | None, delegated: bool) -> bool:
    if operator.type == "DELEGATE_CALL":
        return delegated
    # Only a kernel's name has an overload, as in addmm.out.
    if "." not in operator.name:
        return True
    if delegated or nodes is None:
        return False
    return not nodes or any(operator.type.strip("_") in node.target for node in nodes)


def _layer(node: _ExportedNode) -> str | None:
    """From the innermost entry of a stack such as `L__self__,,Net;L__self__fc,fc,torch.nn.Linear`."""
    entry = node.metadata.get("nn_module_stack", "").rpartition(";")[2].split(",")
    if len(entry) < 3:
        return None
    kind = entry[-1].rpartition(".")[2]
    return f"{entry[-2]} ({kind})" if entry[-2] else kind
