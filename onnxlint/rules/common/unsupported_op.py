"""The target has no implementation of an op.

## Why it matters
The node runs on the CPU and splits the model, or, where a toolchain takes a model whole, the model
does not run. Each split costs a copy, and often a conversion, in each direction.

## What to do
Express the op with ones that the target has (`onnxlint targets NAME` lists them), or move it to
the start or the end of the model, where it splits nothing.
"""
