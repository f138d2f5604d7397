"""Core ML computes something slightly different from the ONNX node.

## Why it matters
An ML program computes Reciprocal as 1 / (x + 0.0001), which is 9% off at x = 0.001. Core ML has no
int64, so an int64 constant beyond 32 bits does not keep its value.

## What to do
Write Reciprocal as a Div. Use a sentinel that fits in 32 bits.
"""
