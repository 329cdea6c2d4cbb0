"""A fitted network in; checked float and int8 ONNX files, and their bundle, out."""
