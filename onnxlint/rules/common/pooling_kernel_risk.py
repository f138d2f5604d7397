"""A pooling window is one that the target's kernels do not take.

## Why it matters
Accelerators implement a few window sizes and strides. Any other pool runs on the CPU, usually in
the middle of the network where a split costs most, or finds no kernel at compile time.

## What to do
Chain smaller pools: two 3x3 max pools at stride 1 equal one 5x5. Reduce a large global pool one
axis at a time.
"""
