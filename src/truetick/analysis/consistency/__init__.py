"""Holds a saved summary against its own readings, so that an edited or damaged one is not believed."""
