"""What the words of a heading or label say about the times under it. Any other word says nothing."""

import re
from collections.abc import Iterable
from functools import lru_cache

from truetick.importers.common.numerals import UNITS


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_STATISTICS = {
    spelling: kind
    for kind, spellings in {
        "mean": "mean average avg",
        "median": "median med",
        "min": "min minimum fastest best",
        "max": "max maximum slowest worst",
        "total": "total totals sum",
        "cumulative": "cumulative cum cumsum cumtime inclusive incl",
        "spread": "spread std stdev stddev sd stderr deviation variance iqr mad cv",
        "percentile": "percentile percentiles quantile quantiles pctl",
        "geomean": "geomean",
    }.items()
    for spelling in spellings.split()
}
#: As in "p95", "99th percentile", "percentile(90%)" and "75%".
_PERCENTILE = re.compile(
    r"(?i)(?<![a-z\d])(?:p(\d{1,2})(\.\d{1,3}|(?<=99)9{1,2})?"
    r"|(\d{1,2})(\.\d{1,3})?(?:st|nd|rd|th)?[ _]?percentile|percentile\W{0,2}(\d{1,2})(\.\d{1,3})?%"
    r"|^(\d\d)(\.\d{1,3})?%(?=:?\s*$))(?![a-z\d])"
)
#: Such as "max_len=128".
_SETTING = re.compile(r"\b[a-z]{1,20}_\w{1,40}=\d+\b(?![.,]\d)")

#: One call of the workload.
RUN = _set("""
    run iter iteration it trial rep repeat repetition round sample loop attempt try request query inference
    infer invoke invocation forward predict prediction frame
    lauf durchlauf versuch messung essai prueba prova \u5e8f\u53f7 \u6b21\u6570
""")
#: A label of these alone is of a whole run's time.
TIMING = _set("""
    time timing latency latencies duration dur elapsed took take cost wall clock e2e end to in per of the for
    over a one each is was at on exec execution runtime t value result measurement
""")
#: These number runs only by counting up.
INDEX = _set("index idx i no nr call row column unnamed")
#: So may these, but they also number stages or give sizes.
COUNTER = _set("id n num number step batch epoch pass test seq count")
#: What a run was given or gave. Runs of one workload differ in these.
INPUT = _set("input image img file filename path prompt utterance prediction class output")
#: Read beside a run's time.
READING = _set("""
    timestamp stamp date start begin end time fps throughput memory mem rss bytes kb mb gb kib mib gib temp
    temperature power energy freq frequency mhz accuracy loss score confidence usage util percent share pct
    pid seed
""")
#: Headings of names.
OPERATOR = _set("op operator operation layer node kernel module submodule block stage phase tag")
BENCHMARK = _set("""
    model network net benchmark bench command workload variant config configuration backend runtime framework
    engine provider device board mode precision dtype version commit case batch batchsize bs size thread core
    stream length len resolution concurrency worker test
""")
#: Work that is done once, or beside the runs.
APART = _set("""
    load loaded loading init initialization initialisation initialize initialized compile compiled compilation
    compiling creation create created setup startup warm warmup first cold build built read target
    timeout limit
""")
NOT_TIME = re.compile(
    r"(?i)throughput|fps|bytes|memory|accuracy|loss|(?:/|per[ _]?)s(?:ec(?:ond)?)?\b|\b[kmg]i?b\b"
)
_TESTS = _set("bm bench benchmark test")
#: Such as "densenet" and "convnext", which are no layers.
_NETWORK = re.compile(r"(?:net|next|former|mixer|bert)\b")
_AROUND_A_MODEL = re.compile(
    r"\b(?:(?:pre|post)(?: ?proc\w*)?|prep|nms|dsp|(?:de)?tokeni[sz]\w+"
    r"|capture|draw|render|upload|download)\b"
)
_LAYER_KINDS = re.compile(
    r"(?i)conv(?!e[rny])|relu|gelu|pool|gemm|matmul|softmax|sigmoid|norm\b|\bnorm|concat|reshape|transpose|dense"
    r"|linear|fully|attention|attn|embedding|\b(?:aten|fc|bn|add|mul|flatten|op|operator|layer|node|kernel)\b"
)


@lru_cache(maxsize=4096)
def words_of(text: str) -> tuple[str, ...]:
    """In small letters, also of "realTime" and "real_time"."""
    return tuple(re.findall(r"e2e|[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text).lower()))


def says(text: str, vocabulary: frozenset[str]) -> bool:
    return any(word in vocabulary or word.removesuffix("s") in vocabulary for word in words_of(text))


def says_only(text: str, vocabulary: frozenset[str]) -> bool:
    """Units aside. It holds for a text with no words."""
    return all(w in vocabulary or w.removesuffix("s") in vocabulary or w in UNITS for w in words_of(text))


@lru_cache(maxsize=4096)
def statistic_in(label: str) -> str | None:
    """The last that it names: a field of `Statistics`, or another word such as "p95" or "total"."""
    if percentiles := _PERCENTILE.findall(label):
        whole, *rest = filter(None, percentiles[-1])
        name = f"p{whole}{''.join(rest).rstrip('.0')}"
        return "median" if name == "p50" else name
    named = [_STATISTICS[word] for word in words_of(_SETTING.sub("", label)) if word in _STATISTICS]
    # A mean of totals is a mean.
    return next((kind for kind in reversed(named) if kind != "total"), named[0] if named else None)


def subject_of(label: str) -> str:
    """Its words but those that are known to speak of a run's time, or of a statistic of those."""
    return " ".join(word for word in words_of(_PERCENTILE.sub("", label)) if not says_only(word, _OF_RUNS))


def names_a_statistic(label: str) -> bool:
    """As "mean latency" does, and "max_pool" does not."""
    return statistic_in(label) is not None and not subject_of(label)


def names_the_whole(label: str) -> bool:
    """As "end-to-end", "whole model" and "Total of all layers" do, among operators."""
    vocabulary = _WHOLE | OPERATOR if statistic_in(label) == "total" else _WHOLE
    return says(label, _WHOLE_SIGNS) and says_only(label, vocabulary) and not re.search(r"[\W_]\d+$", label)


def are_stages(labels: Iterable[str]) -> bool:
    """Beside "preprocess" or "NMS", a row such as "inference" is one stage, and not the whole run."""
    return any(_AROUND_A_MODEL.search(" ".join(words_of(label))) for label in labels)


def names_the_model(label: str) -> bool:
    """As "inference time" does, and "total inference time" does not."""
    return says(label, _MODEL_CALL) and not says(label, _ALL_OF_IT) and statistic_in(label) is None


def layer_kind(name: str) -> str | None:
    found = _LAYER_KINDS.search(" ".join(word for word in words_of(name) if not _NETWORK.search(word)))
    return found[0] if found and not says(name, _TESTS) else None


def are_layers(names: Iterable[str]) -> bool:
    """Names of one kind alone, such as "matmul_256" and "matmul_512", are as likely benchmarks."""
    kinds = [layer_kind(name) for name in set(names)]
    return 2 * kinds.count(None) <= len(kinds) and len(set(kinds) - {None}) > 1


_OF_RUNS = RUN | TIMING | _STATISTICS.keys() | _set("grand overall standard dev")
_MODEL_CALL = _set("inference infer invoke invocation forward predict prediction model network")
_ALL_OF_IT = _set("total overall whole entire end e2e wall")
_WHOLE_SIGNS = _ALL_OF_IT | _set("inference latency model network")
_WHOLE = _WHOLE_SIGNS | RUN | TIMING | _set("all full grand")
