"""`check --record`: keeps the check's ratios, then measures past commits and anchors."""

import logging
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec import Raw, structs

from truetick.analysis.history.points import is_anchor_due
from truetick.builds.revisions.checkout import GitRevision
from truetick.builds.revisions.git import Repository, git
from truetick.catalog.metrics import METRICS, Metric
from truetick.errors import Error, UsageError
from truetick.quantities import counted, first_few
from truetick.results.comparison import Comparison
from truetick.results.document import Finding
from truetick.results.outgoing import outgoing
from truetick.suite.history.entries import KeptEntry, kept_of
from truetick.suite.history.lineage import current_names, parents_in
from truetick.suite.history.store import RATIOS, HistoryStore, LoadedRatios, RatiosFile, make_folder
from truetick.suite.task import EntryResult, Task

log = logging.getLogger(__name__)

#: The pairs behind a recorded ratio, and the same where slow runs are asked about.
_PAIRS, _PAIRS_FOR_A_TAIL = 8, 24
#: A limit that asks for its metric, and is decided as soon as that has an interval.
_NO_LIMIT = 1e3


@dataclass(frozen=True)
class RecordOptions:
    folder: Path
    anchor: str | None = None
    backfill: str | None = None


@dataclass(frozen=True)
class SuiteAccess:
    """What the check lends to its recorder."""

    names: list[str]
    #: The tasks that compare HEAD with a revision.
    plan: Callable[[GitRevision], list[Task]]
    run: Callable[[list[Task]], Generator[EntryResult, None, None]]
    has_time: Callable[[], bool]


@dataclass(frozen=True)
class _PastLink:
    base: str
    commit: str
    is_anchor: bool
    machine: str


def _reached(start: str, links: Iterable[_PastLink]) -> set[str]:
    """A job that was killed before its anchor leaves commits recorded, but linked to nothing older."""
    reached = {start}
    for link in links:
        if link.base in reached or link.commit in reached:
            reached |= {link.base, link.commit}
    return reached


