"""The parts of reports that show sampled functions."""
