"""The model's precision and the Core ML format do not go together, so it misses the Neural Engine.

## Why it matters
The two formats need opposite precisions, and nothing reports the wrong pair. ONNX Runtime's default
format, NeuralNetwork, takes no float16 node. An ML program takes float32, but runs it only on the
GPU or CPU. It is a warning where only a part of the model is in float32.

## What to do
Use a float16 model with `ModelFormat=MLProgram`, or a float32 model with
`ModelFormat=NeuralNetwork`. Both compute in FP16 on the Neural Engine.
"""
