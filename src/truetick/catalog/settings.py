"""How a workload is run. An entry in `SettingFields` and the code that obeys it are all a setting needs.

From the entry come the flag, the keyword in Python, the key in truetick.toml and `--vary`, the check of
its value, the worker's copy, and its place in results and reports.
"""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from truetick.catalog import defaults, parsers
from truetick.catalog.metrics import LATENCY, METRICS
from truetick.catalog.targets import TARGET_SYNTAX
from truetick.quantities import counted, format_rate, format_time, parse_seconds

#: A command takes whole groups. None has no flag.
Group = (
    Literal[
        "runtime",
        "workload",
        "place",
        "board",
        "revision",
        "self-timed",
        "units",
        "metrics",
        "language",
        "traffic",
    ]
    | None
)
_NOT_UNDER_LOAD = "device before_each pause cold times_from"
ROW_KINDS = ("runs", "operators", "benchmarks")


class Setting(NamedTuple):
    default: Any
    group: Group
    metavar: str = ""
    help: str = ""
    #: For a table, it reads one entry.
    parse: parsers.Parser = parsers.text
    #: When it takes effect: before the target is reached, as the worker starts, or in the worker's `spec`.
    stage: Literal["host", "launch", "run"] = "run"
    #: The kinds of workload that would ignore it, and so refuse it.
    not_for: str = ""
    #: What a `{worktree}` in it may point to. None leaves that word as it is.
    worktree: Literal["data", "code", "command"] | None = None
    #: Its words in the line under a report's answer, where it is set. Those of a higher `order` follow.
    describe: Callable[[Any], str] | None = None
    order: int = 0
    takes_list: bool = False
    #: Reports, which are for sending, leave out its values.
    secret: bool = False
    #: The settings that it cannot be combined with.
    not_with: str = ""
    #: Its field's name, in which `with` is `with_`.
    attribute: str = ""

    @property
    def name(self) -> str:
        return self.attribute.rstrip("_")

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def is_table(self) -> bool:
        return isinstance(self.default, dict)


#: To a type checker, each entry below is a value of its field's type.
setting: Callable[..., Any] = Setting