class HistoryRecorder:
    def __init__(
        self, options: RecordOptions, head: GitRevision, base: GitRevision, suite: SuiteAccess
    ) -> None:
        """Whatever can be refused is refused here, before anything is measured."""
        if head.label != head.commit[: len(head.label)]:
            raise UsageError(
                "--record needs a commit, and there are uncommitted changes. Commit or stash them."
            )
        self._head, self._base, self._suite = head, base, suite
        self._repository = Repository.at(".")
        self._line = git(head.root, "rev-list", "--first-parent", "--reverse", head.commit).split()
        self._places = {commit: place for place, commit in enumerate(self._line)}
        self._anchor = self._ancestor(options.anchor, "--anchor")
        self._backfill = self._ancestor(options.backfill, "--backfill")
        make_folder(options.folder)
        self._store = HistoryStore.read(options.folder)
        self._parents = parents_in(self._store.records)
        self._files: dict[tuple[str, str, bool], tuple[Path, dict[str, KeptEntry]]] = {}
        self._written: dict[Path, LoadedRatios] = {}
        self._machines: dict[str, str] = {}
        self._unanchored: dict[str, str] = {}
        self._unfilled: dict[str, str] = {}
        self._problems: list[Finding] = []
        self._tasks: dict[str, Task] = {}

    def prepare(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            task.least_pairs = _PAIRS_FOR_A_TAIL if task.goals.runs else _PAIRS
            self._tasks[task.name] = task

    def add(self, done: EntryResult) -> None:
        """At once, so that a job that is killed keeps the entries that it finished."""
        self._keep(self._base.commit, self._head.commit, False, done)

    def extend(self) -> None:
        """After the gate, which must not lose time to it."""
        head, base = self._head.commit, self._base.commit
        if self._backfill:
            past = {name: set(links) for name, links in self._past().items()}
            for parent, commit in pairwise(self._line[self._places[self._backfill] :]):
                self._fill(parent, commit, past)
        if base != head:
            self._measure_anchors(base, head, list(self._machines))

    def findings(self) -> list[Finding]:
        findings = [*self._problems, *self._store.findings()]
        if missing := [n for n, task in self._tasks.items() if task.baseline and n not in self._machines]:
            message = (
                f"The history has a gap at this commit for {first_few(missing, 5)}, as too little "
                "was measured. Give the check more time, or fill the gap later with --backfill."
            )
            findings.append(Finding("not-recorded", "warning", message))
        if self._base.commit == self._head.commit and not self._backfill:
            message = "Nothing was recorded, as the commit is its own baseline. Use --against HEAD~1."
            findings.append(Finding("not-recorded", "warning", message))
        if self._unfilled:
            commit, reason = next(iter(self._unfilled.items()))
            message = (
                f"{counted(len(self._unfilled), 'past commit')} could not be recorded in full. Run the same "
                f"command again to retry. The first is {commit[:10]}: {reason}"
            )
            findings.append(Finding("not-recorded", "warning", message))
        if self._unanchored:
            message = (
                f"{first_few(list(self._unanchored), 5)} could not be compared with the anchor, so the drift "
                f"is less certain. {next(iter(self._unanchored.values()))}"
            )
            findings.append(Finding("anchor-failed", "warning", message))
        return findings

    def _ancestor(self, name: str | None, flag: str) -> str | None:
        commit = name and self._repository.commit(name, f"{flag} ")
        if commit is not None and commit not in self._places:
            raise UsageError(f"{flag} {name} is not among `git log --first-parent`. Give a commit that is.")
        return commit

    def _fill(self, parent: str, commit: str, past: dict[str, set[_PastLink]]) -> None:
        names = [
            name
            for name, machine in self._machines.items()
            if _PastLink(parent, commit, False, machine) not in past[name]
        ]
        if failures := self._measure(parent, commit, False, names):
            self._unfilled[commit] = next(iter(failures.values()))
        if names and commit != self._head.commit and self._suite.has_time():
            self._measure_anchors(parent, commit, [name for name in names if name not in failures])
        self._parents |= parents_in(self._written.values())

    def _measure_anchors(self, base: str, commit: str, names: Sequence[str]) -> None:
        past, kept = self._past(), self._files.get((base, commit, False), (None, {}))[1]
        choices = {
            name: self._anchors(past.get(name, []), base, commit, name, kept.get(name)) for name in names
        }
        while waiting := {name: anchors.pop(0) for name, anchors in choices.items() if anchors}:
            for anchor in dict.fromkeys(waiting.values()):
                group = [name for name in waiting if waiting[name] == anchor]
                failures = self._measure(anchor, commit, True, group)
                self._unanchored |= {name: f"At {anchor[:10]}: {why}" for name, why in failures.items()}
                choices |= {name: [] for name in group if name not in failures}

    def _anchors(
        self, links: list[_PastLink], base: str, commit: str, name: str, kept: KeptEntry | None
    ) -> list[str]:
        """None unless one is due. Else the usual one, and then the one to move to if that no longer runs."""
        place, machine = self._places.__getitem__, self._machines[name]
        earlier = [link for link in links if place(link.commit) < place(commit)]
        own = [link for link in earlier if link.machine == machine]
        anchored = [link for link in own if link.is_anchor]
        if self._repository.is_shallow:
            self._unanchored[name] = "This is a shallow clone: check out with fetch-depth: 0."
        if self._anchor and place(self._anchor) < place(commit):
            usual = self._anchor
        elif anchored:
            usual = anchored[-1].base
        else:
            usual = min((link.base for link in earlier), key=place, default=self._line[place(commit) - 1])
        is_joined = kept and own and base in _reached((anchored[-1] if anchored else own[0]).base, own)
        since = place(anchored[-1].commit) if anchored else -1
        chained = 1 + sum(place(link.commit) > since for link in own)
        ratios = [
            (each.ratio, each.error, metric.threshold)
            for each in (kept.ratios if kept else ())
            if not (metric := METRICS.get(each.metric, Metric("", ""))).is_detail
        ]
        is_moved = usual == self._anchor != base and not any(link.base == usual for link in anchored)
        is_due = is_moved or is_anchor_due(chained if is_joined else None, ratios)
        starts_series = not earlier and base in self._places
        if not is_due or ((usual == base or starts_series) and not is_moved):
            return []
        return list(dict.fromkeys([usual, *(link.commit for link in own[-1:])]))

    def _past(self) -> dict[str, list[_PastLink]]:
        """By the entry's present name, in the order of the commits."""
        records = [*self._store.records, *self._written.values()]
        records = [r for r in records if {r.file.base, r.file.commit} <= self._places.keys()]
        records.sort(key=lambda record: self._places[record.file.commit])
        names, past = current_names(records), dict[str, list[_PastLink]]()
        for record in records:
            file = record.file
            for entry in record.entries:
                link = _PastLink(file.base, file.commit, file.is_anchor, entry.machine)
                past.setdefault(names.get(entry.name, entry.name), []).append(link)
        return {name: past.get(outgoing(name), []) for name in self._tasks}

    def _measure(self, base: str, commit: str, is_anchor: bool, names: Sequence[str]) -> dict[str, str]:
        """Returns why each that failed did. An entry whose file is younger than `base` is passed over."""
        if not names or not self._suite.has_time():
            return dict.fromkeys(names, "--total-time ran out.")
        try:
            tasks = self._tasks_between(base, commit, is_anchor, names)
        except Error as error:
            return dict.fromkeys(names, str(error))
        log.info("Recording %s against %s%s", commit[:10], "the anchor " * is_anchor, base[:10])
        failures = dict.fromkeys(names if is_anchor else (), "its workload is not there.")
        with closing(self._suite.run(tasks)) as running:
            for done in running:
                failures[done.entry.name] = done.entry.reason or "too few pairs were measured."
                if self._keep(base, commit, is_anchor, done):
                    del failures[done.entry.name]
                if done.interrupted:
                    raise KeyboardInterrupt
        return failures

    def _tasks_between(self, base: str, commit: str, is_anchor: bool, names: Sequence[str]) -> list[Task]:
        """Today's entries, with each revision built in its own way."""
        olds, news = (self._suite.plan(GitRevision(self._head.root, c, c[:10])) for c in (base, commit))
        return [
            structs.replace(
                task := self._tasks[old.name],
                baseline=old.baseline,
                candidate=new.baseline,
                may_be_new=False,
                limits=task.limits | ({"explain": False} if is_anchor else {}),
                goals=replace(
                    task.goals,
                    fail_above=dict.fromkeys(task.goals.names, _NO_LIMIT),
                    budgets={},
                    outputs_must_agree=False,
                ),
            )
            for old, new in zip(olds, news, strict=True)
            if old.name in names and old.baseline and new.baseline
        ]

    def _keep(self, base: str, commit: str, is_anchor: bool, done: EntryResult) -> bool:
        name, result = done.entry.name, done.result
        if not isinstance(result, Comparison) or done.entry.outcome == "failed":
            return False
        if not (kept := kept_of(self._tasks[name], result)):
            return False
        self._machines.setdefault(name, kept.entry.machine)
        if base == commit or base not in self._places:
            return True
        path, entries = self._files.setdefault(
            (base, commit, is_anchor), (self._store.new_path(RATIOS, commit), {})
        )
        entries[name] = kept
        file = self._file(base, commit, is_anchor, [entries[key] for key in sorted(entries)])
        try:
            self._store.write(path, file)
        except UsageError as error:  # The gate's answer is still wanted.
            self._problems = [Finding("not-recorded", "error", str(error))]
        self._written[path] = LoadedRatios.of(file)
        return True

    def _file(self, base: str, commit: str, is_anchor: bool, kept: Sequence[KeptEntry]) -> RatiosFile:
        known = (self._places[each] for each in self._parents.values() if each in self._places)
        line = self._line[min([self._places[base], *known]) : self._places[commit] + 1]
        ratios = [each for entry in kept for each in entry.ratios]
        subject = git(self._head.root, "log", "-1", "--no-show-signature", "--format=%s", commit)
        return RatiosFile(
            commit=commit,
            base=base,
            is_anchor=is_anchor,
            subject=outgoing(subject)[:200],
            parents={c: parent for parent, c in pairwise(line) if c == commit or c not in self._parents},
            suite=Raw(msgspec.json.encode(outgoing(self._suite.names))),
            entries=Raw(msgspec.json.encode([each.entry for each in kept])),
            ratios=[float(f"{each.ratio:.6g}") for each in ratios],
            errors=[float(f"{each.error:.2g}") for each in ratios],
            values=[float(f"{each.value:.4g}") for each in ratios],
            causes={k.entry.name: k.causes for k in kept if k.causes.operators or k.causes.functions},
        )
