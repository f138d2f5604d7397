"""Core ML gets the node, but cannot place it on this chip's Neural Engine.

## Why it matters
The node runs on the GPU or CPU, and ONNX Runtime's log does not show that. Each change of device
has a cost, so Core ML may keep the nodes around it off the Neural Engine too. Apple publishes few
of these limits; most come from one outside study, and the finding's confidence says so.

## What to do
Name your chip, as in `--target apple-ane-m4`: `apple-ane` has the M1's limits. A node at the start
or end of a model, such as a lookup of token embeddings, costs little. Confirm on a Mac with
`ProfileComputePlan=1`.
"""
