"""One workload's samples: their statistics, and what puts them in doubt."""
