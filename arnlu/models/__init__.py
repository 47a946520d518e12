"""Trained models: their folders, and running them in torch or on ONNX Runtime."""
