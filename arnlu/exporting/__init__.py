"""Models as ONNX graphs. `arnlu.models.onnx` runs them."""
