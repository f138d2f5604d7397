"""An integer constant needs more than 32 bits, and the GPU computes in 32.

## Why it matters
OpenVINO's GPU plugin turns int64, uint64 and uint32 into int32. Hashes, timestamps and large
identifiers then give wrong values without any error. Bounds that only mean "to the end", as in
Slice and Clip, are harmless and are not reported.

## What to do
Do that arithmetic before the model, or reduce the values to fit 32 bits.
"""
