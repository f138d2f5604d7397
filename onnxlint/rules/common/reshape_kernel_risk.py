"""A Reshape has a rank, a target or an element count that the target cannot handle.

## Why it matters
Pixel shuffles and window attention pass through rank 6, above what many kernels take. The model
converts cleanly, and then splits, or fails when the device picks a kernel.

## What to do
Write a pixel shuffle as DepthToSpace. Elsewhere, merge adjacent axes that the following operators
never separate, and make the target shape a constant.
"""
