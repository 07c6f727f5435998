"""What truetick knows of: each setting, target, runtime and metric is one entry here.

`--help` is made from these tables, so they import nothing heavy.
"""
