"""OpenVINO's per-layer counters."""
