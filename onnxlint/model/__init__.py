"""From a file to a read-only graph. Protobuf and ONNX Runtime stop here."""
