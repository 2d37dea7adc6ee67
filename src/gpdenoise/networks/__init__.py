"""Run a network: ONNX Runtime makes its features and its result, and our kernels its layers."""
