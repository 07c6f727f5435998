"""Timing on a GPU or another device. Imported only with --device."""
