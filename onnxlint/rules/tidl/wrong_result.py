"""TIDL offloads a node, but computes something other than what ONNX defines.

## Why it matters
Nothing fails: the model runs and its accuracy drops, which is easy to blame on quantisation. It is
an error where the values are known to differ, and a warning where they may.

## What to do
Rewrite the node as the finding says, or keep it on the CPU with `deny_list:layer_name`.
"""
