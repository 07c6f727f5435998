"""Stands in for pytest-benchmark, in a worker and under `pytest --truetick-against`. It needs pytest."""
