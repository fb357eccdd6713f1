"""SavedModel, TFLite and ONNX files, and services."""
