"""What benchmark programs write: one or more named benchmarks, with their runs or only statistics."""
