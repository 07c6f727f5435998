"""Engines that generate text. Each is a small adapter over the one loop in `base.py`."""
