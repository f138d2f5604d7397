"""Two nodes have the same name.

## Why it matters
ONNX allows it, but ONNX Runtime refuses to load the model. It is common after merging two models.

## What to do
Rename the nodes, or add a prefix to each model before merging.
"""
