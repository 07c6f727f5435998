"""How a failure that truetick did not expect is reported."""

BUG_STATUS = 70


def describe_bug(error: Exception) -> str:
    return f"This is a bug in truetick: {error!r}. Set TRUETICK_DEBUG=1 for a traceback to report."
