"""Samples which functions a workload is in. It comes after the timing, and so cannot touch a verdict."""
