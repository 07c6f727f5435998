"""The worker that drives a TVM RPC server."""
