"""`tvm-rpc://`: a model on TVM's RPC server."""
