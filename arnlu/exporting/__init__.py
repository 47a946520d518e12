"""Models as ONNX graphs. `arnlu.exported` runs them."""
