"""ONNX graphs, and ONNX Runtime's profiles."""
