"""What TVM's profiler, debug executor and benchmark print."""
