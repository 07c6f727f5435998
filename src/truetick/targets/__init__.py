"""Ships a workload to where it runs and starts it there."""
