"""ONNX networks in onnxruntime, and the features that they give."""
