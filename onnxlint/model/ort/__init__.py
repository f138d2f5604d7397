"""Ask ONNX Runtime, in a worker process, to optimise a model or to run it."""
