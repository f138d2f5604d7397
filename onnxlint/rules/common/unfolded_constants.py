"""Shapes or weights are computed by nodes, though they never change.

## Why it matters
Exporters write `x.view(x.size(0), -1)` as Shape, Gather, Concat and Reshape. A toolchain that does
not fold these refuses them, and every later node whose shape it can no longer see.

## What to do
Fold constants, with `onnxlint fix` or a simplifier.
"""
