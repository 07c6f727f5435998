"""Two workloads: the verdict, the gate, and whether their outputs and logs agree."""
