"""Which functions hold the time, or a change of it."""