class SettingFields:
    """The fields of the record `Settings`. Results store it, so none is ever renamed or removed."""

    # fmt: off
    runtime: str | None = setting(
        None, "runtime", "NAME", "The runtime that runs the model. Default: chosen by file type.",
        not_for="command",
    )
    threads: int | None = setting(
        None, "runtime", "N",
        "Threads for one inference. Default for a model: one per physical core, or per core in --cpus.",
        parse=parsers.whole_number, not_for="callable", describe=lambda count: counted(count, "thread"),
    )
    device: str = setting(
        "cpu", "runtime", "DEVICE", "Run on cpu, cuda:N, rocm:N or opencl:N.",
        parse=parsers.device_name, not_for="command", describe=str,
    )
    option: dict[str, str] = setting(
        {}, "workload", "KEY=V", "Set a runtime option, as in optimization=off.",
        not_for="function command callable", worktree="code",
    )
    env: dict[str, str] = setting(
        {}, "workload", "KEY=V", "Set an environment variable for the workload.",
        stage="launch", not_for="callable", worktree="code", secret=True,
    )
    arg: dict[str, str] = setting(
        {}, "workload", "KEY=V", "Pass a keyword argument to the function: a Python literal or text.",
        not_for="model command", worktree="data", takes_list=True,
    )
    input: dict[str, str] = setting(
        {}, "workload", "NAME=PATH", "Load inputs from a .npy or .npz file, or from a folder of them.",
        not_for="command", worktree="data",
    )
    shape: dict[str, list[int]] = setting(
        {}, "workload", "NAME=1x3x224x224", "Set the shape of a generated input.",
        parse=parsers.tensor_shape, not_for="command", takes_list=True,
    )
    dim: dict[str, int] = setting(
        {}, "workload", "NAME=N", "Set a dynamic dimension, as in batch_size=8.",
        parse=parsers.size, not_for="function command callable",
    )
    before_each: str | None = setting(
        None, "workload", "FILE.py:FUNCTION", "Call this function before each run, without timing it.",
        parse=parsers.function_name,
    )
    with_: list[str] = setting(
        [], "place", "PKG==VERSION", "Run with this package, installed in an isolated environment.",
        stage="launch", not_for="callable", worktree="code", takes_list=True,
    )
    python: str | None = setting(
        None, "place", "PATH", "Run the workload with this Python interpreter.",
        not_for="callable", worktree="code",
    )
    on: str = setting(
        "local", "place", "TARGET", f"Where to run: {TARGET_SYNTAX}",
        stage="host", not_for="callable", describe=str,
    )
    pause: float = setting(
        0.0, "workload", "TIME", "Sleep before each run, as between occasional requests.",
        parse=parse_seconds, describe=lambda seconds: f"{format_time(seconds * 1e9)} pause before each run",
        order=2,
    )
    cold: bool = setting(
        False, "workload", help="Flush the CPU caches before each run.",
        parse=parsers.switch, describe=lambda _: "cold caches", order=1,
    )
    cpus: list[int] = setting(
        [], "workload", "LIST", "Pin the workload to these CPU cores, as in 0,2 or 4-7.",
        parse=parsers.core_list, not_for="callable",
        describe=lambda cpus: f"cores {','.join(map(str, cpus))}", takes_list=True,
    )
    clients: int | None = setting(
        None, "traffic", "N",
        "Keep N requests in flight. With --rate, serve up to N at once: by default 1, or for a coroutine "
        f"or a server {parsers.MOST_CLIENTS:,}.",
        parse=parsers.client_count, not_with=_NOT_UNDER_LOAD, describe=lambda count: counted(count, "client"),
    )
    rate: float | str | None = setting(
        None, "traffic", "200/s|max",
        "Send requests at random at this rate, whatever the backlog, and include their wait in the latency. "
        "In bench, max finds the highest rate that keeps --budget.",
        parse=parsers.arrival_rate, not_with=_NOT_UNDER_LOAD,
        describe=lambda rate: f"arrivals at {format_rate(rate)}",
    )
    flash: str | None = setting(
        None, "board", "'CMD {image}'", "The command that flashes firmware, for --on serial:PORT.",
        worktree="command",
    )
    git: str | None = setting(None, None, help="The revision that it runs at.", stage="host")
    repo: str | None = setting(
        None, "revision", "DIR", "The git repository. Default: the current one.", stage="host"
    )
    build: str | None = setting(
        None, "revision", "COMMAND", "Run this command in each revision's worktree to build it.",
        stage="host",
    )
    build_timeout: float | None = setting(
        None, "revision", "TIME",
        f"Fail a build that takes longer than TIME. Default: {defaults.as_typed(defaults.BUILD_SECONDS)}.",
        parse=parse_seconds, stage="host",
    )
    times_from: str | None = setting(
        None, "self-timed", "stdout|stderr|FILE", "Use the times that --cmd reports, not its total run time.",
        worktree="data",
    )
    match: str | None = setting(
        None, "self-timed", "REGEX", "Extract times from the command's output, as in 'took ([0-9.]+) ms'.",
        parse=parsers.pattern,
    )
    unit: str | None = setting(None, "units", "s|ms|us|ns", "The unit of times that are written without one.")
    tick_rate: str | None = setting(None, "units", "80MHz", "The counter frequency, for times in ticks.")
    pick: str | None = setting(None, "units", "NAME", "Read only this benchmark, column or kind of time.")
    rows: str | None = setting(
        None, "units", "|".join(ROW_KINDS), "What the rows of a plain table or log are.",
        parse=parsers.one_of(ROW_KINDS),
    )
    metric: str = setting(
        "wall", "metrics", "NAME",
        f"The metric that the answer goes by: {', '.join(METRICS)}, or one that the workload records. "
        "On a GPU, latency is wall time, and device is the device's own timer.",
        parse=lambda name, _: "wall" if name == LATENCY else str(name), stage="host",
    )
    keep_on_device: bool = setting(
        False, "runtime", help="Exclude host-device copies from the timing.", parse=parsers.switch
    )
    runner: str | None = setting(
        None, "place", "FILE", "The benchmark binary to run with --on adb:SERIAL.", worktree="code"
    )
    score: str | None = setting(
        None, "metrics", "FILE.py:FUNCTION",
        "Measure accuracy: the mean, over the inputs, of what FUNCTION(inputs, outputs) returns.",
        parse=parsers.function_name, stage="host", not_for="command",
    )
    items: str | None = setting(
        None, "metrics", "N",
        "Give throughput in items, with N in each run. N may be the name of a --dim or an --arg.",
        stage="host",
    )
    prompt_tokens: int | None = setting(
        None, "language", "N", f"The length of the prompt, in tokens. Default: {defaults.PROMPT_TOKENS}.",
        parse=parsers.whole_number,
    )
    new_tokens: int | None = setting(
        None, "language", "N", f"The tokens to generate for each request. Default: {defaults.NEW_TOKENS}.",
        parse=parsers.whole_number,
    )
    depth: int = setting(
        0, "language", "N", "Put N tokens in the context before the prompt, without timing them.",
        parse=parsers.size, describe=lambda tokens: f"depth {tokens:,}",
    )
    prompts: str | None = setting(
        None, "language", "FILE", "Use your own prompts: one on each line of a text or .jsonl file.",
        stage="host", worktree="data",
    )
    model: str | None = setting(None, "language", "NAME", "The model to ask a server for.")
    stream: bool = setting(
        False, "language", help="Treat each item that the function yields as a token.", parse=parsers.switch
    )
    # fmt: on


SETTINGS: dict[str, Setting] = {
    attribute.rstrip("_"): getattr(SettingFields, attribute)._replace(attribute=attribute)
    for attribute in SettingFields.__annotations__
}


def given(settings: SettingFields) -> list[tuple[Setting, Any]]:
    """Each that is not at its default, with its value."""
    values = ((entry, getattr(settings, entry.attribute)) for entry in SETTINGS.values())
    return [(entry, value) for entry, value in values if value != entry.default]
