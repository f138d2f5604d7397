"""A tensor's shape is static, but the graph that TIDL is handed does not record it.

## Why it matters
TIDL refuses every node that touches such a tensor. Up to 11.2.4 it comes with ONNX 1.14 or older,
which infers fewer shapes than today's, and with an ONNX Runtime whose optimiser records no shape
for the tensors that it makes, as when it moves a Transpose.

## What to do
Simplify the model and store its shapes with recent tools, then compile with optimisation disabled.
"""
