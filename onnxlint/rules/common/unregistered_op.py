"""An op or an attribute belongs neither to ONNX at the model's opset nor to ONNX Runtime.

## Why it matters
ONNX Runtime refuses to load the model unless the session registers a library with that op. If it
does, the node runs on the CPU. A stray attribute usually comes from a tool that wrote a newer form
of the op, such as per-channel quantisation, without raising the opset.

## What to do
Export the op as standard ones, or as a local function. If you do register it, pass
`--ignore unregistered-op`.
"""
