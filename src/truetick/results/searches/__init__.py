"""The records of procedures that choose among many comparisons."""
