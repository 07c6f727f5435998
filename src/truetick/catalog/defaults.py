"""The limits that apply unless they are given. The code that obeys them and `--help` both read them here."""

#: For each workload.
MAX_SECONDS = 30.0
#: That budget stretches for slow work, up to this.
LONGEST_SECONDS = 600.0
#: On a machine that wanders, a narrower interval of one median is not worth more than this.
BENCH_SECONDS = 10.0
#: For the search for the highest rate.
SEARCH_SECONDS = 90.0
DOCTOR_SECONDS = 5.0
#: For the race of `tune`. It stretches for slow work too.
RACE_SECONDS = 50.0
BUILD_SECONDS = 3600.0
SHORTEST_TIMEOUT = 20.0
THRESHOLD = 0.02
#: For an entry of a suite.
FAIL_ABOVE = 0.05
PROMPT_TOKENS, NEW_TOKENS = 512, 128
CACHE_LIMIT = "20GB"
SUITE_FILE = "truetick.toml"


def timeout_for(max_time: float | None) -> float:
    return max(SHORTEST_TIMEOUT, 2 * (max_time or MAX_SECONDS))


def as_typed(seconds: float) -> str:
    """As a flag takes it."""
    size, unit = (3600, "h") if seconds >= 3600 else (60, "m") if seconds > 60 else (1, "s")
    return f"{seconds / size:g}{unit}"
